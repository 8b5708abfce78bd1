//! Rule 6 as the allocator sees it. [`memory_tests!`](crate::memory_tests) runs these cases.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use fastrand::Rng;

use super::{DAY, MILLISECOND, SECOND, at};
use crate::{DelayScheduler, Handle, Time};

thread_local! {
    static BYTES: Cell<isize> = const { Cell::new(0) };
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

/// The system allocator, with counts for each thread.
#[derive(Debug)]
pub struct CountingAllocator;

// SAFETY: every request goes unchanged to `System`, and the counters do not allocate.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        BYTES.set(BYTES.get().wrapping_add_unsigned(layout.size()));
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are those that `System` asks for.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        BYTES.set(BYTES.get().wrapping_sub_unsigned(layout.size()));
        // SAFETY: `block` came from `System`, with this layout.
        unsafe { System.dealloc(block, layout) }
    }
}

/// Counts this thread's memory from the moment it is made.
struct Meter {
    bytes: isize,
    allocations: usize,
}

impl Meter {
    fn start() -> Meter {
        let before = ALLOCATIONS.get();
        drop(std::hint::black_box(Box::new(0)));
        assert_ne!(
            ALLOCATIONS.get(),
            before,
            "`CountingAllocator` is not the global allocator"
        );
        Meter {
            bytes: BYTES.get(),
            allocations: ALLOCATIONS.get(),
        }
    }

    fn bytes(&self) -> isize {
        BYTES.get() - self.bytes
    }

    fn allocations(&self) -> usize {
        ALLOCATIONS.get() - self.allocations
    }
}

/// Room for a backend's fixed tables, and a small fraction of what a byte for each step would take.
const FLAT_BYTES: isize = 128 << 10;
const CHURN_STEPS: u64 = 1_000_000;

fn fill(scheduler: &mut impl DelayScheduler<Item = u64>, count: u64) -> Vec<Handle> {
    (0..count)
        .map(|item| scheduler.schedule(at(DAY + item * MILLISECOND), item))
        .collect()
}

cases! {
    __memory_cases in memory;

    /// Asking it questions does not allocate either.
    fn a_new_scheduler_allocates_nothing(new -> u64) {
        let meter = Meter::start();
        let mut scheduler = new();
        assert_eq!((scheduler.pop_due(at(DAY)), scheduler.peek(), scheduler.next_wakeup()), (None, None, None));
        assert_eq!(meter.allocations(), 0);
    }

    /// Even though time never passes to clear the cancelled items away.
    fn memory_stays_flat_over_a_million_cancels(new -> u64) {
        for pending in [1, 100] {
            let (meter, mut scheduler) = (Meter::start(), new());
            fill(&mut scheduler, pending);
            for item in 0..CHURN_STEPS / 2 {
                let handle = scheduler.schedule(at(2 * DAY + item * SECOND), item);
                assert_eq!(scheduler.cancel(handle), Some(item));
            }
            assert!(meter.bytes() < FLAT_BYTES, "{} bytes for {pending} items", meter.bytes());
        }
    }

    /// Later and earlier by turns.
    fn memory_stays_flat_over_a_million_reschedules(new -> u64) {
        for pending in [1, 100] {
            let (meter, mut scheduler) = (Meter::start(), new());
            let handle = fill(&mut scheduler, pending)[0];
            for step in 0..CHURN_STEPS / 2 {
                assert!(scheduler.reschedule(handle, at(2 * DAY + step * SECOND + step % 3 * DAY)));
            }
            assert!(meter.bytes() < FLAT_BYTES, "{} bytes for {pending} items", meter.bytes());
        }
    }

    /// A buffer may still grow to a new peak now and then.
    fn a_steady_state_does_not_allocate_for_each_operation(new -> u64) {
        let (mut scheduler, mut rng) = (new(), Rng::with_seed(1));
        fill(&mut scheduler, 5000);
        let mut turn_over = || {
            for _ in 0..50_000 {
                let due = scheduler.pop_due(Time::MAX).expect("an item is pending");
                scheduler.schedule(at(due.deadline.as_nanos() + rng.u64(..10 * SECOND)), due.item);
            }
        };
        turn_over();
        let meter = Meter::start();
        turn_over();
        assert!(meter.allocations() <= 10, "{} allocations", meter.allocations());
    }

    /// Each new item ties with a long line of others that are being delivered.
    fn a_steady_state_on_one_deadline_does_not_allocate_for_each_operation(new -> u64) {
        let mut scheduler = new();
        for item in 0..1000 {
            scheduler.schedule(at(DAY), item);
        }
        let mut turn_over = || {
            for _ in 0..5000 {
                let due = scheduler.pop_due(at(DAY)).expect("an item is due");
                scheduler.schedule(due.deadline, due.item);
            }
        };
        turn_over();
        let meter = Meter::start();
        turn_over();
        assert!(meter.allocations() <= 10, "{} allocations", meter.allocations());
    }

    /// What lies above the highest pending item, and then everything.
    fn shrinking_gives_memory_back(new -> u64) {
        let (meter, mut scheduler) = (Meter::start(), new());
        fill(&mut scheduler, 50_000);
        scheduler.retain(|_, _, item| *item < 10);
        scheduler.shrink_to_fit();
        assert!(meter.bytes() < 4096, "{} bytes for 10 items", meter.bytes());
        assert_eq!(scheduler.drain().count(), 10);
        scheduler.shrink_to_fit();
        assert_eq!(meter.bytes(), 0);
    }
}
