//! Sorts the timers of an opened bucket, latest first.
//!
//! A bucket's deadlines are usually spread evenly, so one counting pass leaves them nearly in order,
//! at a fraction of the mispredicted branches of a comparison sort.

use std::cmp::Reverse;

use delay_core::slots::SlotId;

use crate::timer::Timers;

/// Up to here, insertion alone is quickest.
const FEW: usize = 6;
/// A fuller bin would make the insertion pass quadratic.
const CROWDED_BIN: u16 = 24;

/// The 32 leading bits of how long before the latest deadline a timer is, then its slot.
type Key = u64;

/// Its buffers are kept between sorts.
#[derive(Default)]
pub struct Sorter {
    keys: Vec<Key>,
    spare: Vec<Key>,
    bins: Vec<u16>,
}

/// Turns deadlines from a known span into keys that use all their bits.
#[derive(Clone, Copy)]
pub struct Scale {
    latest: u64,
    shift: u32,
}

impl Scale {
    #[inline]
    pub fn spanning(earliest: u64, latest: u64) -> Self {
        Scale {
            latest,
            shift: ((latest - earliest) | 1).leading_zeros(),
        }
    }

    #[inline]
    fn key(self, deadline: u64, id: SlotId) -> Key {
        ((self.latest - deadline) << self.shift) >> 32 << 32 | Key::from(id.to_bits())
    }
}

#[inline]
fn slot_of(key: Key) -> SlotId {
    SlotId::from_bits(key as u32)
}

impl Sorter {
    #[inline]
    pub fn add(&mut self, scale: Scale, deadline: u64, id: SlotId) {
        self.keys.push(scale.key(deadline, id));
    }

    /// Sorts what was added, and hands it out.
    #[inline]
    pub fn finish<T>(&mut self, timers: &Timers<T>) -> impl Iterator<Item = SlotId> {
        self.sort_keys();
        let keys = self.keys.as_mut_slice();
        let mut start = 0;
        while let Some(gap) = keys[start..]
            .windows(2)
            .position(|pair| pair[0] >> 32 == pair[1] >> 32)
        {
            start += gap;
            let ties = keys[start..]
                .iter()
                .take_while(|&&key| key >> 32 == keys[start] >> 32)
                .count();
            keys[start..][..ties]
                .sort_unstable_by_key(|&key| Reverse(timers.meta(slot_of(key)).rank()));
            start += ties;
        }
        self.keys.drain(..).map(slot_of)
    }

    fn sort_keys(&mut self) {
        let len = self.keys.len();
        if len <= FEW || (len <= usize::from(u16::MAX) && self.distribute()) {
            insertion_sort(&mut self.keys);
        } else {
            self.keys.sort_unstable();
        }
    }

    /// Groups the keys by their leading bits. Declines if they are bunched.
    fn distribute(&mut self) -> bool {
        let bin_bits = self.keys.len().ilog2() + 2;
        let bin_of = |key: Key| (key >> (Key::BITS - bin_bits)) as usize;
        self.bins.clear();
        self.bins.resize(1 << bin_bits, 0);
        let bins = self.bins.as_mut_slice();

        by_fours(&self.keys, |key| bins[bin_of(key)] += 1);
        if bins
            .iter()
            .fold(false, |crowded, &count| crowded | (count > CROWDED_BIN))
        {
            return false;
        }
        let mut start = 0;
        for bin in &mut *bins {
            start += std::mem::replace(bin, start);
        }

        self.spare.resize(self.keys.len(), 0);
        let grouped = self.spare.as_mut_slice();
        by_fours(&self.keys, |key| {
            let next = &mut bins[bin_of(key)];
            *next += 1;
            grouped[usize::from(*next - 1)] = key;
        });
        std::mem::swap(&mut self.keys, &mut self.spare);
        true
    }
}

/// Reads keys ahead of their use, so that the reads need not wait for what `each` writes.
#[inline(always)]
fn by_fours(keys: &[Key], mut each: impl FnMut(Key)) {
    let (fours, rest) = keys.as_chunks();
    for &[a, b, c, d] in fours {
        each(a);
        each(b);
        each(c);
        each(d);
    }
    rest.iter().copied().for_each(each);
}

#[inline]
fn insertion_sort(keys: &mut [Key]) {
    let Some(&(mut greatest)) = keys.first() else {
        return;
    };
    for sorted in 1..keys.len() {
        // The first swap is done without a branch, and few keys need another.
        let key = keys[sorted].min(greatest);
        greatest = keys[sorted].max(greatest);
        let mut hole = sorted - 1;
        while hole > 0 && key < keys[hole - 1] {
            keys[hole] = keys[hole - 1];
            hole -= 1;
        }
        keys[hole] = key;
    }
    keys[keys.len() - 1] = greatest;
}
