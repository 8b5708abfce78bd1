//! Counts the allocations of chosen threads, so that tests can run side by side.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering::Relaxed};

#[derive(Default)]
pub struct Meter {
    calls: AtomicUsize,
    bytes: AtomicIsize,
}

thread_local!(static METER: Cell<Option<&'static Meter>> = const { Cell::new(None) });

impl Meter {
    pub fn start() -> &'static Meter {
        let meter: &Meter = Box::leak(Box::default());
        meter.include_this_thread();
        meter
    }

    pub fn include_this_thread(&'static self) {
        METER.set(Some(self));
    }

    pub fn calls(&self) -> usize {
        self.calls.load(Relaxed)
    }

    pub fn bytes_held(&self) -> isize {
        self.bytes.load(Relaxed)
    }
}

struct Metered;

#[global_allocator]
static ALLOCATOR: Metered = Metered;

// SAFETY: every call goes to the system allocator unchanged.
unsafe impl GlobalAlloc for Metered {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if let Some(meter) = METER.get() {
            meter.calls.fetch_add(1, Relaxed);
            meter.bytes.fetch_add(layout.size() as isize, Relaxed);
        }
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        if let Some(meter) = METER.get() {
            meter.bytes.fetch_sub(layout.size() as isize, Relaxed);
        }
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}
