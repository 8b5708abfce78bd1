//! Rule 4: stale and foreign handles are harmless.

use std::collections::HashSet;

use super::{SECOND, at, due_items};
use crate::{DelayScheduler, Handle, Time};

#[track_caller]
fn assert_finds_nothing(scheduler: &mut impl DelayScheduler<Item = u64>, handle: Handle) {
    assert_eq!(scheduler.get(handle), None, "a stale handle found an item");
    assert_eq!(
        scheduler.get_mut(handle),
        None,
        "a stale handle found an item"
    );
    assert_eq!(
        scheduler.deadline(handle),
        None,
        "a stale handle found a deadline"
    );
    assert!(
        !scheduler.reschedule(handle, Time::ZERO),
        "a stale handle rescheduled an item"
    );
    assert_eq!(
        scheduler.cancel(handle),
        None,
        "a stale handle cancelled an item"
    );
}

/// Removes some items, lets others take their storage, and tries the old handles.
fn check_stale_after<S: DelayScheduler<Item = u64>>(new: fn() -> S, remove: fn(&mut S, &[Handle])) {
    for count in [1, 200] {
        let mut scheduler = new();
        let stale: Vec<_> = (0..count)
            .map(|item| scheduler.schedule(at(SECOND), item))
            .collect();
        remove(&mut scheduler, &stale);
        assert_finds_nothing(&mut scheduler, stale[0]);
        for item in 0..count {
            scheduler.schedule(at(2 * SECOND), item);
        }
        for handle in stale {
            assert_finds_nothing(&mut scheduler, handle);
        }
        assert_eq!(due_items(&mut scheduler, 2 * SECOND - 1), []);
        assert_eq!(
            due_items(&mut scheduler, 2 * SECOND),
            Vec::from_iter(0..count)
        );
    }
}

cases! {
    __handles_cases in handles;

    /// A fires and B takes its slot.
    fn a_handle_is_stale_after_delivery(new -> u64) {
        check_stale_after(new, |scheduler, _| drop(due_items(scheduler, SECOND)));
    }

    /// A is cancelled and B takes its slot.
    fn a_handle_is_stale_after_cancel(new -> u64) {
        check_stale_after(new, |scheduler, handles| {
            assert!(handles.iter().all(|&handle| scheduler.cancel(handle).is_some()));
        });
    }

    /// Clearing does not reset the generations.
    fn a_handle_is_stale_after_clear(new -> u64) {
        check_stale_after(new, |scheduler, _| scheduler.clear());
    }

    /// Nor does giving the slots back.
    fn a_handle_is_stale_after_shrinking(new -> u64) {
        check_stale_after(new, |scheduler, _| {
            scheduler.clear();
            scheduler.shrink_to_fit();
        });
    }

    /// More often than a 16-bit generation could count.
    fn a_reused_slot_never_repeats_a_handle(new -> u64) {
        let mut scheduler = new();
        let mut seen = HashSet::new();
        for item in 0..70_000 {
            let handle = scheduler.schedule(at(SECOND), item);
            assert!(seen.insert(handle), "{handle:?} was given out twice");
            assert_eq!(scheduler.cancel(handle), Some(item));
        }
    }

    /// In either direction, and the delivery names it.
    fn reschedule_keeps_the_handle(new -> u64) {
        let mut scheduler = new();
        let handle = scheduler.schedule(at(SECOND), 1);
        for deadline in [Time::MAX, Time::ZERO, at(5 * SECOND)] {
            assert!(scheduler.reschedule(handle, deadline));
            assert_eq!(scheduler.peek(), Some((handle, deadline)));
        }
        assert_eq!(scheduler.pop_due(Time::MAX).map(|due| due.handle), Some(handle));
    }

    /// Shrinking moves no pending item away from its handle.
    fn shrinking_keeps_live_handles_and_order(new -> u64) {
        let mut scheduler = new();
        let handles: Vec<_> = (0..2000).map(|item| scheduler.schedule(at(item / 50 * SECOND), item)).collect();
        let is_kept = |item: u64| item < 1000 && item.is_multiple_of(7);
        scheduler.retain(|_, _, item| is_kept(*item));
        scheduler.shrink_to_fit();
        for (item, handle) in (0..).zip(handles) {
            assert_eq!(scheduler.get(handle).copied(), is_kept(item).then_some(item));
        }
        assert_eq!(due_items(&mut scheduler, u64::MAX), Vec::from_iter((0..1000).step_by(7)));
    }

    /// Even from a scheduler that has had the very same calls.
    fn a_foreign_handle_finds_nothing(new -> u64) {
        let (mut ours, mut theirs) = (new(), new());
        for item in 0..100 {
            ours.schedule(at(SECOND), item);
        }
        for item in 0..1000 {
            assert_finds_nothing(&mut ours, theirs.schedule(at(SECOND), item));
        }
        assert_eq!(ours.len(), 100);
    }
}
