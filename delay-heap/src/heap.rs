use std::fmt;
use std::hint::select_unpredictable;

use delay_core::slots::{MAX_ITEMS, SlotId, Slots, prefetch};
use delay_core::{DelayScheduler, Due, Handle, Time};

/// Four keys fill a cache line, and halve the depth of a binary heap.
const ARITY: usize = 4;
/// The top of the heap is used so often that it needs no prefetching.
const CACHED_KEYS: usize = 340;

const SLOT_BITS: u32 = MAX_ITEMS.ilog2();
/// How many schedules a key can count. The tests use fewer, so that they run out.
const ORDERS: u64 = if cfg!(test) {
    512
} else {
    1 << (64 - SLOT_BITS)
};

/// A deadline, a count that keeps ties in order, and a slot, as one number to compare.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key(u128);

impl Key {
    #[inline]
    fn new(deadline: Time, order: u64, id: SlotId) -> Key {
        Key(u128::from(deadline.as_nanos()) << 64
            | u128::from(order << SLOT_BITS | u64::from(id.to_bits())))
    }

    #[inline]
    fn deadline(self) -> Time {
        Time::from_nanos((self.0 >> 64) as u64)
    }

    #[inline]
    fn slot(self) -> SlotId {
        SlotId::from_bits(self.0 as u32 % (1 << SLOT_BITS))
    }
}

/// A scheduler on a 4-ary min-heap.
///
/// Every operation is O(log n) and leaves no work for later, with one exception: once in
/// 2<sup>34</sup> (17 billion) schedules, the pending items are sorted and numbered afresh.
pub struct Heap<T> {
    keys: Vec<Key>,
    /// Each slot's metadata is its key's index.
    slots: Slots<u32, T>,
    scheduled: u64,
}

#[inline]
fn parent(child: usize) -> usize {
    (child - 1) / ARITY
}

impl<T> Heap<T> {
    /// An empty heap, which allocates nothing.
    pub fn new() -> Self {
        Heap {
            keys: Vec::new(),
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
        // A sorted array is a heap.
        self.keys.sort_unstable();
        for at in 0..self.keys.len() {
            let key = self.keys[at];
            self.put(at, Key::new(key.deadline(), at as u64, key.slot()));
        }
        self.scheduled = self.keys.len() as u64;
    }

    #[inline]
    fn put(&mut self, at: usize, key: Key) {
        self.keys[at] = key;
        *self.slots.meta_mut(key.slot()) = at as u32;
    }

    #[inline]
    fn sift_up(&mut self, mut hole: usize, key: Key) {
        while hole > 0 && key < self.keys[parent(hole)] {
            self.put(hole, self.keys[parent(hole)]);
            hole = parent(hole);
        }
        self.put(hole, key);
    }

    #[inline]
    fn least_child(&self, parent: usize) -> Option<(usize, Key)> {
        let first = parent * ARITY + 1;
        let children = self.keys.get(first..)?;
        let Some(&[a, b, c, d]) = children.first_chunk() else {
            return (first..)
                .zip(children.iter().copied())
                .min_by_key(|&(_, key)| key);
        };
        if first > CACHED_KEYS {
            for child in first..=first + ARITY {
                prefetch(self.keys.as_ptr().wrapping_add(child * ARITY));
            }
        }
        let lesser = |x: (usize, Key), y: (usize, Key)| select_unpredictable(y.1 < x.1, y, x);
        let (offset, least) = lesser(lesser((0, a), (1, b)), lesser((2, c), (3, d)));
        Some((first + offset, least))
    }

    /// The way down is found before anything moves, so that no load waits for a store.
    #[inline]
    fn sift_down(&mut self, top: usize, mut key: Key) {
        let mut at = top;
        while let Some((child, least)) = self.least_child(at)
            && least < key
        {
            self.slots.prefetch(least.slot());
            at = child;
        }
        while at > top {
            let displaced = self.keys[at];
            self.put(at, key);
            (at, key) = (parent(at), displaced);
        }
        self.put(top, key);
    }

    #[inline]
    fn replace(&mut self, at: usize, key: Key) {
        if key < self.keys[at] {
            self.sift_up(at, key);
        } else {
            self.sift_down(at, key);
        }
    }

    #[inline]
    fn remove(&mut self, id: SlotId) -> (Handle, T) {
        let (handle, at, item) = self.slots.remove(id);
        if let Some(last) = self.keys.pop().filter(|last| last.slot() != id) {
            self.replace(at as usize, last);
        }
        (handle, item)
    }
}

impl<T> DelayScheduler for Heap<T> {
    type Item = T;

    #[inline]
    fn schedule(&mut self, deadline: Time, item: T) -> Handle {
        let order = self.next_order();
        let (id, handle) = self.slots.insert(0, item);
        let key = Key::new(deadline, order, id);
        self.keys.push(key);
        self.sift_up(self.keys.len() - 1, key);
        handle
    }

    #[inline]
    fn cancel(&mut self, handle: Handle) -> Option<T> {
        let id = self.slots.find(handle)?;
        Some(self.remove(id).1)
    }

    #[inline]
    fn reschedule(&mut self, handle: Handle, deadline: Time) -> bool {
        let Some(id) = self.slots.find(handle) else {
            return false;
        };
        let key = Key::new(deadline, self.next_order(), id);
        self.replace(*self.slots.meta(id) as usize, key);
        true
    }

    #[inline]
    fn pop_due(&mut self, now: Time) -> Option<Due<T>> {
        let deadline = self.next_wakeup().filter(|&deadline| deadline <= now)?;
        let (handle, item) = self.remove(self.keys[0].slot());
        Some(Due {
            item,
            deadline,
            handle,
        })
    }

    #[inline]
    fn peek(&mut self) -> Option<(Handle, Time)> {
        self.keys
            .first()
            .map(|key| (self.slots.handle(key.slot()), key.deadline()))
    }

    #[inline]
    fn next_wakeup(&mut self) -> Option<Time> {
        self.keys.first().map(|key| key.deadline())
    }

    #[inline]
    fn len(&self) -> usize {
        self.slots.len()
    }

    fn clear(&mut self) {
        self.keys.clear();
        self.slots.clear();
    }

    fn get(&self, handle: Handle) -> Option<&T> {
        self.slots.get(handle)
    }

    fn get_mut(&mut self, handle: Handle) -> Option<&mut T> {
        self.slots.get_mut(handle)
    }

    fn deadline(&self, handle: Handle) -> Option<Time> {
        let at = *self.slots.meta(self.slots.find(handle)?);
        Some(self.keys[at as usize].deadline())
    }

    fn iter(&self) -> impl Iterator<Item = (Handle, Time, &T)> {
        self.keys.iter().map(|key| {
            (
                self.slots.handle(key.slot()),
                key.deadline(),
                self.slots.item(key.slot()),
            )
        })
    }

    fn reserve(&mut self, additional: usize) {
        self.keys.reserve(additional);
        self.slots.reserve(additional);
    }

    fn shrink_to_fit(&mut self) {
        self.keys.shrink_to_fit();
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
        assert_eq!(heap.keys.len(), heap.len());
        for (at, &key) in heap.keys.iter().enumerate() {
            assert_eq!(*heap.slots.meta(key.slot()) as usize, at);
            assert!(at == 0 || heap.keys[parent(at)] < key);
        }
    }

    #[test]
    fn invariants_hold_after_every_step() {
        delay_core::conformance::check_random_operations(Heap::new, check);
    }
}
