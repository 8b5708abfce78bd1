//! What a queue's clones share, and the steps that are taken under its lock.

use std::mem;
use std::sync::Arc;

use super::waiters::{Waiters, WantedKeys};
use super::{RecvError, ScheduleError};
use crate::drivers::clock::Clock;
use crate::drivers::key_index::KeyHash;
use crate::drivers::pace::Pace;
use crate::drivers::sleepers::Wakes;
use crate::drivers::sync::{Lock, MutexGuard};
use crate::drivers::timetable::Timetable;
use crate::{Due, Time};

pub(super) struct Shared<S> {
    pub clock: Arc<Clock>,
    pub capacity: Option<usize>,
    state: Lock<State<S>>,
}

pub(super) struct State<S> {
    pub timers: S,
    pub closed: bool,
    pub last_read: Time,
    pub pace: Pace,
    pub consumers: Waiters,
    pub producers: Waiters,
    pub wanted_keys: WantedKeys,
}

impl<S: Timetable> Shared<S> {
    pub fn new(clock: Clock, capacity: Option<usize>) -> Shared<S> {
        let state = State {
            timers: S::for_clock(),
            closed: false,
            last_read: Time::ZERO,
            pace: Pace::default(),
            consumers: Waiters::new(),
            producers: Waiters::new(),
            wanted_keys: WantedKeys::default(),
        };
        Shared {
            clock: Arc::new(clock),
            capacity,
            state: Lock::new(state),
        }
    }

    #[inline]
    pub fn lock(&self) -> Locked<'_, S> {
        Locked {
            state: self.state.lock(),
            wakes: Wakes::default(),
            shared: self,
            refused_key: None,
        }
    }

    /// Empties the queue in constant time. The handles of its items are foreign to the new timers.
    pub fn take_timers(&self) -> S {
        let empty = S::for_clock();
        let mut locked = self.lock();
        let state = &mut *locked.state;
        let timers = mem::replace(&mut state.timers, empty);
        // New timers hash keys in a new way, so the producers must list theirs again.
        state.wanted_keys.wake_all(&mut locked.wakes);
        locked.items_removed();
        timers
    }
}

/// The locked queue. Fields drop in order, so sleepers are woken just after the unlock.
pub(super) struct Locked<'a, S> {
    pub state: MutexGuard<'a, State<S>>,
    pub wakes: Wakes,
    pub shared: &'a Shared<S>,
    /// The key that has just found no room.
    pub refused_key: Option<KeyHash>,
}

impl<S: Timetable> Locked<'_, S> {
    #[inline]
    pub fn has_room_for(&self, count: usize) -> bool {
        self.shared
            .capacity
            .is_none_or(|capacity| count <= capacity - self.state.timers.len())
    }

    /// Passes `offer` through if the queue is open and `fits`.
    #[inline]
    pub fn admit<T>(&self, fits: bool, offer: T) -> Result<T, ScheduleError<T>> {
        if self.state.closed {
            Err(ScheduleError::Closed(offer))
        } else if fits {
            Ok(offer)
        } else {
            Err(ScheduleError::Full(offer))
        }
    }

    /// Must follow every new or moved deadline.
    #[inline]
    pub fn deadline_set(&mut self, deadline: Time) {
        self.state.consumers.notify(deadline, &mut self.wakes);
        self.wake_if_finished();
    }

    /// Must follow every removal.
    #[inline]
    pub fn items_removed(&mut self) {
        if self.shared.capacity.is_some() {
            self.state.producers.notify(Time::ZERO, &mut self.wakes);
        }
        self.wake_if_finished();
    }

    pub fn close(&mut self) {
        self.state.closed = true;
        self.state.producers.wake_all(&mut self.wakes);
        self.wake_if_finished();
    }

    #[inline]
    pub fn is_finished(&self) -> bool {
        self.state.closed && !self.state.timers.has_deadlines()
    }

    #[inline]
    fn wake_if_finished(&mut self) {
        if self.is_finished() {
            self.state.consumers.wake_all(&mut self.wakes);
        }
    }

    /// The first item if it is due, or `None` if the caller would have to wait.
    // A result that comes back through memory stalls the copy that follows it.
    #[inline(always)]
    pub fn take(&mut self) -> Option<Result<Due<S::Item>, RecvError>> {
        let state = &mut *self.state;
        let Some(due) = state
            .timers
            .take_due(&self.shared.clock, &mut state.last_read)
        else {
            return self.is_finished().then_some(Err(RecvError));
        };
        state.pace.count_delivery();
        self.items_removed();
        Some(Ok(due))
    }
}
