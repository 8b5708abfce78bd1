use std::borrow::Borrow;
use std::fmt;
use std::future::poll_fn;
use std::hash::Hash;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};
use std::time::Instant;

use super::alarm::Alarm;
use super::clock::Clock;
use super::map::IfPending;
use super::timetable::{ByHandle, Timetable};
use super::{DelayMap, Delivery, ManualClock, Scheduled, When};
use crate::{Backend, DelayScheduler, Handle, Time};

/// Timers for one owner inside a tokio task, named by [`Handle`].
pub type DelayStream<B, T> = TimerStream<ByHandle<B, T>>;

/// Timers for one owner inside a tokio task, named by key. It delivers `(key, value)`.
pub type KeyedDelayStream<B, K, V> = TimerStream<DelayMap<B, K, V>>;

/// The type behind [`DelayStream`] and [`KeyedDelayStream`].
///
/// It takes no lock and uses one tokio timer, however many items it holds. It follows tokio's
/// paused time and yields to the cooperative budget. An empty stream waits; it never ends. Only
/// waiting needs a runtime.
///
/// ```
/// use delay_heap::DelayStream;
/// use std::time::Duration;
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() {
/// let mut timeouts = DelayStream::new();
/// let answered = timeouts.schedule(Duration::from_secs(5), "request 1");
/// timeouts.schedule(Duration::from_secs(9), "request 2");
///
/// assert_eq!(timeouts.cancel(answered), Some("request 1"));
/// assert_eq!(timeouts.recv().await.item, "request 2");
/// # }
/// ```
pub struct TimerStream<S> {
    timers: S,
    clock: Clock,
    last_read: Time,
    alarm: Alarm,
    waker: Option<Waker>,
    /// A deadline before this must wake the task. `ZERO` when the task is not waiting.
    waiting_until: Time,
}

impl<S: Timetable> TimerStream<S> {
    /// An empty stream on tokio's clock. It allocates nothing.
    pub fn new() -> Self {
        Self::on(Clock::ambient())
    }

    /// An empty stream on a manual clock.
    pub fn with_clock(clock: &ManualClock) -> Self {
        Self::on(Clock::manual(clock))
    }

    fn on(clock: Clock) -> Self {
        TimerStream {
            timers: S::for_clock(),
            clock,
            last_read: Time::ZERO,
            alarm: Alarm::default(),
            waker: None,
            waiting_until: Time::ZERO,
        }
    }

    /// Takes the first item if it is due, or arranges for the task to be woken when one may be.
    ///
    /// # Panics
    ///
    /// If it must wait for a deadline outside a tokio runtime that has timers enabled.
    #[inline]
    pub fn poll_due(&mut self, cx: &mut Context<'_>) -> Poll<Delivery<S::Item>> {
        let budget = ready!(tokio::task::coop::poll_proceed(cx));
        loop {
            if let Some(delivery) = self.try_recv() {
                budget.made_progress();
                return Poll::Ready(delivery);
            }
            ready!(self.poll_wakeup(cx));
        }
    }

    fn poll_wakeup(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let until = self.timers.next_look();
        if self
            .alarm
            .poll(&self.clock, self.last_read, until, cx)
            .is_ready()
        {
            self.waiting_until = Time::ZERO;
            return Poll::Ready(());
        }
        self.waiting_until = until;
        match &mut self.waker {
            Some(waker) => waker.clone_from(cx.waker()),
            None => self.waker = Some(cx.waker().clone()),
        }
        Poll::Pending
    }

    /// Waits for the first item to be due. Dropping the future, as `select!` does, loses nothing.
    ///
    /// # Panics
    ///
    /// As [`poll_due`](Self::poll_due).
    pub async fn recv(&mut self) -> Delivery<S::Item> {
        poll_fn(|cx| self.poll_due(cx)).await
    }

    /// Takes the first item if it is due.
    #[inline]
    pub fn try_recv(&mut self) -> Option<Delivery<S::Item>> {
        let due = self.timers.take_due(&self.clock, &mut self.last_read)?;
        Some(self.clock.deliver(due))
    }

    /// How many items are pending, due or not.
    #[inline]
    pub fn len(&self) -> usize {
        self.timers.len()
    }

    /// Whether nothing is pending.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Hands back every item, due or not, in delivery order.
    pub fn drain(&mut self) -> Vec<Delivery<S::Item>> {
        self.timers
            .take_all()
            .into_iter()
            .map(|due| self.clock.deliver(due))
            .collect()
    }

    /// Drops every item and keeps the memory.
    pub fn clear(&mut self) {
        self.timers.clear();
    }

    /// Makes room for `additional` more items.
    pub fn reserve(&mut self, additional: usize) {
        self.timers.reserve(additional);
    }

    /// Frees what memory it can. Handles stay valid.
    pub fn shrink_to_fit(&mut self) {
        self.timers.shrink_to_fit();
    }

    #[inline]
    fn notify(&mut self, deadline: Time) {
        if deadline < self.waiting_until {
            self.waiting_until = Time::ZERO;
            if let Some(waker) = &self.waker {
                waker.wake_by_ref();
            }
        }
    }
}

impl<B: Backend, T> DelayStream<B, T> {
    /// Holds `item` until `when`.
    #[inline]
    pub fn schedule(&mut self, when: impl Into<When>, item: T) -> Handle {
        let deadline = self.clock.deadline(when.into());
        self.notify(deadline);
        self.timers.schedule(deadline, item)
    }

    /// Takes a pending item back, or returns `None` if the handle is stale.
    #[inline]
    pub fn cancel(&mut self, handle: Handle) -> Option<T> {
        self.timers.cancel(handle)
    }

    /// Moves a pending item's deadline. Returns `false` if the handle is stale.
    #[inline]
    pub fn reschedule(&mut self, handle: Handle, when: impl Into<When>) -> bool {
        let deadline = self.clock.deadline(when.into());
        self.notify(deadline);
        self.timers.reschedule(handle, deadline)
    }

    /// The item that comes first, and its deadline.
    #[inline]
    pub fn peek(&mut self) -> Option<(Handle, Instant)> {
        self.timers
            .peek()
            .map(|(handle, deadline)| (handle, self.clock.instant_of(deadline)))
    }

    /// A pending item.
    pub fn get(&self, handle: Handle) -> Option<&T> {
        self.timers.scheduler().get(handle)
    }

    /// A pending item, to change in place.
    pub fn get_mut(&mut self, handle: Handle) -> Option<&mut T> {
        self.timers.get_mut(handle)
    }

    /// A pending item's deadline.
    pub fn deadline(&self, handle: Handle) -> Option<Instant> {
        self.timers
            .scheduler()
            .deadline(handle)
            .map(|deadline| self.clock.instant_of(deadline))
    }

    /// Every pending item, in no promised order.
    pub fn iter(&self) -> impl Iterator<Item = (Handle, Instant, &T)> {
        let items = self.timers.scheduler().iter();
        items.map(|(handle, deadline, item)| (handle, self.clock.instant_of(deadline), item))
    }
}

impl<B: Backend, K: Hash + Eq, V> KeyedDelayStream<B, K, V> {
    /// Makes `key` due at `when`. If it is pending, its value and timeout are replaced.
    #[inline]
    pub fn schedule(&mut self, key: K, when: impl Into<When>, value: V) -> Scheduled<V> {
        self.insert(key, when.into(), value, IfPending::Replace)
    }

    /// Like `schedule`, but a key that is pending is kept as it is.
    #[inline]
    pub fn schedule_if_absent(&mut self, key: K, when: impl Into<When>, value: V) -> Scheduled<V> {
        self.insert(key, when.into(), value, IfPending::Keep)
    }

    #[inline]
    fn insert(&mut self, key: K, when: When, value: V, if_pending: IfPending) -> Scheduled<V> {
        let (deadline, timeout) = self.clock.deadline_and_timeout(when);
        self.notify(deadline);
        self.timers
            .insert(key, deadline, timeout, value, if_pending)
            .0
    }

    /// Restarts the delay that the key was scheduled with. Returns `false` if it is not pending.
    #[inline]
    pub fn refresh<Q>(&mut self, key: &Q) -> bool
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let deadline = self.timers.restart(key, self.clock.now());
        deadline.map(|deadline| self.notify(deadline)).is_some()
    }

    /// Moves the key's deadline, and keeps its delay for later refreshes. Returns `false` if it is
    /// not pending.
    #[inline]
    pub fn reschedule<Q>(&mut self, key: &Q, when: impl Into<When>) -> bool
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let deadline = self.clock.deadline(when.into());
        self.notify(deadline);
        self.timers.reschedule(key, deadline)
    }

    /// Takes a pending key's value back.
    #[inline]
    pub fn cancel<Q>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        self.timers.cancel(key)
    }

    /// The key that comes first, and its deadline.
    pub fn peek(&mut self) -> Option<(&K, Instant)> {
        self.timers
            .peek()
            .map(|(key, deadline)| (key, self.clock.instant_of(deadline)))
    }

    /// Whether the key is pending.
    pub fn contains_key<Q>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        self.timers.contains_key(key)
    }

    /// A pending key's value.
    pub fn get<Q>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        self.timers.get(key)
    }

    /// A pending key's value, to change in place.
    pub fn get_mut<Q>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        self.timers.get_mut(key)
    }

    /// A pending key's deadline.
    pub fn deadline<Q>(&self, key: &Q) -> Option<Instant>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        self.timers
            .deadline(key)
            .map(|deadline| self.clock.instant_of(deadline))
    }

    /// Every key with its deadline and value, in no promised order.
    pub fn iter(&self) -> impl Iterator<Item = (&K, Instant, &V)> {
        let entries = self.timers.iter();
        entries.map(|(key, deadline, value)| (key, self.clock.instant_of(deadline), value))
    }
}

// Items are never pinned.
impl<S> Unpin for TimerStream<S> {}

impl<S: Timetable> futures_core::Stream for TimerStream<S> {
    type Item = Delivery<S::Item>;

    #[inline]
    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.get_mut().poll_due(cx).map(Some)
    }
}

impl<S: Timetable> futures_core::FusedStream for TimerStream<S> {
    fn is_terminated(&self) -> bool {
        false
    }
}

impl<S: Timetable> Default for TimerStream<S> {
    fn default() -> Self {
        Self::new()
    }
}

impl<S: Timetable> fmt::Debug for TimerStream<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TimerStream")
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}
