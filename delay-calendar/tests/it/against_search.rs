//! Both kinds of rule against a search that reads the clock minute by minute, around clock changes.

use delay_calendar::jiff::civil::DateTime;
use delay_calendar::jiff::tz::TimeZone;
use delay_calendar::jiff::{SignedDuration, Timestamp};
use delay_calendar::{Error, QuietHours, Recurrence};
use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::sample::select;

use crate::{at, seeded};

const DAY: i64 = 24 * 60;
/// How many minutes are searched, with the clock change in the middle.
const SEARCHED: i64 = 4 * DAY;
const DAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

/// Each zone with a time shortly before its odd changes.
const ZONES: [(&str, &str); 8] = [
    ("Australia/Lord_Howe", "2024-01-01T00:00Z"), // by half an hour
    ("Pacific/Apia", "2011-09-01T00:00Z"),        // skips a whole day
    ("Africa/Casablanca", "2024-01-01T00:00Z"),   // back for Ramadan
    ("America/Sao_Paulo", "2017-01-01T00:00Z"),   // at midnight
    ("America/St_Johns", "2006-01-01T00:00Z"),    // at 00:01, back into the day before
    ("America/Nuuk", "2024-01-01T00:00Z"),        // skips the last hour of a day
    ("Antarctica/Troll", "2024-01-01T00:00Z"),    // by two hours
    ("Pacific/Kwajalein", "1969-01-01T00:00Z"),   // repeats 23 hours
];

fn minutes(count: i64) -> SignedDuration {
    SignedDuration::from_mins(count)
}

#[derive(Debug, Clone)]
struct Change {
    zone: &'static str,
    instant: Timestamp,
}

impl Change {
    fn any() -> impl Strategy<Value = Self> {
        (select(&ZONES[..]), 0..2usize).prop_map(|((zone, since), nth)| {
            let rules = TimeZone::get(zone).unwrap();
            let instant = rules.following(at(since)).nth(nth).unwrap().timestamp();
            Self { zone, instant }
        })
    }

    /// Every searched instant, with what the clock reads then.
    fn timeline(&self) -> Vec<(Timestamp, DateTime)> {
        let zone = TimeZone::get(self.zone).unwrap();
        let instants = (-SEARCHED / 2..SEARCHED / 2).map(|minute| self.instant + minutes(minute));
        instants
            .map(|instant| (instant, zone.to_datetime(instant)))
            .collect()
    }
}

#[derive(Debug, Clone)]
enum Window {
    Weekly {
        days: Vec<usize>,
        start: i64,
        end: i64,
    },
    /// In minutes from the reading just before the change.
    Once { start: i64, length: i64 },
}

impl Window {
    fn any() -> impl Strategy<Value = Self> {
        // Clocks change at night, so that is where most edges should be.
        let edge = || {
            prop_oneof![
                0..DAY,
                (-8..16i64).prop_map(|quarter| (quarter * 15).rem_euclid(DAY))
            ]
        };
        let weekly = (vec(0..7usize, 1..12), edge(), edge())
            .prop_filter("empty", |(_, start, end)| start != end)
            .prop_map(|(days, start, end)| Self::Weekly { days, start, end });
        let once = (
            prop_oneof![-DAY..DAY, -90..90i64],
            prop_oneof![1..DAY, 1..90i64],
        )
            .prop_map(|(start, length)| Self::Once { start, length });
        prop_oneof![2 => weekly, 1 => once]
    }

    fn text(&self, origin: DateTime) -> String {
        let clock = |minute: i64| format!("{:02}:{:02}", minute / 60, minute % 60);
        match *self {
            Self::Weekly {
                ref days,
                start,
                end,
            } => {
                let days: Vec<_> = days.iter().map(|&day| DAYS[day]).collect();
                format!("{} {}-{}", days.join(","), clock(start), clock(end))
            }
            Self::Once { start, length } => {
                format!(
                    "{} to {}",
                    origin + minutes(start),
                    origin + minutes(start + length)
                )
            }
        }
    }

    fn contains(&self, origin: DateTime, reading: DateTime) -> bool {
        match *self {
            Self::Weekly {
                ref days,
                start,
                end,
            } => {
                let today = reading.weekday().to_monday_zero_offset() as usize;
                let minute = i64::from(reading.hour()) * 60 + i64::from(reading.minute());
                let began_today =
                    days.contains(&today) && start <= minute && (minute < end || end < start);
                let began_yesterday =
                    days.contains(&((today + 6) % 7)) && end < start && minute < end;
                began_today || began_yesterday
            }
            Self::Once { start, length } => {
                (start..start + length).contains(&reading.duration_since(origin).as_mins())
            }
        }
    }
}

/// A cron field: a list of values, or `*`.
fn field(values: impl Strategy<Value = i8>) -> impl Strategy<Value = Option<Vec<i8>>> {
    prop::option::weighted(0.75, btree_set(values, 1..4).prop_map(Vec::from_iter))
}

fn field_text(field: &Option<Vec<i8>>) -> String {
    let list = |values: &Vec<i8>| {
        values
            .iter()
            .map(i8::to_string)
            .collect::<Vec<_>>()
            .join(",")
    };
    field.as_ref().map_or("*".to_owned(), list)
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn quiet_hours(change in Change::any(), windows in vec(Window::any(), 1..5)) {
        let timeline = change.timeline();
        let origin = timeline[timeline.len() / 2 - 1].1;
        let hours = QuietHours::new(change.zone, windows.iter().map(|window| window.text(origin)));
        prop_assume!(hours != Err(Error::NeverAllows));
        let hours = hours.unwrap();

        // Walking backwards, the answers are the last allowed and the last quiet instant seen.
        let (mut allowed, mut quiet) = (None, None);
        let last = timeline[timeline.len() - 1].0;
        for &(instant, reading) in timeline.iter().rev() {
            let is_quiet = windows.iter().any(|window| window.contains(origin, reading));
            *(if is_quiet { &mut quiet } else { &mut allowed }) = Some(instant);
            prop_assert_eq!(hours.is_quiet(instant), is_quiet, "{} at {}", hours, instant);
            let found = Some(hours.next_allowed(instant)).filter(|&found| found <= last);
            prop_assert_eq!(found, allowed, "{} from {}", hours, instant);
            let found = hours.next_quiet(instant).filter(|&found| found <= last);
            prop_assert_eq!(found, quiet, "{} from {}", hours, instant);
        }
    }

    #[test]
    fn cron(
        change in Change::any(),
        minute in field(prop_oneof![0..60i8, Just(0), Just(30)]),
        hour in field(prop_oneof![0..24i8, 0..4i8, Just(23)]),
        weekday in field(prop_oneof![0..7i8, Just(0), Just(6)]),
    ) {
        let expression = format!("{} {} * * {}", field_text(&minute), field_text(&hour), field_text(&weekday));
        let rule = Recurrence::cron(&expression, change.zone).unwrap();
        let has = |field: &Option<Vec<i8>>, value| field.as_ref().is_none_or(|values| values.contains(&value));
        let matches = |reading: DateTime| {
            has(&minute, reading.minute())
                && has(&hour, reading.hour())
                && has(&weekday, reading.weekday().to_sunday_zero_offset())
        };

        // A named time fires when the clock first reaches or passes it; a pace, whenever it is read.
        let timeline = change.timeline();
        let mut reached = timeline[0].1;
        let mut expected = Vec::new();
        for &(instant, reading) in &timeline[1..] {
            let mut newly_reached = false;
            while reached < reading {
                reached += minutes(1);
                newly_reached |= matches(reached);
            }
            if if minute.is_some() && hour.is_some() { newly_reached } else { matches(reading) } {
                expected.push(instant);
            }
        }

        let last = timeline[timeline.len() - 1].0;
        for &(from, _) in timeline.iter().step_by(5) {
            let next = expected.get(expected.partition_point(|&instant| instant <= from)).copied();
            prop_assert_eq!(rule.next_after(from).filter(|&found| found <= last), next, "{} from {}", rule, from);
        }
    }
}
