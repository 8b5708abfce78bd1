//! A wheel that has only ever held a few timers lists them nowhere, and searches its slots instead.

use std::hint::select_unpredictable;

use delay_core::slots::SlotId;

use crate::timer::Timers;

/// The most slots that are searched.
pub const FEW: usize = 16;

/// Remembers the result of the last search.
#[derive(Default)]
pub struct Few {
    first: Option<(SlotId, u64)>,
}

impl Few {
    /// Notes a timer that comes after every other with its deadline.
    #[inline]
    pub fn add(&mut self, id: SlotId, deadline: u64) {
        if let Some(first) = &mut self.first {
            *first = select_unpredictable(deadline < first.1, (id, deadline), *first);
        }
    }

    #[inline]
    pub fn remove(&mut self, id: SlotId) {
        self.first.take_if(|first| first.0 == id);
    }

    /// The first timer and its deadline.
    #[inline]
    pub fn first<T>(&mut self, timers: &Timers<T>) -> Option<(SlotId, u64)> {
        if self.first.is_none() && !timers.is_empty() {
            let (mut id, mut deadline, mut order) = (SlotId::NONE, u64::MAX, u64::MAX);
            for (other, timer) in timers.metas() {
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
