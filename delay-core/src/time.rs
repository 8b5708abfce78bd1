use std::ops::{Add, AddAssign, Sub};
use std::time::Duration;

/// A point in time: nanoseconds from an origin that the caller picks.
///
/// The range is about 584 years. Arithmetic saturates at both ends.
///
/// ```
/// use delay_core::Time;
/// use std::time::Duration;
///
/// assert_eq!((Time::ZERO + Duration::from_micros(3)).as_nanos(), 3_000);
/// assert_eq!(Time::from_nanos(1) + Duration::MAX, Time::MAX);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(u64);

impl Time {
    /// The origin.
    pub const ZERO: Time = Time(0);
    /// The last time there is.
    pub const MAX: Time = Time(u64::MAX);

    /// The time `nanos` nanoseconds after the origin.
    #[inline]
    pub const fn from_nanos(nanos: u64) -> Time {
        Time(nanos)
    }

    /// Nanoseconds since the origin.
    #[inline]
    pub const fn as_nanos(self) -> u64 {
        self.0
    }

    /// How long after `earlier` this is, or zero if it is not after it.
    #[inline]
    pub const fn saturating_duration_since(self, earlier: Time) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

#[inline]
fn saturating_nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}

impl Add<Duration> for Time {
    type Output = Time;

    #[inline]
    fn add(self, delay: Duration) -> Time {
        Time(self.0.saturating_add(saturating_nanos(delay)))
    }
}

impl AddAssign<Duration> for Time {
    #[inline]
    fn add_assign(&mut self, delay: Duration) {
        *self = *self + delay;
    }
}

impl Sub<Duration> for Time {
    type Output = Time;

    #[inline]
    fn sub(self, lead: Duration) -> Time {
        Time(self.0.saturating_sub(saturating_nanos(lead)))
    }
}
