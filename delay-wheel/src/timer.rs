//! What the wheel keeps in each slot.

use delay_core::slots::{SlotId, Slots};

pub type Timers<T> = Slots<Timer, T>;

/// Packed, so that the slot of an 8-byte item is 32 bytes.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub struct Timer {
    pub deadline: u64,
    /// Counts schedules and reschedules, to break ties.
    pub order: u64,
    pub place: Place,
}

impl Timer {
    /// Timers are delivered in the order of this number.
    #[inline]
    pub fn rank(&self) -> u128 {
        u128::from(self.deadline) << 64 | u128::from(self.order)
    }
}

/// Where a timer's id is listed: a [`Location`] in four bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place(u32);

pub enum Location {
    /// At this index of the buckets' shared pool.
    Bucket(u32),
    /// At this index of the sorted run.
    Run(usize),
    Overflow,
    /// Nowhere, while the wheel has only ever held a few timers.
    Unlisted,
}

const RUN_BIT: u32 = 1 << 31;

impl Place {
    pub const OVERFLOW: Place = Place(u32::MAX);
    pub const UNLISTED: Place = Place(u32::MAX - 1);

    #[inline]
    pub fn in_bucket(index: u32) -> Place {
        debug_assert!(index < RUN_BIT);
        Place(index)
    }

    #[inline]
    pub fn in_run(index: usize) -> Place {
        debug_assert!(index < RUN_BIT as usize - 2);
        Place(index as u32 | RUN_BIT)
    }

    #[inline]
    pub fn location(self) -> Location {
        match self {
            Place(index @ ..RUN_BIT) => Location::Bucket(index),
            Place::OVERFLOW => Location::Overflow,
            Place::UNLISTED => Location::Unlisted,
            Place(index) => Location::Run((index - RUN_BIT) as usize),
        }
    }
}

/// How many slots are loaded ahead of the one in use.
const LOOKAHEAD: usize = 24;

/// Visits each id's timer, with the cache misses overlapped.
#[inline]
pub fn visit<T>(timers: &mut Timers<T>, ids: &[SlotId], mut each: impl FnMut(SlotId, &mut Timer)) {
    let (first, ahead) = ids.split_at(ids.len().min(LOOKAHEAD));
    // A few thousand slots stay in the cache by themselves.
    let cold = timers.len() > 4096;
    let mut ahead = ahead.iter();
    if cold {
        first.iter().for_each(|&id| timers.prefetch(id));
    }
    for &id in ids {
        if cold && let Some(&later) = ahead.next() {
            timers.prefetch(later);
        }
        each(id, timers.meta_mut(id));
    }
}
