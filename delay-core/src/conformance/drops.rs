//! Rule 6 as the items see it: each is handed back or dropped, once, and none is kept.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use super::{MILLISECOND, at};
use crate::{DelayScheduler, Handle, Time};

/// An item that can be counted while it exists.
#[derive(Debug)]
pub struct Counted {
    _census: Arc<()>,
    panics_when_dropped: bool,
}

impl Drop for Counted {
    fn drop(&mut self) {
        if self.panics_when_dropped {
            // Unlike `panic!`, this prints nothing.
            resume_unwind(Box::new(()));
        }
    }
}

#[derive(Default)]
struct Census(Arc<()>);

impl Census {
    fn item(&self) -> Counted {
        Counted {
            _census: self.0.clone(),
            panics_when_dropped: false,
        }
    }

    fn alive(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }

    fn fill(&self, scheduler: &mut impl DelayScheduler<Item = Counted>, count: u64) -> Vec<Handle> {
        (0..count)
            .map(|index| scheduler.schedule(at(index * index * MILLISECOND), self.item()))
            .collect()
    }
}

cases! {
    __drops_cases in drops;

    /// However many pass through, only the pending ones exist.
    fn cancel_and_delivery_hand_the_item_back_at_once(new -> Counted) {
        let (census, mut scheduler) = (Census::default(), new());
        scheduler.schedule(Time::MAX, census.item());
        for index in 0..20_000 {
            let handle = scheduler.schedule(at(index), census.item());
            let item = if index % 4 == 0 { scheduler.pop_due(at(index)).map(|due| due.item) } else { scheduler.cancel(handle) };
            assert_eq!(census.alive(), 2, "the item was dropped too soon");
            drop(item);
            assert_eq!(census.alive(), 1, "the item was kept");
        }
    }

    /// And the scheduler can be used again.
    fn clear_drops_every_item(new -> Counted) {
        let (census, mut scheduler) = (Census::default(), new());
        for _ in 0..2 {
            census.fill(&mut scheduler, 500);
            assert!(scheduler.pop_due(Time::MAX).is_some());
            scheduler.clear();
            assert_eq!((census.alive(), scheduler.len(), scheduler.next_wakeup()), (0, 0, None));
        }
    }

    /// Wherever in the structure they are.
    fn dropping_the_scheduler_drops_every_item(new -> Counted) {
        let (census, mut scheduler) = (Census::default(), new());
        let handles = census.fill(&mut scheduler, 500);
        scheduler.reschedule(handles[7], Time::MAX);
        scheduler.peek();
        scheduler.shrink_to_fit();
        assert_eq!(census.alive(), 500);
        drop(scheduler);
        assert_eq!(census.alive(), 0);
    }

    /// Whatever is still counted as pending afterwards is delivered.
    fn a_panicking_drop_in_clear_leaves_the_scheduler_usable(new -> Counted) {
        let (census, mut scheduler) = (Census::default(), new());
        let handles = census.fill(&mut scheduler, 100);
        scheduler.get_mut(handles[50]).expect("the item is pending").panics_when_dropped = true;
        assert!(catch_unwind(AssertUnwindSafe(|| scheduler.clear())).is_err());
        census.fill(&mut scheduler, 10);
        assert_eq!(scheduler.len(), scheduler.drain().count());
        assert_eq!(census.alive(), 0);
    }
}
