//! The clock a store reads: the real one, or one that a test moves.

use std::time::{Duration, SystemTime};

use tokio::sync::watch;

use crate::Timestamp;

/// Where a store gets the time. Clones of a manual clock move together.
///
/// The default is the real time of the machine that holds the data: this one for SQLite, the
/// server for Redis.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    manual: Option<watch::Sender<Timestamp>>,
}

impl Clock {
    /// A clock that stands at `start` until it is moved, for tests that should not sleep.
    pub fn manual(start: impl Into<Timestamp>) -> Self {
        Self {
            manual: Some(watch::Sender::new(start.into())),
        }
    }

    /// Moves a manual clock forward, and wakes the consumers that wait on it.
    ///
    /// # Panics
    /// If the clock is not manual.
    pub fn advance(&self, by: Duration) {
        self.hands().send_modify(|now| *now = *now + by);
    }

    /// Moves a manual clock to any time, and wakes the consumers that wait on it.
    ///
    /// # Panics
    /// If the clock is not manual.
    pub fn set(&self, time: impl Into<Timestamp>) {
        self.hands().send_replace(time.into());
    }

    /// The reading of a manual clock. A store on another machine uses it in place of its own.
    pub fn manual_now(&self) -> Option<Timestamp> {
        self.manual.as_ref().map(|hands| *hands.borrow())
    }

    /// The exact time since the Unix epoch: the manual reading, or else this machine's.
    pub fn since_epoch(&self) -> Duration {
        match self.manual_now() {
            Some(now) => Duration::from_millis(now.as_millis()),
            None => SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
        }
    }

    /// Signals each move of a manual clock.
    pub(crate) fn moves(&self) -> Option<watch::Receiver<Timestamp>> {
        self.manual.as_ref().map(watch::Sender::subscribe)
    }

    fn hands(&self) -> &watch::Sender<Timestamp> {
        self.manual
            .as_ref()
            .expect("only a clock from Clock::manual can be moved")
    }
}
