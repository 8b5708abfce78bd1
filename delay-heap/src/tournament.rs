//! A 4-ary heap in tournament form: the keys are its leaves, and each node above repeats the least of
//! its four children.
//!
//! A key never moves from its slot's leaf, so the whole way to the root is known before anything is
//! loaded, and the cache misses overlap. In a heap that sifts, each step waits for the one before.

use delay_core::slots::{SlotId, prefetch};

use crate::key::Key;

/// Four keys fill a cache line.
const ARITY: usize = 4;

pub struct Tournament {
    /// Leaves first. The last level is a single group.
    levels: Vec<Vec<[Key; ARITY]>>,
    least: Key,
}

impl Tournament {
    pub const fn new() -> Self {
        Tournament {
            levels: Vec::new(),
            least: Key::VACANT,
        }
    }

    #[inline]
    pub fn least(&self) -> Option<Key> {
        (!self.least.is_vacant()).then_some(self.least)
    }

    #[inline]
    pub fn get(&self, id: SlotId) -> Key {
        self.levels[0].as_flattened()[id.to_bits() as usize]
    }

    /// Every key, in slot order.
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        let leaves = self
            .levels
            .first()
            .map_or(&[][..], |leaves| leaves.as_flattened());
        leaves.iter().copied().filter(|key| !key.is_vacant())
    }

    /// Enters a key for a slot that has none.
    #[inline]
    pub fn insert(&mut self, key: Key) {
        let leaf = key.slot().to_bits() as usize;
        if self
            .levels
            .first()
            .is_none_or(|leaves| leaf / ARITY >= leaves.len())
        {
            self.grow_to(leaf);
        }
        self.lower(key);
    }

    /// Replaces a slot's key with a lesser one, which climbs until it loses.
    #[inline]
    pub fn lower(&mut self, key: Key) {
        let mut at = key.slot().to_bits() as usize;
        // The lowest rounds are too even to predict, so they are played without a branch.
        let mut levels = self.levels.iter_mut();
        for level in levels.by_ref().take(3) {
            let node = &mut level.as_flattened_mut()[at];
            *node = node.lesser(key);
            at /= ARITY;
        }
        for level in levels {
            let node = &mut level.as_flattened_mut()[at];
            if node.precedes(key) {
                return;
            }
            *node = key;
            at /= ARITY;
        }
        self.least = self.least.lesser(key);
    }

    /// Replaces a slot's key with a greater one, and plays again each round that the old one had won.
    #[inline]
    pub fn raise(&mut self, id: SlotId, mut key: Key) {
        let mut at = id.to_bits() as usize;
        for level in &mut self.levels {
            let (group, seat) = (&mut level[at / ARITY], at % ARITY);
            if group[seat].slot() != id {
                return;
            }
            let rival = group[seat ^ 1]
                .lesser(group[seat ^ 2])
                .lesser(group[seat ^ 3]);
            group[seat] = key;
            key = key.lesser(rival);
            at /= ARITY;
        }
        self.least = key;
    }

    /// In a tree too large for the cache, the least key in a slot's sixteenth of it.
    #[inline]
    pub fn semifinalist_near(&self, id: SlotId) -> Option<Key> {
        let level = self
            .levels
            .len()
            .checked_sub(2)
            .filter(|&level| level > 4)?;
        let at = id.to_bits() as usize >> (ARITY.ilog2() as usize * level);
        Some(self.levels[level].as_flattened()[at])
    }

    /// Starts loading the rounds of a slot that are least likely to be in the cache.
    #[inline]
    pub fn prefetch(&self, id: SlotId) {
        let mut at = id.to_bits() as usize;
        for level in self.levels.iter().take_while(|level| level.len() > 1024) {
            at /= ARITY;
            let group = level.as_ptr().wrapping_add(at).cast::<Key>();
            prefetch(group);
            prefetch(group.wrapping_add(ARITY - 1));
        }
    }

    #[inline(never)]
    fn grow_to(&mut self, leaf: usize) {
        let mut nodes = leaf + 1;
        for number in 0.. {
            if number == self.levels.len() {
                self.add_top();
            }
            nodes = nodes.div_ceil(ARITY);
            if self.levels[number].len() >= nodes {
                return;
            }
            self.levels[number].resize(nodes, [Key::VACANT; ARITY]);
        }
    }

    /// Makes room for `leaves` slots in all.
    pub fn reserve(&mut self, leaves: usize) {
        let mut nodes = leaves;
        for number in 0.. {
            if nodes <= 1 {
                return;
            }
            if number == self.levels.len() {
                self.add_top();
            }
            nodes = nodes.div_ceil(ARITY);
            let level = &mut self.levels[number];
            level.reserve(nodes.saturating_sub(level.len()));
        }
    }

    fn add_top(&mut self) {
        self.levels
            .push(vec![[self.least, Key::VACANT, Key::VACANT, Key::VACANT]]);
    }

    pub fn clear(&mut self) {
        self.least = Key::VACANT;
        for level in &mut self.levels {
            level.clear();
            level.push([Key::VACANT; ARITY]);
        }
    }

    /// A tournament of the same keys, no larger than they need.
    pub fn compacted(&self) -> Tournament {
        let mut compact = Tournament::new();
        self.keys().for_each(|key| compact.insert(key));
        compact.levels.iter_mut().for_each(Vec::shrink_to_fit);
        compact
    }

    #[cfg(test)]
    pub fn check(&self) {
        let root = vec![[self.least, Key::VACANT, Key::VACANT, Key::VACANT]];
        for (below, above) in self
            .levels
            .iter()
            .zip(self.levels.iter().skip(1).chain([&root]))
        {
            assert_eq!(above.len(), below.len().div_ceil(ARITY));
            for (at, node) in above.as_flattened().iter().enumerate() {
                assert_eq!(
                    below
                        .get(at)
                        .and_then(|group| group.iter().min())
                        .unwrap_or(&Key::VACANT),
                    node
                );
            }
        }
    }
}
