use std::sync::Arc;
use std::time::{Duration, Instant};

use super::sync::Parker;
use super::{Delivery, ManualClock, When};
use crate::{Due, Time};

/// The [`Time`] of a clock's origin. It leaves 146 years below it, so that instants from before a
/// driver was made keep their order and come back as they were given.
pub(super) const ORIGIN: Time = Time::from_nanos(1 << 62);

/// Reads the time for a driver, and converts between `Instant` and [`Time`].
#[derive(Debug)]
pub struct Clock {
    origin: Instant,
    source: Source,
}

#[derive(Debug)]
enum Source {
    System,
    #[cfg(feature = "tokio")]
    Tokio,
    Manual(ManualClock),
}

impl Clock {
    pub(super) fn system() -> Clock {
        Clock {
            origin: Instant::now(),
            source: Source::System,
        }
    }

    /// The system clock, except inside a tokio runtime whose time is paused.
    #[cfg(feature = "tokio")]
    pub(super) fn ambient() -> Clock {
        Clock {
            origin: tokio::time::Instant::now().into_std(),
            source: Source::Tokio,
        }
    }

    #[cfg(not(feature = "tokio"))]
    pub(super) fn ambient() -> Clock {
        Clock::system()
    }

    pub(super) fn manual(clock: &ManualClock) -> Clock {
        Clock {
            origin: clock.origin(),
            source: Source::Manual(clock.clone()),
        }
    }

    pub(super) fn as_manual(&self) -> Option<&ManualClock> {
        match &self.source {
            Source::Manual(clock) => Some(clock),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn now(&self) -> Time {
        match &self.source {
            Source::System => self.time_of(Instant::now()),
            #[cfg(feature = "tokio")]
            Source::Tokio => self.time_of(tokio::time::Instant::now().into_std()),
            Source::Manual(clock) => clock.time(),
        }
    }

    /// Reads the clock only for a delay.
    #[inline]
    pub(super) fn deadline(&self, when: When) -> Time {
        self.deadline_from(when, || self.now())
    }

    #[inline]
    pub(super) fn deadline_from(&self, when: When, now: impl FnOnce() -> Time) -> Time {
        match when {
            When::After(delay) => now() + delay,
            When::At(instant) => self.time_of(instant),
        }
    }

    /// The deadline, and the timeout that a refresh of a keyed item restarts.
    #[inline]
    pub(super) fn deadline_and_timeout(&self, when: When) -> (Time, Duration) {
        let now = self.now();
        match when {
            When::After(delay) => (now + delay, delay),
            When::At(instant) => {
                let deadline = self.time_of(instant);
                (deadline, deadline.saturating_duration_since(now))
            }
        }
    }

    #[inline]
    fn time_of(&self, instant: Instant) -> Time {
        match instant.checked_duration_since(self.origin) {
            Some(since) => ORIGIN + since,
            None => ORIGIN - self.origin.duration_since(instant),
        }
    }

    #[inline]
    pub(super) fn instant_of(&self, time: Time) -> Instant {
        if time < ORIGIN {
            // Only an `Instant` can have given this time, so there is one for it.
            return self.origin - ORIGIN.saturating_duration_since(time);
        }
        saturating_add(self.origin, time.saturating_duration_since(ORIGIN))
    }

    #[inline]
    pub(super) fn deliver<T>(&self, due: Due<T>) -> Delivery<T> {
        Delivery {
            item: due.item,
            deadline: self.instant_of(due.deadline),
            handle: due.handle,
        }
    }

    /// Blocks until `until` or until `parker` is woken. It may return sooner.
    pub(super) fn sleep(&self, parker: &Arc<Parker>, until: Time) {
        if let Some(clock) = self.as_manual() {
            if let Some(_alarm) = clock.set_alarm(until, Arc::clone(parker).into()) {
                parker.park(None);
            }
        } else {
            parker.park((until < Time::MAX).then(|| until.saturating_duration_since(self.now())));
        }
    }
}

/// On some systems an `Instant` ends within a century. Past that, this gives one near the end.
#[inline]
pub(super) fn saturating_add(instant: Instant, mut delay: Duration) -> Instant {
    loop {
        match instant.checked_add(delay) {
            Some(later) => return later,
            None => delay /= 2,
        }
    }
}
