use std::hint::select_unpredictable;

use delay_core::Time;
use delay_core::slots::{MAX_ITEMS, SlotId};

const SLOT_BITS: u32 = MAX_ITEMS.ilog2();

/// How many schedules a key can count. The tests use fewer, so that they run out.
pub const ORDERS: u64 = if cfg!(test) {
    512
} else {
    u64::MAX >> SLOT_BITS
};

/// A timer's place in the order, and its slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    deadline: u64,
    /// A count that keeps ties in order, above the slot's bits.
    tie: u64,
}

impl Key {
    /// After every real key, since no order reaches its bits.
    pub const VACANT: Key = Key {
        deadline: u64::MAX,
        tie: u64::MAX,
    };

    #[inline]
    pub fn new(deadline: Time, order: u64, id: SlotId) -> Key {
        debug_assert!(order < ORDERS);
        Key {
            deadline: deadline.as_nanos(),
            tie: order << SLOT_BITS | u64::from(id.to_bits()),
        }
    }

    #[inline]
    pub fn is_vacant(self) -> bool {
        self.tie == Key::VACANT.tie
    }

    #[inline]
    pub fn deadline(self) -> Time {
        Time::from_nanos(self.deadline)
    }

    #[inline]
    pub fn slot(self) -> SlotId {
        SlotId::from_bits(self.tie as u32 % (1 << SLOT_BITS))
    }

    /// The same as `<`, without a branch. Comparing as `u128` would put branches in [`Self::lesser`].
    #[inline]
    pub fn precedes(self, other: Key) -> bool {
        self.deadline
            .borrowing_sub(other.deadline, self.tie < other.tie)
            .1
    }

    #[inline]
    pub fn lesser(self, other: Key) -> Key {
        let wins = self.precedes(other);
        Key {
            deadline: select_unpredictable(wins, self.deadline, other.deadline),
            tie: select_unpredictable(wins, self.tie, other.tie),
        }
    }
}
