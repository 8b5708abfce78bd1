//! The lanes of the list, and how they change.
//!
//! Each lane is a linked list of wide nodes. The bottom lane holds every timer in delivery order. A
//! lane above has an entry for each node of the lane below, whose key separates that node from the
//! one before; a node's first entry needs none, and has key 0. A search starts on the top lane, which
//! is one node, and drops a lane at each step.
//!
//! An entry is promoted when a node fills, not by the toss of a coin, so O(log n) is a worst case. A
//! new timer goes behind all equal deadlines, so ties need no sequence number.

use delay_core::slots::{SlotId, Slots};

use crate::node::{Node, WIDTH};

pub type NodeId = u32;
pub const NONE: NodeId = NodeId::MAX;

/// A node this empty looks for a neighbour to merge with.
const SPARSE: usize = WIDTH / 4;

/// Kept apart from the nodes, so that updating the counts above a timer stays in the cache.
#[derive(Clone, Copy)]
pub struct Links {
    pub previous: NodeId,
    /// Also links the free nodes.
    pub next: NodeId,
    pub above: NodeId,
    /// How many timers are in this node or below it.
    pub timers: u32,
}

const UNLINKED: Links = Links {
    previous: NONE,
    next: NONE,
    above: NONE,
    timers: 0,
};

/// Each slot's metadata is the bottom node that holds it.
pub struct Lanes<T> {
    pub slots: Slots<NodeId, T>,
    pub nodes: Vec<Node>,
    pub links: Vec<Links>,
    first_free: NodeId,
    /// These three are `NONE` until the first timer comes.
    pub top: NodeId,
    pub first: NodeId,
    pub last: NodeId,
    /// The top lane's number; the bottom one is 0.
    pub height: usize,
}

impl<T> Lanes<T> {
    pub fn new() -> Self {
        Lanes {
            slots: Slots::new(),
            nodes: Vec::new(),
            links: Vec::new(),
            first_free: NONE,
            top: NONE,
            first: NONE,
            last: NONE,
            height: 0,
        }
    }

    #[inline]
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    #[inline]
    fn node_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id as usize]
    }

    #[inline]
    pub fn links(&self, id: NodeId) -> &Links {
        &self.links[id as usize]
    }

    #[inline]
    fn links_mut(&mut self, id: NodeId) -> &mut Links {
        &mut self.links[id as usize]
    }

    /// The bottom node and the index in it that come after every deadline at or before `deadline`.
    #[inline]
    pub fn search(&self, deadline: u64) -> (NodeId, usize) {
        let mut id = self.top;
        for _ in 0..self.height {
            let node = self.node(id);
            id = node.entry(node.count_through(deadline) - 1).1;
            self.node(id).prefetch();
        }
        (id, self.node(id).count_through(deadline))
    }

    /// Puts a stored timer in its place in the order.
    #[inline]
    pub fn link(&mut self, deadline: u64, slot: SlotId) {
        if self.top == NONE {
            // Many lists never need a second node.
            self.nodes.reserve_exact(1);
            self.top = self.add_node(UNLINKED);
            (self.first, self.last) = (self.top, self.top);
        }
        let last = self.node(self.last);
        // With a fixed timeout, every timer is the latest so far.
        let (id, index) = match last.keys().last() {
            Some(&latest) if latest <= deadline => (self.last, last.len()),
            _ => self.search(deadline),
        };
        let id = if self.node(id).len() < WIDTH {
            self.node_mut(id).insert(index, deadline, slot.to_bits());
            id
        } else {
            self.split_and_insert(0, id, index, deadline, slot.to_bits())
        };
        *self.slots.meta_mut(slot) = id;
        self.count_up(id, 1);
    }

    /// Takes the timer at `index` of a bottom node out of the order.
    #[inline]
    pub fn unlink(&mut self, id: NodeId, index: usize) {
        self.node_mut(id).remove(index);
        self.count_up(id, -1);
        let len = self.node(id).len();
        // Deliveries are about to empty the first node anyway.
        if len == 0 || (len <= SPARSE && id != self.first) {
            self.tidy(0, id);
        }
    }

    #[inline]
    fn count_up(&mut self, mut id: NodeId, change: i32) {
        while let Some(links) = self.links.get_mut(id as usize) {
            links.timers = links.timers.wrapping_add_signed(change);
            id = links.above;
        }
    }

    /// Inserts into a full node, and returns the node that took the entry. The entry is not counted.
    #[inline(never)]
    fn split_and_insert(
        &mut self,
        lane: usize,
        left: NodeId,
        index: usize,
        key: u64,
        target: u32,
    ) -> NodeId {
        if left == self.top {
            self.top = self.add_node(Links {
                timers: self.links(left).timers,
                ..UNLINKED
            });
            self.node_mut(self.top).insert(0, 0, left);
            self.links_mut(left).above = self.top;
            self.height += 1;
        }
        let Links { next, above, .. } = *self.links(left);
        let right = self.add_node(Links {
            previous: left,
            next,
            above,
            timers: 0,
        });
        self.join(lane, left, right);
        self.join(lane, right, next);

        // Timers that arrive in order would leave half of every node unused.
        let kept = if index == WIDTH && next == NONE {
            WIDTH - 1
        } else {
            WIDTH / 2
        };
        let separator = self.node(left).entry(kept).0;
        // Promoted while it is empty, so that a split above does not move timers that it has not counted.
        let promoted = self.node(above).index_of(left) + 1;
        self.links_mut(right).above = if self.node(above).len() < WIDTH {
            self.node_mut(above).insert(promoted, separator, right);
            above
        } else {
            self.split_and_insert(lane + 1, above, promoted, separator, right)
        };
        self.move_entries(lane, left, kept, right);
        if lane > 0 {
            self.node_mut(right).set_first_key(0);
        }

        // An entry at the cut stays left. So a promoted node always lands beside the one it split from.
        let (id, index) = if index <= kept {
            (left, index)
        } else {
            (right, index - kept)
        };
        self.node_mut(id).insert(index, key, target);
        id
    }

    /// Moves the entries from `start` on to the end of a node that has the same node above it.
    fn move_entries(&mut self, lane: usize, from: NodeId, start: usize, to: NodeId) {
        let [source, sink] = self
            .nodes
            .get_disjoint_mut([from as usize, to as usize])
            .expect("two different nodes");
        let targets = &source.targets()[start..];
        let mut timers = 0;
        for &target in targets {
            if lane == 0 {
                *self.slots.meta_mut(SlotId::from_bits(target)) = to;
                timers += 1;
            } else {
                self.links[target as usize].above = to;
                timers += self.links[target as usize].timers;
            }
        }
        sink.extend(&source.keys()[start..], targets);
        source.truncate(start);
        self.links_mut(from).timers -= timers;
        self.links_mut(to).timers += timers;
    }

    /// Removes a node that is empty, or merges one that is sparse.
    #[inline(never)]
    fn tidy(&mut self, lane: usize, id: NodeId) {
        let Links {
            previous,
            next,
            above,
            ..
        } = *self.links(id);
        if above == NONE {
            return self.drop_needless_lanes();
        }
        let len = self.node(id).len();
        // Room is left over, or the next few inserts would split it again.
        let fits = |other: NodeId| {
            other != NONE
                && self.links(other).above == above
                && len + self.node(other).len() <= WIDTH - SPARSE
        };
        if len == 0 {
            if lane == 0 && id == self.first && next != NONE {
                self.node(next)
                    .targets()
                    .iter()
                    .for_each(|&slot| self.slots.prefetch(SlotId::from_bits(slot)));
            }
            self.remove_node(lane, id);
        } else if fits(previous) {
            self.merge(lane, previous, id);
        } else if fits(next) {
            self.merge(lane, id, next);
        }
    }

    fn merge(&mut self, lane: usize, left: NodeId, right: NodeId) {
        if lane > 0 {
            let above = self.node(self.links(right).above);
            let separator = above.entry(above.index_of(right)).0;
            self.node_mut(right).set_first_key(separator);
        }
        self.move_entries(lane, right, 0, left);
        self.remove_node(lane, right);
    }

    fn remove_node(&mut self, lane: usize, id: NodeId) {
        let Links {
            previous,
            next,
            above,
            ..
        } = *self.links(id);
        self.join(lane, previous, next);
        self.free_node(id);
        let node = self.node_mut(above);
        node.remove(node.index_of(id));
        if node.len() > 0 {
            node.set_first_key(0);
        }
        if node.len() <= SPARSE {
            self.tidy(lane + 1, above);
        }
    }

    fn drop_needless_lanes(&mut self) {
        while self.height > 0
            && let &[only] = self.node(self.top).targets()
        {
            self.free_node(self.top);
            self.links_mut(only).above = NONE;
            self.top = only;
            self.height -= 1;
        }
    }

    /// Makes two nodes neighbours. `NONE` stands for an end of the lane.
    fn join(&mut self, lane: usize, left: NodeId, right: NodeId) {
        if left != NONE {
            self.links_mut(left).next = right;
        } else if lane == 0 {
            self.first = right;
        }
        if right != NONE {
            self.links_mut(right).previous = left;
        } else if lane == 0 {
            self.last = left;
        }
    }

    fn add_node(&mut self, links: Links) -> NodeId {
        if self.first_free == NONE {
            self.nodes.push(Node::EMPTY);
            self.links.push(links);
            return (self.nodes.len() - 1) as NodeId;
        }
        let id = self.first_free;
        self.first_free = std::mem::replace(self.links_mut(id), links).next;
        *self.node_mut(id) = Node::EMPTY;
        id
    }

    fn free_node(&mut self, id: NodeId) {
        self.links_mut(id).next = std::mem::replace(&mut self.first_free, id);
    }

    /// Forgets the order, and leaves the slots as they are.
    pub fn unlink_all(&mut self) {
        self.nodes.clear();
        self.links.clear();
        (
            self.first_free,
            self.top,
            self.first,
            self.last,
            self.height,
        ) = (NONE, NONE, NONE, NONE, 0);
    }

    pub fn reserve(&mut self, additional: usize) {
        self.slots.reserve(additional);
        // A split leaves nodes half full, and the lanes above add a little.
        let needed = (self.slots.len() + additional) / (WIDTH / 2 - 1);
        self.nodes.reserve(needed.saturating_sub(self.nodes.len()));
        self.links.reserve(needed.saturating_sub(self.links.len()));
    }
}
