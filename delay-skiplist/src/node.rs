//! One wide node: a short sorted array, searched without branches.

use delay_core::slots::prefetch;

/// Entries in a node. The tests use fewer, so that small lists grow tall.
pub const WIDTH: usize = if cfg!(test) { 8 } else { 32 };
const GROUP: usize = WIDTH / 4;

/// Entries `start..end` are in use. Keys before them are 0 and keys after them are `u64::MAX`, so a
/// search needs no length.
#[derive(Clone)]
#[repr(C)]
pub struct Node {
    start: u8,
    end: u8,
    /// Slots on the bottom lane, and nodes of the lane below on the others.
    targets: [u32; WIDTH],
    keys: [u64; WIDTH],
}

impl Node {
    pub const EMPTY: Node = Node {
        start: 0,
        end: 0,
        targets: [0; WIDTH],
        keys: [u64::MAX; WIDTH],
    };

    #[inline]
    fn span(&self) -> std::ops::Range<usize> {
        usize::from(self.start)..usize::from(self.end)
    }

    #[inline]
    pub fn len(&self) -> usize {
        usize::from(self.end - self.start)
    }

    #[inline]
    pub fn keys(&self) -> &[u64] {
        &self.keys[self.span()]
    }

    #[inline]
    pub fn targets(&self) -> &[u32] {
        &self.targets[self.span()]
    }

    #[inline]
    pub fn entry(&self, index: usize) -> (u64, u32) {
        debug_assert!(index < self.len());
        let at = (usize::from(self.start) + index) % WIDTH;
        (self.keys[at], self.targets[at])
    }

    #[inline]
    pub fn set_first_key(&mut self, key: u64) {
        self.keys[usize::from(self.start)] = key;
    }

    /// Starts loading the whole node, so that its cache misses overlap.
    #[inline]
    pub fn prefetch(&self) {
        let bytes = std::ptr::from_ref(self).cast::<u8>();
        for offset in (0..size_of::<Node>()).step_by(64) {
            prefetch(bytes.wrapping_add(offset));
        }
    }

    /// How many keys are at or before `key`.
    #[inline]
    pub fn count_through(&self, key: u64) -> usize {
        let groups = self.keys.as_chunks::<GROUP>().0;
        let group = groups[..3]
            .iter()
            .filter(|group| group[GROUP - 1] <= key)
            .count();
        let through = group * GROUP + groups[group].iter().filter(|&&other| other <= key).count();
        through.min(self.span().end) - self.span().start
    }

    /// Where a target is. It must be in the node.
    #[inline]
    pub fn index_of(&self, target: u32) -> usize {
        // A mask of all matches compiles to a few vector compares; unused entries may match too.
        let matches = (0..WIDTH).fold(0_u32, |mask, at| {
            mask | u32::from(self.targets[at] == target) << at
        });
        (matches >> self.start).trailing_zeros() as usize
    }

    /// Adds an entry to a node that is not full.
    #[inline]
    pub fn insert(&mut self, index: usize, key: u64, target: u32) {
        let span = self.span();
        let mut at = span.start + index;
        if span.end < WIDTH {
            self.shift(at..span.end, at + 1);
            self.end += 1;
        } else {
            self.shift(span.start..at, span.start - 1);
            self.start -= 1;
            at -= 1;
        }
        (self.keys[at], self.targets[at]) = (key, target);
    }

    #[inline]
    pub fn remove(&mut self, index: usize) {
        let span = self.span();
        if index == 0 {
            self.keys[span.start] = 0;
            self.start += 1;
        } else {
            self.shift(span.start + index + 1..span.end, span.start + index);
            self.keys[span.end - 1] = u64::MAX;
            self.end -= 1;
        }
    }

    #[inline]
    fn shift(&mut self, from: std::ops::Range<usize>, to: usize) {
        if !from.is_empty() {
            self.keys.copy_within(from.clone(), to);
            self.targets.copy_within(from, to);
        }
    }

    /// Adds entries after those it has. They must fit.
    pub fn extend(&mut self, keys: &[u64], targets: &[u32]) {
        let (len, total) = (self.len(), self.len() + keys.len());
        self.shift(self.span(), 0);
        self.keys[len..total].copy_from_slice(keys);
        self.targets[len..total].copy_from_slice(targets);
        self.start = 0;
        self.truncate(total);
    }

    pub fn truncate(&mut self, len: usize) {
        self.end = self.start + len as u8;
        self.keys[usize::from(self.end)..].fill(u64::MAX);
    }
}
