use std::fmt;
use std::hint::select_unpredictable;

use delay_core::slots::{SlotId, Slots, prefetch};
use delay_core::{DelayScheduler, Due, Handle, Time};

/// Four keys fill a cache line, and halve the depth of a binary heap.
const ARITY: usize = 4;

/// Delivery order as one number: the deadline, then the count of schedules before this one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key(u128);

impl Key {
    #[inline]
    fn deadline(self) -> Time {
        Time::from_nanos((self.0 >> 64) as u64)
    }
}

/// A scheduler on a 4-ary min-heap. Every operation is O(log n) at worst, and leaves no work for later.
pub struct Heap<T> {
    keys: Vec<Key>,
    ids: Vec<SlotId>,
    slots: Slots<u32, T>,
    scheduled: u64,
}

impl<T> Heap<T> {
    /// An empty heap, which allocates nothing.
    pub fn new() -> Self {
        Heap {
            keys: Vec::new(),
            ids: Vec::new(),
            slots: Slots::new(),
            scheduled: 0,
        }
    }

    #[inline]
    fn next_key(&mut self, deadline: Time) -> Key {
        self.scheduled += 1;
        Key(u128::from(deadline.as_nanos()) << 64 | u128::from(self.scheduled))
    }

    #[inline]
    fn put(&mut self, at: usize, key: Key, id: SlotId) {
        self.keys[at] = key;
        self.ids[at] = id;
        *self.slots.meta_mut(id) = at as u32;
    }

    #[inline]
    fn sift_up(&mut self, mut hole: usize, key: Key, id: SlotId) {
        while hole > 0 {
            let parent = (hole - 1) / ARITY;
            if self.keys[parent] < key {
                break;
            }
            self.put(hole, self.keys[parent], self.ids[parent]);
            hole = parent;
        }
        self.put(hole, key, id);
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
        for child in first..first + ARITY {
            prefetch(self.keys.as_ptr().wrapping_add(child * ARITY + 1));
        }
        let lesser = |x: (usize, Key), y: (usize, Key)| select_unpredictable(y.1 < x.1, y, x);
        Some(lesser(
            lesser((first, a), (first + 1, b)),
            lesser((first + 2, c), (first + 3, d)),
        ))
    }

    #[inline]
    fn sift_down(&mut self, mut hole: usize, key: Key, id: SlotId) {
        while let Some((child, least)) = self.least_child(hole)
            && least < key
        {
            self.put(hole, least, self.ids[child]);
            hole = child;
        }
        self.put(hole, key, id);
    }

    #[inline]
    fn replace(&mut self, at: usize, key: Key, id: SlotId) {
        if key < self.keys[at] {
            self.sift_up(at, key, id);
        } else {
            self.sift_down(at, key, id);
        }
    }

    #[inline]
    fn remove(&mut self, id: SlotId) -> (Handle, T) {
        let (handle, at, item) = self.slots.remove(id);
        if let (Some(key), Some(last)) = (self.keys.pop(), self.ids.pop())
            && last != id
        {
            self.replace(at as usize, key, last);
        }
        (handle, item)
    }
}

impl<T> DelayScheduler for Heap<T> {
    type Item = T;

    #[inline]
    fn schedule(&mut self, deadline: Time, item: T) -> Handle {
        let key = self.next_key(deadline);
        let (id, handle) = self.slots.insert(0, item);
        self.keys.push(key);
        self.ids.push(id);
        self.sift_up(self.keys.len() - 1, key, id);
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
        let key = self.next_key(deadline);
        self.replace(*self.slots.meta(id) as usize, key, id);
        true
    }

    #[inline]
    fn pop_due(&mut self, now: Time) -> Option<Due<T>> {
        let deadline = self.next_wakeup().filter(|&deadline| deadline <= now)?;
        let (handle, item) = self.remove(self.ids[0]);
        Some(Due {
            item,
            deadline,
            handle,
        })
    }

    #[inline]
    fn peek(&mut self) -> Option<(Handle, Time)> {
        Some((self.slots.handle(*self.ids.first()?), self.next_wakeup()?))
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
        self.ids.clear();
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
        let entries = self.keys.iter().zip(&self.ids);
        entries.map(|(key, &id)| (self.slots.handle(id), key.deadline(), self.slots.item(id)))
    }

    fn reserve(&mut self, additional: usize) {
        self.keys.reserve(additional);
        self.ids.reserve(additional);
        self.slots.reserve(additional);
    }

    fn shrink_to_fit(&mut self) {
        self.keys.shrink_to_fit();
        self.ids.shrink_to_fit();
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
        assert_eq!((heap.keys.len(), heap.ids.len()), (heap.len(), heap.len()));
        for (at, &id) in heap.ids.iter().enumerate() {
            assert_eq!(*heap.slots.meta(id) as usize, at);
            assert!(at == 0 || heap.keys[(at - 1) / ARITY] < heap.keys[at]);
        }
    }

    #[test]
    fn invariants_hold_after_every_step() {
        delay_core::conformance::check_random_operations(Heap::new, check);
    }
}
