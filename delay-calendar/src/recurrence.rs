use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::cron::Cron;
use crate::zone::Zone;
use crate::{Error, format_duration, parse_duration};

/// When something repeats: at a fixed interval, or by a cron expression in a time zone.
///
/// It prints as, and parses from, `every 1h30m` or `cron 0 9 * * 1-5 in Europe/Berlin`.
///
/// ```
/// use delay_calendar::Recurrence;
///
/// let daily = Recurrence::cron("0 10 * * *", "Europe/Berlin")?;
/// let saturday = "2024-10-26T08:00Z".parse()?;
/// // The clocks go back that night, and it stays 10:00 in Berlin.
/// assert_eq!(daily.next_after(saturday), Some("2024-10-27T09:00Z".parse()?));
///
/// assert!(Recurrence::cron("0 0 30 2 *", "UTC").is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Recurrence(Rule);

#[derive(Clone, PartialEq, Eq)]
enum Rule {
    Every(Duration),
    Cron(Arc<Cron>),
}

impl Recurrence {
    /// Repeats each time `interval` has elapsed, whatever clocks on the wall do.
    ///
    /// The interval is rounded up to a millisecond. Zero and more than 36,525 days are refused.
    pub fn every(interval: Duration) -> Result<Self, Error> {
        const LONGEST: Duration = Duration::from_hours(36_525 * 24);
        if interval.is_zero() || interval > LONGEST {
            let reason = "it must be above zero and at most 100 years";
            return Err(Error::invalid(
                "interval",
                &format_duration(interval),
                reason,
            ));
        }
        let millis = interval.as_nanos().div_ceil(1_000_000) as u64;
        Ok(Self(Rule::Every(Duration::from_millis(millis))))
    }

    /// Repeats when clocks in the IANA `zone` match `expression`.
    ///
    /// The fields are minute, hour, day of month, month and day of week (Sunday is 0 or 7); a sixth,
    /// in front, is the second. An expression that can never fire is refused.
    ///
    /// If no time field has a `*`, a time that a clock change repeats fires on its first pass only,
    /// and one that it skips fires as the clocks change. Other expressions follow the clock as it
    /// reads, so `*/15 * * * *` keeps its pace through both.
    pub fn cron(expression: &str, zone: &str) -> Result<Self, Error> {
        Ok(Self(Rule::Cron(Arc::new(Cron::new(expression, zone)?))))
    }

    /// The first occurrence after `previous`, which is the last occurrence or the time to start from.
    ///
    /// `None` means that the calendar has run out: cron ends with the year 4999, intervals at
    /// [`Timestamp::MAX`].
    pub fn next_after(&self, previous: Timestamp) -> Option<Timestamp> {
        self.next_skipping_missed(previous, previous)
    }

    /// The first occurrence after both `previous` and `now`.
    ///
    /// An interval stays in step with `previous`, and a clock that steps back repeats no occurrence.
    /// The cost does not depend on how many were missed.
    ///
    /// ```
    /// use delay_calendar::Recurrence;
    ///
    /// let hourly: Recurrence = "every 1h".parse()?;
    /// let next = hourly.next_skipping_missed("2025-01-01T09:15Z".parse()?, "2025-01-01T14:40Z".parse()?);
    /// assert_eq!(next, Some("2025-01-01T15:15Z".parse()?));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn next_skipping_missed(&self, previous: Timestamp, now: Timestamp) -> Option<Timestamp> {
        let after = previous.max(now);
        match &self.0 {
            Rule::Every(interval) => {
                let elapsed = after.duration_since(previous).unsigned_abs();
                let into_interval =
                    Duration::from_nanos_u128(elapsed.as_nanos() % interval.as_nanos());
                after.checked_add(*interval - into_interval).ok()
            }
            Rule::Cron(cron) => cron.next_after(after),
        }
    }

    /// Every occurrence after `previous`, in order.
    pub fn occurrences_after(&self, previous: Timestamp) -> impl Iterator<Item = Timestamp> + '_ {
        std::iter::successors(self.next_after(previous), |&last| self.next_after(last))
    }

    /// The interval, unless this is a cron rule.
    pub fn interval(&self) -> Option<Duration> {
        match self.0 {
            Rule::Every(interval) => Some(interval),
            Rule::Cron(_) => None,
        }
    }

    /// The time zone, if this is a cron rule.
    pub fn zone(&self) -> Option<&TimeZone> {
        match &self.0 {
            Rule::Every(_) => None,
            Rule::Cron(cron) => Some(&cron.zone.rules),
        }
    }
}

impl FromStr for Recurrence {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        const WHAT: &str = "recurrence";
        let (first_word, rest) = text
            .trim()
            .split_once(char::is_whitespace)
            .unwrap_or_default();
        if first_word.eq_ignore_ascii_case("every") {
            let rest = rest.trim_start();
            let is_bare_unit = rest.bytes().all(|byte| byte.is_ascii_alphabetic());
            let count = if is_bare_unit { "1 " } else { "" };
            return Self::every(parse_duration(&format!("{count}{rest}"))?);
        }
        let cron = if first_word.eq_ignore_ascii_case("cron") {
            rest
        } else if first_word.starts_with(|c: char| c.is_ascii_digit() || "*@".contains(c)) {
            text
        } else {
            let reason = "write \"every 1h\" or \"cron 0 9 * * 1-5 in Europe/Berlin\"";
            return Err(Error::invalid(WHAT, text, reason));
        };
        let (expression, zone) = Zone::split_off(WHAT, cron)?;
        Self::cron(expression, zone)
    }
}

impl fmt::Display for Recurrence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Rule::Every(interval) => write!(f, "every {}", format_duration(*interval)),
            Rule::Cron(cron) => cron.fmt(f),
        }
    }
}

impl fmt::Debug for Recurrence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Recurrence({self})")
    }
}
