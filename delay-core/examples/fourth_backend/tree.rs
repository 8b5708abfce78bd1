//! A scheduler on std's `BTreeMap`. `Slots` looks after the items and the handles.

use std::collections::BTreeMap;

use delay_core::slots::{SlotId, Slots};
use delay_core::{DelayScheduler, Due, Handle, Time};

/// A deadline, then a count that keeps ties in the order of scheduling.
type Key = (Time, u64);

pub struct Tree<T> {
    order: BTreeMap<Key, SlotId>,
    slots: Slots<Key, T>,
    scheduled: u64,
}

impl<T> Tree<T> {
    pub fn new() -> Self {
        Tree {
            order: BTreeMap::new(),
            slots: Slots::new(),
            scheduled: 0,
        }
    }

    fn next_key(&mut self, deadline: Time) -> Key {
        self.scheduled += 1;
        (deadline, self.scheduled)
    }
}

impl<T> DelayScheduler for Tree<T> {
    type Item = T;

    fn schedule(&mut self, deadline: Time, item: T) -> Handle {
        let key = self.next_key(deadline);
        let (id, handle) = self.slots.insert(key, item);
        self.order.insert(key, id);
        handle
    }

    fn cancel(&mut self, handle: Handle) -> Option<T> {
        let (_, key, item) = self.slots.remove(self.slots.find(handle)?);
        self.order.remove(&key);
        Some(item)
    }

    fn reschedule(&mut self, handle: Handle, deadline: Time) -> bool {
        let Some(id) = self.slots.find(handle) else {
            return false;
        };
        let key = self.next_key(deadline);
        self.order
            .remove(&std::mem::replace(self.slots.meta_mut(id), key));
        self.order.insert(key, id);
        true
    }

    fn pop_due(&mut self, now: Time) -> Option<Due<T>> {
        let (handle, deadline) = self.peek().filter(|&(_, deadline)| deadline <= now)?;
        self.cancel(handle).map(|item| Due {
            item,
            deadline,
            handle,
        })
    }

    fn peek(&mut self) -> Option<(Handle, Time)> {
        let (&(deadline, _), &id) = self.order.first_key_value()?;
        Some((self.slots.handle(id), deadline))
    }

    fn next_wakeup(&mut self) -> Option<Time> {
        self.peek().map(|(_, deadline)| deadline)
    }

    fn len(&self) -> usize {
        self.slots.len()
    }

    fn clear(&mut self) {
        self.order.clear();
        self.slots.clear();
    }

    fn get(&self, handle: Handle) -> Option<&T> {
        self.slots.get(handle)
    }

    fn get_mut(&mut self, handle: Handle) -> Option<&mut T> {
        self.slots.get_mut(handle)
    }

    fn deadline(&self, handle: Handle) -> Option<Time> {
        self.slots.find(handle).map(|id| self.slots.meta(id).0)
    }

    fn iter(&self) -> impl Iterator<Item = (Handle, Time, &T)> {
        self.slots
            .iter()
            .map(|(handle, &(deadline, _), item)| (handle, deadline, item))
    }

    fn reserve(&mut self, additional: usize) {
        self.slots.reserve(additional);
    }

    fn shrink_to_fit(&mut self) {
        self.slots.shrink_to_fit();
    }
}
