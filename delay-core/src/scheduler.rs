use crate::{Handle, Time};

/// An item whose deadline has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Due<T> {
    /// What was scheduled.
    pub item: T,
    /// The deadline it was last given.
    pub deadline: Time,
    /// The handle it had, which now finds nothing.
    pub handle: Handle,
}

/// Holds items until their deadlines.
///
/// A scheduler reads no clock, takes no lock and starts no thread. Its owner calls
/// [`pop_due`](Self::pop_due) until that returns `None`, sleeps until
/// [`next_wakeup`](Self::next_wakeup), and repeats.
///
/// For the same calls, every implementation delivers the same sequence:
///
/// 1. **Exact.** `pop_due(now)` returns an item if and only if some deadline is at or before
///    `now`, to the nanosecond. `now` may jump or go backwards.
/// 2. **Ordered.** Items come by deadline, then by when they were last scheduled or rescheduled.
///    A deadline in the past is kept as given.
/// 3. **No horizon.** Every [`Time`] works, and a jump costs nothing for the time it skips.
/// 4. **Stale handles are harmless.** The handle of an item that has left finds nothing.
/// 5. **`peek` is exact and `next_wakeup` is cheap.**
/// 6. **Bounded memory.** Memory follows the peak of pending items, not the number of cancels or
///    reschedules.
pub trait DelayScheduler {
    /// What is scheduled.
    type Item;

    /// Holds `item` until `deadline`.
    fn schedule(&mut self, deadline: Time, item: Self::Item) -> Handle;

    /// Takes a pending item back, or returns `None` if the handle is stale.
    fn cancel(&mut self, handle: Handle) -> Option<Self::Item>;

    /// Gives a pending item a new deadline, behind the others that have it, and keeps its handle.
    /// Returns `false` if the handle is stale.
    fn reschedule(&mut self, handle: Handle, deadline: Time) -> bool;

    /// Removes the first item, if its deadline is at or before `now`.
    fn pop_due(&mut self, now: Time) -> Option<Due<Self::Item>>;

    /// The item that comes first, and its exact deadline.
    fn peek(&mut self) -> Option<(Handle, Time)>;

    /// When to call [`pop_due`](Self::pop_due) next, or `None` just when empty.
    ///
    /// It is never after the earliest deadline, and is after `now` once `pop_due(now)` has returned
    /// `None`. It may be early, but following it reaches the next item in a bounded number of
    /// wake-ups.
    fn next_wakeup(&mut self) -> Option<Time>;

    /// How many items are pending.
    fn len(&self) -> usize;

    /// Whether nothing is pending.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Drops every item and keeps the memory.
    fn clear(&mut self);

    /// A pending item.
    fn get(&self, handle: Handle) -> Option<&Self::Item>;

    /// A pending item, to change in place.
    fn get_mut(&mut self, handle: Handle) -> Option<&mut Self::Item>;

    /// A pending item's deadline.
    fn deadline(&self, handle: Handle) -> Option<Time>;

    /// Every pending item, in no promised order.
    fn iter(&self) -> impl Iterator<Item = (Handle, Time, &Self::Item)>
    where
        Self: Sized;

    /// Drops the items for which `keep` returns `false`. The rest keep their handles and order.
    fn retain(&mut self, mut keep: impl FnMut(Handle, Time, &mut Self::Item) -> bool)
    where
        Self: Sized,
    {
        let pending: Vec<_> = self.iter().map(|(handle, at, _)| (handle, at)).collect();
        for (handle, deadline) in pending {
            if let Some(item) = self.get_mut(handle)
                && !keep(handle, deadline, item)
            {
                self.cancel(handle);
            }
        }
    }

    /// Removes items in delivery order, due or not. What the iterator does not reach stays pending.
    fn drain(&mut self) -> impl Iterator<Item = Due<Self::Item>>
    where
        Self: Sized,
    {
        std::iter::from_fn(|| self.pop_due(Time::MAX))
    }

    /// Makes room for `additional` more items, so that scheduling them does not pause to grow.
    ///
    /// # Panics
    /// If that is more than the scheduler can hold: [`MAX_ITEMS`](crate::slots::MAX_ITEMS) in all,
    /// for those built on [`Slots`](crate::slots::Slots).
    fn reserve(&mut self, additional: usize);

    /// Frees the memory above the highest slot in use, or all of it when empty. Handles of pending
    /// items stay valid, and stale ones stay stale.
    fn shrink_to_fit(&mut self);
}

/// Names a scheduler for every item type, so that a driver can wrap the user's item in its own.
pub trait Backend: 'static {
    /// The scheduler that holds items of type `T`.
    type Scheduler<T>: DelayScheduler<Item = T> + Default;
}
