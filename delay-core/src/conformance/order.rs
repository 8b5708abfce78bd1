//! Rule 2: by deadline, then by when the item was last scheduled or rescheduled.

use super::{DAY, MILLISECOND, SECOND, at, due_items, from_each_origin};

cases! {
    __order_cases in order;

    /// Overdue items are sorted too.
    fn items_come_in_deadline_order(new -> u64) {
        from_each_origin(new, |scheduler, origin| {
            for item in (0..1000).map(|index| index * 389 % 1000) {
                scheduler.schedule(at(origin + item * item * MILLISECOND), item);
            }
            assert_eq!(due_items(scheduler, origin + DAY), Vec::from_iter(0..1000));
        });
    }

    /// First in, first out, even in a large burst.
    fn ties_come_in_scheduling_order(new -> u64) {
        from_each_origin(new, |scheduler, origin| {
            for item in 0..5000 {
                scheduler.schedule(at(origin + 10 * SECOND), item);
            }
            assert_eq!(due_items(scheduler, origin + 10 * SECOND), Vec::from_iter(0..5000));
        });
    }

    /// A wheel files these on different levels.
    fn ties_scheduled_at_different_times_keep_their_order(new -> u64) {
        from_each_origin(new, |scheduler, origin| {
            let deadline = origin + (1 << 50);
            for item in 0..50 {
                scheduler.schedule(at(deadline), item);
                assert_eq!(scheduler.pop_due(at(deadline - (1 << (49 - item)))), None);
            }
            assert_eq!(due_items(scheduler, deadline), Vec::from_iter(0..50));
        });
    }

    /// The order does not depend on which storage an item was given.
    fn ties_keep_their_order_when_slots_are_reused(new -> u64) {
        from_each_origin(new, |scheduler, origin| {
            let deadline = at(origin + SECOND);
            let handles: Vec<_> = (0..100).map(|item| scheduler.schedule(deadline, item)).collect();
            for &handle in handles.iter().step_by(2) {
                scheduler.cancel(handle);
            }
            for item in 100..150 {
                scheduler.schedule(deadline, item);
            }
            let expected = Vec::from_iter((1..100).step_by(2).chain(100..150));
            assert_eq!(due_items(scheduler, origin + SECOND), expected);
        });
    }

    /// Whether its deadline came from before, from after, or did not change.
    fn a_rescheduled_item_goes_behind_its_ties(new -> u64) {
        from_each_origin(new, |scheduler, origin| {
            let tie = origin + SECOND;
            let same = scheduler.schedule(at(tie), 1);
            let earlier = scheduler.schedule(at(tie - 1), 2);
            let later = scheduler.schedule(at(tie + DAY), 3);
            scheduler.schedule(at(tie), 0);
            for handle in [same, earlier, later] {
                assert!(scheduler.reschedule(handle, at(tie)));
            }
            assert_eq!(due_items(scheduler, tie), [0, 1, 2, 3]);
        });
    }

    /// It is not moved up to the current time.
    fn a_past_deadline_is_kept_and_sorts_as_given(new -> u64) {
        from_each_origin(new, |scheduler, origin| {
            let now = at(origin + DAY);
            assert_eq!(scheduler.pop_due(now), None);
            let deadlines = [origin + DAY - 1, origin + SECOND, origin, 0];
            for deadline in deadlines {
                scheduler.schedule(at(deadline), deadline);
            }
            for deadline in deadlines.into_iter().rev() {
                assert_eq!(scheduler.pop_due(now).map(|due| (due.item, due.deadline)), Some((deadline, at(deadline))));
            }
        });
    }

    /// A consumer that schedules as it drains sees one sorted sequence.
    fn an_item_scheduled_while_draining_takes_its_place(new -> u64) {
        from_each_origin(new, |scheduler, origin| {
            for item in (0..400).step_by(2) {
                scheduler.schedule(at(origin + item), item);
            }
            assert_eq!(scheduler.pop_due(at(origin + SECOND)).map(|due| due.item), Some(0));
            for item in (1..400).step_by(2) {
                scheduler.schedule(at(origin + item), item);
            }
            assert_eq!(due_items(scheduler, origin + SECOND), Vec::from_iter(1..400));
        });
    }
}
