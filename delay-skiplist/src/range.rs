use std::fmt;
use std::iter::FusedIterator;

use delay_core::slots::SlotId;
use delay_core::{Handle, Time};

use crate::lanes::Lanes;
use crate::position::Position;

/// Pending items in delivery order, from [`SkipList::range`](crate::SkipList::range).
///
/// `len`, `count` and `nth` take O(log n): they do not visit the items that they pass.
pub struct Range<'a, T> {
    pub(crate) lanes: &'a Lanes<T>,
    pub(crate) start: Position,
    pub(crate) end: Position,
}

impl<'a, T> Range<'a, T> {
    #[inline]
    fn item(&self, (deadline, slot): (u64, SlotId)) -> (Handle, Time, &'a T) {
        let slots = &self.lanes.slots;
        (
            slots.handle(slot),
            Time::from_nanos(deadline),
            slots.item(slot),
        )
    }

    fn ranks(&self) -> std::ops::Range<usize> {
        self.lanes.rank_of(self.start)..self.lanes.rank_of(self.end)
    }
}

impl<'a, T> Iterator for Range<'a, T> {
    type Item = (Handle, Time, &'a T);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let at = Some(self.start).filter(|&at| at != self.end)?;
        self.start = self.lanes.carry(Position {
            index: at.index + 1,
            ..at
        });
        Some(self.item(self.lanes.timer_at(at)))
    }

    fn nth(&mut self, skipped: usize) -> Option<Self::Item> {
        if skipped > 0 {
            let rank = self.ranks().nth(skipped);
            self.start = rank.map_or(self.end, |rank| self.lanes.position_at(rank));
        }
        self.next()
    }

    /// Goes a node at a time.
    fn fold<B, F: FnMut(B, Self::Item) -> B>(mut self, mut folded: B, mut each: F) -> B {
        while self.start != self.end {
            let Position {
                node: id,
                index: start,
            } = self.start;
            let node = self.lanes.node(id);
            let end = if id == self.end.node {
                self.end.index
            } else {
                node.len()
            };
            for (&deadline, &slot) in node.keys()[start..end]
                .iter()
                .zip(&node.targets()[start..end])
            {
                folded = each(folded, self.item((deadline, SlotId::from_bits(slot))));
            }
            self.start = self.lanes.carry(Position {
                node: id,
                index: end,
            });
        }
        folded
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.ranks().size_hint()
    }

    fn count(self) -> usize {
        self.len()
    }
}

impl<T> DoubleEndedIterator for Range<'_, T> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        (self.start != self.end).then(|| {
            self.end = self.lanes.before(self.end);
            self.item(self.lanes.timer_at(self.end))
        })
    }
}

impl<T> ExactSizeIterator for Range<'_, T> {}

impl<T> FusedIterator for Range<'_, T> {}

impl<T> fmt::Debug for Range<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Range")
            .field("ranks", &self.ranks())
            .finish_non_exhaustive()
    }
}
