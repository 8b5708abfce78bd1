//! Cron in a time zone.
//!
//! croner finds the next matching clock reading. Turning readings into instants is done here, so
//! that what a stored rule does at a clock change cannot drift with a dependency.

use std::fmt;

use croner::parser::CronParser;
use jiff::Timestamp;

use crate::error::{Error, excerpt};
use crate::names::{self, MONTHS, WEEKDAYS};
use crate::zone::Zone;

const WHAT: &str = "cron expression";

/// The start of 4970. croner searches until the year 5000, and these last years hold a whole 28-year
/// cycle of weekdays and leap days, so a rule that does not fire in them is quickly known never to.
const LAST_CYCLE: Timestamp = Timestamp::constant(94_670_899_200, 0);

struct Field {
    name: &'static str,
    size: u32,
    takes: &'static str,
    /// How to write a range that passes the end.
    in_two: &'static str,
}

/// From the last, as the first is optional.
#[rustfmt::skip]
const FIELDS: [Field; 6] = [
    Field { name: "day of week",  size: 7,  takes: "0-7 or sun-sat",  in_two: "fri-sat,sun-mon" },
    Field { name: "month",        size: 12, takes: "1-12 or jan-dec", in_two: "nov-dec,jan-feb" },
    Field { name: "day of month", size: 31, takes: "1-31",            in_two: "28-31,1-3" },
    Field { name: "hour",         size: 24, takes: "0-23",            in_two: "22-23,0-6" },
    Field { name: "minute",       size: 60, takes: "0-59",            in_two: "55-59,0-5" },
    Field { name: "second",       size: 60, takes: "0-59",            in_two: "55-59,0-5" },
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Cron {
    pattern: croner::Cron,
    /// No time field has a `*`: the rule names times of day, rather than a pace.
    names_times: bool,
    pub(crate) zone: Zone,
}

impl Cron {
    pub(crate) fn new(expression: &str, zone: &str) -> Result<Self, Error> {
        let pattern = parse(expression)?;
        let mut time_fields = pattern.as_str().rsplit(' ').skip(3);
        let names_times = !time_fields.any(|field| field.contains('*'));
        let cron = Self {
            pattern,
            names_times,
            zone: Zone::named(zone)?,
        };
        match cron.next_after(LAST_CYCLE) {
            Some(_) => Ok(cron),
            None => Err(Error::NeverFires {
                text: excerpt(expression),
            }),
        }
    }

    /// Searches one stretch of constant UTC offset at a time, in which readings and instants agree.
    pub(crate) fn next_after(&self, after: Timestamp) -> Option<Timestamp> {
        let zone = &self.zone.rules;
        let (mut from, mut inclusive) = (after, false);
        loop {
            let offset = zone.to_offset(from);
            let reading = self
                .pattern
                .find_next_occurrence(&offset.to_datetime(from), inclusive)
                .ok()?;
            let instant = offset.to_timestamp(reading).ok()?;
            if let Some(change) = zone
                .following(from)
                .next()
                .filter(|c| c.timestamp() <= instant)
            {
                let is_skipped = reading < change.offset().to_datetime(change.timestamp());
                if self.names_times && is_skipped {
                    return Some(change.timestamp());
                }
                (from, inclusive) = (change.timestamp(), true);
            } else if self.names_times
                && zone.to_ambiguous_timestamp(reading).earlier().ok()? < instant
            {
                // The second pass of a repeated reading.
                (from, inclusive) = (instant, false);
            } else {
                return Some(instant);
            }
        }
    }
}

fn parse(expression: &str) -> Result<croner::Cron, Error> {
    Error::check_length(WHAT, expression)?;
    let invalid = |reason: &str| Error::invalid(WHAT, expression, reason);
    let fields: Vec<_> = expression.split_whitespace().map(shorten_names).collect();
    // croner repeats a stray character in its message as it is.
    if !fields
        .iter()
        .all(|field| field.bytes().all(|byte| byte.is_ascii_graphic()))
    {
        return Err(invalid("it has a character that is not printable ASCII"));
    }
    match fields.as_slice() {
        [nickname] if nickname.starts_with('@') => {}
        [_, _, _, _, _] | [_, _, _, _, _, _] => {}
        _ => {
            return Err(invalid(
                "write five fields: minute, hour, day of month, month and day of week",
            ));
        }
    }
    check_spans(&fields).map_err(|reason| invalid(&reason))?;
    parse_fields(&fields).map_err(|error| match bad_field(&fields) {
        Some((text, Field { name, takes, .. })) => invalid(&format!(
            "the {name} cannot be {:?}; it takes {takes}",
            excerpt(text)
        )),
        None => invalid(&error.to_string()),
    })
}

fn parse_fields(fields: &[String]) -> Result<croner::Cron, croner::errors::CronError> {
    // `0/10` has only one possible meaning, and many schedulers accept it.
    let parser = CronParser::builder().sloppy_ranges(true).build();
    parser.parse(&fields.join(" "))
}

/// The field that is refused even with `*` in the others. croner's errors do not say which it is.
fn bad_field(fields: &[String]) -> Option<(&String, Field)> {
    let is_bad = |place: usize| {
        let mut alone = vec!["*".to_owned(); fields.len()];
        alone[place].clone_from(&fields[place]);
        parse_fields(&alone).is_err()
    };
    let is_nickname = fields.len() == 1;
    ((0..fields.len()).rev().zip(FIELDS))
        .find(|&(place, _)| !is_nickname && is_bad(place))
        .map(|(place, field)| (&fields[place], field))
}

/// Refuses what people write to pass the end of a field. croner would fire `*/90` every hour.
fn check_spans(fields: &[String]) -> Result<(), String> {
    let number = |text: &str| {
        let day = names::position(&WEEKDAYS, text).map(|day| (day + 1) % 7);
        let month = names::position(&MONTHS, text).map(|month| month + 1);
        day.or(month).or_else(|| text.parse().ok())
    };
    for (
        text,
        Field {
            name, size, in_two, ..
        },
    ) in fields.iter().rev().zip(FIELDS)
    {
        for part in text.split(',') {
            let (range, step) = part.split_once('/').unwrap_or((part, ""));
            if step.parse().is_ok_and(|step: u32| step > size) {
                return Err(format!(
                    "a step in the {name} cannot be above {size}; use an interval for that pace"
                ));
            }
            if let Some((first, last)) = range.split_once('-')
                && let (Some(first), Some(last)) = (number(first), number(last))
                && first > last
                // A week may end on Sunday.
                && (name, last) != (FIELDS[0].name, 0)
            {
                return Err(format!(
                    "the {name} range {range} runs backwards; write two, as in {in_two}"
                ));
            }
        }
    }
    Ok(())
}

/// Cuts `Monday-Friday` to `mon-fri`, the only spelling that croner knows.
fn shorten_names(field: &str) -> String {
    let field = field.to_ascii_lowercase();
    let is_separator = |c: char| !c.is_ascii_alphabetic();
    let mut shortened = String::new();
    for piece in field.split_inclusive(is_separator) {
        let word = piece.trim_end_matches(is_separator);
        let is_name = names::position(&WEEKDAYS, word)
            .or(names::position(&MONTHS, word))
            .is_some();
        shortened += if is_name { names::short(word) } else { word };
        shortened += &piece[word.len()..];
    }
    shortened
}

impl fmt::Display for Cron {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cron {} in {}", self.pattern.as_str(), self.zone)
    }
}
