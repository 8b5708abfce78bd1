//! How a timer travels through the wheel.
//!
//! With the cursor at 0, schedule A at 3.3 ms, B at 3.2 ms and C at 5 s. A and B are filed, unsorted,
//! in one level-0 bucket, and C on level 1. `pop_due(3 ms)` sees that no bucket's bound has come, and
//! only moves the cursor. `pop_due(3.25 ms)` opens the first bucket, sorts A and B into the ready
//! run, and returns B; A waits there for its own nanosecond. At 5 s C's bucket is opened likewise.
//! Had that bucket been crowded, it would have been spread over level 0 as the cursor came near.

use std::fmt;

use delay_core::slots::SlotId;
use delay_core::{DelayScheduler, Due, Handle, Time};

use crate::levels::{BucketId, EMPTY, Levels, TICK_BITS};
use crate::ready::{Ready, SHORT_RUN};
use crate::timer::{Location, Place, Timer, Timers, visit};

/// Up to this many timers go straight to [`Ready`], and no ring is allocated.
const SMALL: usize = SHORT_RUN * 2 / 3;
/// A bucket up to this size is sorted whatever its level; a larger one is first spread out below.
/// The tests use less, so that small runs cascade.
const CROWDED: usize = if cfg!(test) { 8 } else { 8192 };
/// How many tombstones the buckets may hold for each slot. They cost four bytes each.
const TOMBSTONES_PER_TIMER: usize = if cfg!(test) { 1 } else { 3 };
/// Keeps the buckets' pool within the indices that a [`Place`] holds.
const MOST_TOMBSTONES: usize = 1 << 29;

/// A scheduler on a hierarchical timing wheel.
///
/// Scheduling, cancelling and rescheduling take constant time, and delivery constant time on
/// average. The wheel's tick is never visible: items come in exact order, to the nanosecond.
pub struct Wheel<T> {
    timers: Timers<T>,
    levels: Levels,
    ready: Ready,
    /// The timers being cascaded.
    in_transit: Vec<SlotId>,
    scheduled: u64,
}

impl<T> Wheel<T> {
    /// An empty wheel, which allocates nothing.
    pub fn new() -> Self {
        Wheel {
            timers: Timers::new(),
            levels: Levels::starting_at(0),
            ready: Ready::default(),
            in_transit: Vec::new(),
            scheduled: 0,
        }
    }

    #[inline]
    fn next_order(&mut self) -> u64 {
        self.scheduled += 1;
        self.scheduled
    }

    /// Lists a timer that is listed nowhere.
    #[inline(always)]
    fn file(&mut self, deadline: u64, order: u64, id: SlotId) -> Place {
        if deadline >= self.levels.cursor()
            && (self.levels.is_allocated() || self.timers.len() > SMALL)
        {
            self.levels.insert(deadline, id)
        } else {
            self.file_as_ready(deadline, order, id)
        }
    }

    #[inline(never)]
    fn file_as_ready(&mut self, deadline: u64, order: u64, id: SlotId) -> Place {
        // Time has gone back, and the wheel is turning into a heap. The pushes so far pay for this.
        if self.ready.overflow_len() > 128 + self.timers.len() / 2 {
            self.refile_all(deadline);
            return self.file(deadline, order, id);
        }
        self.ready.insert(deadline, order, id, &mut self.timers)
    }

    /// Lists every timer anew, in fresh memory, from a cursor no later than `cursor`.
    #[cold]
    fn refile_all(&mut self, cursor: u64) {
        let mut ids: Vec<SlotId> = self.ready.ids(&self.timers).collect();
        while let Some(bucket) = self.levels.first() {
            self.levels
                .take(bucket, self.levels.bucket(bucket).len(), &mut ids);
        }
        let cursor = ids.iter().fold(cursor, |least, &id| {
            least.min(self.timers.meta(id).deadline)
        });
        (self.levels, self.ready, self.in_transit) =
            (Levels::starting_at(cursor), Ready::default(), Vec::new());
        // `file` takes each timer to be the newest among its ties, which only matters without buckets.
        if self.timers.len() <= SMALL {
            ids.sort_unstable_by_key(|&id| self.timers.meta(id).rank());
        }
        for id in ids {
            let timer = *self.timers.meta(id);
            self.timers.meta_mut(id).place = self.file(timer.deadline, timer.order, id);
        }
    }

    /// Unlists a timer whose slot has just been emptied or given a new order.
    #[inline(always)]
    fn unfile(&mut self, id: SlotId, place: Place) {
        let most_tombstones = (self.timers.peak() * TOMBSTONES_PER_TIMER).min(MOST_TOMBSTONES);
        match place.location() {
            Location::Bucket(index) if self.levels.tombstones() < most_tombstones => {
                self.levels.bury(index)
            }
            Location::Bucket(index) => self.close_gap(id, index),
            Location::Run(index) => self.ready.bury_in_run(index),
            Location::Overflow => self.ready.note_stale(&self.timers),
        }
    }

    /// Dearer than a tombstone, as it may touch a second slot, but it bounds memory without a sweep.
    #[inline(never)]
    fn close_gap(&mut self, id: SlotId, index: u32) {
        let moved = self.levels.swap_remove(index);
        if moved != id && moved != SlotId::NONE {
            self.timers.meta_mut(moved).place = Place::in_bucket(index);
        }
    }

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
    fn advance(&mut self, now: u64) {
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
        let Some(id) = self
            .levels
            .near_cursor()
            .find(|&id| self.levels.bucket(id).needs_cascade(CROWDED))
        else {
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
    fn settle(&mut self, mut budget: usize) -> Option<(SlotId, Timer)> {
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
    fn unfile_due(&mut self, now: u64) -> Option<SlotId> {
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

impl<T> DelayScheduler for Wheel<T> {
    type Item = T;

    #[inline(always)]
    fn schedule(&mut self, deadline: Time, item: T) -> Handle {
        let (deadline, order) = (deadline.as_nanos(), self.next_order());
        let place = self.file(deadline, order, self.timers.next_id());
        self.timers
            .insert(
                Timer {
                    deadline,
                    order,
                    place,
                },
                item,
            )
            .1
    }

    #[inline(always)]
    fn cancel(&mut self, handle: Handle) -> Option<T> {
        let id = self.timers.find(handle)?;
        let (_, timer, item) = self.timers.remove(id);
        self.unfile(id, timer.place);
        Some(item)
    }

    #[inline(always)]
    fn reschedule(&mut self, handle: Handle, deadline: Time) -> bool {
        let Some(id) = self.timers.find(handle) else {
            return false;
        };
        let (deadline, order) = (deadline.as_nanos(), self.next_order());
        let timer = self.timers.meta_mut(id);
        let old = *timer;
        (timer.deadline, timer.order) = (deadline, order);
        // A postponed timer is filed again when its old bucket comes up: once, however often it moved.
        if deadline < old.deadline || !matches!(old.place.location(), Location::Bucket(_)) {
            self.unfile(id, old.place);
            self.timers.meta_mut(id).place = self.file(deadline, order, id);
        }
        true
    }

    #[inline(always)]
    fn pop_due(&mut self, now: Time) -> Option<Due<T>> {
        let now = now.as_nanos();
        let id = match self.ready.obvious_first(&self.timers) {
            Some((id, timer)) if timer.deadline < self.levels.bound() => {
                if timer.deadline > now {
                    self.advance(now);
                    return None;
                }
                self.ready.pop_run(&self.timers);
                id
            }
            _ => self.unfile_due(now)?,
        };
        let (handle, timer, item) = self.timers.remove(id);
        Some(Due {
            item,
            deadline: Time::from_nanos(timer.deadline),
            handle,
        })
    }

    #[inline]
    fn peek(&mut self) -> Option<(Handle, Time)> {
        let (id, timer) = self.settle(usize::MAX)?;
        Some((self.timers.handle(id), Time::from_nanos(timer.deadline)))
    }

    #[inline]
    fn next_wakeup(&mut self) -> Option<Time> {
        let ready = self
            .ready
            .first(&self.timers)
            .map_or(u64::MAX, |(_, timer)| timer.deadline);
        (!self.is_empty()).then(|| Time::from_nanos(ready.min(self.levels.bound())))
    }

    #[inline]
    fn len(&self) -> usize {
        self.timers.len()
    }

    fn clear(&mut self) {
        self.levels.clear();
        self.ready.clear();
        self.timers.clear();
    }

    #[inline]
    fn get(&self, handle: Handle) -> Option<&T> {
        self.timers.get(handle)
    }

    #[inline]
    fn get_mut(&mut self, handle: Handle) -> Option<&mut T> {
        self.timers.get_mut(handle)
    }

    #[inline]
    fn deadline(&self, handle: Handle) -> Option<Time> {
        Some(Time::from_nanos(
            self.timers.meta(self.timers.find(handle)?).deadline,
        ))
    }

    fn iter(&self) -> impl Iterator<Item = (Handle, Time, &T)> {
        self.timers
            .iter()
            .map(|(handle, timer, item)| (handle, Time::from_nanos(timer.deadline), item))
    }

    fn reserve(&mut self, additional: usize) {
        self.timers.reserve(additional);
        let timers = self.len() + additional;
        if timers > SMALL {
            self.levels.reserve(timers * (1 + TOMBSTONES_PER_TIMER));
        }
    }

    fn shrink_to_fit(&mut self) {
        self.refile_all(self.levels.cursor());
        self.timers.shrink_to_fit();
    }
}

impl<T> Default for Wheel<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for Wheel<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Wheel")
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(wheel: &Wheel<u64>) {
        wheel.ready.check(&wheel.timers);
        let filed = wheel.levels.check();
        assert_eq!(
            filed.len() + wheel.ready.ids(&wheel.timers).count(),
            wheel.len()
        );
        for (id, place, bound) in filed {
            let timer = *wheel.timers.meta(id);
            assert!({ timer.place } == place && timer.deadline >= bound);
        }
    }

    #[test]
    fn invariants_hold_after_every_step() {
        delay_core::conformance::check_random_operations(Wheel::new, check);
    }
}
