//! How a timer travels through the wheel.
//!
//! With the cursor at 0, schedule A at 3.2 ms, B at 3.1 ms and C at 5 s. A and B are filed, unsorted,
//! in one level-0 bucket, and C on level 1. `pop_due(3 ms)` sees that no bucket's bound has come, and
//! only moves the cursor. `pop_due(3.15 ms)` opens the first bucket, sorts A and B into the ready
//! run, and returns B; A waits there for its own nanosecond. At 5 s C's bucket is opened likewise.
//! Had that bucket been crowded, it would have been spread over level 0 as the cursor came near.

use std::fmt;

use delay_core::slots::{SlotId, Slots};
use delay_core::{DelayScheduler, Due, Handle, Time};

use crate::chunks::Place;
use crate::levels::{BucketId, EMPTY, Levels, TICK_BITS};
use crate::ready::{Entry, Ready, SHIFT_LIMIT};

/// Up to this many timers stay in the ready run, and no ring is allocated.
const SMALL: usize = SHIFT_LIMIT / 2;
/// A bucket up to this size is sorted whatever its level; a larger one is first spread out below.
const CROWDED: usize = if cfg!(test) { 8 } else { 2048 };
/// The place of a timer that is in [`Ready`].
const READY: Place = Place::MAX;

#[cfg(test)]
mod invariants;

/// Packed, so that the slot of an 8-byte item is 32 bytes.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Timer {
    deadline: u64,
    /// Counts schedules and reschedules, to break ties.
    order: u64,
    place: Place,
}

/// A scheduler on a hierarchical timing wheel.
///
/// Scheduling, cancelling and rescheduling take constant time, and delivery constant time on
/// average. The wheel's tick is never visible: items come in exact order, to the nanosecond.
pub struct Wheel<T> {
    slots: Slots<Timer, T>,
    levels: Levels,
    ready: Ready,
    scheduled: u64,
}

#[inline]
fn is_current<T>(slots: &Slots<Timer, T>, entry: &Entry) -> bool {
    slots
        .try_meta(entry.id)
        .is_some_and(|timer| timer.order == entry.order)
}

impl<T> Wheel<T> {
    /// An empty wheel, which allocates nothing.
    pub fn new() -> Self {
        Wheel {
            slots: Slots::new(),
            levels: Levels::starting_at(0),
            ready: Ready::default(),
            scheduled: 0,
        }
    }

    #[inline]
    fn next_order(&mut self) -> u64 {
        self.scheduled += 1;
        self.scheduled
    }

    /// Gives a place to a timer that has just been given its deadline and order.
    #[inline]
    fn file(&mut self, entry: Entry) -> Place {
        if entry.deadline >= self.levels.cursor()
            && (self.levels.is_allocated() || self.slots.len() > SMALL)
        {
            self.levels.insert(entry.deadline, entry.id)
        } else {
            self.file_as_ready(entry)
        }
    }

    #[inline(never)]
    fn file_as_ready(&mut self, entry: Entry) -> Place {
        // Time has gone back, and the wheel is turning into a heap. The pushes so far pay for this.
        if self.ready.overflow_len() > 256 + self.slots.len() / 2 {
            self.refile_all(entry.deadline);
            return self.levels.insert(entry.deadline, entry.id);
        }
        self.ready.insert(entry);
        READY
    }

    /// Builds the buckets anew, from a cursor no later than `cursor`.
    #[cold]
    fn refile_all(&mut self, cursor: u64) {
        let filed = self.levels.iter().map(|(_, _, id)| id);
        let ready = self
            .ready
            .iter()
            .filter(|entry| is_current(&self.slots, entry));
        let ids: Vec<SlotId> = filed.chain(ready.map(|entry| entry.id)).collect();
        let cursor = ids
            .iter()
            .fold(cursor, |least, &id| least.min(self.slots.meta(id).deadline));
        self.levels = Levels::starting_at(cursor);
        self.ready = Ready::default();
        for id in ids {
            let timer = self.slots.meta_mut(id);
            timer.place = self.levels.insert(timer.deadline, id);
        }
    }

    #[inline]
    fn remove_from_bucket(&mut self, place: Place) {
        let moved = self.levels.swap_remove(place);
        self.slots.meta_mut(moved).place = place;
    }

    #[inline]
    fn note_stale(&mut self) {
        self.ready
            .note_stale(|entry| is_current(&self.slots, entry));
    }

    /// Removes at least `count` timers from a bucket. Those that `take` declines are filed again.
    #[inline]
    fn unload(
        &mut self,
        bucket: BucketId,
        count: usize,
        mut take: impl FnMut(&mut Ready, Entry) -> bool,
    ) {
        let mut left = count;
        while left > 0 {
            let (ids, taken) = self.levels.pop_chunk(bucket);
            left = left.saturating_sub(taken);
            if left > 0 {
                self.levels
                    .last_chunk(bucket)
                    .iter()
                    .for_each(|&id| self.slots.prefetch(id));
            }
            for &id in ids[..taken].iter().rev() {
                let timer = self.slots.meta_mut(id);
                let entry = Entry {
                    deadline: timer.deadline,
                    order: timer.order,
                    id,
                };
                timer.place = if take(&mut self.ready, entry) {
                    READY
                } else {
                    self.levels.insert(entry.deadline, id)
                };
            }
        }
    }

    /// Moves timers from a bucket that is near the cursor to the levels below.
    #[inline(never)]
    fn cascade(&mut self, bucket: BucketId, count: usize) {
        self.unload(bucket, count, |_, _| false);
    }

    /// Sorts a bucket into the ready run. Timers that were postponed out of its span are filed again.
    #[inline(never)]
    fn open(&mut self, bucket: BucketId) {
        let (len, end) = (self.levels.len_of(bucket), self.levels.end_of(bucket));
        let mut batch = self.ready.begin(len);
        self.unload(bucket, len, |ready, entry| {
            let belongs = entry.deadline <= end;
            if belongs {
                ready.add(&mut batch, entry);
            }
            belongs
        });
        self.ready.finish(batch);
    }

    /// Moves the cursor towards `now`, and does that stretch's share of the cascading ahead.
    #[inline]
    fn advance(&mut self, now: u64) {
        let before = self.levels.cursor();
        self.levels.follow(now);
        if self.slots.len() > CROWDED && self.levels.cursor() >> TICK_BITS > before >> TICK_BITS {
            self.cascade_ahead((self.levels.cursor() >> TICK_BITS) - (before >> TICK_BITS));
        }
    }

    #[inline(never)]
    fn cascade_ahead(&mut self, ticks_passed: u64) {
        let Some(bucket) = self.levels.crowded_near_cursor(CROWDED) else {
            return;
        };
        let ticks_left = (self.levels.bound_of(bucket) - self.levels.cursor()) >> TICK_BITS;
        let len = self.levels.len_of(bucket);
        // Twice the even share, so that the work is done in time even if the steps are uneven.
        let share = (2 * len as u64).saturating_mul(ticks_passed) / (ticks_left + 1);
        self.cascade(bucket, share.max(256).min(len as u64) as usize);
    }

    /// The first ready entry, if no bucket can hold an earlier timer.
    #[inline]
    fn settled_first(&mut self) -> Option<Entry> {
        let bound = self.levels.bound();
        self.first_ready()
            .filter(|entry| entry.deadline < bound || bound == EMPTY)
    }

    #[inline]
    fn first_ready(&mut self) -> Option<Entry> {
        loop {
            let entry = *self.ready.first()?;
            if !self.ready.has_stale() || is_current(&self.slots, &entry) {
                return Some(entry);
            }
            self.ready.remove_stale_first();
        }
    }

    /// Opens the first bucket, whose bound has come.
    #[inline(never)]
    fn open_due(&mut self, now: u64) {
        self.advance(now);
        if self.levels.bound() != self.levels.cursor() {
            // Cascading ahead took the bucket away.
            return;
        }
        let bucket = self.levels.first();
        let len = self.levels.len_of(bucket);
        if len > CROWDED && bucket.level() > 0 {
            self.cascade(bucket, len);
        } else {
            self.open(bucket);
            if self.settled_first().is_none() {
                self.settle();
            }
        }
    }

    /// Opens a few buckets early, or each one whose timers were all postponed would cost a wake-up.
    #[inline(never)]
    fn settle(&mut self) {
        let mut budget = CROWDED;
        while self.settled_first().is_none()
            && let bucket = self.levels.first()
            && let Some(rest) = budget.checked_sub(self.levels.len_of(bucket))
        {
            budget = rest;
            self.open(bucket);
        }
    }
}

impl<T> DelayScheduler for Wheel<T> {
    type Item = T;

    #[inline]
    fn schedule(&mut self, deadline: Time, item: T) -> Handle {
        let (deadline, order) = (deadline.as_nanos(), self.next_order());
        let place = self.file(Entry {
            deadline,
            order,
            id: self.slots.next_id(),
        });
        self.slots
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

    #[inline]
    fn cancel(&mut self, handle: Handle) -> Option<T> {
        let id = self.slots.find(handle)?;
        let place = self.slots.meta(id).place;
        if place != READY {
            self.remove_from_bucket(place);
        }
        let (_, _, item) = self.slots.remove(id);
        if place == READY {
            self.note_stale();
        }
        Some(item)
    }

    #[inline]
    fn reschedule(&mut self, handle: Handle, deadline: Time) -> bool {
        let Some(id) = self.slots.find(handle) else {
            return false;
        };
        let (deadline, order) = (deadline.as_nanos(), self.next_order());
        let timer = self.slots.meta_mut(id);
        let (place, postponed) = (timer.place, deadline >= timer.deadline);
        (timer.deadline, timer.order) = (deadline, order);
        if place == READY {
            self.note_stale();
        } else if postponed {
            // It is filed again when its old bucket comes up, once for any number of postponements.
            return true;
        } else {
            self.remove_from_bucket(place);
        }
        self.slots.meta_mut(id).place = self.file(Entry {
            deadline,
            order,
            id,
        });
        true
    }

    #[inline]
    fn pop_due(&mut self, now: Time) -> Option<Due<T>> {
        let now = now.as_nanos();
        loop {
            match self.settled_first() {
                Some(entry) if entry.deadline <= now => {
                    self.ready.remove_first();
                    let (handle, _, item) = self.slots.remove(entry.id);
                    return Some(Due {
                        item,
                        deadline: Time::from_nanos(entry.deadline),
                        handle,
                    });
                }
                None if self.levels.bound() <= now.min(EMPTY - 1) => self.open_due(now),
                _ => {
                    self.advance(now);
                    return None;
                }
            }
        }
    }

    #[inline]
    fn peek(&mut self) -> Option<(Handle, Time)> {
        // The cursor stays put: were it to follow a far timer, all nearer ones would miss the buckets.
        while !self.slots.is_empty() {
            match self.settled_first() {
                Some(entry) => {
                    return Some((
                        self.slots.handle(entry.id),
                        Time::from_nanos(entry.deadline),
                    ));
                }
                None => self.open(self.levels.first()),
            }
        }
        None
    }

    #[inline]
    fn next_wakeup(&mut self) -> Option<Time> {
        let ready = self.first_ready().map_or(u64::MAX, |entry| entry.deadline);
        (!self.slots.is_empty()).then(|| Time::from_nanos(ready.min(self.levels.bound())))
    }

    #[inline]
    fn len(&self) -> usize {
        self.slots.len()
    }

    fn clear(&mut self) {
        self.levels.clear();
        self.ready.clear();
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
        Some(Time::from_nanos(
            self.slots.meta(self.slots.find(handle)?).deadline,
        ))
    }

    fn iter(&self) -> impl Iterator<Item = (Handle, Time, &T)> {
        self.slots
            .iter()
            .map(|(handle, timer, item)| (handle, Time::from_nanos(timer.deadline), item))
    }

    fn reserve(&mut self, additional: usize) {
        self.slots.reserve(additional);
        self.levels.reserve(self.len() + additional);
    }

    fn shrink_to_fit(&mut self) {
        self.refile_all(self.levels.cursor());
        if self.len() <= SMALL {
            while self.levels.bound() != EMPTY {
                self.open(self.levels.first());
            }
            self.levels = Levels::starting_at(self.levels.cursor());
        }
        self.slots.shrink_to_fit();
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
