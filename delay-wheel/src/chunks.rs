//! Unordered lists of slot ids that share one pool of fixed-size chunks.
//!
//! A `Vec` for each bucket would either allocate all the time or keep every bucket's peak size.

use delay_core::slots::SlotId;

/// Ids in a chunk: one cache line.
pub const CHUNK: u32 = 16;

const NO_CHUNK: u32 = u32::MAX;

/// A position in the pool.
pub type Place = u32;

/// A stack of chunks. All are full but the last.
#[derive(Clone, Copy, Default)]
pub struct List {
    /// Just past the last id.
    end: Place,
    len: u32,
}

impl List {
    #[inline]
    pub fn len(self) -> usize {
        self.len as usize
    }
}

#[derive(Clone, Copy)]
struct Header {
    /// In a list, the end of the chunk below. In the free list, the next chunk.
    link: u32,
    owner: u16,
}

pub struct Chunks {
    ids: Vec<SlotId>,
    headers: Vec<Header>,
    first_free: u32,
}

impl Chunks {
    pub const fn new() -> Self {
        Chunks {
            ids: Vec::new(),
            headers: Vec::new(),
            first_free: NO_CHUNK,
        }
    }

    /// Adds an id to a list, which [`owner`](Self::owner) will know as `owner`.
    #[inline]
    pub fn push(&mut self, list: &mut List, owner: u16, id: SlotId) -> Place {
        let mut place = list.end;
        if place.is_multiple_of(CHUNK) {
            if self.first_free == NO_CHUNK {
                self.add_chunk();
            }
            let header = &mut self.headers[self.first_free as usize];
            place = self.first_free * CHUNK;
            self.first_free = header.link;
            *header = Header {
                link: list.end,
                owner,
            };
        }
        self.ids[place as usize] = id;
        *list = List {
            end: place + 1,
            len: list.len + 1,
        };
        place
    }

    #[cold]
    fn add_chunk(&mut self) {
        self.first_free = self.headers.len() as u32;
        self.headers.push(Header {
            link: NO_CHUNK,
            owner: 0,
        });
        self.ids.extend([SlotId::default(); CHUNK as usize]);
    }

    #[inline]
    pub fn owner(&self, place: Place) -> u16 {
        self.headers[(place / CHUNK) as usize].owner
    }

    /// Overwrites `place` with the list's last id, which it returns.
    #[inline]
    pub fn swap_remove(&mut self, list: &mut List, place: Place) -> SlotId {
        let last = self.ids[list.end as usize - 1];
        self.ids[place as usize] = last;
        self.truncate(list, 1);
        last
    }

    /// The ids in a list's last chunk.
    #[inline]
    pub fn last_chunk(&self, list: List) -> &[SlotId] {
        let start = list.end.saturating_sub(1) / CHUNK * CHUNK;
        &self.ids[start as usize..list.end as usize]
    }

    /// Removes a non-empty list's last chunk, and returns it with the number of ids in it.
    #[inline]
    pub fn pop_chunk(&mut self, list: &mut List) -> ([SlotId; CHUNK as usize], usize) {
        let chunk = (list.end - 1) / CHUNK;
        let count = list.end - chunk * CHUNK;
        let ids = self.ids.as_chunks().0[chunk as usize];
        self.truncate(list, count);
        (ids, count as usize)
    }

    /// Drops `count` ids, all from the last chunk.
    #[inline]
    fn truncate(&mut self, list: &mut List, count: u32) {
        list.len -= count;
        list.end -= count;
        if list.end.is_multiple_of(CHUNK) {
            let chunk = list.end / CHUNK;
            list.end = std::mem::replace(&mut self.headers[chunk as usize].link, self.first_free);
            self.first_free = chunk;
        }
    }

    /// Every id in a list with its place, last first.
    pub fn iter(&self, list: List) -> impl Iterator<Item = (Place, SlotId)> {
        let mut end = list.end;
        (0..list.len).map(move |_| {
            let place = end - 1;
            let opens_chunk = place.is_multiple_of(CHUNK);
            end = if opens_chunk {
                self.headers[(place / CHUNK) as usize].link
            } else {
                place
            };
            (place, self.ids[place as usize])
        })
    }

    /// Forgets every list.
    pub fn clear(&mut self) {
        self.ids.clear();
        self.headers.clear();
        self.first_free = NO_CHUNK;
    }

    /// Makes room for `ids` ids in all, spread over at most `lists` lists.
    pub fn reserve(&mut self, ids: usize, lists: usize) {
        let chunks = ids / CHUNK as usize + lists.min(ids);
        let missing = chunks.saturating_sub(self.headers.len());
        self.headers.reserve(missing);
        self.ids.reserve(missing * CHUNK as usize);
    }
}
