//! std's `BinaryHeap`, made cancellable in the usual way.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use slab::Slab;

use super::{Item, Setup, Subject};
use crate::timers::script::Nanos;

/// Items live in a slab. A cancel or a reschedule leaves its old heap entry behind as a
/// tombstone, which is skipped when it reaches the top.
#[derive(Debug)]
pub struct Tombstones<T> {
    /// Deadline, sequence number and slab index.
    heap: BinaryHeap<Reverse<(Nanos, u64, usize)>>,
    /// Each item with the sequence number of its live heap entry.
    items: Slab<(u64, T)>,
    sequence: u64,
}

impl<T> Tombstones<T> {
    #[inline(always)]
    fn is_live(&self, sequence: u64, index: usize) -> bool {
        self.items
            .get(index)
            .is_some_and(|&(live, _)| live == sequence)
    }
}

impl<T: Item> Subject for Tombstones<T> {
    type Item = T;
    type Handle = u32;

    fn new(setup: Setup) -> Self {
        let capacity = setup.capacity.unwrap_or_default();
        Self {
            heap: BinaryHeap::with_capacity(capacity),
            items: Slab::with_capacity(capacity),
            sequence: 0,
        }
    }

    #[inline(always)]
    fn schedule(&mut self, deadline: Nanos, item: T) -> u32 {
        self.sequence += 1;
        let index = self.items.insert((self.sequence, item));
        self.heap.push(Reverse((deadline, self.sequence, index)));
        index as u32
    }

    #[inline(always)]
    fn cancel(&mut self, index: u32) -> Option<T> {
        self.items.try_remove(index as usize).map(|(_, item)| item)
    }

    #[inline(always)]
    fn reschedule(&mut self, index: u32, deadline: Nanos) -> u32 {
        self.sequence += 1;
        self.items[index as usize].0 = self.sequence;
        self.heap
            .push(Reverse((deadline, self.sequence, index as usize)));
        index
    }

    #[inline(always)]
    fn pop_due(&mut self, now: Nanos) -> Option<T> {
        while self.heap.peek()?.0.0 <= now {
            let Reverse((_, sequence, index)) = self.heap.pop()?;
            if self.is_live(sequence, index) {
                return Some(self.items.remove(index).1);
            }
        }
        None
    }

    #[inline(always)]
    fn peek(&mut self) -> Option<Nanos> {
        loop {
            let &Reverse((deadline, sequence, index)) = self.heap.peek()?;
            if self.is_live(sequence, index) {
                return Some(deadline);
            }
            self.heap.pop();
        }
    }
}
