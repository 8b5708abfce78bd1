//! One quiet window, and the text that it is stored as.

use std::fmt;

use super::readings::{self, DAY, Minute};
use crate::names::{self, WEEKDAYS};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Window {
    /// Starts `start` minutes into each of `days`. Unless it has only one day, it is a whole day or
    /// shorter than one.
    Weekly {
        days: Days,
        start: Minute,
        length: Minute,
    },
    Once {
        start: Minute,
        end: Minute,
    },
}

impl Window {
    pub(super) fn is_daily(self) -> bool {
        matches!(
            self,
            Self::Weekly {
                days: Days::ALL,
                ..
            }
        )
    }
}

/// A day of the week; Monday is 0.
pub(super) type Day = i64;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Days(u8);

impl Days {
    pub(super) const NONE: Self = Self(0);
    pub(super) const ALL: Self = Self::through(0, 6);

    /// From `first` to `last`, both included, past Sunday if need be.
    pub(super) const fn through(first: Day, last: Day) -> Self {
        let count = (last - first).rem_euclid(7) + 1;
        let unwrapped = ((1u16 << count) - 1) << first;
        Self((unwrapped | unwrapped >> 7) as u8 & 0x7f)
    }

    pub(super) fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(super) fn iter(self) -> impl Iterator<Item = Day> {
        (0..7).filter(move |day| self.0 >> day & 1 == 1)
    }
}

fn day_name(day: Day) -> &'static str {
    names::short(WEEKDAYS[day as usize % 7])
}

impl fmt::Display for Days {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let days: Vec<_> = self.iter().collect();
        let runs = days
            .chunk_by(|day, next| day + 1 == *next)
            .map(|run| match *run {
                [first, _, .., last] => format!("{}-{}", day_name(first), day_name(last)),
                _ => run
                    .iter()
                    .copied()
                    .map(day_name)
                    .collect::<Vec<_>>()
                    .join(","),
            });
        f.write_str(&runs.collect::<Vec<_>>().join(","))
    }
}

fn clock(minute: Minute) -> impl fmt::Display {
    fmt::from_fn(move |f| write!(f, "{:02}:{:02}", minute / 60, minute % 60))
}

fn date_and_clock(reading: Minute) -> impl fmt::Display {
    let datetime =
        readings::to_datetime(reading).expect("the parser refuses dates off the calendar");
    datetime.strftime("%Y-%m-%d %H:%M")
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Once { start, end } => {
                write!(f, "{} to {}", date_and_clock(start), date_and_clock(end))
            }
            Self::Weekly {
                days,
                start,
                length,
            } if length < DAY || start + length == DAY => {
                if !self.is_daily() {
                    write!(f, "{days} ")?;
                }
                // An end at midnight prints as 24:00.
                write!(
                    f,
                    "{}-{}",
                    clock(start),
                    clock((start + length - 1) % DAY + 1)
                )
            }
            Self::Weekly {
                days,
                start,
                length,
            } => {
                let end = days.iter().next().unwrap_or(0) * DAY + start + length;
                write!(
                    f,
                    "{days} {}-{} {}",
                    clock(start),
                    day_name(end / DAY),
                    clock(end % DAY)
                )
            }
        }
    }
}
