use std::fmt;

use delay_core::slots::{SlotId, Slots};
use delay_core::{DelayScheduler, Due, Handle, Time};

use crate::key::{Key, ORDERS};
use crate::tournament::Tournament;

/// A scheduler on a 4-ary heap.
///
/// Every operation takes time logarithmic in the peak number of items, and leaves no work for later.
/// The one exception comes once in 2<sup>34</sup> (17 billion) schedules, when the pending items are
/// sorted and numbered afresh.
pub struct Heap<T> {
    keys: Tournament,
    slots: Slots<(), T>,
    scheduled: u64,
}

impl<T> Heap<T> {
    /// An empty heap, which allocates nothing.
    pub fn new() -> Self {
        Heap {
            keys: Tournament::new(),
            slots: Slots::new(),
            scheduled: 0,
        }
    }

    #[inline]
    fn next_order(&mut self) -> u64 {
        if self.scheduled == ORDERS {
            self.renumber();
        }
        self.scheduled += 1;
        self.scheduled - 1
    }

    #[cold]
    fn renumber(&mut self) {
        let mut keys: Vec<Key> = self.keys.keys().collect();
        keys.sort_unstable();
        self.keys.clear();
        self.scheduled = keys.len() as u64;
        for (key, order) in keys.into_iter().zip(0..) {
            self.keys
                .insert(Key::new(key.deadline(), order, key.slot()));
        }
    }

    #[inline]
    fn remove(&mut self, id: SlotId) -> (Handle, T) {
        self.keys.raise(id, Key::VACANT);
        let (handle, (), item) = self.slots.remove(id);
        (handle, item)
    }
}

impl<T> DelayScheduler for Heap<T> {
    type Item = T;

    #[inline]
    fn schedule(&mut self, deadline: Time, item: T) -> Handle {
        let order = self.next_order();
        let (id, handle) = self.slots.insert((), item);
        self.keys.insert(Key::new(deadline, order, id));
        handle
    }

    #[inline]
    fn cancel(&mut self, handle: Handle) -> Option<T> {
        let id = self.slots.find(handle)?;
        self.keys.prefetch(id);
        Some(self.remove(id).1)
    }

    #[inline]
    fn reschedule(&mut self, handle: Handle, deadline: Time) -> bool {
        let Some(id) = self.slots.find(handle) else {
            return false;
        };
        self.keys.prefetch(id);
        let key = Key::new(deadline, self.next_order(), id);
        if key.precedes(self.keys.get(id)) {
            self.keys.lower(key);
        } else {
            self.keys.raise(id, key);
        }
        true
    }

    #[inline]
    fn pop_due(&mut self, now: Time) -> Option<Due<T>> {
        let key = self.keys.least().filter(|key| key.deadline() <= now)?;
        let (handle, item) = self.remove(key.slot());
        // The key that takes its place near the top is due soon, but not so soon that it cannot be loaded.
        if let Some(next) = self.keys.semifinalist_near(key.slot()) {
            self.slots.prefetch(next.slot());
            self.keys.prefetch(next.slot());
        }
        Some(Due {
            item,
            deadline: key.deadline(),
            handle,
        })
    }

    #[inline]
    fn peek(&mut self) -> Option<(Handle, Time)> {
        self.keys
            .least()
            .map(|key| (self.slots.handle(key.slot()), key.deadline()))
    }

    #[inline]
    fn next_wakeup(&mut self) -> Option<Time> {
        self.keys.least().map(Key::deadline)
    }

    #[inline]
    fn len(&self) -> usize {
        self.slots.len()
    }

    fn clear(&mut self) {
        self.keys.clear();
        self.slots.clear();
    }

    #[inline]
    fn get(&self, handle: Handle) -> Option<&T> {
        self.slots.get(handle)
    }

    #[inline]
    fn get_mut(&mut self, handle: Handle) -> Option<&mut T> {
        self.slots.get_mut(handle)
    }

    #[inline]
    fn deadline(&self, handle: Handle) -> Option<Time> {
        Some(self.keys.get(self.slots.find(handle)?).deadline())
    }

    fn iter(&self) -> impl Iterator<Item = (Handle, Time, &T)> {
        let keys = self.keys.keys().take(self.len());
        keys.map(|key| {
            (
                self.slots.handle(key.slot()),
                key.deadline(),
                self.slots.item(key.slot()),
            )
        })
    }

    fn reserve(&mut self, additional: usize) {
        self.slots.reserve(additional);
        self.keys.reserve(self.len() + additional);
    }

    fn shrink_to_fit(&mut self) {
        self.keys = self.keys.compacted();
        self.slots.shrink_to_fit();
    }
}

impl<T> Default for Heap<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for Heap<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Heap")
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(heap: &Heap<u64>) {
        heap.keys.check();
        assert_eq!(heap.keys.keys().count(), heap.len());
        for key in heap.keys.keys() {
            assert!(heap.keys.get(key.slot()) == key && heap.slots.try_meta(key.slot()).is_some());
        }
    }

    #[test]
    fn invariants_hold_after_every_step() {
        delay_core::conformance::check_random_operations(Heap::new, check);
    }
}
