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
    // `0/10` has only one possible meaning, and many schedulers accept it.
    let parser = CronParser::builder().sloppy_ranges(true).build();
    parser
        .parse(&fields.join(" "))
        .map_err(|error| invalid(&error.to_string()))
}

/// Refuses what people write to pass the end of a field. croner would fire `*/90` every hour.
fn check_spans(fields: &[String]) -> Result<(), String> {
    const SIZES: [(&str, u32); 6] = [
        ("day of week", 7),
        ("month", 12),
        ("day of month", 31),
        ("hour", 24),
        ("minute", 60),
        ("second", 60),
    ];
    for (field, (name, size)) in fields.iter().rev().zip(SIZES) {
        for part in field.split(',') {
            let (range, step) = part.split_once('/').unwrap_or((part, ""));
            if step.parse().is_ok_and(|step: u32| step > size) {
                return Err(format!(
                    "a step in the {name} cannot be above {size}; use an interval for that pace"
                ));
            }
            if let Some((first, last)) = range.split_once('-')
                && let (Ok(first), Ok(last)) = (first.parse::<u32>(), last.parse::<u32>())
                && first > last
                && name != "day of week"
            {
                return Err(format!(
                    "the {name} range {range} runs backwards; write two, as in 22-23,0-6"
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
