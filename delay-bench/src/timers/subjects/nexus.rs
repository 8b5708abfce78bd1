//! nexus-timer, used as its documentation advises.

use std::time::{Duration, Instant};

use nexus_timer::store::SlabStore;
use nexus_timer::{
    BoundedTimeoutQueue, BoundedWheel, TimerHandle, TimerWheel, Wheel, WheelBuilder, WheelEntry,
};

use super::{Contender, Item, Promise, Setup, Subject};
use crate::timers::replay::{Mode, replay};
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
            false => replay::<Bounded<T>>(script, mode),
        },
        ..Contender::peer::<Bounded<T>>("nexus-timer", Promise::Items)
    }
}

/// The list that nexus-timer offers for loads in which every timer has the same timeout.
/// It is always given its capacity.
pub fn timeout_queue() -> Contender {
    type Queue = Nexus<u64, BoundedTimeoutQueue<u64>>;
    Contender {
        replay: |script, mode| {
            replay::<Queue>(
                script,
                Mode {
                    grow: false,
                    ..mode
                },
            )
        },
        ..Contender::peer::<Queue>("nexus-TimeoutQueue", Promise::Items)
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

/// The wheel on fixed-size storage.
pub type Bounded<T> = Nexus<T, BoundedWheel<T>>;

/// One of nexus-timer's structures.
#[derive(Debug)]
pub struct Nexus<T, W> {
    timers: W,
    epoch: Instant,
    due: Batch<T>,
}

impl<T, W> Nexus<T, W> {
    #[inline(always)]
    fn instant(&self, time: Nanos) -> Instant {
        self.epoch + Duration::from_nanos(time)
    }
}

/// Hands out one at a time what a poll returns in bulk.
#[derive(Debug)]
struct Batch<T> {
    items: Vec<T>,
    /// Whether the last poll took everything that was due.
    is_last: bool,
}

impl<T> Batch<T> {
    const EMPTY: Self = Self {
        items: Vec::new(),
        is_last: false,
    };

    #[inline(always)]
    fn next(&mut self, poll: impl FnOnce(&mut Vec<T>) -> usize) -> Option<T> {
        if self.items.is_empty() && !self.is_last {
            self.is_last = poll(&mut self.items) < BATCH;
        }
        self.is_last &= !self.items.is_empty();
        self.items.pop()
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
            due: Batch::EMPTY,
        }
    }

    #[inline(always)]
    fn schedule(&mut self, deadline: Nanos, item: T) -> TimerHandle<T> {
        self.timers.schedule(self.instant(deadline), item)
    }

    #[inline(always)]
    fn schedule_and_forget(&mut self, deadline: Nanos, item: T) {
        self.timers.schedule_forget(self.instant(deadline), item);
    }

    #[inline(always)]
    fn cancel(&mut self, handle: TimerHandle<T>) -> Option<T> {
        self.timers.cancel(handle)
    }

    #[inline(always)]
    fn reschedule(&mut self, handle: TimerHandle<T>, deadline: Nanos) -> TimerHandle<T> {
        self.timers.reschedule(handle, self.instant(deadline))
    }

    #[inline(always)]
    fn pop_due(&mut self, now: Nanos) -> Option<T> {
        self.due.next(|items| {
            let now = self.epoch + Duration::from_nanos(now);
            self.timers.poll_and_rebalance_with_limit(now, BATCH, items)
        })
    }

    #[inline(always)]
    fn release(&mut self, handle: TimerHandle<T>) {
        self.timers.free(handle);
    }

    /// Only a lower bound.
    fn peek(&mut self) -> Option<Nanos> {
        self.timers
            .next_deadline()
            .map(|deadline| (deadline - self.epoch).as_nanos() as Nanos)
    }

    #[inline(always)]
    fn next_wakeup(&mut self) {
        std::hint::black_box(self.timers.next_deadline());
    }
}

/// The queue adds its timeout to the time of scheduling. Running its clock this far ahead of the
/// script's lets the deadline stand for that time, whatever the workload's timeout is.
const QUEUE_TIMEOUT: Duration = Duration::from_secs(1);

impl Subject for Nexus<u64, BoundedTimeoutQueue<u64>> {
    type Item = u64;
    type Handle = TimerHandle<u64>;

    fn new(setup: Setup) -> Self {
        let epoch = Instant::now();
        let timers =
            BoundedTimeoutQueue::bounded(QUEUE_TIMEOUT, setup.capacity.unwrap_or(1), epoch);
        Self {
            timers,
            epoch,
            due: Batch::EMPTY,
        }
    }

    #[inline(always)]
    fn schedule(&mut self, deadline: Nanos, item: u64) -> Self::Handle {
        self.timers.schedule(self.instant(deadline), item)
    }

    #[inline(always)]
    fn cancel(&mut self, handle: Self::Handle) -> Option<u64> {
        self.timers.cancel(handle)
    }

    #[inline(always)]
    fn reschedule(&mut self, handle: Self::Handle, deadline: Nanos) -> Self::Handle {
        let item = self.cancel(handle).expect("the timer is pending");
        self.schedule(deadline, item)
    }

    #[inline(always)]
    fn pop_due(&mut self, now: Nanos) -> Option<u64> {
        self.due.next(|items| {
            let now = self.epoch + (Duration::from_nanos(now) + QUEUE_TIMEOUT);
            self.timers.poll_with_limit(now, BATCH, items)
        })
    }

    #[inline(always)]
    fn release(&mut self, handle: Self::Handle) {
        self.timers.free(handle);
    }

    fn peek(&mut self) -> Option<Nanos> {
        let deadline = self.timers.next_deadline()?;
        Some((deadline - self.epoch - QUEUE_TIMEOUT).as_nanos() as Nanos)
    }
}
