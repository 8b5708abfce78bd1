//! The timers that have left their buckets, in exact order.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use delay_core::slots::SlotId;

use crate::sort::Sorter;

/// How many sorted entries may move to let a newcomer in. Beyond that it goes to the heap.
pub const SHIFT_LIMIT: usize = 48;

/// A copy of a timer's place in the order. It is stale once the slot's `order` differs.
///
/// The greatest entry is delivered first, which suits both `Vec::pop` and `BinaryHeap`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, packed(4))]
pub struct Entry {
    pub deadline: u64,
    pub order: u64,
    pub id: SlotId,
}

impl Ord for Entry {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let key = |entry: &Entry| u128::from(entry.deadline) << 64 | u128::from(entry.order);
        key(other).cmp(&key(self))
    }
}

impl PartialOrd for Entry {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// A sorted run, and a heap for what would be costly to merge into it.
#[derive(Default)]
pub struct Ready {
    run: Vec<Entry>,
    overflow: BinaryHeap<Entry>,
    stale: usize,
    sorter: Sorter,
}

/// Entries on their way into [`Ready`], unsorted until [`Ready::finish`].
pub struct Batch {
    start: usize,
    earliest: u64,
    latest: u64,
}

impl Ready {
    /// The entry that comes first, which may be stale.
    #[inline]
    pub fn first(&self) -> Option<&Entry> {
        if self.overflow.is_empty() {
            self.run.last()
        } else {
            self.run.last().max(self.overflow.peek())
        }
    }

    #[inline]
    pub fn remove_first(&mut self) {
        if self.overflow.is_empty() || self.run.last() > self.overflow.peek() {
            self.run.pop();
        } else {
            self.remove_from_overflow();
        }
    }

    #[inline(never)]
    fn remove_from_overflow(&mut self) {
        self.overflow.pop();
    }

    pub fn overflow_len(&self) -> usize {
        self.overflow.len()
    }

    /// Whether at most `limit` entries of a run are at or before `deadline`.
    #[inline]
    fn is_near_front(run: &[Entry], deadline: u64, limit: usize) -> bool {
        run.len() <= limit || run[run.len() - limit - 1].deadline > deadline
    }

    /// Adds the most recently scheduled timer.
    #[inline]
    pub fn insert(&mut self, entry: Entry) {
        if Self::is_near_front(&self.run, entry.deadline, SHIFT_LIMIT) {
            self.run.push(entry);
            let mut hole = self.run.len() - 1;
            while hole > 0 && self.run[hole - 1].deadline <= entry.deadline {
                self.run[hole] = self.run[hole - 1];
                hole -= 1;
            }
            self.run[hole] = entry;
        } else {
            self.overflow.push(entry);
        }
    }

    #[inline]
    pub fn begin(&mut self, expected: usize) -> Batch {
        self.run.reserve(expected);
        Batch {
            start: self.run.len(),
            earliest: u64::MAX,
            latest: 0,
        }
    }

    #[inline]
    pub fn add(&mut self, batch: &mut Batch, entry: Entry) {
        batch.earliest = batch.earliest.min(entry.deadline);
        batch.latest = batch.latest.max(entry.deadline);
        self.run.push(entry);
    }

    /// Sorts a batch together with the part of the run that it overlaps.
    #[inline]
    pub fn finish(
        &mut self,
        Batch {
            mut start,
            mut earliest,
            latest,
        }: Batch,
    ) {
        let (sorted, added) = self.run.split_at(start);
        if let Some(first) = sorted.last()
            && first.deadline <= latest
        {
            if !Self::is_near_front(sorted, latest, SHIFT_LIMIT + 2 * added.len()) {
                return self.overflow.extend(self.run.drain(start..));
            }
            earliest = earliest.min(first.deadline);
            start -= sorted
                .iter()
                .rev()
                .take_while(|entry| entry.deadline <= latest)
                .count();
        }
        self.sorter.sort(&mut self.run[start..], earliest, latest);
    }

    #[inline]
    pub fn has_stale(&self) -> bool {
        self.stale != 0
    }

    #[inline]
    pub fn remove_stale_first(&mut self) {
        self.stale -= 1;
        self.remove_first();
    }

    /// Notes that an entry has become stale, and sweeps once those are the majority.
    #[inline]
    pub fn note_stale(&mut self, is_current: impl Fn(&Entry) -> bool) {
        self.stale += 1;
        if self.stale * 2 > self.run.len() + self.overflow.len() {
            self.sweep(is_current);
        }
    }

    #[inline(never)]
    fn sweep(&mut self, is_current: impl Fn(&Entry) -> bool) {
        self.run.retain(&is_current);
        self.overflow.retain(&is_current);
        self.stale = 0;
    }

    /// Every entry, stale ones included.
    pub fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.run.iter().chain(&self.overflow)
    }

    #[cfg(test)]
    pub fn check(&self, is_current: impl Fn(&Entry) -> bool) {
        assert!(self.run.is_sorted());
        assert_eq!(
            self.iter().filter(|entry| !is_current(entry)).count(),
            self.stale
        );
    }

    pub fn clear(&mut self) {
        self.run.clear();
        self.overflow.clear();
        self.stale = 0;
    }
}
