use std::time::{Duration, Instant};

use crate::Handle;

/// When an item is due. Drivers take a `Duration` or an `Instant` (std's or tokio's) in its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    /// This long after the call. `Duration::MAX`, like any delay over 438 years, means never.
    After(Duration),
    /// At this instant. One in the past is due at once.
    At(Instant),
}

impl When {
    /// Not due until it is rescheduled.
    pub const NEVER: When = When::After(Duration::MAX);
}

impl From<Duration> for When {
    #[inline]
    fn from(delay: Duration) -> When {
        When::After(delay)
    }
}

impl From<Instant> for When {
    #[inline]
    fn from(deadline: Instant) -> When {
        When::At(deadline)
    }
}

#[cfg(feature = "tokio")]
impl From<tokio::time::Instant> for When {
    #[inline]
    fn from(deadline: tokio::time::Instant) -> When {
        When::At(deadline.into_std())
    }
}

/// An item that a driver hands over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Delivery<T> {
    /// What was scheduled. From a keyed driver, the key and the value.
    pub item: T,
    /// The deadline it was last given.
    pub deadline: Instant,
    /// The handle it had, which now finds nothing.
    pub handle: Handle,
}
