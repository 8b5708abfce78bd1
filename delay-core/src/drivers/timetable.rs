use std::fmt;

use super::clock::{Clock, ORIGIN};
use crate::{Backend, DelayScheduler, Due, Handle, Time};

/// Up to this many items, finding the exact deadline costs less than one needless wake-up.
const EXACT_WAKEUP_LEN: usize = 256;

/// What a queue or a stream delivers from: items by handle, or by key.
pub trait Timetable: Default {
    /// What is delivered.
    type Item;

    fn pop_due(&mut self, now: Time) -> Option<Due<Self::Item>>;

    fn len(&self) -> usize;

    /// Whether some item has a deadline other than never.
    fn has_deadlines(&self) -> bool;

    /// The exact first deadline, or `MAX` if there is none.
    fn first_deadline(&mut self) -> Time;

    /// When to look again, or `MAX` if only a change can make something due.
    fn next_look(&mut self) -> Time;

    fn reserve(&mut self, additional: usize);

    fn shrink_to_fit(&mut self);

    fn clear(&mut self);

    /// An empty timetable for a [`Clock`]. It has been told the time, or a wheel would file its
    /// first items as if they were a century away.
    fn for_clock() -> Self {
        let mut empty = Self::default();
        empty.pop_due(ORIGIN);
        empty
    }

    /// Pops what is due, and reads the clock only once all that was due at `last_read` has gone.
    /// After `None`, `last_read` is current.
    #[inline(always)]
    fn take_due(&mut self, clock: &Clock, last_read: &mut Time) -> Option<Due<Self::Item>> {
        let mut is_current = false;
        loop {
            let due = self.pop_due(*last_read);
            if due.is_some() || is_current {
                return due;
            }
            *last_read = clock.now();
            is_current = true;
        }
    }

    /// Removes everything, in delivery order.
    fn take_all(&mut self) -> Vec<Due<Self::Item>> {
        let mut all = Vec::with_capacity(self.len());
        all.extend(std::iter::from_fn(|| self.pop_due(Time::MAX)));
        all
    }
}

/// The items of a driver that names them by [`Handle`].
pub struct ByHandle<B: Backend, T> {
    scheduler: B::Scheduler<T>,
    /// How many items are scheduled for never.
    never: usize,
}

impl<B: Backend, T> ByHandle<B, T> {
    #[inline]
    pub(super) fn scheduler(&self) -> &B::Scheduler<T> {
        &self.scheduler
    }

    #[inline(always)]
    pub(super) fn schedule(&mut self, deadline: Time, item: T) -> Handle {
        let handle = self.scheduler.schedule(deadline, item);
        self.never += usize::from(deadline == Time::MAX);
        handle
    }

    #[inline]
    pub(super) fn cancel(&mut self, handle: Handle) -> Option<T> {
        self.never -= usize::from(self.is_never(handle));
        self.scheduler.cancel(handle)
    }

    #[inline]
    pub(super) fn reschedule(&mut self, handle: Handle, deadline: Time) -> bool {
        self.never -= usize::from(self.is_never(handle));
        let found = self.scheduler.reschedule(handle, deadline);
        self.never += usize::from(found && deadline == Time::MAX);
        found
    }

    #[inline]
    fn is_never(&self, handle: Handle) -> bool {
        self.never > 0 && self.scheduler.deadline(handle) == Some(Time::MAX)
    }

    #[inline]
    pub(super) fn get_mut(&mut self, handle: Handle) -> Option<&mut T> {
        self.scheduler.get_mut(handle)
    }

    #[inline]
    pub(super) fn peek(&mut self) -> Option<(Handle, Time)> {
        self.scheduler.peek()
    }

    #[inline]
    pub(super) fn next_wakeup(&mut self) -> Option<Time> {
        self.scheduler.next_wakeup()
    }

    /// The handles of the items that `select` picks.
    pub(super) fn handles_where(&self, mut select: impl FnMut(&T) -> bool) -> Vec<Handle> {
        let items = self.scheduler.iter();
        items
            .filter_map(|(handle, _, item)| select(item).then_some(handle))
            .collect()
    }
}

impl<B: Backend, T> Timetable for ByHandle<B, T> {
    type Item = T;

    #[inline(always)]
    fn pop_due(&mut self, now: Time) -> Option<Due<T>> {
        let due = self.scheduler.pop_due(now)?;
        self.never -= usize::from(due.deadline == Time::MAX);
        Some(due)
    }

    #[inline]
    fn len(&self) -> usize {
        self.scheduler.len()
    }

    #[inline]
    fn has_deadlines(&self) -> bool {
        self.scheduler.len() > self.never
    }

    fn first_deadline(&mut self) -> Time {
        self.scheduler
            .peek()
            .map_or(Time::MAX, |(_, deadline)| deadline)
    }

    fn next_look(&mut self) -> Time {
        if !self.has_deadlines() {
            Time::MAX
        } else if self.len() <= EXACT_WAKEUP_LEN {
            self.first_deadline()
        } else {
            self.scheduler.next_wakeup().unwrap_or(Time::MAX)
        }
    }

    fn reserve(&mut self, additional: usize) {
        self.scheduler.reserve(additional);
    }

    fn shrink_to_fit(&mut self) {
        self.scheduler.shrink_to_fit();
    }

    fn clear(&mut self) {
        self.never = 0;
        self.scheduler.clear();
    }
}

impl<B: Backend, T> Default for ByHandle<B, T> {
    fn default() -> Self {
        ByHandle {
            scheduler: Default::default(),
            never: 0,
        }
    }
}

impl<B: Backend, T> fmt::Debug for ByHandle<B, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ByHandle")
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}
