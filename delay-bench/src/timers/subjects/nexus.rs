//! nexus-timer, used as its documentation advises.

use std::time::{Duration, Instant};

use nexus_timer::store::SlabStore;
use nexus_timer::{BoundedWheel, TimerHandle, TimerWheel, Wheel, WheelBuilder, WheelEntry};

use super::{Contender, Item, Promise, Setup, Subject};
use crate::timers::replay::replay;
use crate::timers::script::Nanos;
use crate::timers::workloads::SECOND;

/// Timers collected per poll: enough to spread the cost of a poll, few enough to stay in cache.
const BATCH: usize = 1024;

/// The chunk size in nexus-timer's own examples.
const CHUNK: usize = 4096;

/// The wheel, on its faster fixed-size storage unless it has to grow.
pub fn wheel<T: Item>() -> Contender {
    Contender {
        replay: |script, mode| match mode.grow {
            true => replay::<Nexus<T, Wheel<T>>>(script, mode),
            false => replay::<Nexus<T, BoundedWheel<T>>>(script, mode),
        },
        ..Contender::peer::<Nexus<T, BoundedWheel<T>>>("nexus-timer", Promise::Items)
    }
}

/// Millisecond ticks, in the shape that ran the standard workloads fastest. A poll looks at every
/// occupied slot, so delays that fill many levels do better with fewer slots in each.
fn configured(setup: Setup) -> WheelBuilder {
    let (slots, level_shift) = if setup.longest_delay < 3600 * SECOND {
        (64, 4)
    } else {
        (16, 3)
    };
    WheelBuilder::new()
        .slots_per_level(slots)
        .clk_shift(level_shift)
        .num_levels(8)
}

trait Build {
    fn build(setup: Setup, epoch: Instant) -> Self;
}

impl<T> Build for Wheel<T> {
    fn build(setup: Setup, epoch: Instant) -> Self {
        configured(setup)
            .unbounded(CHUNK)
            .build(epoch)
            .expect("the configuration is valid")
    }
}

impl<T> Build for BoundedWheel<T> {
    fn build(setup: Setup, epoch: Instant) -> Self {
        let capacity = setup.capacity.unwrap_or_default().max(1);
        configured(setup)
            .bounded(capacity)
            .build(epoch)
            .expect("the configuration is valid")
    }
}

struct Nexus<T, W> {
    timers: W,
    epoch: Instant,
    due: Vec<T>,
    /// Whether the last poll may have left due timers behind.
    more_due: bool,
}

impl<T, W> Nexus<T, W> {
    #[inline]
    fn instant(&self, time: Nanos) -> Instant {
        self.epoch + Duration::from_nanos(time)
    }
}

impl<T: Item, S: SlabStore<Item = WheelEntry<T>>> Subject for Nexus<T, TimerWheel<T, S>>
where
    TimerWheel<T, S>: Build,
{
    type Item = T;
    type Handle = TimerHandle<T>;

    fn new(setup: Setup) -> Self {
        let epoch = Instant::now();
        Self {
            timers: Build::build(setup, epoch),
            epoch,
            due: Vec::new(),
            more_due: false,
        }
    }

    #[inline]
    fn schedule(&mut self, deadline: Nanos, item: T) -> TimerHandle<T> {
        self.timers.schedule(self.instant(deadline), item)
    }

    #[inline]
    fn schedule_and_forget(&mut self, deadline: Nanos, item: T) {
        self.timers.schedule_forget(self.instant(deadline), item);
    }

    #[inline]
    fn cancel(&mut self, handle: TimerHandle<T>) -> Option<T> {
        self.timers.cancel(handle)
    }

    #[inline]
    fn reschedule(&mut self, handle: TimerHandle<T>, deadline: Nanos) -> TimerHandle<T> {
        self.timers.reschedule(handle, self.instant(deadline))
    }

    #[inline]
    fn advance(&mut self, _: Nanos) {
        self.more_due = true;
    }

    #[inline]
    fn pop_due(&mut self, now: Nanos) -> Option<T> {
        if self.due.is_empty() && self.more_due {
            let now = self.instant(now);
            self.more_due = self
                .timers
                .poll_and_rebalance_with_limit(now, BATCH, &mut self.due)
                == BATCH;
        }
        self.due.pop()
    }

    #[inline]
    fn release(&mut self, handle: TimerHandle<T>) {
        self.timers.free(handle);
    }

    /// Only a lower bound, so this subject sits out workloads that peek.
    fn peek(&mut self) -> Option<Nanos> {
        self.timers
            .next_deadline()
            .map(|deadline| (deadline - self.epoch).as_nanos() as Nanos)
    }

    #[inline]
    fn next_wakeup(&mut self) {
        std::hint::black_box(self.timers.next_deadline());
    }
}
