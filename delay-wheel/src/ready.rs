//! The timers that have left their buckets, in exact order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use delay_core::slots::SlotId;

use crate::chunks::remove_tombstones;
use crate::levels::{BucketId, Levels};
use crate::sort::{Scale, Sorter};
use crate::timer::{Place, Timer, Timers, visit};

/// Sparse buckets are opened together until they hold this many, to spread the cost of opening.
const WORTH_SORTING: usize = 40;

/// A timer in the overflow: its deadline, order and slot. It is stale once the slot's order differs.
type Entry = Reverse<(u64, u64, SlotId)>;

#[inline]
fn is_current<T>(timers: &Timers<T>, &Reverse((_, order, id)): &Entry) -> bool {
    timers
        .try_meta(id)
        .is_some_and(|timer| timer.order == order)
}

/// A sorted run, and a heap for what would be costly to merge into it.
#[derive(Default)]
pub struct Ready {
    /// Latest first, with tombstones.
    run: Vec<SlotId>,
    overflow: BinaryHeap<Entry>,
    stale_in_overflow: usize,
    sorter: Sorter,
}

impl Ready {
    /// The first timer, if it can be told at a glance. It is then the last of the run.
    #[inline]
    pub fn obvious_first<T>(&self, timers: &Timers<T>) -> Option<(SlotId, Timer)> {
        let id = *self.run.last()?;
        let timer = *timers.try_meta(id)?;
        let ahead = |&Reverse((deadline, ..)): &Entry| timer.deadline < deadline;
        self.overflow
            .peek()
            .is_none_or(ahead)
            .then_some((id, timer))
    }

    /// The first timer. What is dead ahead of it is discarded.
    #[inline]
    pub fn first<T>(&mut self, timers: &Timers<T>) -> Option<(SlotId, Timer)> {
        while self.run.pop_if(|id| *id == SlotId::NONE).is_some() {}
        while self.stale_in_overflow > 0
            && self
                .overflow
                .peek()
                .is_some_and(|entry| !is_current(timers, entry))
        {
            self.overflow.pop();
            self.stale_in_overflow -= 1;
        }
        let with_timer = |id| (id, *timers.meta(id));
        let in_overflow = self
            .overflow
            .peek()
            .map(|&Reverse((_, _, id))| with_timer(id));
        match (self.run.last().copied().map(with_timer), in_overflow) {
            (Some(a), Some(b)) => Some(if a.1.rank() < b.1.rank() { a } else { b }),
            (a, b) => a.or(b),
        }
    }

    /// Removes the first timer, whose place this is.
    #[inline]
    pub fn remove_first(&mut self, place: Place) {
        if place == Place::OVERFLOW {
            self.overflow.pop();
        } else {
            self.run.pop();
        }
    }

    #[inline]
    pub fn pop_run<T>(&mut self, timers: &Timers<T>) {
        self.run.pop();
        if let Some(&soon) = self.run.get(self.run.len().wrapping_sub(8)) {
            timers.prefetch(soon);
        }
    }

    #[inline]
    pub fn bury_in_run(&mut self, index: usize) {
        self.run[index] = SlotId::NONE;
    }

    pub fn overflow_len(&self) -> usize {
        self.overflow.len()
    }

    #[inline]
    pub fn push_to_overflow(&mut self, deadline: u64, order: u64, id: SlotId) -> Place {
        self.overflow.push(Reverse((deadline, order, id)));
        Place::OVERFLOW
    }

    /// Notes that an entry of the overflow has become stale, and sweeps once most are.
    pub fn note_stale<T>(&mut self, timers: &Timers<T>) {
        self.stale_in_overflow += 1;
        if self.stale_in_overflow * 2 > self.overflow.len() + 16 {
            self.overflow.retain(|entry| is_current(timers, entry));
            self.stale_in_overflow = 0;
        }
    }

    /// Takes in a bucket whose bound is not after the first ready timer. Timers that were postponed
    /// out of it are filed again, unless the whole bucket goes to the overflow.
    #[inline(never)]
    pub fn open<T>(&mut self, id: BucketId, levels: &mut Levels, timers: &mut Timers<T>) {
        self.compact_if_sparse(timers);
        let sorted = self.run.len();
        // A long run would have to be sorted again with whatever comes early.
        let wanted = if sorted <= WORTH_SORTING / 2 {
            WORTH_SORTING
        } else {
            0
        };
        let span = levels.take_with_neighbours(id, wanted, &mut self.run);
        self.run[sorted..].reverse();

        // The bucket is sorted together with the end of the run that it overlaps, unless that is long.
        let most = 32 + 2 * (self.run.len() - sorted);
        let overlaps = |&&id: &&SlotId| {
            timers
                .try_meta(id)
                .is_none_or(|timer| timer.deadline <= span.latest)
        };
        let overlap = self.run[..sorted]
            .iter()
            .rev()
            .take(most)
            .take_while(overlaps)
            .count();
        if overlap == most {
            for index in sorted..self.run.len() {
                let id = self.run[index];
                let timer = timers.meta_mut(id);
                timer.place = self.push_to_overflow(timer.deadline, timer.order, id);
            }
            self.run.truncate(sorted);
            return;
        }
        let start = sorted - overlap;
        if overlap > 0 {
            let live = remove_tombstones(&mut self.run[start..]);
            self.run.truncate(start + live);
        }
        if self.place_if_sorted(start, span.latest, timers) {
            return;
        }

        let scale = Scale::spanning(span.earliest, span.latest);
        visit(timers, &self.run[start..], |id, timer| {
            if timer.deadline <= span.latest {
                self.sorter.add(scale, timer.deadline, id);
            } else {
                timer.place = levels.insert(timer.deadline, id);
            }
        });
        self.run.truncate(start);
        self.run.extend(self.sorter.finish(timers));
        self.place_from(start, timers);
    }

    /// One pass is all that a burst needs, or timers that share a timeout.
    #[inline]
    fn place_if_sorted<T>(&mut self, start: usize, latest: u64, timers: &mut Timers<T>) -> bool {
        let mut previous = u128::from(latest) << 64 | u128::from(u64::MAX);
        self.run[start..].iter().zip(start..).all(|(&id, index)| {
            let timer = timers.meta_mut(id);
            timer.place = Place::in_run(index);
            timer.rank() < std::mem::replace(&mut previous, timer.rank())
        })
    }

    #[inline]
    fn place_from<T>(&self, start: usize, timers: &mut Timers<T>) {
        for (&id, index) in self.run[start..].iter().zip(start..) {
            timers.meta_mut(id).place = Place::in_run(index);
        }
    }

    #[inline]
    fn compact_if_sparse<T>(&mut self, timers: &mut Timers<T>) {
        if self.run.len() > timers.len() + timers.len() / 2 + 64 {
            let live = remove_tombstones(&mut self.run);
            self.run.truncate(live);
            self.place_from(0, timers);
        }
    }

    /// Every ready timer.
    pub fn ids<T>(&self, timers: &Timers<T>) -> impl Iterator<Item = SlotId> {
        let in_overflow = self
            .overflow
            .iter()
            .filter(|entry| is_current(timers, entry));
        let in_run = self.run.iter().copied().filter(|&id| id != SlotId::NONE);
        in_run.chain(in_overflow.map(|&Reverse((_, _, id))| id))
    }

    #[cfg(test)]
    pub fn check<T>(&self, timers: &Timers<T>) {
        let in_run = || {
            self.run
                .iter()
                .enumerate()
                .filter_map(|(index, &id)| Some((index, *timers.try_meta(id)?)))
        };
        assert!(in_run().all(|(index, timer)| { timer.place } == Place::in_run(index)));
        assert!(in_run().is_sorted_by_key(|(_, timer)| Reverse(timer.rank())));
        let (current, stale): (Vec<&Entry>, Vec<_>) = self
            .overflow
            .iter()
            .partition(|entry| is_current(timers, entry));
        assert_eq!(stale.len(), self.stale_in_overflow);
        for &Reverse((deadline, _, id)) in current {
            assert_eq!(
                (timers.meta(id).deadline, timers.meta(id).place),
                (deadline, Place::OVERFLOW)
            );
        }
    }

    pub fn clear(&mut self) {
        self.run.clear();
        self.overflow.clear();
        self.stale_in_overflow = 0;
    }
}
