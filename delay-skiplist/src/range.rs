use std::fmt;
use std::iter::FusedIterator;

use delay_core::{Handle, Time};

use crate::lanes::Lanes;
use crate::position::Position;

/// Pending items in delivery order, from [`SkipList::range`](crate::SkipList::range).
///
/// `len`, `count` and `nth` do not visit the items that they pass.
pub struct Range<'a, T> {
    lanes: &'a Lanes<T>,
    ranks: std::ops::Range<usize>,
    /// Where each end's last item was. An end that has none is found by its rank.
    front: Option<Position>,
    back: Option<Position>,
}

impl<'a, T> Range<'a, T> {
    pub(crate) fn new(lanes: &'a Lanes<T>, ranks: std::ops::Range<usize>) -> Self {
        Range {
            lanes,
            ranks,
            front: None,
            back: None,
        }
    }

    #[inline]
    fn item_at(&self, at: Position) -> (Handle, Time, &'a T) {
        let (deadline, slot) = self.lanes.timer_at(at);
        (
            self.lanes.slots.handle(slot),
            Time::from_nanos(deadline),
            self.lanes.slots.item(slot),
        )
    }
}

impl<'a, T> Iterator for Range<'a, T> {
    type Item = (Handle, Time, &'a T);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let rank = self.ranks.next()?;
        let at = self.front.map_or_else(
            || self.lanes.position_at(rank),
            |last| self.lanes.after(last),
        );
        self.front = Some(at);
        Some(self.item_at(at))
    }

    fn nth(&mut self, skipped: usize) -> Option<Self::Item> {
        if skipped > 0 {
            self.ranks.nth(skipped - 1);
            self.front = None;
        }
        self.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.ranks.size_hint()
    }

    fn count(self) -> usize {
        self.ranks.len()
    }
}

impl<T> DoubleEndedIterator for Range<'_, T> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        let rank = self.ranks.next_back()?;
        let at = self.back.map_or_else(
            || self.lanes.position_at(rank),
            |last| self.lanes.before(last),
        );
        self.back = Some(at);
        Some(self.item_at(at))
    }
}

impl<T> ExactSizeIterator for Range<'_, T> {}

impl<T> FusedIterator for Range<'_, T> {}

impl<T> fmt::Debug for Range<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Range")
            .field("ranks", &self.ranks)
            .finish_non_exhaustive()
    }
}
