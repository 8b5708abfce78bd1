//! The conformance suite can fail: each deliberate fault is rejected by the cases meant for it,
//! which the same scheduler passes without the fault.
//!
//! This is a binary of its own because it sets the global allocator.

#[path = "../examples/fourth_backend/tree.rs"]
mod tree;

use std::cell::Cell;
use std::panic::catch_unwind;
use std::time::Duration;

use delay_core::conformance::{drops, exact, handles, horizon, memory, order, random, wakeup};
use delay_core::{DelayScheduler, Due, Handle, Time};
use tree::Tree;

#[global_allocator]
static ALLOCATOR: memory::CountingAllocator = memory::CountingAllocator;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    OneNanosecondEarly,
    LastInFirstOutTies,
    ReusedHandles,
    Horizon,
    LeakedItems,
    Tombstones,
    LateWakeup,
    Ticking,
}

thread_local! {
    static FAULT: Cell<Option<Fault>> = const { Cell::new(None) };
}

fn has(fault: Fault) -> bool {
    FAULT.get() == Some(fault)
}

struct Faulty<T> {
    tree: Tree<T>,
    now: Time,
    latest: Option<Handle>,
    tombstones: Vec<Handle>,
}

impl<T> Faulty<T> {
    fn new() -> Self {
        Faulty {
            tree: Tree::new(),
            now: Time::ZERO,
            latest: None,
            tombstones: Vec::new(),
        }
    }

    fn resolve(&self, handle: Handle) -> Handle {
        let aliased = has(Fault::ReusedHandles) && self.tree.get(handle).is_none();
        self.latest.filter(|_| aliased).unwrap_or(handle)
    }
}

impl<T> DelayScheduler for Faulty<T> {
    type Item = T;

    fn schedule(&mut self, mut deadline: Time, item: T) -> Handle {
        if has(Fault::Horizon) {
            deadline = deadline.min(self.now + Duration::from_millis(1 << 36));
        }
        let ties = self
            .tree
            .iter()
            .take_while(|_| has(Fault::LastInFirstOutTies));
        let ties: Vec<_> = ties
            .filter(|tie| tie.1 == deadline)
            .map(|tie| tie.0)
            .collect();
        let handle = *self.latest.insert(self.tree.schedule(deadline, item));
        for tie in ties {
            self.tree.reschedule(tie, deadline);
        }
        handle
    }

    fn cancel(&mut self, handle: Handle) -> Option<T> {
        self.tombstones
            .extend(has(Fault::Tombstones).then_some(handle));
        self.tree.cancel(self.resolve(handle))
    }

    fn reschedule(&mut self, handle: Handle, deadline: Time) -> bool {
        self.tree.reschedule(self.resolve(handle), deadline)
    }

    fn pop_due(&mut self, now: Time) -> Option<Due<T>> {
        self.now = now;
        self.tree
            .pop_due(now + Duration::from_nanos(has(Fault::OneNanosecondEarly).into()))
    }

    fn peek(&mut self) -> Option<(Handle, Time)> {
        self.tree.peek()
    }

    fn next_wakeup(&mut self) -> Option<Time> {
        let exact = self.tree.next_wakeup()?;
        Some(match FAULT.get() {
            Some(Fault::LateWakeup) => exact + Duration::from_nanos(1),
            Some(Fault::Ticking) => exact.min(self.now + Duration::from_millis(1)),
            _ => exact,
        })
    }

    fn len(&self) -> usize {
        self.tree.len()
    }

    fn clear(&mut self) {
        if has(Fault::LeakedItems) {
            self.tree.drain().for_each(std::mem::forget);
        }
        self.tree.clear();
    }

    fn get(&self, handle: Handle) -> Option<&T> {
        self.tree.get(handle)
    }

    fn get_mut(&mut self, handle: Handle) -> Option<&mut T> {
        self.tree.get_mut(handle)
    }

    fn deadline(&self, handle: Handle) -> Option<Time> {
        self.tree.deadline(handle)
    }

    fn iter(&self) -> impl Iterator<Item = (Handle, Time, &T)> {
        self.tree.iter()
    }

    fn reserve(&mut self, additional: usize) {
        self.tree.reserve(additional);
    }

    fn shrink_to_fit(&mut self) {
        self.tree.shrink_to_fit();
    }
}

macro_rules! rejects {
    ($($test:ident: $fault:ident by $($case:path),+;)*) => {
        $(#[test]
        fn $test() {
            $(FAULT.set(None);
            $case(Faulty::new);
            FAULT.set(Some(Fault::$fault));
            assert!(catch_unwind(|| $case(Faulty::new)).is_err(), "{} let it through", stringify!($case));)+
        })*
    };
}

use random::random_operations_on_few_items_match_an_ordered_map as random_operations;

rejects! {
    early_delivery_is_rejected: OneNanosecondEarly by exact::an_item_is_due_at_its_exact_nanosecond;
    last_in_first_out_ties_are_rejected: LastInFirstOutTies
        by order::ties_keep_their_order_when_slots_are_reused, random_operations;
    reused_handles_are_rejected: ReusedHandles
        by handles::a_handle_is_stale_after_delivery, handles::a_handle_is_stale_after_clear, random_operations;
    a_horizon_is_rejected: Horizon by horizon::a_long_idle_spell_changes_nothing, random_operations;
    leaked_items_are_rejected: LeakedItems by drops::clear_drops_every_item;
    tombstones_are_rejected: Tombstones by memory::memory_stays_flat_over_a_million_cancels;
    a_late_wakeup_is_rejected: LateWakeup by wakeup::following_next_wakeup_reaches_each_item, random_operations;
    ticking_is_rejected: Ticking by wakeup::following_next_wakeup_reaches_each_item;
}
