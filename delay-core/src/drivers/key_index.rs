//! The hash table that leads from a key's hash to its timer.
//!
//! Keys come and go all the time here. A general table leaves a tombstone for some removals, and
//! sooner or later stops to rehash them away. In this one, a full bucket counts the entries that
//! have passed it by, and their removal undoes the count. So only growth ever moves an entry.

use std::mem;
use std::num::NonZeroU32;

use crate::Handle;
use crate::slots::prefetch;

/// As many as fit in a cache line.
const WIDTH: usize = 5;
/// The most entries for two buckets, on average. Half full, a bucket seldom overflows.
const LOAD_OF_TWO: usize = 5;
/// A table with more rows than this does not stay in the nearest caches.
const CACHED_ROWS: usize = 512;
/// How many buckets may be on their way from memory.
const LEAVING: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct KeyHash(NonZeroU32);

impl KeyHash {
    #[inline]
    pub fn new(hash: u64) -> KeyHash {
        KeyHash(NonZeroU32::MIN | hash as u32)
    }
}

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Bucket {
    /// With the hashes here, the table grows without visiting the timers.
    hashes: [Option<KeyHash>; WIDTH],
    /// How many entries found this bucket full, and lie in a later one.
    passed_by: u32,
    handles: [Option<Handle>; WIDTH],
}

impl Bucket {
    /// A bit for each column that holds `hash`, found without a branch.
    #[inline]
    fn columns_with(&self, hash: Option<KeyHash>) -> u32 {
        let bits = |hash: Option<KeyHash>| hash.map_or(0, |hash| hash.0.get());
        (0..WIDTH).fold(0, |mask, column| {
            mask | u32::from(bits(self.hashes[column]) == bits(hash)) << column
        })
    }
}

#[derive(Default)]
pub(super) struct KeyIndex {
    buckets: Vec<Bucket>,
    /// Does not count those that are leaving.
    len: usize,
    leaving: [Option<(KeyHash, Handle)>; LEAVING],
    next_to_leave: usize,
}

impl KeyIndex {
    /// The first result that `check` gives for a handle with this hash.
    #[inline]
    pub fn find<R>(&self, hash: KeyHash, check: impl FnMut(Handle) -> Option<R>) -> Option<R> {
        self.locate(hash, check).map(|(_, _, found)| found)
    }

    /// Like [`find`](Self::find), and removes that entry.
    #[inline]
    pub fn remove<R>(
        &mut self,
        hash: KeyHash,
        check: impl FnMut(Handle) -> Option<R>,
    ) -> Option<R> {
        let found = self.erase(hash, check)?;
        self.len -= 1;
        Some(found)
    }

    /// Removes the entry of a handle that has become stale. It does no harm meanwhile, so a large
    /// table leaves it for a few calls, until its bucket is in the cache.
    #[inline]
    pub fn forget(&mut self, hash: KeyHash, handle: Handle) {
        self.len -= 1;
        let mut entry = Some((hash, handle));
        if self.buckets.len() > CACHED_ROWS {
            prefetch(&self.buckets[self.home(hash)]);
            self.next_to_leave = (self.next_to_leave + 1) % LEAVING;
            mem::swap(&mut entry, &mut self.leaving[self.next_to_leave]);
        }
        self.erase_stale(entry);
    }

    #[inline]
    pub fn insert(&mut self, hash: KeyHash, handle: Handle) {
        self.reserve(1);
        self.place(hash, handle);
        self.len += 1;
    }

    #[inline]
    pub fn reserve(&mut self, additional: usize) {
        let wanted = self.len.saturating_add(additional);
        if wanted > self.buckets.len() * LOAD_OF_TWO / 2 {
            self.rebuild(wanted.max(self.len * 2));
        }
    }

    pub fn shrink_to_fit(&mut self) {
        if rows_for(self.len) < self.buckets.len() {
            self.rebuild(self.len);
        }
    }

    pub fn clear(&mut self) {
        self.finish_forgetting();
        if mem::take(&mut self.len) > 0 {
            self.buckets.fill(Bucket::default());
        }
    }

    fn finish_forgetting(&mut self) {
        for entry in mem::take(&mut self.leaving) {
            self.erase_stale(entry);
        }
    }

    #[inline]
    fn erase_stale(&mut self, entry: Option<(KeyHash, Handle)>) {
        if let Some((hash, handle)) = entry {
            self.erase(hash, |other| (other == handle).then_some(()));
        }
    }

    #[inline]
    fn erase<R>(&mut self, hash: KeyHash, check: impl FnMut(Handle) -> Option<R>) -> Option<R> {
        let (row, column, found) = self.locate(hash, check)?;
        self.buckets[row].hashes[column] = None;
        let mut passed = self.home(hash);
        while passed != row {
            self.buckets[passed].passed_by -= 1;
            passed = self.after(passed);
        }
        Some(found)
    }

    #[inline]
    fn locate<R>(
        &self,
        hash: KeyHash,
        mut check: impl FnMut(Handle) -> Option<R>,
    ) -> Option<(usize, usize, R)> {
        let mut row = self.home(hash);
        // In a small table every bucket may have been passed by.
        for _ in 0..self.buckets.len() {
            let bucket = &self.buckets[row];
            let mut columns = bucket.columns_with(Some(hash));
            while columns != 0 {
                let column = columns.trailing_zeros() as usize;
                if let Some(found) = bucket.handles[column].and_then(&mut check) {
                    return Some((row, column, found));
                }
                columns &= columns - 1;
            }
            if bucket.passed_by == 0 {
                break;
            }
            row = self.after(row);
        }
        None
    }

    #[inline]
    fn place(&mut self, hash: KeyHash, handle: Handle) {
        let mut row = self.home(hash);
        loop {
            let bucket = &mut self.buckets[row];
            let column = bucket.columns_with(None).trailing_zeros() as usize;
            if column < WIDTH {
                (bucket.hashes[column], bucket.handles[column]) = (Some(hash), Some(handle));
                return;
            }
            bucket.passed_by += 1;
            row = self.after(row);
        }
    }

    /// Rows are in order of hash, so this reads and writes memory in order.
    #[cold]
    fn rebuild(&mut self, capacity: usize) {
        self.finish_forgetting();
        let empty = vec![Bucket::default(); rows_for(capacity)];
        for bucket in mem::replace(&mut self.buckets, empty) {
            for entry in bucket.hashes.into_iter().zip(bucket.handles) {
                if let (Some(hash), Some(handle)) = entry {
                    self.place(hash, handle);
                }
            }
        }
    }

    #[inline]
    fn home(&self, hash: KeyHash) -> usize {
        ((u64::from(hash.0.get()) * self.buckets.len() as u64) >> 32) as usize
    }

    #[inline]
    fn after(&self, row: usize) -> usize {
        if row + 1 == self.buckets.len() {
            0
        } else {
            row + 1
        }
    }
}

fn rows_for(capacity: usize) -> usize {
    capacity.saturating_mul(2).div_ceil(LOAD_OF_TWO)
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::num::NonZeroU64;

    use super::*;

    #[test]
    fn churn_loses_no_entry_and_leaves_no_trace() {
        let mut random = fastrand::Rng::with_seed(1);
        // Hashes at the very end of their range wrap around to the first bucket.
        for (len, lowest_hash) in [(1, 0), (7, 0), (300, 0), (40, u32::MAX - 9)] {
            let (mut index, mut live) = (KeyIndex::default(), Vec::new());
            let remove = |index: &mut KeyIndex, (hash, handle): (KeyHash, Handle)| {
                let is_it = |other| (other == handle).then_some(());
                assert!(index.remove(hash, is_it).is_some() && index.find(hash, is_it).is_none());
            };
            for bits in (1..5_000).filter_map(NonZeroU64::new) {
                if live.len() == len {
                    remove(&mut index, live.swap_remove(random.usize(..len)));
                }
                let hash = KeyHash::new(random.u32(lowest_hash..).into());
                index.insert(hash, Handle::from_bits(bits));
                live.push((hash, Handle::from_bits(bits)));
            }
            live.into_iter().for_each(|entry| remove(&mut index, entry));
            assert!(index.buckets.iter().all(|bucket| bucket.passed_by == 0));
        }
    }

    #[test]
    fn forgotten_entries_do_not_pile_up() {
        let mut index = KeyIndex::default();
        index.reserve(CACHED_ROWS * WIDTH);
        let stored = |index: &KeyIndex| {
            let hashes = index.buckets.iter().flat_map(|bucket| bucket.hashes);
            hashes.flatten().count()
        };
        for bits in (1..100).filter_map(NonZeroU64::new) {
            let (hash, handle) = (KeyHash::new(bits.get() << 25), Handle::from_bits(bits));
            index.insert(hash, handle);
            index.forget(hash, handle);
        }
        assert_eq!((index.len, stored(&index)), (0, LEAVING));
        index.shrink_to_fit();
        assert_eq!(index.buckets.capacity(), 0);
    }

    #[test]
    fn a_bucket_is_one_cache_line() {
        assert_eq!(size_of::<Bucket>(), 64);
    }
}
