//! Counts what the current thread allocates.
//!
//! The counters are per thread so that counting needs no atomic operation, which would slow
//! down just those subjects that allocate.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

struct Counting;

struct Counters {
    /// Negative on a thread that frees what others allocated.
    live_bytes: Cell<isize>,
    peak_bytes: Cell<isize>,
    allocations: Cell<u64>,
}

thread_local! {
    static COUNTERS: Counters = const {
        Counters { live_bytes: Cell::new(0), peak_bytes: Cell::new(0), allocations: Cell::new(0) }
    };
}

#[inline]
fn count_allocation(growth: isize) {
    COUNTERS.with(|counters| {
        let live = counters.live_bytes.get() + growth;
        counters.live_bytes.set(live);
        counters.peak_bytes.set(counters.peak_bytes.get().max(live));
        counters.allocations.set(counters.allocations.get() + 1);
    });
}

// SAFETY: every method hands its arguments unchanged to `System`, and counting never allocates.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count_allocation(layout.size() as isize);
        // SAFETY: the caller's obligations are those of `System`.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count_allocation(layout.size() as isize);
        // SAFETY: the caller's obligations are those of `System`.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        count_allocation(new_size as isize - layout.size() as isize);
        // SAFETY: the caller's obligations are those of `System`.
        unsafe { System.realloc(block, layout, new_size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        COUNTERS.with(|counters| {
            counters
                .live_bytes
                .update(|live| live - layout.size() as isize)
        });
        // SAFETY: the caller's obligations are those of `System`.
        unsafe { System.dealloc(block, layout) }
    }
}

/// What the current thread has allocated since [`Meter::start`]. Meters do not nest.
#[derive(Debug)]
pub struct Meter {
    live_bytes: isize,
    allocations: u64,
}

impl Meter {
    /// Starts counting from zero.
    pub fn start() -> Self {
        COUNTERS.with(|counters| {
            counters.peak_bytes.set(counters.live_bytes.get());
            Self {
                live_bytes: counters.live_bytes.get(),
                allocations: counters.allocations.get(),
            }
        })
    }

    /// The most bytes held at once, as requested: the allocator's own overhead is not counted.
    pub fn peak_bytes(&self) -> usize {
        COUNTERS.with(|counters| (counters.peak_bytes.get() - self.live_bytes) as usize)
    }

    /// How many blocks were allocated or resized.
    pub fn allocations(&self) -> u64 {
        COUNTERS.with(|counters| counters.allocations.get() - self.allocations)
    }
}

/// Returns freed memory to the system, so that the next subject neither pays for merging the
/// last one's free blocks nor inherits its mapped pages.
pub fn release_freed() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `malloc_trim` has no preconditions.
    unsafe {
        libc::malloc_trim(0);
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    #[test]
    fn the_peak_outlives_the_block_and_a_resize_counts_once() {
        let meter = Meter::start();
        let mut block = black_box(Vec::<u8>::with_capacity(1000));
        block.reserve_exact(3000);
        drop(black_box(block));
        drop(black_box(vec![0u8; 500]));
        assert_eq!((meter.peak_bytes(), meter.allocations()), (3000, 3));
    }
}
