//! Quiet hours: text becomes `token`s, then a `window` each, which merge into `readings`. This
//! module maps readings to instants.

mod parse;
mod readings;
mod token;
mod window;

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use self::readings::{Minute, QuietReadings};
use self::window::Window;
use crate::Error;
use crate::zone::Zone;

/// What stands for the windows when there are none.
const NO_WINDOWS: &str = "never";

/// Times at which nothing should be delivered: any set of windows in one time zone.
///
/// | Window | Quiet |
/// |---|---|
/// | `22:00-07:00` | Every night |
/// | `mon-fri 22:00-07:00` | The nights that start on those days |
/// | `sat,sun` | All of those days |
/// | `fri 18:00-mon 08:00` | Each week, from the one to the other |
/// | `2025-12-24 18:00 to 2025-12-27 08:00` | Once |
///
/// A window includes its start and excludes its end. Windows may touch and overlap. An instant is
/// quiet when the zone's clocks read a time inside a window, so both passes of a repeated hour count.
///
/// ```
/// use delay_calendar::QuietHours;
///
/// let quiet = QuietHours::new("Asia/Shanghai", ["10pm-7am", "Saturday, Sunday 0:00-10:00"])?;
/// assert_eq!(quiet.to_string(), "22:00-07:00; sat,sun 00:00-10:00 in Asia/Shanghai");
///
/// let friday_night = "2025-01-03T23:00+08:00".parse()?;
/// assert_eq!(quiet.next_allowed(friday_night), "2025-01-04T10:00+08:00".parse()?);
///
/// assert!(QuietHours::new("UTC", ["00:00-12:00", "12:00-24:00"]).is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct QuietHours {
    zone: Zone,
    /// Sorted and distinct, so that the order of typing makes no difference.
    windows: Vec<Window>,
    readings: QuietReadings,
}

impl QuietHours {
    /// The most windows that one set of quiet hours can have.
    pub const MAX_WINDOWS: usize = 1000;

    /// Quiet during each of `windows`, by the clocks of the IANA `zone`.
    ///
    /// One string may hold several windows, separated by `;`. Windows that together cover the whole
    /// week are refused. With none, it is never quiet.
    pub fn new(zone: &str, windows: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, Error> {
        let zone = Zone::named(zone)?;
        let mut parsed = Vec::new();
        for text in windows {
            for text in text
                .as_ref()
                .split([';', '；', '\n'])
                .filter(|text| !text.trim().is_empty())
            {
                if parsed.len() == Self::MAX_WINDOWS {
                    return Err(Error::TooManyWindows);
                }
                parsed.push(parse::window(text)?);
            }
        }
        parsed.sort_unstable_by_key(|&window| (!window.is_daily(), window));
        parsed.dedup();
        let readings = QuietReadings::new(&parsed)?;
        Ok(Self {
            zone,
            windows: parsed,
            readings,
        })
    }

    /// Whether `at` is inside a window.
    pub fn is_quiet(&self, at: Timestamp) -> bool {
        let reading = readings::minute_at(at, self.zone.rules.to_offset(at));
        self.readings.next_quiet(reading) == Some(reading)
    }

    /// The first instant at or after `at` that is not quiet.
    ///
    /// The cost does not depend on how long the wait is. A wait that outlasts the calendar ends at
    /// [`Timestamp::MAX`].
    pub fn next_allowed(&self, at: Timestamp) -> Timestamp {
        self.first_instant(at, |reading| Some(self.readings.next_allowed(reading)))
            .unwrap_or(Timestamp::MAX)
    }

    /// The first instant at or after `at` that is quiet, if there is one.
    pub fn next_quiet(&self, at: Timestamp) -> Option<Timestamp> {
        self.first_instant(at, |reading| self.readings.next_quiet(reading))
    }

    /// The unbroken quiet periods from `at` on, in order. One that is under way starts at `at`.
    pub fn periods_from(&self, at: Timestamp) -> impl Iterator<Item = Range<Timestamp>> + '_ {
        let period_from = |at| {
            let start = self.next_quiet(at)?;
            Some(start..self.next_allowed(start)).filter(|period| !period.is_empty())
        };
        std::iter::successors(period_from(at), move |last| period_from(last.end))
    }

    /// The time zone whose clocks the windows follow.
    pub fn zone(&self) -> &TimeZone {
        &self.zone.rules
    }

    /// Each window, as it prints.
    pub fn windows(&self) -> impl ExactSizeIterator<Item = String> + '_ {
        self.windows.iter().map(Window::to_string)
    }

    /// The first instant from `from` whose reading is wanted, given the first such reading from any other.
    ///
    /// Readings and instants run in step only until the next clock change, where the search starts again.
    fn first_instant(
        &self,
        mut from: Timestamp,
        next_wanted: impl Fn(Minute) -> Option<Minute>,
    ) -> Option<Timestamp> {
        /// No two UTC offsets are further apart.
        const MAX_SHIFT: SignedDuration = SignedDuration::from_hours(52);
        let zone = &self.zone.rules;
        loop {
            let offset = zone.to_offset(from);
            let reading = readings::minute_at(from, offset);
            let wanted = next_wanted(reading);
            if wanted == Some(reading) {
                return Some(from);
            }
            let found = wanted.and_then(|wanted| readings::start_of(wanted, offset));
            let change = zone.following(from).next().map(|change| change.timestamp());
            let Some(change) = change.filter(|&change| found.is_none_or(|found| change <= found))
            else {
                return found;
            };
            from = if change.duration_since(from) < MAX_SHIFT {
                change
            } else {
                // Too late to bring back a reading from before `from`, so only changes near `found` matter.
                found?
                    .checked_sub(MAX_SHIFT)
                    .map_or(change, |near| near.max(change))
            };
        }
    }
}

impl FromStr for QuietHours {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (windows, zone) = Zone::split_off("quiet hours", text)?;
        let has_windows = !windows.trim().eq_ignore_ascii_case(NO_WINDOWS);
        Self::new(zone, has_windows.then_some(windows))
    }
}

impl fmt::Display for QuietHours {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.windows.split_first() {
            None => f.write_str(NO_WINDOWS)?,
            Some((first, rest)) => {
                first.fmt(f)?;
                rest.iter().try_for_each(|window| write!(f, "; {window}"))?;
            }
        }
        write!(f, " in {}", self.zone)
    }
}

impl fmt::Debug for QuietHours {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "QuietHours({self})")
    }
}
