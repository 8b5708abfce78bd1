use std::time::{Duration, Instant};

use super::state::Locked;
use super::{DelayQueue, ScheduleError};
use crate::{Backend, ByHandle, DelayScheduler, Handle, Time, When};

impl<B: Backend, T> DelayQueue<B, T> {
    /// Holds `item` until `when`. It does not wait for room.
    ///
    /// # Errors
    ///
    /// Hands the item back if the queue is full or closed.
    #[inline]
    pub fn schedule(&self, when: impl Into<When>, item: T) -> Result<Handle, ScheduleError<T>> {
        let deadline = self.shared.clock.deadline(when.into());
        self.shared.lock().schedule(deadline, item)
    }

    /// Like `schedule`, but blocks while the queue is full. A delay counts from the call.
    pub fn schedule_wait(
        &self,
        when: impl Into<When>,
        item: T,
    ) -> Result<Handle, ScheduleError<T>> {
        self.schedule_timeout(when, item, Duration::MAX)
    }

    /// Like `schedule`, but blocks for at most `timeout` while the queue is full.
    pub fn schedule_timeout(
        &self,
        when: impl Into<When>,
        item: T,
        timeout: Duration,
    ) -> Result<Handle, ScheduleError<T>> {
        let deadline = self.shared.clock.deadline(when.into());
        self.shared.block_for_room(item, timeout, |locked, item| {
            locked.schedule(deadline, item)
        })
    }

    /// Like `schedule`, but waits in a task while the queue is full. A delay counts from the first
    /// poll. Dropping the future drops the item, unscheduled.
    #[cfg(feature = "tokio")]
    pub async fn schedule_async(
        &self,
        when: impl Into<When>,
        item: T,
    ) -> Result<Handle, ScheduleError<T>> {
        let deadline = self.shared.clock.deadline(when.into());
        self.shared
            .wait_for_room(item, |locked, item| locked.schedule(deadline, item))
            .await
    }

    /// Schedules all of `batch` under one lock and one reading of the clock, and returns the
    /// handles in the same order.
    ///
    /// # Errors
    ///
    /// Hands the whole batch back if the queue is closed or has no room for all of it.
    pub fn schedule_batch<W: Into<When> + Copy>(
        &self,
        batch: impl IntoIterator<Item = (W, T)>,
    ) -> Result<Vec<Handle>, ScheduleError<Vec<(W, T)>>> {
        // The caller's iterator must not run under the lock.
        let batch: Vec<_> = batch.into_iter().collect();
        let clock = &self.shared.clock;
        let now = clock.now();
        let mut locked = self.shared.lock();
        let batch = locked.admit(locked.has_room_for(batch.len()), batch)?;
        let insert =
            |(when, item): (W, T)| locked.insert(clock.deadline_from(when.into(), || now), item);
        Ok(batch.into_iter().map(insert).collect())
    }

    /// Takes a pending item back, so that no consumer gets it. Returns `None` if the handle is
    /// stale.
    #[inline]
    pub fn cancel(&self, handle: Handle) -> Option<T> {
        let mut locked = self.shared.lock();
        let item = locked.state.timers.cancel(handle)?;
        locked.items_removed();
        Some(item)
    }

    /// Moves a pending item's deadline. Returns `false` if the handle is stale.
    #[inline]
    pub fn reschedule(&self, handle: Handle, when: impl Into<When>) -> bool {
        let deadline = self.shared.clock.deadline(when.into());
        let mut locked = self.shared.lock();
        let found = locked.state.timers.reschedule(handle, deadline);
        if found {
            locked.deadline_set(deadline);
        }
        found
    }

    /// The item that comes first, and its deadline.
    pub fn peek(&self) -> Option<(Handle, Instant)> {
        let (handle, deadline) = self.shared.lock().state.timers.peek()?;
        Some((handle, self.shared.clock.instant_of(deadline)))
    }

    /// A pending item's deadline.
    pub fn deadline(&self, handle: Handle) -> Option<Instant> {
        let deadline = self
            .shared
            .lock()
            .state
            .timers
            .scheduler()
            .deadline(handle)?;
        Some(self.shared.clock.instant_of(deadline))
    }
}

impl<B: Backend, T> Locked<'_, ByHandle<B, T>> {
    #[inline]
    fn schedule(&mut self, deadline: Time, item: T) -> Result<Handle, ScheduleError<T>> {
        let item = self.admit(self.has_room_for(1), item)?;
        Ok(self.insert(deadline, item))
    }

    #[inline]
    fn insert(&mut self, deadline: Time, item: T) -> Handle {
        let handle = self.state.timers.schedule(deadline, item);
        self.deadline_set(deadline);
        handle
    }
}
