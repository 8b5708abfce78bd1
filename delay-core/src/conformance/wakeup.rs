//! Rule 5: `peek` is exact, and following `next_wakeup` reaches the next item soon.

use super::{DAY, MILLISECOND, SECOND, at, due_items, from_each_origin};
use crate::DelayScheduler;

/// One wake-up for each bit of a time: enough for any hierarchy of buckets.
const MOST_WAKEUPS: usize = 64;

/// Work that was put off may be spread over further wake-ups, if each settles this many changes.
const CHANGES_PER_WAKEUP: usize = 1000;

/// Sleeps as the scheduler asks until it delivers, which must be exactly at `deadline`.
#[track_caller]
fn follow_to(scheduler: &mut impl DelayScheduler, deadline: u64, most_wakeups: usize) {
    let mut last = None;
    for _ in 0..most_wakeups {
        let now = scheduler.next_wakeup().expect("an item is pending");
        assert!(
            now <= at(deadline),
            "the wake-up is after the earliest deadline"
        );
        assert!(
            Some(now) > last,
            "the wake-up did not move on, so a sleeper would spin"
        );
        if let Some(due) = scheduler.pop_due(now) {
            return assert_eq!((due.deadline, now), (at(deadline), at(deadline)));
        }
        last = Some(now);
    }
    panic!("no delivery after {most_wakeups} wake-ups");
}

cases! {
    __wakeup_cases in wakeup;

    /// It follows every kind of change, and removes nothing.
    fn peek_names_the_exact_first_item(new -> u64) {
        from_each_origin(new, |scheduler, origin| {
            let (near, far) = (at(origin + SECOND + 1), at(origin + DAY + 1));
            let first = scheduler.schedule(far, 1);
            assert_eq!(scheduler.peek(), Some((first, far)));
            let second = scheduler.schedule(near, 2);
            assert_eq!(scheduler.peek(), Some((second, near)));
            scheduler.reschedule(second, far);
            assert_eq!(scheduler.peek(), Some((first, far)));
            scheduler.cancel(first);
            assert_eq!(scheduler.peek(), Some((second, far)));
            assert_eq!(due_items(scheduler, origin + DAY + 1), [2]);
        });
    }

    /// Looking at a far item does not move the scheduler's idea of now.
    fn peek_does_not_make_anything_due(new -> u64) {
        from_each_origin(new, |scheduler, origin| {
            scheduler.schedule(at(origin + DAY), 1);
            scheduler.peek();
            scheduler.schedule(at(origin + SECOND), 2);
            assert_eq!(due_items(scheduler, origin + SECOND - 1), []);
            assert_eq!(due_items(scheduler, origin + DAY - 1), [2]);
        });
    }

    /// A backend that searches for the first item each time takes minutes over this.
    fn cancelling_the_first_item_again_and_again_is_not_quadratic(new -> u64) {
        let mut scheduler = new();
        for item in 0..100_000 {
            scheduler.schedule(at(DAY + item), item);
        }
        for item in 0..100_000 {
            let (handle, _) = scheduler.peek().expect("an item is pending");
            assert_eq!(scheduler.cancel(handle), Some(item));
        }
    }

    /// Cancelled items leave no wake-up behind.
    fn next_wakeup_is_none_just_when_empty(new -> u64) {
        let mut scheduler = new();
        let handles: Vec<_> = (0..200).map(|item| scheduler.schedule(at(item * SECOND), item)).collect();
        for handle in handles {
            assert!(scheduler.next_wakeup().is_some());
            scheduler.cancel(handle);
        }
        assert_eq!(scheduler.next_wakeup(), None);
    }

    /// For delays from a nanosecond to months.
    fn following_next_wakeup_reaches_each_item(new -> u64) {
        from_each_origin(new, |scheduler, origin| {
            let deadlines = (0..54).map(|bits| origin + (1 << bits) + bits);
            for deadline in deadlines.clone() {
                scheduler.schedule(at(deadline), 0);
            }
            deadlines.for_each(|deadline| follow_to(scheduler, deadline, MOST_WAKEUPS));
        });
    }

    /// The deadlines that items used to have do not each cost a wake-up.
    fn cancelled_and_postponed_items_do_not_keep_waking_the_caller(new -> u64) {
        from_each_origin(new, |scheduler, origin| {
            for item in 0..2000 {
                let handle = scheduler.schedule(at(origin + item * 50 * MILLISECOND), item);
                if item % 2 == 0 {
                    scheduler.cancel(handle);
                } else {
                    scheduler.reschedule(handle, at(origin + DAY + item));
                }
            }
            follow_to(scheduler, origin + DAY + 1, MOST_WAKEUPS);
        });
    }

    /// Too many to settle in one call without a pause.
    fn a_crowd_of_cancelled_and_postponed_items_costs_few_wakeups(new -> u64) {
        const CROWD: usize = 200_000;
        let mut scheduler = new();
        let handles: Vec<_> = (0..CROWD as u64).map(|item| scheduler.schedule(at(item * MILLISECOND / 2), item)).collect();
        for pair in handles.chunks(2) {
            scheduler.cancel(pair[0]);
            scheduler.reschedule(pair[1], at(DAY));
        }
        follow_to(&mut scheduler, DAY, MOST_WAKEUPS + CROWD / CHANGES_PER_WAKEUP);
    }
}
