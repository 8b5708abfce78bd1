//! Places on the bottom lane, and their ranks.

use delay_core::slots::SlotId;

use crate::lanes::{Lanes, NONE, NodeId};

/// An index in a bottom node.
#[derive(Clone, Copy, Default)]
pub struct Position {
    pub node: NodeId,
    pub index: usize,
}

impl<T> Lanes<T> {
    #[inline]
    pub fn position_of(&self, slot: SlotId) -> Position {
        let node = *self.slots.meta(slot);
        self.node(node).prefetch();
        Position {
            node,
            index: self.node(node).index_of(slot.to_bits()),
        }
    }

    /// The deadline and slot at a position.
    #[inline]
    pub fn timer_at(&self, at: Position) -> (u64, SlotId) {
        let (deadline, slot) = self.node(at.node).entry(at.index);
        (deadline, SlotId::from_bits(slot))
    }

    /// How many timers come before a position.
    pub fn rank_of(
        &self,
        Position {
            mut node,
            index: mut rank,
        }: Position,
    ) -> usize {
        while let above = self.links(node).above
            && above != NONE
        {
            let earlier = self
                .node(above)
                .targets()
                .iter()
                .take_while(|&&other| other != node);
            rank += earlier
                .map(|&other| self.links(other).timers as usize)
                .sum::<usize>();
            node = above;
        }
        rank
    }

    /// The position of the timer that has `rank` others before it. There must be one.
    pub fn position_at(&self, rank: usize) -> Position {
        let mut at = Position {
            node: self.top,
            index: rank,
        };
        for _ in 0..self.height {
            for &below in self.node(at.node).targets() {
                at.node = below;
                match at.index.checked_sub(self.links(below).timers as usize) {
                    Some(rest) => at.index = rest,
                    None => break,
                }
            }
        }
        at
    }

    /// How many deadlines are at or before `deadline`.
    pub fn count_through(&self, deadline: u64) -> usize {
        if self.slots.is_empty() {
            return 0;
        }
        let (node, index) = self.search(deadline);
        self.rank_of(Position { node, index })
    }

    /// The position after one that is not the last.
    #[inline]
    pub fn after(&self, Position { node, index }: Position) -> Position {
        if index + 1 < self.node(node).len() {
            Position {
                node,
                index: index + 1,
            }
        } else {
            Position {
                node: self.links(node).next,
                index: 0,
            }
        }
    }

    /// The position before one that is not the first.
    #[inline]
    pub fn before(&self, Position { node, index }: Position) -> Position {
        if index > 0 {
            return Position {
                node,
                index: index - 1,
            };
        }
        let node = self.links(node).previous;
        Position {
            node,
            index: self.node(node).len() - 1,
        }
    }
}
