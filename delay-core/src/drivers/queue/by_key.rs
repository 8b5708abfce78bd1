use std::borrow::Borrow;
use std::hash::Hash;
use std::time::{Duration, Instant};

use super::state::Locked;
use super::{KeyedDelayQueue, ScheduleError};
use crate::drivers::map::IfPending;
use crate::{Backend, DelayMap, Scheduled, Time, When};

type Outcome<K, V> = Result<Scheduled<V>, ScheduleError<(K, V)>>;

/// An [`Outcome`] with the offered key, if an equal one was pending. Its `Drop` may use the queue.
type LockedOutcome<K, V> = Result<(Scheduled<V>, Option<K>), ScheduleError<(K, V)>>;

#[inline]
fn drop_spare_key<K, V>(outcome: LockedOutcome<K, V>) -> Outcome<K, V> {
    outcome.map(|(scheduled, _spare_key)| scheduled)
}

impl<B: Backend, K: Hash + Eq, V> KeyedDelayQueue<B, K, V> {
    /// Makes `key` due at `when`. If it is pending, its value and timeout are replaced, which needs
    /// no room.
    ///
    /// # Errors
    ///
    /// Hands the key and value back if the queue is full or closed.
    #[inline]
    pub fn schedule(&self, key: K, when: impl Into<When>, value: V) -> Outcome<K, V> {
        let timing = self.shared.clock.deadline_and_timeout(when.into());
        let outcome = self
            .shared
            .lock()
            .schedule_key((key, value), timing, IfPending::Replace);
        drop_spare_key(outcome)
    }

    /// Like `schedule`, but a key that is pending is kept as it is.
    #[inline]
    pub fn schedule_if_absent(&self, key: K, when: impl Into<When>, value: V) -> Outcome<K, V> {
        let timing = self.shared.clock.deadline_and_timeout(when.into());
        let outcome = self
            .shared
            .lock()
            .schedule_key((key, value), timing, IfPending::Keep);
        drop_spare_key(outcome)
    }

    /// Like `schedule`, but blocks while the queue is full. A delay counts from the call.
    pub fn schedule_wait(&self, key: K, when: impl Into<When>, value: V) -> Outcome<K, V> {
        self.schedule_timeout(key, when, value, Duration::MAX)
    }

    /// Like `schedule`, but blocks for at most `timeout` while the queue is full.
    pub fn schedule_timeout(
        &self,
        key: K,
        when: impl Into<When>,
        value: V,
        timeout: Duration,
    ) -> Outcome<K, V> {
        let timing = self.shared.clock.deadline_and_timeout(when.into());
        let outcome = self
            .shared
            .block_for_room((key, value), timeout, |locked, entry| {
                locked.schedule_key(entry, timing, IfPending::Replace)
            });
        drop_spare_key(outcome)
    }

    /// Like `schedule`, but waits in a task while the queue is full. A delay counts from the first
    /// poll. Dropping the future drops the key and value, unscheduled.
    #[cfg(feature = "tokio")]
    pub async fn schedule_async(&self, key: K, when: impl Into<When>, value: V) -> Outcome<K, V> {
        let timing = self.shared.clock.deadline_and_timeout(when.into());
        let scheduled = self.shared.wait_for_room((key, value), |locked, entry| {
            locked.schedule_key(entry, timing, IfPending::Replace)
        });
        drop_spare_key(scheduled.await)
    }

    /// Restarts the delay that the key was scheduled with. Returns `false` if it is not pending.
    #[inline]
    pub fn refresh<Q>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let now = self.shared.clock.now();
        let mut locked = self.shared.lock();
        let deadline = locked.state.timers.restart(key, now);
        deadline
            .map(|deadline| locked.deadline_set(deadline))
            .is_some()
    }

    /// Moves the key's deadline, and keeps its delay for later refreshes. Returns `false` if it is
    /// not pending.
    #[inline]
    pub fn reschedule<Q>(&self, key: &Q, when: impl Into<When>) -> bool
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let deadline = self.shared.clock.deadline(when.into());
        let mut locked = self.shared.lock();
        let found = locked.state.timers.reschedule(key, deadline);
        if found {
            locked.deadline_set(deadline);
        }
        found
    }

    /// Takes a pending key's value back, so that no consumer gets it.
    #[inline]
    pub fn cancel<Q>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let mut locked = self.shared.lock();
        let (_key, value) = locked.state.timers.remove(key)?;
        locked.items_removed();
        drop(locked);
        Some(value)
    }

    /// Whether the key is pending.
    pub fn contains_key<Q>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        self.shared.lock().state.timers.contains_key(key)
    }

    /// A clone of a pending key's value. It is made under the lock, so `clone` must not use the queue.
    pub fn get<Q>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
        V: Clone,
    {
        self.shared.lock().state.timers.get(key).cloned()
    }

    /// A pending key's deadline.
    pub fn deadline<Q>(&self, key: &Q) -> Option<Instant>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let deadline = self.shared.lock().state.timers.deadline(key)?;
        Some(self.shared.clock.instant_of(deadline))
    }
}

impl<B: Backend, K: Hash + Eq, V> Locked<'_, DelayMap<B, K, V>> {
    #[inline]
    fn schedule_key(
        &mut self,
        entry: (K, V),
        (deadline, timeout): (Time, Duration),
        if_pending: IfPending,
    ) -> LockedOutcome<K, V> {
        let fits = self.has_room_for(1) || self.state.timers.contains_key(&entry.0);
        if !fits {
            self.refused_key = Some(self.state.timers.hash(&entry.0));
        }
        let (key, value) = self.admit(fits, entry)?;
        if !self.state.wanted_keys.is_empty() {
            let hash = self.state.timers.hash(&key);
            self.state.wanted_keys.wake(hash, &mut self.wakes);
        }
        let (scheduled, spare_key) = self
            .state
            .timers
            .insert(key, deadline, timeout, value, if_pending);
        if !matches!(scheduled, Scheduled::Kept(_)) {
            self.deadline_set(deadline);
        }
        Ok((scheduled, spare_key))
    }
}
