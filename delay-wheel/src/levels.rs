//! The rings of buckets, and which bucket a deadline belongs in.
//!
//! A level-0 bucket spans a tick of 2^20 ns, and each level's buckets are 256 times as wide as those
//! below. A ring has 512 buckets, not 256, so it reaches to the end of the *next* bucket of the level
//! above. That bucket can therefore be moved down a little at a time, before it is needed.

use std::hint::select_unpredictable;

use delay_core::slots::SlotId;

use crate::chunks::{Chunks, List};
use crate::timer::Place;

pub const TICK_BITS: u32 = 20;
const LEVEL_BITS: u32 = 8;
const RING: usize = 2 << LEVEL_BITS;
const RING_WORDS: usize = RING / 64;
const LEVELS: usize = (u64::BITS - TICK_BITS).div_ceil(LEVEL_BITS) as usize;

/// The bound of something that holds no timer. Real bounds stop one short of it.
pub const EMPTY: u64 = u64::MAX;

/// The base-2 logarithm of a bucket's span in nanoseconds.
#[inline]
fn span_bits(level: usize) -> u32 {
    TICK_BITS + LEVEL_BITS * level as u32
}

#[inline]
fn reaches(level: usize, cursor: u64, deadline: u64) -> bool {
    (deadline >> span_bits(level)) - (cursor >> span_bits(level)) < RING as u64
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BucketId(usize);

impl BucketId {
    #[inline]
    fn containing(level: usize, time: u64) -> Self {
        BucketId(level * RING + (time >> span_bits(level)) as usize % RING)
    }

    /// The bucket on the lowest level whose ring reaches from `cursor` to `deadline`.
    #[inline]
    fn for_deadline(cursor: u64, deadline: u64) -> Self {
        // Most delays are under two minutes, and this way to their bucket is the shorter.
        if reaches(1, cursor, deadline) {
            let [near, far] = [0, 1].map(|level| BucketId::containing(level, deadline));
            return select_unpredictable(reaches(0, cursor, deadline), near, far);
        }
        // The lowest level on which the distance is under 512 spans; it may still cross 512 boundaries.
        let level = ((((deadline - cursor) >> (TICK_BITS + 1)) | 1).ilog2() / LEVEL_BITS) as usize;
        BucketId::containing(
            level + usize::from(!reaches(level, cursor, deadline)),
            deadline,
        )
    }

    #[inline]
    fn level(self) -> usize {
        self.0 / RING
    }

    #[inline]
    fn position(self) -> usize {
        self.0 % RING
    }
}

#[derive(Clone, Copy)]
pub struct Bucket {
    /// The earliest deadline that was filed here, so no later than any that is.
    pub bound: u64,
    /// The latest that was filed here. A timer with a later one has been postponed since.
    pub latest: u64,
    timers: List,
}

impl Bucket {
    fn vacant() -> Self {
        Bucket {
            bound: EMPTY,
            latest: 0,
            timers: List::default(),
        }
    }

    /// Counts tombstones too.
    #[inline]
    pub fn len(&self) -> usize {
        self.timers.len()
    }

    /// Whether it is large, and the levels below would split it up.
    #[inline]
    pub fn needs_cascade(&self, most: usize) -> bool {
        self.len() > most && self.bound >> TICK_BITS != self.latest >> TICK_BITS
    }
}

/// The deadlines that were filed in some buckets.
pub struct Span {
    pub earliest: u64,
    pub latest: u64,
}

#[derive(Clone)]
struct Ring {
    occupied: [u64; RING_WORDS],
}

impl Ring {
    /// The first occupied position at or after `start`, going round the ring.
    #[inline]
    fn next_occupied(&self, start: usize) -> Option<usize> {
        let ahead = self.occupied[start / 64] >> (start % 64);
        if ahead != 0 {
            return Some(start + ahead.trailing_zeros() as usize);
        }
        let word = (1..=RING_WORDS)
            .map(|step| (start / 64 + step) % RING_WORDS)
            .find(|&word| self.occupied[word] != 0)?;
        Some(word * 64 + self.occupied[word].trailing_zeros() as usize)
    }
}

/// Every bucket, with a cursor that never passes the earliest of them.
pub struct Levels {
    cursor: u64,
    /// The least of the rings' bounds.
    bound: u64,
    /// The bound of each ring's first occupied bucket.
    ring_bounds: [u64; LEVELS],
    /// Only as many levels as have been needed.
    rings: Vec<Ring>,
    buckets: Vec<Bucket>,
    chunks: Chunks,
}

impl Levels {
    pub const fn starting_at(cursor: u64) -> Self {
        Levels {
            cursor,
            bound: EMPTY,
            ring_bounds: [EMPTY; LEVELS],
            rings: Vec::new(),
            buckets: Vec::new(),
            chunks: Chunks::new(),
        }
    }

    #[inline]
    pub fn cursor(&self) -> u64 {
        self.cursor
    }

    /// No filed deadline is before this.
    #[inline]
    pub fn bound(&self) -> u64 {
        self.bound
    }

    /// Moves the cursor as near to `now` as the buckets allow: back only when there are none.
    #[inline]
    pub fn follow(&mut self, now: u64) {
        let floor = if self.bound == EMPTY { 0 } else { self.cursor };
        self.cursor = now.max(floor).min(self.bound.min(EMPTY - 1));
    }

    /// Files a timer whose deadline is not before the cursor.
    #[inline(always)]
    pub fn insert(&mut self, deadline: u64, id: SlotId) -> Place {
        let bucket_id = BucketId::for_deadline(self.cursor, deadline);
        let bucket = match self.buckets.get_mut(bucket_id.0) {
            Some(bucket) if !bucket.timers.needs_chunk() => bucket,
            _ => {
                self.make_room(bucket_id);
                &mut self.buckets[bucket_id.0]
            }
        };
        let bound = deadline.min(EMPTY - 1);
        (bucket.bound, bucket.latest) = (bucket.bound.min(bound), bucket.latest.max(deadline));
        let ring_bound = &mut self.ring_bounds[bucket_id.level()];
        if bound < *ring_bound {
            *ring_bound = bound;
            self.bound = self.bound.min(bound);
        }
        Place::in_bucket(self.chunks.push(&mut bucket.timers, id))
    }

    #[inline(never)]
    fn make_room(&mut self, id: BucketId) {
        if id.level() >= self.rings.len() {
            let levels = id.level() + 1;
            self.rings.resize(
                levels,
                Ring {
                    occupied: [0; RING_WORDS],
                },
            );
            self.buckets
                .reserve_exact(levels * RING - self.buckets.len());
            self.buckets.resize(levels * RING, Bucket::vacant());
        }
        self.rings[id.level()].occupied[id.position() / 64] |= 1 << (id.position() % 64);
        self.chunks
            .add_chunk(&mut self.buckets[id.0].timers, id.0 as u16);
    }

    #[inline]
    pub fn tombstones(&self) -> usize {
        self.chunks.tombstones()
    }

    /// Leaves a tombstone at `index`.
    #[inline]
    pub fn bury(&mut self, index: u32) {
        self.chunks.bury(index);
    }

    /// Removes the id at `index`, and returns the one that is now there (itself, if none is).
    pub fn swap_remove(&mut self, index: u32) -> SlotId {
        let id = BucketId(self.chunks.owner(index).into());
        let moved = self
            .chunks
            .swap_remove(&mut self.buckets[id.0].timers, index);
        self.vacate_if_empty(id);
        moved
    }

    /// Moves a bucket's first `count` ids to `out`, less the tombstones among them.
    #[inline]
    pub fn take(&mut self, id: BucketId, count: usize, out: &mut Vec<SlotId>) {
        self.chunks.take(&mut self.buckets[id.0].timers, count, out);
        self.vacate_if_empty(id);
    }

    /// Empties a bucket into `out`, then its near successors while `out` holds at most `wanted` ids.
    #[inline]
    pub fn take_with_neighbours(
        &mut self,
        mut id: BucketId,
        wanted: usize,
        out: &mut Vec<SlotId>,
    ) -> Span {
        let (level, earliest) = (id.level(), self.buckets[id.0].bound);
        loop {
            let bucket = self.buckets[id.0];
            self.take(id, bucket.len(), out);
            let next = self.ring_bounds[level];
            id = BucketId::containing(level, next);
            let is_near = next != EMPTY && (next - earliest) >> span_bits(level) < 64;
            if !is_near || out.len() + self.buckets[id.0].len() > wanted {
                return Span {
                    earliest,
                    latest: bucket.latest,
                };
            }
        }
    }

    #[inline]
    fn vacate_if_empty(&mut self, id: BucketId) {
        if self.buckets[id.0].len() > 0 {
            return;
        }
        let (ring, position) = (&mut self.rings[id.level()], id.position());
        ring.occupied[position / 64] &= !(1 << (position % 64));
        let ring_bound = &mut self.ring_bounds[id.level()];
        if std::mem::replace(&mut self.buckets[id.0], Bucket::vacant()).bound == *ring_bound {
            *ring_bound = ring
                .next_occupied(position)
                .map_or(EMPTY, |next| self.buckets[id.level() * RING + next].bound);
            self.bound = self.ring_bounds.into_iter().fold(EMPTY, u64::min);
        }
    }

    #[inline]
    pub fn bucket(&self, id: BucketId) -> Bucket {
        self.buckets[id.0]
    }

    /// The bucket with the least bound.
    #[inline]
    pub fn first(&self) -> Option<BucketId> {
        let level = self
            .ring_bounds
            .iter()
            .position(|&bound| bound == self.bound && bound != EMPTY)?;
        Some(BucketId::containing(level, self.bound))
    }

    /// A bucket that [needs a cascade](Bucket::needs_cascade), and that the level below can already take.
    #[inline]
    pub fn crowded_near_cursor(&self, most: usize) -> Option<BucketId> {
        (1..self.rings.len()).find_map(|level| {
            let next = self.cursor.saturating_add(1 << span_bits(level));
            let near = [self.cursor, next].map(|time| BucketId::containing(level, time));
            near.into_iter()
                .find(|id| self.buckets[id.0].needs_cascade(most))
        })
    }

    /// Checks the bounds and bitmaps, and returns each filed id with its place and its bucket's bound.
    #[cfg(test)]
    pub fn check(&self) -> Vec<(SlotId, Place, u64)> {
        let mut filed = Vec::new();
        for (level, (ring, buckets)) in self.rings.iter().zip(self.buckets.chunks(RING)).enumerate()
        {
            for (position, bucket) in buckets.iter().enumerate() {
                let occupied = ring.occupied[position / 64] >> (position % 64) & 1 == 1;
                assert!(occupied == (bucket.len() > 0) && occupied == (bucket.bound != EMPTY));
                for (index, id) in self.chunks.iter(bucket.timers) {
                    assert!(
                        reaches(level, self.cursor, bucket.latest) && self.cursor <= bucket.bound
                    );
                    let owner = BucketId(self.chunks.owner(index).into());
                    assert_eq!(
                        [bucket.bound, bucket.latest].map(|time| BucketId::containing(level, time)),
                        [owner; 2]
                    );
                    assert_eq!(owner, BucketId(level * RING + position));
                    filed.push((id, Place::in_bucket(index), bucket.bound));
                }
            }
            assert_eq!(
                buckets.iter().map(|bucket| bucket.bound).min(),
                Some(self.ring_bounds[level])
            );
        }
        assert_eq!(self.ring_bounds.into_iter().min(), Some(self.bound));
        assert_eq!(
            filed
                .extract_if(.., |entry| entry.0 == SlotId::NONE)
                .count(),
            self.tombstones()
        );
        filed
    }

    /// Visits only the occupied buckets: writing whole levels afresh takes microseconds.
    pub fn clear(&mut self) {
        while let Some(id) = self.first() {
            self.buckets[id.0].timers = List::default();
            self.vacate_if_empty(id);
        }
        self.chunks.clear();
    }

    /// Makes room for `timers` timers in all.
    pub fn reserve(&mut self, timers: usize) {
        self.chunks.reserve(timers, LEVELS * RING);
    }
}
