use std::fmt;
use std::ops::{Bound, RangeBounds};

use delay_core::slots::SlotId;
use delay_core::{DelayScheduler, Due, Handle, Time};

use crate::lanes::{Lanes, NONE};
use crate::position::Position;
use crate::range::Range;

/// A scheduler that keeps its items sorted, as a sorted set does.
///
/// Every operation is O(log n) at worst. [`iter`](DelayScheduler::iter) goes in delivery order.
pub struct SkipList<T> {
    pub(crate) lanes: Lanes<T>,
}

impl<T> SkipList<T> {
    /// An empty list, which allocates nothing.
    pub fn new() -> Self {
        SkipList {
            lanes: Lanes::new(),
        }
    }

    /// The items whose deadlines are in `deadlines`, in delivery order. It takes O(log n) to start,
    /// and a range that ends before it starts is empty.
    ///
    /// ```
    /// use delay_skiplist::{DelayScheduler, SkipList, Time};
    ///
    /// let mut timers = SkipList::new();
    /// for nanos in [30, 10, 20] {
    ///     timers.schedule(Time::from_nanos(nanos), nanos);
    /// }
    /// let from_20 = timers.range(Time::from_nanos(20)..);
    /// assert_eq!(from_20.len(), 2);
    /// assert!(from_20.map(|(_handle, _deadline, item)| *item).eq([20, 30]));
    /// ```
    pub fn range(&self, deadlines: impl RangeBounds<Time>) -> Range<'_, T> {
        let lanes = &self.lanes;
        let mut start = match deadlines.start_bound() {
            Bound::Included(time) => lanes.position_from(time.as_nanos()),
            Bound::Excluded(time) => lanes.position_after(time.as_nanos()),
            Bound::Unbounded => lanes.start(),
        };
        let end = match deadlines.end_bound() {
            Bound::Included(time) => lanes.position_after(time.as_nanos()),
            Bound::Excluded(time) => lanes.position_from(time.as_nanos()),
            Bound::Unbounded => lanes.end(),
        };
        if start == lanes.end() || !deadlines.contains(&Time::from_nanos(lanes.timer_at(start).0)) {
            start = end;
        }
        Range { lanes, start, end }
    }

    /// How many items will be delivered before this one, or `None` if the handle is stale. O(log n).
    pub fn rank(&self, handle: Handle) -> Option<usize> {
        self.position_of(handle).map(|at| self.lanes.rank_of(at))
    }

    /// The item that has `rank` others before it. O(log n).
    pub fn nth(&self, rank: usize) -> Option<(Handle, Time, &T)> {
        self.range(..).nth(rank)
    }

    /// How many deadlines are strictly before `time`. O(log n).
    pub fn count_before(&self, time: Time) -> usize {
        self.lanes
            .rank_of(self.lanes.position_from(time.as_nanos()))
    }

    fn position_of(&self, handle: Handle) -> Option<Position> {
        self.lanes
            .slots
            .find(handle)
            .map(|slot| self.lanes.position_of(slot))
    }

    /// Takes a handle's item out of the order, and leaves it in its slot.
    #[inline]
    fn unlink(&mut self, handle: Handle) -> Option<SlotId> {
        let slot = self.lanes.slots.find(handle)?;
        let at = self.lanes.position_of(slot);
        self.lanes.unlink(at.node, at.index);
        Some(slot)
    }

    #[inline]
    fn first(&self) -> Option<(Time, SlotId)> {
        (!self.is_empty()).then(|| {
            let (deadline, slot) = self.lanes.timer_at(self.lanes.start());
            (Time::from_nanos(deadline), slot)
        })
    }
}

impl<T> DelayScheduler for SkipList<T> {
    type Item = T;

    #[inline]
    fn schedule(&mut self, deadline: Time, item: T) -> Handle {
        let (slot, handle) = self.lanes.slots.insert(NONE, item);
        self.lanes.link(deadline.as_nanos(), slot);
        handle
    }

    #[inline]
    fn cancel(&mut self, handle: Handle) -> Option<T> {
        let slot = self.unlink(handle)?;
        Some(self.lanes.slots.remove(slot).2)
    }

    #[inline]
    fn reschedule(&mut self, handle: Handle, deadline: Time) -> bool {
        let Some(slot) = self.unlink(handle) else {
            return false;
        };
        self.lanes.link(deadline.as_nanos(), slot);
        true
    }

    #[inline]
    fn pop_due(&mut self, now: Time) -> Option<Due<T>> {
        let (deadline, slot) = self.first().filter(|&(deadline, _)| deadline <= now)?;
        self.lanes.unlink(self.lanes.first, 0);
        let (handle, _, item) = self.lanes.slots.remove(slot);
        Some(Due {
            item,
            deadline,
            handle,
        })
    }

    #[inline]
    fn peek(&mut self) -> Option<(Handle, Time)> {
        self.first()
            .map(|(deadline, slot)| (self.lanes.slots.handle(slot), deadline))
    }

    #[inline]
    fn next_wakeup(&mut self) -> Option<Time> {
        self.first().map(|(deadline, _)| deadline)
    }

    #[inline]
    fn len(&self) -> usize {
        self.lanes.slots.len()
    }

    fn clear(&mut self) {
        self.lanes.unlink_all();
        self.lanes.slots.clear();
    }

    #[inline]
    fn get(&self, handle: Handle) -> Option<&T> {
        self.lanes.slots.get(handle)
    }

    #[inline]
    fn get_mut(&mut self, handle: Handle) -> Option<&mut T> {
        self.lanes.slots.get_mut(handle)
    }

    fn deadline(&self, handle: Handle) -> Option<Time> {
        self.position_of(handle)
            .map(|at| Time::from_nanos(self.lanes.timer_at(at).0))
    }

    fn iter(&self) -> impl Iterator<Item = (Handle, Time, &T)> {
        self.range(..)
    }

    fn reserve(&mut self, additional: usize) {
        self.lanes.reserve(additional);
    }

    fn shrink_to_fit(&mut self) {
        let slots = &self.lanes.slots;
        let in_order: Vec<_> = self
            .iter()
            .filter_map(|(handle, deadline, _)| Some((deadline, slots.find(handle)?)))
            .collect();
        self.lanes.unlink_all();
        for (deadline, slot) in in_order {
            self.lanes.link(deadline.as_nanos(), slot);
        }
        self.lanes.nodes.shrink_to_fit();
        self.lanes.links.shrink_to_fit();
        self.lanes.slots.shrink_to_fit();
    }
}

impl<T> Default for SkipList<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for SkipList<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SkipList")
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}
