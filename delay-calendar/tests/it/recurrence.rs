use std::time::Duration;

use delay_calendar::{Error, Recurrence, Timestamp};
use rstest::rstest;

use crate::at;

#[rstest]
#[case::keeps_local_time("0 10 * * * in Europe/Berlin", "2024-10-26T00:00Z", ["2024-10-26T08:00Z", "2024-10-27T09:00Z"])]
#[case::skipped_time("30 2 * * * in America/New_York", "2025-03-09T00:00Z", ["2025-03-09T07:00Z", "2025-03-10T06:30Z"])]
#[case::just_before_the_gap("30 2 * * * in America/New_York", "2025-03-09T06:59:59.999Z", ["2025-03-09T07:00Z", "2025-03-10T06:30Z"])]
#[case::repeated_time("30 1 * * * in America/New_York", "2025-11-02T00:00Z", ["2025-11-02T05:30Z", "2025-11-03T06:30Z"])]
#[case::repeated_time_in_a_list("30 1,13 * * * in America/New_York", "2025-11-02T00:00Z", ["2025-11-02T05:30Z", "2025-11-02T18:30Z"])]
#[case::hourly_keeps_its_pace("30 * * * * in America/New_York", "2025-11-02T05:00Z", ["2025-11-02T05:30Z", "2025-11-02T06:30Z"])]
#[case::gap_ends_on_another_day("30 23 * * sat in America/Nuuk", "2025-03-29T00:00Z", ["2025-03-30T01:00Z", "2025-04-06T00:30Z"])]
#[case::weekdays("0 9 * * 1-5 in UTC", "2025-01-03T10:00Z", ["2025-01-06T09:00Z", "2025-01-07T09:00Z"])]
#[case::sunday_is_0("0 9 * * 0 in UTC", "2025-01-03T10:00Z", ["2025-01-05T09:00Z", "2025-01-12T09:00Z"])]
#[case::sunday_is_7("0 9 * * 7 in UTC", "2025-01-03T10:00Z", ["2025-01-05T09:00Z", "2025-01-12T09:00Z"])]
#[case::either_day_field("0 0 7 * mon in UTC", "2025-01-03T10:00Z", ["2025-01-06T00:00Z", "2025-01-07T00:00Z"])]
#[case::both_day_fields("0 0 13 * +fri in UTC", "2025-01-03T10:00Z", ["2025-06-13T00:00Z", "2026-02-13T00:00Z"])]
#[case::last_day("0 0 L * * in UTC", "2025-01-03T10:00Z", ["2025-01-31T00:00Z", "2025-02-28T00:00Z"])]
#[case::second_friday("0 0 * * fri#2 in UTC", "2025-01-03T10:00Z", ["2025-01-10T00:00Z", "2025-02-14T00:00Z"])]
#[case::leap_day("0 0 29 2 * in UTC", "2095-01-01T00:00Z", ["2096-02-29T00:00Z", "2104-02-29T00:00Z"])]
#[case::once_in_28_years("0 0 29 2 +mon in UTC", "2025-01-01T00:00Z", ["2044-02-29T00:00Z", "2072-02-29T00:00Z"])]
#[case::seconds("5/20 * * * * * in UTC", "2025-01-03T10:00:05.5Z", ["2025-01-03T10:00:25Z", "2025-01-03T10:00:45Z"])]
#[case::interval_ignores_clocks("every 1d", "2024-10-26T08:00Z", ["2024-10-27T08:00Z", "2024-10-28T08:00Z"])]
fn a_stored_rule_fires_at(#[case] rule: &str, #[case] from: &str, #[case] expected: [&str; 2]) {
    let stored = rule.parse::<Recurrence>().unwrap().to_string();
    let reloaded: Recurrence = stored.parse().unwrap();
    let occurrences: Vec<_> = reloaded.occurrences_after(at(from)).take(2).collect();
    assert_eq!(occurrences, expected.map(at));
}

#[rstest]
fn a_run_is_neither_repeated_nor_made_up_for(
    #[values("cron 0 9 * * * in UTC", "every 1d")] rule: &str,
) {
    let rule: Recurrence = rule.parse().unwrap();
    let next = |now| {
        rule.next_skipping_missed(at("2025-01-03T09:00Z"), at(now))
            .unwrap()
    };
    assert_eq!(
        next("2025-01-03T08:59:50Z"),
        at("2025-01-04T09:00Z"),
        "the clock stepped back"
    );
    assert_eq!(next("2031-05-05T08:00Z"), at("2031-05-05T09:00Z"));
    assert_eq!(next("2031-05-05T09:00Z"), at("2031-05-06T09:00Z"));
    assert_eq!(rule.next_after(Timestamp::MAX), None);
}

#[rstest]
#[case("0 0 30 2 *")]
#[case("0 0 31 4,6,9,11 *")]
#[case::only_in_the_skipped_hour("* 2 * 3 0#2")]
fn cron_that_never_fires_is_refused(#[case] expression: &str) {
    let text = expression.to_owned();
    assert_eq!(
        Recurrence::cron(expression, "America/New_York"),
        Err(Error::NeverFires { text })
    );
}

#[test]
fn an_interval_is_a_positive_number_of_milliseconds() {
    let interval = |duration| {
        Recurrence::every(duration)
            .ok()
            .and_then(|rule| rule.interval())
    };
    assert_eq!(
        interval(Duration::from_micros(1001)),
        Some(Duration::from_millis(2))
    );
    assert_eq!(interval(Duration::ZERO), None);
    assert_eq!(interval(Duration::MAX), None);
}
