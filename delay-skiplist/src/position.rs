//! Places on the bottom lane, and their ranks.

use delay_core::slots::SlotId;

use crate::lanes::{Lanes, Links, NONE, NodeId};
use crate::node::Node;

/// An index in a bottom node, or just past the end of the last one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Position {
    pub node: NodeId,
    pub index: usize,
}

impl<T> Lanes<T> {
    #[inline]
    pub fn start(&self) -> Position {
        Position {
            node: self.first,
            index: 0,
        }
    }

    #[inline]
    pub fn end(&self) -> Position {
        let index = self.nodes.get(self.last as usize).map_or(0, Node::len);
        Position {
            node: self.last,
            index,
        }
    }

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
        while let Some(&Links { above, .. }) = self.links.get(node as usize)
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

    /// The first position whose deadline is after `deadline`.
    #[inline]
    pub fn position_after(&self, deadline: u64) -> Position {
        if self.slots.is_empty() {
            return self.end();
        }
        let (node, index) = self.search(deadline);
        self.carry(Position { node, index })
    }

    /// The first position whose deadline is at or after `deadline`.
    #[inline]
    pub fn position_from(&self, deadline: u64) -> Position {
        deadline
            .checked_sub(1)
            .map_or(self.start(), |before| self.position_after(before))
    }

    /// Turns the end of a node into the start of the next, if there is one.
    #[inline]
    pub fn carry(&self, at: Position) -> Position {
        if at.index < self.node(at.node).len() || at.node == self.last {
            return at;
        }
        Position {
            node: self.links(at.node).next,
            index: 0,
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
