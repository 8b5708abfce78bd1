//! This workspace's backends.

use delay_core::{DelayScheduler, Handle, Time};

use super::{Item, Setup, Subject};
use crate::timers::script::Nanos;

/// Any [`DelayScheduler`].
#[derive(Debug)]
pub struct Backend<S>(pub S);

impl<S: DelayScheduler<Item: Item> + Default> Subject for Backend<S> {
    type Item = S::Item;
    type Handle = Handle;

    fn new(setup: Setup) -> Self {
        let mut scheduler = S::default();
        if let Some(capacity) = setup.capacity {
            scheduler.reserve(capacity);
        }
        Self(scheduler)
    }

    #[inline(always)]
    fn schedule(&mut self, deadline: Nanos, item: S::Item) -> Handle {
        self.0.schedule(Time::from_nanos(deadline), item)
    }

    #[inline(always)]
    fn cancel(&mut self, handle: Handle) -> Option<S::Item> {
        self.0.cancel(handle)
    }

    #[inline(always)]
    fn reschedule(&mut self, handle: Handle, deadline: Nanos) -> Handle {
        self.0.reschedule(handle, Time::from_nanos(deadline));
        handle
    }

    #[inline(always)]
    fn pop_due(&mut self, now: Nanos) -> Option<S::Item> {
        self.0.pop_due(Time::from_nanos(now)).map(|due| due.item)
    }

    #[inline(always)]
    fn peek(&mut self) -> Option<Nanos> {
        self.0.peek().map(|(_, deadline)| deadline.as_nanos())
    }

    #[inline(always)]
    fn next_wakeup(&mut self) {
        std::hint::black_box(self.0.next_wakeup());
    }
}
