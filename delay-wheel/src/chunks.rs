//! First-in, first-out lists of slot ids that share one pool of fixed-size chunks.
//!
//! A `Vec` for each bucket would either allocate all the time or keep every bucket's peak size.

use delay_core::slots::SlotId;

const CHUNK: u32 = 32;
const NO_CHUNK: u32 = u32::MAX;

/// A chain of chunks, by indices into the pool.
#[derive(Clone, Copy, Default)]
pub struct List {
    start: u32,
    end: u32,
    /// Counts tombstones too.
    len: u32,
}

impl List {
    #[inline]
    pub fn len(self) -> usize {
        self.len as usize
    }

    /// Whether [`Chunks::add_chunk`] must come before the next push. It must for an empty list.
    #[inline]
    pub fn needs_chunk(self) -> bool {
        self.end.is_multiple_of(CHUNK)
    }
}

#[derive(Clone, Copy)]
struct Header {
    /// The next chunk of its list, or of the free list.
    next: u32,
    owner: u16,
}

pub struct Chunks {
    /// [`SlotId::NONE`] is a tombstone.
    ids: Vec<SlotId>,
    headers: Vec<Header>,
    first_free: u32,
    tombstones: usize,
    /// Where tombstones are still to be written. Written at once, each would hold up later loads
    /// until the cancelled slot, which says where, had come from memory.
    graves: Vec<u32>,
}

impl Chunks {
    pub const fn new() -> Self {
        Chunks {
            ids: Vec::new(),
            headers: Vec::new(),
            first_free: NO_CHUNK,
            tombstones: 0,
            graves: Vec::new(),
        }
    }

    /// Makes room in a list, which [`owner`](Self::owner) will know as `owner`.
    #[inline]
    pub fn add_chunk(&mut self, list: &mut List, owner: u16) {
        if self.first_free == NO_CHUNK {
            self.first_free = self.headers.len() as u32;
            self.headers.push(Header {
                next: NO_CHUNK,
                owner,
            });
            self.ids.extend([SlotId::NONE; CHUNK as usize]);
        }
        let chunk = self.first_free;
        let header = &mut self.headers[chunk as usize];
        (self.first_free, header.owner) = (header.next, owner);
        if list.len == 0 {
            list.start = chunk * CHUNK;
        } else {
            self.headers[(list.end / CHUNK - 1) as usize].next = chunk;
        }
        list.end = chunk * CHUNK;
    }

    /// Adds an id to a list that has room, and returns its index.
    #[inline]
    pub fn push(&mut self, list: &mut List, id: SlotId) -> u32 {
        let index = list.end;
        (list.end, list.len) = (index + 1, list.len + 1);
        self.ids[index as usize] = id;
        index
    }

    #[inline]
    pub fn owner(&self, index: u32) -> u16 {
        self.headers[(index / CHUNK) as usize].owner
    }

    #[inline]
    pub fn tombstones(&self) -> usize {
        self.tombstones
    }

    #[inline]
    pub fn bury(&mut self, index: u32) {
        self.graves.push(index);
        self.tombstones += 1;
        if self.graves.len() == 64 {
            self.write_tombstones();
        }
    }

    #[inline]
    fn write_tombstones(&mut self) {
        for index in self.graves.drain(..) {
            self.ids[index as usize] = SlotId::NONE;
        }
    }

    /// Moves the list's first id, which may be a tombstone, over the one at `index`. Returns it.
    #[inline]
    pub fn swap_remove(&mut self, list: &mut List, index: u32) -> SlotId {
        self.write_tombstones();
        let first = self.ids[list.start as usize];
        self.ids[index as usize] = first;
        self.skip(list, 1);
        first
    }

    /// Moves the list's first `count` ids to `out`, less the tombstones among them.
    #[inline]
    pub fn take(&mut self, list: &mut List, count: usize, out: &mut Vec<SlotId>) {
        self.write_tombstones();
        let (start, rest) = (out.len(), list.len - count as u32);
        out.reserve(count);
        while list.len > rest {
            let in_chunk = (CHUNK - list.start % CHUNK).min(list.len - rest);
            out.extend_from_slice(&self.ids[list.start as usize..][..in_chunk as usize]);
            self.skip(list, in_chunk);
        }
        if self.tombstones > 0 {
            let kept = remove_tombstones(&mut out[start..]);
            self.tombstones -= count - kept;
            out.truncate(start + kept);
        }
    }

    /// Drops `count` ids, all from the first chunk.
    #[inline]
    fn skip(&mut self, list: &mut List, count: u32) {
        let chunk = list.start / CHUNK;
        list.start += count;
        list.len -= count;
        if list.len == 0 || list.start.is_multiple_of(CHUNK) {
            let next = std::mem::replace(&mut self.headers[chunk as usize].next, self.first_free);
            self.first_free = chunk;
            *list = if list.len == 0 {
                List::default()
            } else {
                List {
                    start: next * CHUNK,
                    ..*list
                }
            };
        }
    }

    /// Every id in a list, tombstones included, with its index.
    #[cfg(test)]
    pub fn iter(&self, list: List) -> impl Iterator<Item = (u32, SlotId)> {
        let after = |&index: &u32| match (index + 1) % CHUNK {
            0 => self.headers[(index / CHUNK) as usize]
                .next
                .checked_mul(CHUNK),
            _ => Some(index + 1),
        };
        std::iter::successors(Some(list.start), after)
            .take(list.len())
            .map(|index| {
                (
                    index,
                    if self.graves.contains(&index) {
                        SlotId::NONE
                    } else {
                        self.ids[index as usize]
                    },
                )
            })
    }

    /// Forgets every list.
    pub fn clear(&mut self) {
        self.ids.clear();
        self.headers.clear();
        self.graves.clear();
        (self.first_free, self.tombstones) = (NO_CHUNK, 0);
    }

    /// Makes room for `ids` ids in all, spread over at most `lists` lists.
    pub fn reserve(&mut self, ids: usize, lists: usize) {
        let chunks = ids / CHUNK as usize + lists.min(ids / 64);
        let missing = chunks.saturating_sub(self.headers.len());
        self.headers.reserve(missing);
        self.ids.reserve(missing * CHUNK as usize);
    }
}

/// Packs the live ids to the front, without a branch to mispredict, and returns how many they are.
#[inline]
pub fn remove_tombstones(ids: &mut [SlotId]) -> usize {
    let mut kept = 0;
    for index in 0..ids.len() {
        let id = ids[index];
        ids[kept] = id;
        kept += usize::from(id != SlotId::NONE);
    }
    kept
}
