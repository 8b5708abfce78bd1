//! Item storage for backends: slots, handles and generations.
//!
//! A backend orders [`SlotId`]s and leaves the items, and rule 4, to [`Slots`].

use std::hash::{BuildHasher, RandomState};
use std::mem;
use std::num::{NonZeroU32, NonZeroU64};

use crate::Handle;

/// The most items that one scheduler holds. Scheduling one more panics.
pub const MAX_ITEMS: usize = 1 << 30;

/// Ends the free list.
const NO_SLOT: u32 = u32::MAX;

/// A bit that no index has and every salt has, so that no handle is zero.
const ALWAYS_SET: NonZeroU64 = NonZeroU64::new(1 << 31).unwrap();

/// Slots past this generation never raise the floor, or new slots would start nearly used up.
const WORN: u32 = 1 << 31;

/// Where an item is stored. Unlike a [`Handle`], it is reused once the item has left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SlotId(u32);

impl SlotId {
    /// An id that no slot has.
    pub const NONE: SlotId = SlotId(u32::MAX);

    /// The id with these bits, from [`to_bits`](Self::to_bits).
    #[inline]
    pub const fn from_bits(bits: u32) -> SlotId {
        SlotId(bits)
    }

    /// The id as a number below [`MAX_ITEMS`].
    #[inline]
    pub const fn to_bits(self) -> u32 {
        self.0
    }

    #[inline]
    fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Debug)]
enum Slot<M, T> {
    Live {
        generation: NonZeroU32,
        meta: M,
        item: T,
    },
    Free {
        last_generation: u32,
        next: u32,
    },
}

/// Items of type `T`, each beside the backend's own metadata `M`.
///
/// A handle is a slot's index and generation, mixed with a salt that each scheduler draws at random.
/// A slot that has used all its 2<sup>32</sup> generations is retired, so no handle comes twice.
///
/// Methods that take a [`SlotId`] panic if it holds no item, except [`try_meta`](Self::try_meta).
#[derive(Debug)]
pub struct Slots<M, T> {
    slots: Vec<Slot<M, T>>,
    first_free: u32,
    /// Slots from here on are free but not listed. They are used in order, which the cache likes.
    first_unlisted: u32,
    len: u32,
    has_retired: bool,
    /// The last generation of any slot that was given back to the allocator.
    floor: u32,
    salt: u64,
}

impl<M, T> Default for Slots<M, T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<M, T> Slots<M, T> {
    /// Empty storage, which allocates nothing.
    pub fn new() -> Self {
        Slots {
            slots: Vec::new(),
            first_free: NO_SLOT,
            first_unlisted: 0,
            has_retired: false,
            len: 0,
            floor: 0,
            salt: ALWAYS_SET.get() | fresh_salt(),
        }
    }

    /// How many items are stored.
    #[inline]
    pub fn len(&self) -> usize {
        self.len as usize
    }

    /// Whether nothing is stored.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The most items that were stored at once, since the last shrink.
    #[inline]
    pub fn peak(&self) -> usize {
        self.slots.len()
    }

    /// The slot that the next [`insert`](Self::insert) will use.
    #[inline]
    pub fn next_id(&self) -> SlotId {
        // An empty free list is `u32::MAX`, and any listed slot is below the unlisted ones.
        SlotId(self.first_free.min(self.first_unlisted))
    }

    /// Stores an item.
    ///
    /// # Panics
    /// Past [`MAX_ITEMS`].
    #[inline(always)]
    pub fn insert(&mut self, meta: M, item: T) -> (SlotId, Handle) {
        let id = self.next_id();
        if id.index() == self.slots.len() {
            if id.index() >= MAX_ITEMS {
                too_many_items();
            }
            self.slots.push(Slot::Free {
                last_generation: self.floor,
                next: NO_SLOT,
            });
        }
        let slot = &mut self.slots[id.index()];
        let Slot::Free {
            last_generation,
            next,
        } = *slot
        else {
            unreachable!("a live slot is counted as free")
        };
        let generation = NonZeroU32::MIN.saturating_add(last_generation);
        *slot = Slot::Live {
            generation,
            meta,
            item,
        };
        if self.first_free == NO_SLOT {
            self.first_unlisted += 1;
        } else {
            self.first_free = next;
        }
        self.len += 1;
        (id, self.encode(id, generation))
    }

    /// Takes an item out, with the handle that it had.
    #[inline(always)]
    pub fn remove(&mut self, id: SlotId) -> (Handle, M, T) {
        let slot = &mut self.slots[id.index()];
        let Slot::Live { generation, .. } = *slot else {
            vacant()
        };
        let free = Slot::Free {
            last_generation: generation.get(),
            next: self.first_free,
        };
        let Slot::Live { meta, item, .. } = mem::replace(slot, free) else {
            vacant()
        };
        self.len -= 1;
        if generation == NonZeroU32::MAX {
            self.note_retirement();
        } else if self.len == 0 && !self.has_retired {
            (self.first_free, self.first_unlisted) = (NO_SLOT, 0);
        } else {
            self.first_free = id.0;
        }
        (self.encode(id, generation), meta, item)
    }

    /// Out of line, so that the free list does not wait for the generation to load.
    #[cold]
    #[inline(never)]
    fn note_retirement(&mut self) {
        self.has_retired = true;
    }

    /// The slot of a handle's item, or `None` if the handle is stale or foreign.
    #[inline]
    pub fn find(&self, handle: Handle) -> Option<SlotId> {
        let bits = handle.to_bits().get() ^ self.salt;
        let id = SlotId(bits as u32);
        match self.slots.get(id.index())? {
            Slot::Live { generation, .. } if generation.get() == (bits >> 32) as u32 => Some(id),
            _ => None,
        }
    }

    /// The handle of a slot's item.
    #[inline]
    pub fn handle(&self, id: SlotId) -> Handle {
        let Slot::Live { generation, .. } = self.slots[id.index()] else {
            vacant()
        };
        self.encode(id, generation)
    }

    /// A slot's metadata, or `None` if it holds no item: for backends that leave stale ids behind.
    #[inline]
    pub fn try_meta(&self, id: SlotId) -> Option<&M> {
        match self.slots.get(id.index())? {
            Slot::Live { meta, .. } => Some(meta),
            Slot::Free { .. } => None,
        }
    }

    /// A slot's metadata.
    #[inline]
    pub fn meta(&self, id: SlotId) -> &M {
        self.try_meta(id).unwrap_or_else(|| vacant())
    }

    /// A slot's metadata, to change.
    #[inline]
    pub fn meta_mut(&mut self, id: SlotId) -> &mut M {
        let Slot::Live { meta, .. } = &mut self.slots[id.index()] else {
            vacant()
        };
        meta
    }

    /// A slot's item.
    #[inline]
    pub fn item(&self, id: SlotId) -> &T {
        let Slot::Live { item, .. } = &self.slots[id.index()] else {
            vacant()
        };
        item
    }

    /// A handle's item.
    #[inline]
    pub fn get(&self, handle: Handle) -> Option<&T> {
        self.find(handle).map(|id| self.item(id))
    }

    /// A handle's item, to change.
    #[inline]
    pub fn get_mut(&mut self, handle: Handle) -> Option<&mut T> {
        let id = self.find(handle)?;
        let Slot::Live { item, .. } = &mut self.slots[id.index()] else {
            vacant()
        };
        Some(item)
    }

    /// Starts loading a slot into the cache. Any id is allowed.
    #[inline]
    pub fn prefetch(&self, id: SlotId) {
        let start = self.slots.as_ptr().wrapping_add(id.index());
        prefetch(start);
        // A slot may straddle two cache lines.
        prefetch(start.wrapping_add(1).cast::<u8>().wrapping_sub(1));
    }

    /// Every item, in slot order.
    pub fn iter(&self) -> impl Iterator<Item = (Handle, &M, &T)> {
        let live = self
            .slots
            .iter()
            .zip(0..)
            .filter_map(|(slot, index)| match slot {
                Slot::Live {
                    generation,
                    meta,
                    item,
                } => Some((self.encode(SlotId(index), *generation), meta, item)),
                Slot::Free { .. } => None,
            });
        live.take(self.len())
    }

    /// Every slot in use, with its metadata.
    #[inline]
    pub fn metas(&self) -> impl Iterator<Item = (SlotId, &M)> {
        let ids = (0..self.first_unlisted).map(SlotId);
        ids.filter_map(|id| Some((id, self.try_meta(id)?)))
    }

    /// Drops every item, even if dropping one panics.
    pub fn clear(&mut self) {
        struct Sweep<'a, M, T>(&'a mut Slots<M, T>, u32);

        impl<M, T> Sweep<'_, M, T> {
            fn run(&mut self) {
                while !self.0.is_empty() {
                    let id = SlotId(self.1);
                    self.1 += 1;
                    if self.0.try_meta(id).is_some() {
                        self.0.remove(id);
                    }
                }
            }
        }

        impl<M, T> Drop for Sweep<'_, M, T> {
            fn drop(&mut self) {
                self.run();
            }
        }

        Sweep(self, 0).run();
    }

    /// Makes room for `additional` more items.
    ///
    /// # Panics
    /// If that is room for more than [`MAX_ITEMS`].
    pub fn reserve(&mut self, additional: usize) {
        if additional > MAX_ITEMS - self.len() {
            too_many_items();
        }
        let free = self.slots.len() - self.len();
        self.slots.reserve(additional.saturating_sub(free));
    }

    /// Frees the slots above the highest one in use.
    ///
    /// Slots past their 2<sup>31</sup>st generation are kept until the storage is empty. Then it
    /// takes a new salt, which makes every old handle a foreign one.
    pub fn shrink_to_fit(&mut self) {
        while let Some(&Slot::Free {
            last_generation, ..
        }) = self.slots.last()
        {
            if last_generation < WORN {
                self.floor = self.floor.max(last_generation);
                self.slots.pop();
            } else if self.is_empty() {
                *self = Self::new();
            } else {
                break;
            }
        }
        self.slots.shrink_to_fit();

        // Low slots go first, so that the next shrink finds more to free.
        (self.first_free, self.first_unlisted) = (NO_SLOT, self.slots.len() as u32);
        for (index, slot) in self.slots.iter_mut().enumerate().rev() {
            if let Slot::Free {
                last_generation,
                next,
            } = slot
                && *last_generation != u32::MAX
            {
                *next = mem::replace(&mut self.first_free, index as u32);
            }
        }
    }

    #[inline]
    fn encode(&self, id: SlotId, generation: NonZeroU32) -> Handle {
        Handle::from_bits(
            ALWAYS_SET | ((u64::from(generation.get()) << 32 | u64::from(id.0)) ^ self.salt),
        )
    }
}

#[cold]
#[track_caller]
fn vacant() -> ! {
    panic!("the slot holds no item")
}

#[cold]
fn too_many_items() -> ! {
    panic!("a scheduler holds at most 2^30 items")
}

/// Random, not counted, so that a handle kept from an earlier run of the program is foreign too.
fn fresh_salt() -> u64 {
    RandomState::new().hash_one(())
}

/// Starts loading the cache line at `address`, on x86-64. Any address is allowed.
#[inline]
pub fn prefetch<T>(address: *const T) {
    #[cfg(all(target_arch = "x86_64", target_feature = "sse"))]
    {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        let line = address.cast();
        // SAFETY: SSE is enabled, and a prefetch neither reads nor faults, whatever the address.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(line) }
    }
    let _ = address;
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_floor(floor: u32) -> Slots<(), u8> {
        Slots {
            floor,
            ..Slots::new()
        }
    }

    #[test]
    fn a_slot_is_retired_before_its_generation_wraps() {
        let mut slots = with_floor(u32::MAX - 2);
        let mut stale = Vec::new();
        for expected in [0, 0, 1, 1, 2] {
            let (id, handle) = slots.insert((), 0);
            assert_eq!(id, SlotId(expected));
            assert!(stale.iter().all(|&old| slots.find(old).is_none()));
            stale.push(handle);
            slots.remove(id);
        }
    }

    #[test]
    fn shrinking_does_not_bring_a_retired_slot_back() {
        let mut slots = with_floor(u32::MAX - 1);
        let (retired, _) = slots.insert((), 0);
        slots.insert((), 1);
        slots.remove(retired);
        slots.shrink_to_fit();
        assert_eq!(slots.insert((), 2).0, SlotId(2));
    }

    #[test]
    fn worn_slots_are_freed_once_empty_and_their_handles_stay_stale() {
        let mut slots = with_floor(WORN);
        let (kept, old) = slots.insert((), 0);
        let (worn, _) = slots.insert((), 1);
        slots.remove(worn);
        slots.shrink_to_fit();
        assert_eq!((slots.slots.len(), slots.floor), (2, WORN));

        slots.remove(kept);
        slots.shrink_to_fit();
        assert_eq!((slots.slots.capacity(), slots.floor), (0, 0));
        slots.floor = WORN;
        slots.insert((), 2);
        assert_eq!(slots.find(old), None);
    }

    #[test]
    #[should_panic(expected = "at most 2^30 items")]
    fn reserving_past_the_limit_is_refused() {
        let mut slots = with_floor(0);
        slots.insert((), 0);
        slots.reserve(MAX_ITEMS);
    }

    #[test]
    fn each_run_of_a_program_has_its_own_handles() {
        const IS_CHILD: &str = "DELAY_TEST_PRINT_HANDLE";
        if std::env::var_os(IS_CHILD).is_some() {
            return println!("{:?}", with_floor(0).insert((), 0).1);
        }
        let first_handle = || {
            let child = std::process::Command::new(std::env::current_exe().unwrap())
                .args(["each_run_of_a_program_has_its_own_handles", "--nocapture"])
                .env(IS_CHILD, "1")
                .output();
            let text = String::from_utf8(child.unwrap().stdout).unwrap();
            let line = text.lines().find(|line| line.contains("Handle("));
            line.expect("the child prints a handle").to_owned()
        };
        assert_ne!(first_handle(), first_handle());
    }

    #[test]
    fn a_slot_adds_four_bytes_to_its_contents() {
        assert_eq!(size_of::<Slot<u32, u64>>(), 16);
        assert_eq!(size_of::<Slot<[u32; 5], u64>>(), 32);
        assert_eq!(size_of::<Option<Handle>>(), 8);
    }
}
