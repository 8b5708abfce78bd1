//! Following the clock: cascading buckets, and opening them to find the first timer.

use delay_core::slots::SlotId;

use super::Wheel;
use crate::levels::{BucketId, EMPTY, TICK_BITS};
use crate::timer::{Timer, visit};

/// A bucket up to this size is sorted whatever its level; a larger one is first spread out below.
/// The tests use less, so that small runs cascade.
const CROWDED: usize = if cfg!(test) { 8 } else { 8192 };

impl<T> Wheel<T> {
    /// Moves timers from a bucket that is near the cursor to the levels below.
    #[inline(never)]
    fn cascade(&mut self, bucket: BucketId, count: usize) {
        for done in (0..count).step_by(CROWDED) {
            self.in_transit.clear();
            self.levels
                .take(bucket, CROWDED.min(count - done), &mut self.in_transit);
            visit(&mut self.timers, &self.in_transit, |id, timer| {
                timer.place = self.levels.insert(timer.deadline, id)
            });
        }
    }

    /// Moves the cursor towards `now`, and does that stretch's share of the cascading ahead.
    #[inline]
    pub(super) fn advance(&mut self, now: u64) {
        let tick = self.levels.cursor() >> TICK_BITS;
        self.levels.follow(now);
        if self.timers.len() + self.levels.tombstones() > CROWDED
            && self.levels.cursor() >> TICK_BITS > tick
        {
            self.cascade_ahead((self.levels.cursor() >> TICK_BITS) - tick);
        }
    }

    #[inline(never)]
    fn cascade_ahead(&mut self, ticks_passed: u64) {
        let Some(id) = self.levels.crowded_near_cursor(CROWDED) else {
            return;
        };
        let bucket = self.levels.bucket(id);
        let ticks_left = (bucket.bound - self.levels.cursor()) >> TICK_BITS;
        // Twice the even share, so that the work is done in time even if the steps are uneven.
        let share = (2 * bucket.len() as u64).saturating_mul(ticks_passed) / (ticks_left + 1);
        self.cascade(id, share.max(512).min(bucket.len() as u64) as usize);
    }

    /// Whether no bucket can hold a timer that comes before one with this deadline.
    #[inline]
    fn precedes_buckets(&self, deadline: u64) -> bool {
        deadline.min(EMPTY - 1) < self.levels.bound()
    }

    /// The first timer of all, if it is known without opening a bucket.
    #[inline]
    fn settled_first(&mut self) -> Option<(SlotId, Timer)> {
        self.ready
            .first(&self.timers)
            .filter(|(_, timer)| self.precedes_buckets(timer.deadline))
    }

    /// Opens buckets until the first timer is known, or the next has more timers than are left of
    /// `budget`. The cursor stays put: were it to follow a far timer, nearer ones would miss the buckets.
    #[inline]
    pub(super) fn settle(&mut self, mut budget: usize) -> Option<(SlotId, Timer)> {
        loop {
            if let Some(first) = self.settled_first() {
                return Some(first);
            }
            let bucket = self.levels.first()?;
            budget = budget.checked_sub(self.levels.bucket(bucket).len())?;
            self.ready.open(bucket, &mut self.levels, &mut self.timers);
        }
    }

    /// Finds and unlists a due timer, opening whatever buckets that takes.
    #[inline(never)]
    pub(super) fn unfile_due(&mut self, now: u64) -> Option<SlotId> {
        if self.is_small() {
            self.levels.follow(now);
            let (id, _) = self
                .few
                .first(&self.timers)
                .filter(|&(_, deadline)| deadline <= now)?;
            self.few.remove(id);
            return Some(id);
        }
        let mut first = self.settled_first();
        while first.is_none() && !self.precedes_buckets(now) {
            self.advance(now);
            let id = self
                .levels
                .first()
                .filter(|_| self.levels.bound() == self.levels.cursor());
            if let Some((id, bucket)) = id.map(|id| (id, self.levels.bucket(id))) {
                if bucket.needs_cascade(CROWDED) {
                    self.cascade(id, bucket.len());
                } else {
                    self.ready.open(id, &mut self.levels, &mut self.timers);
                }
            }
            // Going a little further spares a wake-up for each bucket whose timers have all left it.
            first = self.settle(2048);
        }
        let Some((id, timer)) = first.filter(|(_, timer)| timer.deadline <= now) else {
            self.advance(now);
            return None;
        };
        self.ready.remove_first(timer.place);
        Some(id)
    }
}
