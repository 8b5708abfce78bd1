//! The rings of buckets, and which bucket a deadline belongs in.
//!
//! A level-0 bucket spans a tick of 2^20 ns, and each level's buckets are 256 times as wide as those
//! below. A ring has 512 buckets, not 256, so it reaches to the end of the *next* bucket of the level
//! above. That bucket can therefore be moved down a little at a time, before it is needed.

use delay_core::slots::SlotId;

use crate::chunks::{CHUNK, Chunks, List, Place};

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

/// The lowest level whose ring reaches from `cursor` to `deadline`.
#[inline]
fn level_for(cursor: u64, deadline: u64) -> usize {
    // The lowest level on which the distance is under 512 spans; it may still cross 512 boundaries.
    let level = ((((deadline - cursor) >> (TICK_BITS + 1)) | 1).ilog2() / LEVEL_BITS) as usize;
    let boundaries = (deadline >> span_bits(level)) - (cursor >> span_bits(level));
    level + usize::from(boundaries >= RING as u64)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BucketId(u16);

impl BucketId {
    #[inline]
    fn containing(level: usize, time: u64) -> Self {
        BucketId((level * RING + (time >> span_bits(level)) as usize % RING) as u16)
    }

    #[inline]
    pub fn level(self) -> usize {
        usize::from(self.0) / RING
    }

    #[inline]
    fn position(self) -> usize {
        usize::from(self.0) % RING
    }
}

#[derive(Clone, Copy)]
struct Bucket {
    /// Within the bucket's span, and no later than any deadline in it.
    bound: u64,
    timers: List,
}

#[derive(Clone)]
struct Level {
    /// The bound of the first occupied bucket.
    bound: u64,
    occupied: [u64; RING_WORDS],
    buckets: [Bucket; RING],
}

impl Level {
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
    /// The least of the levels' bounds.
    bound: u64,
    /// Only as many as have been needed.
    levels: Vec<Level>,
    chunks: Chunks,
}

impl Levels {
    pub const fn starting_at(cursor: u64) -> Self {
        Levels {
            cursor,
            bound: EMPTY,
            levels: Vec::new(),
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

    #[inline]
    pub fn is_allocated(&self) -> bool {
        !self.levels.is_empty()
    }

    /// Moves the cursor as near to `now` as the buckets allow: back only when there are none.
    #[inline]
    pub fn follow(&mut self, now: u64) {
        self.cursor = if self.bound == EMPTY {
            now.min(EMPTY - 1)
        } else {
            now.clamp(self.cursor, self.bound)
        };
    }

    /// Files a timer whose deadline is not before the cursor.
    #[inline]
    pub fn insert(&mut self, deadline: u64, id: SlotId) -> Place {
        let deadline = deadline.min(EMPTY - 1);
        let bucket_id = BucketId::containing(level_for(self.cursor, deadline), deadline);
        if bucket_id.level() >= self.levels.len() {
            self.add_levels(bucket_id.level() + 1);
        }
        let (level, position) = (&mut self.levels[bucket_id.level()], bucket_id.position());
        if deadline < level.bound {
            level.bound = deadline;
            self.bound = self.bound.min(deadline);
        }
        level.occupied[position / 64] |= 1 << (position % 64);
        let bucket = &mut level.buckets[position];
        bucket.bound = bucket.bound.min(deadline);
        self.chunks.push(&mut bucket.timers, bucket_id.0, id)
    }

    #[cold]
    fn add_levels(&mut self, count: usize) {
        let bucket = Bucket {
            bound: EMPTY,
            timers: List::default(),
        };
        self.levels.reserve_exact(count - self.levels.len());
        self.levels.resize(
            count,
            Level {
                bound: EMPTY,
                occupied: [0; RING_WORDS],
                buckets: [bucket; RING],
            },
        );
    }

    /// Removes the timer at `place`, and returns the one that is now there (itself, if it was last).
    #[inline]
    pub fn swap_remove(&mut self, place: Place) -> SlotId {
        let bucket = BucketId(self.chunks.owner(place));
        let timers = &mut self.levels[bucket.level()].buckets[bucket.position()].timers;
        let moved = self.chunks.swap_remove(timers, place);
        if timers.len() == 0 {
            self.vacate(bucket);
        }
        moved
    }

    /// Removes a few timers from an occupied bucket. The ids past the count mean nothing.
    #[inline]
    pub fn pop_chunk(&mut self, bucket: BucketId) -> ([SlotId; CHUNK as usize], usize) {
        let timers = &mut self.levels[bucket.level()].buckets[bucket.position()].timers;
        let chunk = self.chunks.pop_chunk(timers);
        if timers.len() == 0 {
            self.vacate(bucket);
        }
        chunk
    }

    /// What [`pop_chunk`](Self::pop_chunk) would remove.
    #[inline]
    pub fn last_chunk(&self, bucket: BucketId) -> &[SlotId] {
        self.chunks.last_chunk(self.bucket(bucket).timers)
    }

    #[inline]
    fn vacate(&mut self, bucket: BucketId) {
        let (level, position) = (&mut self.levels[bucket.level()], bucket.position());
        level.occupied[position / 64] &= !(1 << (position % 64));
        if std::mem::replace(&mut level.buckets[position].bound, EMPTY) == level.bound {
            level.bound = level
                .next_occupied(position)
                .map_or(EMPTY, |next| level.buckets[next % RING].bound);
            self.bound = self
                .levels
                .iter()
                .fold(EMPTY, |least, level| least.min(level.bound));
        }
    }

    #[inline]
    fn bucket(&self, id: BucketId) -> &Bucket {
        &self.levels[id.level()].buckets[id.position()]
    }

    #[inline]
    pub fn len_of(&self, bucket: BucketId) -> usize {
        self.bucket(bucket).timers.len()
    }

    #[inline]
    pub fn bound_of(&self, bucket: BucketId) -> u64 {
        self.bucket(bucket).bound
    }

    /// The last nanosecond of an occupied bucket's span.
    #[inline]
    pub fn end_of(&self, bucket: BucketId) -> u64 {
        self.bound_of(bucket) | ((1 << span_bits(bucket.level())) - 1)
    }

    /// The bucket with the least bound. There must be one.
    #[inline]
    pub fn first(&self) -> BucketId {
        let level = self
            .levels
            .iter()
            .position(|level| level.bound == self.bound);
        BucketId::containing(level.expect("some level holds the least bound"), self.bound)
    }

    /// A bucket of over `len` timers that the level below can already take.
    pub fn crowded_near_cursor(&self, len: usize) -> Option<BucketId> {
        (1..self.levels.len())
            .flat_map(|level| {
                let next = self.cursor.saturating_add(1 << span_bits(level));
                [self.cursor, next].map(|time| BucketId::containing(level, time))
            })
            .find(|&bucket| self.len_of(bucket) > len)
    }

    /// Every filed timer.
    pub fn iter(&self) -> impl Iterator<Item = (BucketId, Place, SlotId)> {
        (0..self.levels.len() * RING)
            .map(|index| BucketId(index as u16))
            .flat_map(|bucket| {
                self.chunks
                    .iter(self.bucket(bucket).timers)
                    .map(move |(place, id)| (bucket, place, id))
            })
    }

    #[cfg(test)]
    pub fn check(&self) {
        for (number, level) in self.levels.iter().enumerate() {
            for (position, bucket) in level.buckets.iter().enumerate() {
                let occupied = level.occupied[position / 64] >> (position % 64) & 1 == 1;
                assert!(
                    occupied == (bucket.timers.len() > 0) && occupied == (bucket.bound != EMPTY)
                );
                if occupied {
                    assert_eq!(
                        BucketId::containing(number, bucket.bound).position(),
                        position
                    );
                    assert!(
                        level_for(self.cursor, bucket.bound) <= number,
                        "the ring does not reach this far"
                    );
                }
            }
            assert_eq!(
                level.buckets.iter().map(|bucket| bucket.bound).min(),
                Some(level.bound)
            );
        }
        assert_eq!(
            self.levels
                .iter()
                .map(|level| level.bound)
                .min()
                .unwrap_or(EMPTY),
            self.bound
        );
        assert!(
            self.iter()
                .all(|(bucket, place, _)| self.chunks.owner(place) == bucket.0)
        );
    }

    pub fn clear(&mut self) {
        self.bound = EMPTY;
        self.levels.clear();
        self.chunks.clear();
    }

    /// Makes room for `timers` timers in all.
    pub fn reserve(&mut self, timers: usize) {
        self.chunks.reserve(timers, LEVELS * RING);
    }
}
