//! Rule 1: an item is delivered if and only if its deadline has come.

use super::{DAY, MILLISECOND, SECOND, at, due_items, from_each_origin};
use crate::{Due, Time};

cases! {
    __exact_cases in exact;

    /// An empty scheduler has nothing to say.
    fn an_empty_scheduler_has_nothing_due(new -> u64) {
        let mut scheduler = new();
        assert!(scheduler.is_empty());
        assert_eq!(scheduler.pop_due(Time::MAX), None);
        assert_eq!(scheduler.peek(), None);
        assert_eq!(scheduler.next_wakeup(), None);
    }

    /// Not one nanosecond before the deadline, and not one after.
    fn an_item_is_due_at_its_exact_nanosecond(new -> u64) {
        for delay in [1, 999, MILLISECOND, MILLISECOND + 1, SECOND - 1, 3 * DAY + 17] {
            from_each_origin(new, |scheduler, origin| {
                let deadline = at(origin + delay);
                let handle = scheduler.schedule(deadline, 7);
                assert_eq!(scheduler.pop_due(at(origin + delay - 1)), None, "delivered early");
                assert_eq!(scheduler.pop_due(deadline), Some(Due { item: 7, deadline, handle }));
                assert_eq!(scheduler.pop_due(deadline), None, "delivered twice");
            });
        }
    }

    /// Deadlines that would share a tick come one at a time.
    fn neighbouring_nanoseconds_are_told_apart(new -> u64) {
        from_each_origin(new, |scheduler, origin| {
            for offset in (0..100).rev() {
                scheduler.schedule(at(origin + SECOND + offset), offset);
            }
            for offset in 0..100 {
                assert_eq!(due_items(scheduler, origin + SECOND + offset), [offset]);
            }
        });
    }

    /// An item that was due is not due at an earlier `now`, and time passes again as usual.
    fn now_may_go_backwards(new -> u64) {
        from_each_origin(new, |scheduler, origin| {
            scheduler.schedule(at(origin + DAY), 1);
            scheduler.schedule(at(origin + DAY), 2);
            assert_eq!(scheduler.pop_due(at(origin + 2 * DAY)).map(|due| due.item), Some(1));
            assert_eq!(scheduler.pop_due(at(origin)), None);
            scheduler.schedule(at(origin + SECOND), 3);
            assert_eq!(due_items(scheduler, origin + SECOND - 1), []);
            assert_eq!(due_items(scheduler, origin + SECOND), [3]);
            assert_eq!(due_items(scheduler, origin + DAY), [2]);
        });
    }

    /// After a reschedule, only the new deadline counts.
    fn a_rescheduled_item_is_due_at_its_new_deadline(new -> u64) {
        from_each_origin(new, |scheduler, origin| {
            let postponed = scheduler.schedule(at(origin + SECOND), 1);
            let advanced = scheduler.schedule(at(origin + DAY), 2);
            assert!(scheduler.reschedule(postponed, at(origin + 2 * DAY)));
            assert!(scheduler.reschedule(advanced, at(origin + 5)));
            assert_eq!(due_items(scheduler, origin + 4), []);
            assert_eq!(due_items(scheduler, origin + 5), [2]);
            assert_eq!(due_items(scheduler, origin + 2 * DAY - 1), []);
            assert_eq!(due_items(scheduler, origin + 2 * DAY), [1]);
        });
    }

    /// Cancelling works right up to delivery.
    fn an_item_that_is_already_due_can_be_cancelled(new -> u64) {
        from_each_origin(new, |scheduler, origin| {
            let handles = [1, 2, 3].map(|item| scheduler.schedule(at(origin + SECOND), item));
            assert_eq!(scheduler.pop_due(at(origin + DAY)).map(|due| due.item), Some(1));
            assert_eq!(scheduler.cancel(handles[1]), Some(2));
            assert_eq!(due_items(scheduler, origin + DAY), [3]);
        });
    }
}
