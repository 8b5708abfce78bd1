//! Sorts an opened bucket, latest first.
//!
//! A bucket's deadlines are usually spread evenly, so one counting pass leaves them nearly in order,
//! at a fraction of the mispredicted branches of a comparison sort.

use crate::ready::Entry;

/// Up to here, insertion alone is quickest.
const FEW: usize = 8;
/// Past here, sorting in place is worth its time for the memory it saves.
const MANY: usize = 1 << 14;
/// A fuller bin would make the insertion pass quadratic.
const CROWDED_BIN: u16 = 24;

/// Scratch space that is kept between sorts.
#[derive(Default)]
pub struct Sorter {
    unsorted: Vec<Entry>,
    bins: Vec<u16>,
}

impl Sorter {
    /// Sorts entries whose deadlines all lie in `earliest..=latest`.
    #[inline]
    pub fn sort(&mut self, entries: &mut [Entry], earliest: u64, latest: u64) {
        if entries.len() <= FEW
            || (entries.len() <= MANY && self.distribute(entries, earliest, latest))
        {
            insertion_sort(entries);
        } else {
            entries.sort_unstable();
        }
    }

    /// Groups entries into bins of equal span. Declines if they are bunched.
    fn distribute(&mut self, entries: &mut [Entry], earliest: u64, latest: u64) -> bool {
        let bin_bits = entries.len().ilog2() + 2;
        let shift = (u64::BITS - (latest - earliest).leading_zeros()).saturating_sub(bin_bits);
        let bin_of = |deadline: u64| ((latest - deadline) >> shift) as usize;

        self.bins.clear();
        self.bins.resize(bin_of(earliest) + 1, 0);
        let bins = self.bins.as_mut_slice();
        for entry in &*entries {
            bins[bin_of(entry.deadline)] += 1;
        }
        if bins.iter().fold(0, |fullest, &count| count.max(fullest)) > CROWDED_BIN {
            return false;
        }
        let mut start = 0;
        for bin in &mut *bins {
            start += std::mem::replace(bin, start);
        }

        self.unsorted.clear();
        self.unsorted.extend_from_slice(entries);
        for entry in &self.unsorted {
            let next = &mut bins[bin_of(entry.deadline)];
            entries[usize::from(*next)] = *entry;
            *next += 1;
        }
        true
    }
}

#[inline]
fn insertion_sort(entries: &mut [Entry]) {
    for sorted in 1..entries.len() {
        let entry = entries[sorted];
        if entry < entries[sorted - 1] {
            let mut hole = sorted;
            while hole > 0 && entry < entries[hole - 1] {
                entries[hole] = entries[hole - 1];
                hole -= 1;
            }
            entries[hole] = entry;
        }
    }
}
