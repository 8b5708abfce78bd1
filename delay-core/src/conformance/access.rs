//! Looking at, changing and removing pending items in place.

use super::{SECOND, at, due_items};
use crate::Time;

cases! {
    __access_cases in access;

    /// A change through `get_mut` is what gets delivered.
    fn an_item_can_be_read_and_changed_in_place(new -> String) {
        let mut scheduler = new();
        let handle = scheduler.schedule(at(SECOND), "order".to_owned());
        scheduler.get_mut(handle).expect("the item is pending").push_str(" 17");
        assert_eq!(scheduler.get(handle).map(String::as_str), Some("order 17"));
        assert_eq!(scheduler.deadline(handle), Some(at(SECOND)));
        assert_eq!(due_items(&mut scheduler, SECOND), ["order 17"]);
    }

    /// With its handle and current deadline.
    fn iter_visits_each_pending_item_once(new -> u64) {
        let mut scheduler = new();
        let handles: Vec<_> = (0..200).map(|item| scheduler.schedule(at(item), item)).collect();
        assert_eq!(due_items(&mut scheduler, 9).len(), 10);
        scheduler.cancel(handles[10]);
        scheduler.reschedule(handles[199], Time::MAX);
        let mut seen: Vec<_> = scheduler.iter().map(|(handle, deadline, &item)| (item, handle, deadline)).collect();
        seen.sort_by_key(|&(item, ..)| item);
        let expected = (11..199).map(|item| (item, handles[item as usize], at(item)));
        assert_eq!(seen, Vec::from_iter(expected.chain([(199, handles[199], Time::MAX)])));
    }

    /// Those that stay keep their order among ties.
    fn retain_removes_only_what_is_refused(new -> u64) {
        let mut scheduler = new();
        let handles: Vec<_> = (0..300).map(|item| scheduler.schedule(at(item / 100), item)).collect();
        scheduler.retain(|handle, deadline, item| {
            assert_eq!((handle, deadline), (handles[*item as usize], at(*item / 100)));
            *item += 1000;
            *item % 3 == 0
        });
        assert_eq!(due_items(&mut scheduler, 2), Vec::from_iter((1002..1300).step_by(3)));
    }

    /// Stopping early loses nothing.
    fn drain_goes_in_order_and_leaves_what_it_does_not_reach(new -> u64) {
        let mut scheduler = new();
        for item in (0..100).rev() {
            scheduler.schedule(at(u64::MAX - 99 + item), item);
        }
        assert!(scheduler.drain().take(40).map(|due| due.item).eq(0..40));
        assert_eq!(scheduler.len(), 60);
        assert!(scheduler.drain().map(|due| due.item).eq(40..100));
    }

    /// Items without a size are counted like any other.
    fn zero_sized_items_work(new -> ()) {
        let mut scheduler = new();
        scheduler.reserve(100);
        let handles: Vec<_> = (0..100).map(|index| scheduler.schedule(at(index), ())).collect();
        assert_eq!(scheduler.cancel(handles[3]), Some(()));
        assert_eq!(due_items(&mut scheduler, 49).len(), 49);
        assert_eq!(scheduler.len(), 50);
    }
}
