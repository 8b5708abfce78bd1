//! Subjects that read tokio's clock, which is paused and set from the script.

use std::task::{Context, Poll, Waker};
use std::time::Duration;

use delay_wheel::{DelayQueue, DelayStream, Handle};
use tokio::time::Instant;
use tokio_util::time::delay_queue;

use super::{Contender, Item, KeyedSubject, Promise, Setup, Subject};
use crate::timers::replay::{Mode, Run, replay_on_clock};
use crate::timers::script::{Nanos, Script};

/// `DelayStream` on the wheel, and tokio-util's `DelayQueue`.
pub fn contenders<T: Item>() -> Vec<Contender> {
    vec![
        on_tokio::<Clocked<DelayStream<T>>>("DelayStream", true),
        on_tokio::<Clocked<delay_queue::DelayQueue<T>>>("tokio-util", false),
    ]
}

/// `DelayQueue` on the wheel, used from one thread.
pub fn queue() -> Contender {
    on_tokio::<Clocked<DelayQueue<u64>>>("DelayQueue", true)
}

pub(super) fn on_tokio<S: KeyedSubject>(name: &'static str, ours: bool) -> Contender {
    let promise = if ours { Promise::Order } else { Promise::Items };
    Contender {
        name,
        ours,
        promise,
        replay: replay_paused::<S>,
    }
}

/// The runtime takes a turn at each poll, to fire the subject's `Sleep`. That turn is the same for
/// every subject and would drown the small sizes, so it is not counted.
fn replay_paused<S: KeyedSubject>(script: &Script, mode: Mode) -> Run {
    let runtime = (tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true))
    .build()
    .expect("a runtime with no threads and no I/O needs nothing from the system");
    let _context = runtime.enter();
    let epoch = Epoch::now();
    let set_clock =
        |now| runtime.block_on(tokio::time::advance(epoch.instant(now) - Instant::now()));
    replay_on_clock::<S>(script, mode, Some(&set_clock))
}

/// The instant of a script's time zero.
#[derive(Clone, Copy, Debug)]
pub(super) struct Epoch(Instant);

impl Epoch {
    pub fn now() -> Self {
        Self(Instant::now())
    }

    #[inline(always)]
    pub fn instant(self, time: Nanos) -> Instant {
        self.0 + Duration::from_nanos(time)
    }

    #[inline(always)]
    pub fn time(self, instant: impl Into<Instant>) -> Nanos {
        (instant.into() - self.0).as_nanos() as Nanos
    }
}

/// Polls once. The script, not a waker, says when to poll again.
#[inline(always)]
pub(super) fn poll_once<T>(poll: impl FnOnce(&mut Context<'_>) -> Poll<T>) -> Option<T> {
    match poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => Some(value),
        Poll::Pending => None,
    }
}

struct Clocked<Q>(Q, Epoch);

impl<T: Item> Subject for Clocked<DelayStream<T>> {
    type Item = T;
    type Handle = Handle;

    fn new(setup: Setup) -> Self {
        let mut stream = DelayStream::new();
        stream.reserve(setup.capacity.unwrap_or_default());
        Self(stream, Epoch::now())
    }

    #[inline(always)]
    fn schedule(&mut self, deadline: Nanos, item: T) -> Handle {
        self.0.schedule(self.1.instant(deadline), item)
    }

    #[inline(always)]
    fn cancel(&mut self, handle: Handle) -> Option<T> {
        self.0.cancel(handle)
    }

    #[inline(always)]
    fn reschedule(&mut self, handle: Handle, deadline: Nanos) -> Handle {
        self.0.reschedule(handle, self.1.instant(deadline));
        handle
    }

    #[inline(always)]
    fn pop_due(&mut self, _: Nanos) -> Option<T> {
        poll_once(|context| self.0.poll_due(context)).map(|delivery| delivery.item)
    }

    #[inline(always)]
    fn peek(&mut self) -> Option<Nanos> {
        self.0.peek().map(|(_, deadline)| self.1.time(deadline))
    }
}

impl Subject for Clocked<DelayQueue<u64>> {
    type Item = u64;
    type Handle = Handle;

    fn new(setup: Setup) -> Self {
        let queue = DelayQueue::new();
        queue.reserve(setup.capacity.unwrap_or_default());
        Self(queue, Epoch::now())
    }

    #[inline(always)]
    fn schedule(&mut self, deadline: Nanos, item: u64) -> Handle {
        self.0
            .schedule(self.1.instant(deadline), item)
            .expect("the queue is open and unbounded")
    }

    #[inline(always)]
    fn cancel(&mut self, handle: Handle) -> Option<u64> {
        self.0.cancel(handle)
    }

    #[inline(always)]
    fn reschedule(&mut self, handle: Handle, deadline: Nanos) -> Handle {
        self.0.reschedule(handle, self.1.instant(deadline));
        handle
    }

    #[inline(always)]
    fn pop_due(&mut self, _: Nanos) -> Option<u64> {
        self.0.try_recv().ok().map(|delivery| delivery.item)
    }

    #[inline(always)]
    fn peek(&mut self) -> Option<Nanos> {
        self.0.peek().map(|(_, deadline)| self.1.time(deadline))
    }
}

impl<T: Item> Subject for Clocked<delay_queue::DelayQueue<T>> {
    type Item = T;
    type Handle = delay_queue::Key;

    fn new(setup: Setup) -> Self {
        Self(
            delay_queue::DelayQueue::with_capacity(setup.capacity.unwrap_or_default()),
            Epoch::now(),
        )
    }

    #[inline(always)]
    fn schedule(&mut self, deadline: Nanos, item: T) -> Self::Handle {
        self.0.insert_at(item, self.1.instant(deadline))
    }

    #[inline(always)]
    fn cancel(&mut self, handle: Self::Handle) -> Option<T> {
        Some(self.0.remove(&handle).into_inner())
    }

    #[inline(always)]
    fn reschedule(&mut self, handle: Self::Handle, deadline: Nanos) -> Self::Handle {
        self.0.reset_at(&handle, self.1.instant(deadline));
        handle
    }

    #[inline(always)]
    fn pop_due(&mut self, _: Nanos) -> Option<T> {
        Some(poll_once(|context| self.0.poll_expired(context))??.into_inner())
    }

    /// Rounded up to a millisecond.
    fn peek(&mut self) -> Option<Nanos> {
        Some(self.1.time(self.0.deadline(&self.0.peek()?)))
    }
}
