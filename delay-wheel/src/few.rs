//! A wheel that has only ever held a few timers lists them nowhere, and searches its slots instead.

use std::hint::select_unpredictable;

use delay_core::slots::SlotId;

use crate::timer::Timers;

/// The most slots that are searched.
pub const FEW: usize = u16::BITS as usize;

#[derive(Default)]
pub struct Few {
    /// A bit for each slot in use, which spares the search a branch for each slot.
    occupied: u16,
    /// The result of the last search, while it holds.
    first: Option<(SlotId, u64)>,
}

impl Few {
    /// Notes a timer that comes after every other with its deadline.
    #[inline]
    pub fn add(&mut self, id: SlotId, deadline: u64) {
        self.occupied |= 1 << id.to_bits();
        if let Some(first) = &mut self.first {
            *first = select_unpredictable(deadline < first.1, (id, deadline), *first);
        }
    }

    #[inline]
    pub fn remove(&mut self, id: SlotId) {
        self.occupied &= !(1 << id.to_bits());
        self.first.take_if(|first| first.0 == id);
    }

    /// The first timer and its deadline.
    #[inline]
    pub fn first<T>(&mut self, timers: &Timers<T>) -> Option<(SlotId, u64)> {
        if self.first.is_none() && self.occupied != 0 {
            let (mut id, mut deadline, mut order) = (SlotId::NONE, u64::MAX, u64::MAX);
            let mut unseen = self.occupied;
            while unseen != 0 {
                let other = SlotId::from_bits(unseen.trailing_zeros());
                unseen &= unseen - 1;
                let timer = timers.meta(other);
                let precedes = { timer.deadline }
                    .borrowing_sub(deadline, timer.order < order)
                    .1;
                id = select_unpredictable(precedes, other, id);
                deadline = select_unpredictable(precedes, timer.deadline, deadline);
                order = select_unpredictable(precedes, timer.order, order);
            }
            self.first = Some((id, deadline));
        }
        self.first
    }
}
