use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use super::clock::{ORIGIN, saturating_add};
use super::sync::Lock;
use crate::Time;

/// One short of "never", which must not come.
const LAST: Time = Time::from_nanos(u64::MAX - 1);

/// A clock that moves only when it is told to, for tests that do not sleep.
///
/// Clones are the same clock. A driver that is given one measures everything on it: deadlines,
/// the timeout of a receive, and an executor's keep-alive.
///
/// ```
/// use delay_heap::{DelayQueue, ManualClock};
/// use std::time::Duration;
///
/// let clock = ManualClock::new();
/// let queue = DelayQueue::with_clock(&clock, None);
/// queue.schedule(Duration::from_secs(3600), "expire")?;
/// assert!(queue.try_recv().is_err());
///
/// clock.advance(Duration::from_secs(3600));
/// assert_eq!(queue.try_recv()?.item, "expire");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct ManualClock(Arc<Shared>);

struct Shared {
    origin: Instant,
    state: Lock<State>,
}

struct State {
    now: Time,
    alarms: BTreeMap<(Time, u64), Waker>,
    alarms_set: u64,
}

impl ManualClock {
    /// A clock that stands at the present instant.
    pub fn new() -> ManualClock {
        let state = State {
            now: ORIGIN,
            alarms: BTreeMap::new(),
            alarms_set: 0,
        };
        ManualClock(Arc::new(Shared {
            origin: Instant::now(),
            state: Lock::new(state),
        }))
    }

    /// The instant that the clock stands at.
    pub fn now(&self) -> Instant {
        saturating_add(self.0.origin, self.time().saturating_duration_since(ORIGIN))
    }

    /// Moves the clock and wakes whoever slept until then. It does not wait for them to run.
    pub fn advance(&self, step: Duration) {
        let mut state = self.0.state.lock();
        state.now = (state.now + step).min(LAST);
        let first_later = (state.now, u64::MAX);
        let later = state.alarms.split_off(&first_later);
        let rung = std::mem::replace(&mut state.alarms, later);
        drop(state);
        rung.into_values().for_each(Waker::wake);
    }

    /// How many threads and tasks are asleep in drivers on this clock. A test can wait on this
    /// before it advances.
    pub fn sleepers(&self) -> usize {
        self.0.state.lock().alarms.len()
    }

    pub(super) fn origin(&self) -> Instant {
        self.0.origin
    }

    pub(super) fn time(&self) -> Time {
        self.0.state.lock().now
    }

    /// Wakes `waker` at `until`, or returns `None` if that has come.
    pub(super) fn set_alarm(&self, until: Time, waker: Waker) -> Option<ManualAlarm> {
        let mut state = self.0.state.lock();
        (until > state.now).then(|| {
            state.alarms_set += 1;
            let key = (until, state.alarms_set);
            state.alarms.insert(key, waker);
            ManualAlarm {
                clock: self.clone(),
                key,
            }
        })
    }
}

impl Default for ManualClock {
    fn default() -> ManualClock {
        ManualClock::new()
    }
}

impl fmt::Debug for ManualClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let elapsed = self.time().saturating_duration_since(ORIGIN);
        f.debug_struct("ManualClock")
            .field("elapsed", &elapsed)
            .finish()
    }
}

/// Unsets its alarm when dropped.
pub(super) struct ManualAlarm {
    clock: ManualClock,
    key: (Time, u64),
}

impl Drop for ManualAlarm {
    fn drop(&mut self) {
        let _dropped_unlocked = self.clock.0.state.lock().alarms.remove(&self.key);
    }
}
