//! Listing a timer where its deadline belongs, and unlisting it.

use delay_core::slots::SlotId;

use super::Wheel;
use crate::few::FEW;
use crate::timer::{Location, Place};

/// How many tombstones the buckets may hold for each slot. They cost four bytes each.
pub const TOMBSTONES_PER_TIMER: usize = if cfg!(test) { 1 } else { 3 };
/// Keeps the buckets' pool within the indices that a [`Place`] holds.
const MOST_TOMBSTONES: usize = 1 << 29;

impl<T> Wheel<T> {
    /// Lists a timer that has just been given its order.
    #[inline(always)]
    pub(super) fn file(&mut self, deadline: u64, order: u64, id: SlotId) -> Place {
        if self.is_small() {
            self.file_among_few(deadline, order, id)
        } else {
            self.list(deadline, order, id)
        }
    }

    #[inline]
    fn file_among_few(&mut self, deadline: u64, order: u64, id: SlotId) -> Place {
        if id.to_bits() as usize == FEW {
            return self.outgrow_few(deadline, order, id);
        }
        self.few.add(id, deadline);
        Place::UNLISTED
    }

    #[cold]
    fn outgrow_few(&mut self, deadline: u64, order: u64, id: SlotId) -> Place {
        self.list_each(self.timers.metas().map(|(id, _)| id).collect());
        self.list(deadline, order, id)
    }

    #[inline(always)]
    fn list(&mut self, deadline: u64, order: u64, id: SlotId) -> Place {
        if deadline >= self.levels.cursor() {
            self.levels.insert(deadline, id)
        } else {
            self.list_behind_cursor(deadline, order, id)
        }
    }

    #[inline(never)]
    fn list_behind_cursor(&mut self, deadline: u64, order: u64, id: SlotId) -> Place {
        if self.ready.overflow_len() <= 128 + self.timers.len() / 2 {
            return self.ready.push_to_overflow(deadline, order, id);
        }
        // Time has gone back, and the wheel is turning into a heap. The pushes so far pay for this.
        let mut ids: Vec<SlotId> = self.ready.ids(&self.timers).collect();
        while let Some(bucket) = self.levels.first() {
            self.levels
                .take(bucket, self.levels.bucket(bucket).len(), &mut ids);
        }
        self.ready.clear();
        let deadlines = ids.iter().map(|&id| self.timers.meta(id).deadline);
        self.levels.follow(deadlines.fold(deadline, u64::min));
        self.list_each(ids);
        self.levels.insert(deadline, id)
    }

    pub(super) fn list_each(&mut self, ids: Vec<SlotId>) {
        for id in ids {
            let timer = *self.timers.meta(id);
            self.timers.meta_mut(id).place = self.list(timer.deadline, timer.order, id);
        }
    }

    /// Unlists a timer whose slot has just been emptied or given a new order.
    #[inline(always)]
    pub(super) fn unfile(&mut self, id: SlotId, place: Place) {
        let most_tombstones = (self.timers.peak() * TOMBSTONES_PER_TIMER).min(MOST_TOMBSTONES);
        match place.location() {
            Location::Bucket(index) if self.levels.tombstones() < most_tombstones => {
                self.levels.bury(index)
            }
            Location::Bucket(index) => self.close_gap(id, index),
            Location::Run(index) => self.ready.bury_in_run(index),
            Location::Overflow => self.ready.note_stale(&self.timers),
            Location::Unlisted => self.few.remove(id),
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
}
