//! Wall-clock times in whole milliseconds.

use std::fmt;
use std::ops::Add;
use std::time::{Duration, SystemTime};

/// A wall-clock time, in whole milliseconds since the Unix epoch.
///
/// Conversions from finer times round up, so that nothing is due early, and stop at
/// [`EPOCH`](Self::EPOCH) and [`MAX`](Self::MAX). It prints as RFC 3339 in UTC.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(u64);

impl Timestamp {
    /// The start of 1970.
    pub const EPOCH: Self = Self(0);
    /// Late in the year 9999, which stands for never. It is exact in a 64-bit float.
    pub const MAX: Self = Self(253_402_207_200_000);

    /// The time `millis` after the epoch, or [`MAX`](Self::MAX) if that is earlier.
    pub const fn from_millis(millis: u64) -> Self {
        if millis < Self::MAX.0 {
            Self(millis)
        } else {
            Self::MAX
        }
    }

    /// Milliseconds since the epoch.
    pub const fn as_millis(self) -> u64 {
        self.0
    }

    /// The time from `earlier` to this one, or zero if `earlier` is later.
    pub const fn saturating_duration_since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }

    /// The millisecond that a clock reading lies in.
    pub(crate) fn floor(since_epoch: Duration) -> Self {
        Self::from_millis(since_epoch.as_millis().try_into().unwrap_or(u64::MAX))
    }
}

/// Rounds the duration up to a millisecond, and stops at [`Timestamp::MAX`].
impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        let partial = !duration.subsec_nanos().is_multiple_of(1_000_000);
        Self::from_millis(self.0 + Self::floor(duration).0 + u64::from(partial))
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self::EPOCH
            + time
                .duration_since(SystemTime::UNIX_EPOCH)
                .unwrap_or_default()
    }
}

impl From<Timestamp> for SystemTime {
    fn from(time: Timestamp) -> Self {
        Self::UNIX_EPOCH + Duration::from_millis(time.0)
    }
}

impl From<jiff::Timestamp> for Timestamp {
    fn from(time: jiff::Timestamp) -> Self {
        Self::EPOCH + Duration::try_from(time.as_duration()).unwrap_or_default()
    }
}

impl From<Timestamp> for jiff::Timestamp {
    fn from(time: Timestamp) -> Self {
        Self::from_millisecond(time.0 as i64).expect("Timestamp::MAX is within jiff's range")
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&jiff::Timestamp::from(*self), f)
    }
}

impl fmt::Debug for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// When a message should be due. A [`Duration`], a [`SystemTime`] and a timestamp convert to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    /// This long after the store takes the message, by the store's clock.
    After(Duration),
    /// At this time. A time in the past is due at once, and sorts as given.
    At(Timestamp),
}

impl When {
    /// No delay: the message can be received as soon as it is stored.
    pub const NOW: Self = Self::After(Duration::ZERO);

    /// The time this stands for when a store's clock reads `since_epoch`.
    ///
    /// No delay gives the current millisecond, which is already due. Any other delay is added to
    /// the exact reading, and the sum rounds up.
    pub fn resolve(self, since_epoch: Duration) -> Timestamp {
        match self {
            Self::At(time) => time,
            Self::After(Duration::ZERO) => Timestamp::floor(since_epoch),
            Self::After(delay) => Timestamp::EPOCH + since_epoch.saturating_add(delay),
        }
    }
}

impl From<Duration> for When {
    fn from(delay: Duration) -> Self {
        Self::After(delay)
    }
}

impl From<Timestamp> for When {
    fn from(time: Timestamp) -> Self {
        Self::At(time)
    }
}

impl From<SystemTime> for When {
    fn from(time: SystemTime) -> Self {
        Self::At(time.into())
    }
}

impl From<jiff::Timestamp> for When {
    fn from(time: jiff::Timestamp) -> Self {
        Self::At(time.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_round_up_and_no_delay_is_due_at_once() {
        let now = Duration::from_micros(871_400);
        assert_eq!(When::NOW.resolve(now).as_millis(), 871);
        assert_eq!(
            When::from(Duration::from_nanos(1)).resolve(now).as_millis(),
            872
        );
        assert_eq!(
            When::from(Duration::from_secs(10)).resolve(now).as_millis(),
            10_872
        );
        assert_eq!(
            When::from(SystemTime::UNIX_EPOCH + now)
                .resolve(now)
                .as_millis(),
            872
        );
    }

    #[test]
    fn extremes_saturate_and_still_print() {
        assert_eq!(
            When::from(Duration::MAX).resolve(Duration::MAX),
            Timestamp::MAX
        );
        assert_eq!(Timestamp::MAX + Duration::MAX, Timestamp::MAX);
        assert_eq!(Timestamp::from(jiff::Timestamp::MIN), Timestamp::EPOCH);
        assert_eq!(Timestamp::from(jiff::Timestamp::MAX), Timestamp::MAX);
        assert_eq!(Timestamp::MAX.to_string(), "9999-12-30T22:00:00Z");
    }
}
