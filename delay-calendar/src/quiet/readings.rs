//! Which clock readings are quiet. Time zones play no part here.

use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, date};
use jiff::tz::Offset;

use super::window::Window;
use crate::Error;

/// A clock reading, in minutes since 1970-01-01 00:00 on that clock, or a count of minutes.
pub(super) type Minute = i64;

pub(super) const DAY: Minute = 24 * 60;
pub(super) const WEEK: Minute = 7 * DAY;
const EPOCH: Date = date(1970, 1, 1);
const A_MONDAY: Minute = 4 * DAY;

pub(super) fn midnight_of(date: Date) -> Minute {
    date.duration_since(EPOCH).as_mins()
}

pub(super) fn to_datetime(reading: Minute) -> Option<DateTime> {
    DateTime::from(EPOCH)
        .checked_add(jiff::SignedDuration::from_mins(reading))
        .ok()
}

pub(super) fn minute_at(instant: Timestamp, offset: Offset) -> Minute {
    // `as_second` rounds towards zero, which is upwards before 1970.
    let second = instant.as_second() - i64::from(instant.subsec_nanosecond() < 0);
    (second + i64::from(offset.seconds())).div_euclid(60)
}

pub(super) fn start_of(reading: Minute, offset: Offset) -> Option<Timestamp> {
    Timestamp::from_second(reading * 60 - i64::from(offset.seconds())).ok()
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct QuietReadings {
    /// Minutes from Monday 00:00, all within one week, and never the whole of it.
    weekly: Ranges,
    once: Ranges,
}

impl QuietReadings {
    pub(super) fn new(windows: &[Window]) -> Result<Self, Error> {
        let (mut weekly, mut once) = (Vec::new(), Vec::new());
        for window in windows {
            match *window {
                Window::Once { start, end } => once.push(start..end),
                Window::Weekly {
                    days,
                    start,
                    length,
                } => {
                    for start in days.iter().map(|day| day * DAY + start) {
                        let end = start + length;
                        weekly.push(start..end.min(WEEK));
                        if end > WEEK {
                            weekly.push(0..end - WEEK);
                        }
                    }
                }
            }
        }
        let weekly = Ranges::merged(weekly);
        if weekly.next_outside(0) == WEEK {
            return Err(Error::NeverAllows);
        }
        Ok(Self {
            weekly,
            once: Ranges::merged(once),
        })
    }

    pub(super) fn next_allowed(&self, mut reading: Minute) -> Minute {
        // Each turn leaves a one-off window behind or reaches the end of a weekly one, and some
        // minute of the week is free, so there are at most three turns for each one-off window.
        loop {
            let monday = monday_of(reading);
            let next = self
                .once
                .next_outside(monday + self.weekly.next_outside(reading - monday));
            if next == reading {
                return reading;
            }
            reading = next;
        }
    }

    pub(super) fn next_quiet(&self, reading: Minute) -> Option<Minute> {
        let monday = monday_of(reading);
        let this_week = self.weekly.next_inside(reading - monday);
        let weekly = this_week.or_else(|| Some(WEEK + self.weekly.next_inside(0)?));
        weekly
            .map(|minute| monday + minute)
            .into_iter()
            .chain(self.once.next_inside(reading))
            .min()
    }
}

fn monday_of(reading: Minute) -> Minute {
    reading - (reading - A_MONDAY).rem_euclid(WEEK)
}

/// Sorted ranges that neither touch nor overlap.
#[derive(Clone, PartialEq, Eq)]
struct Ranges(Vec<Range<Minute>>);

impl Ranges {
    fn merged(mut ranges: Vec<Range<Minute>>) -> Self {
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let joins = next.start <= kept.end;
            if joins {
                kept.end = kept.end.max(next.end);
            }
            joins
        });
        Self(ranges)
    }

    fn first_ending_after(&self, minute: Minute) -> Option<&Range<Minute>> {
        self.0
            .get(self.0.partition_point(|range| range.end <= minute))
    }

    fn next_inside(&self, minute: Minute) -> Option<Minute> {
        self.first_ending_after(minute)
            .map(|range| range.start.max(minute))
    }

    fn next_outside(&self, minute: Minute) -> Minute {
        self.first_ending_after(minute)
            .filter(|range| range.start <= minute)
            .map_or(minute, |range| range.end)
    }
}
