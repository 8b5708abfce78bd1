mod by_handle;
mod by_key;
#[cfg(feature = "tokio")]
mod crowd;
mod error;
mod recv;
mod signal;
mod state;
#[cfg(feature = "tokio")]
mod tasks;
mod wait;
mod waiters;

use std::fmt;
use std::sync::Arc;

pub use error::{RecvError, RecvTimeoutError, ScheduleError, TryRecvError};
pub use signal::DueSignal;

use super::clock::Clock;
use super::timetable::{ByHandle, Timetable};
use super::{DelayMap, Delivery, ManualClock};
use state::Shared;

/// A queue for many producers and consumers, whose items are named by [`Handle`](crate::Handle).
pub type DelayQueue<B, T> = Queue<ByHandle<B, T>>;

/// A queue for many producers and consumers, whose items are named by key. It delivers
/// `(key, value)`.
pub type KeyedDelayQueue<B, K, V> = Queue<DelayMap<B, K, V>>;

/// The type behind [`DelayQueue`] and [`KeyedDelayQueue`].
///
/// Clones are the same queue, and any of them may schedule or receive, from a thread or (with the
/// `tokio` feature) a task. Each item goes to one consumer. The queue has no thread of its own.
/// An empty queue waits; only [`close`](Self::close) ends it.
///
/// ```
/// use delay_heap::DelayQueue;
/// use std::{thread, time::Duration};
///
/// let queue = DelayQueue::new();
/// let consumer = thread::spawn({
///     let queue = queue.clone();
///     move || queue.iter().map(|due| due.item).collect::<Vec<_>>()
/// });
/// queue.schedule(Duration::from_millis(1), "first")?;
/// queue.schedule(Duration::from_millis(20), "second")?;
/// queue.close();
///
/// assert_eq!(consumer.join().unwrap(), ["first", "second"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Queue<S> {
    shared: Arc<Shared<S>>,
}

impl<S: Timetable> Queue<S> {
    /// An empty queue with no limit on its length.
    pub fn new() -> Self {
        Self::on(Clock::ambient(), None)
    }

    /// An empty queue that holds at most `capacity` items, due or not.
    ///
    /// # Panics
    ///
    /// If `capacity` is zero.
    #[track_caller]
    pub fn bounded(capacity: usize) -> Self {
        Self::on(Clock::ambient(), Some(capacity))
    }

    /// An empty queue on a manual clock, bounded if there is a `capacity`.
    ///
    /// # Panics
    ///
    /// If `capacity` is zero.
    #[track_caller]
    pub fn with_clock(clock: &ManualClock, capacity: Option<usize>) -> Self {
        Self::on(Clock::manual(clock), capacity)
    }

    #[track_caller]
    fn on(clock: Clock, capacity: Option<usize>) -> Self {
        assert!(capacity != Some(0), "a queue's capacity must be at least 1");
        Queue {
            shared: Arc::new(Shared::new(clock, capacity)),
        }
    }

    /// Refuses new items from now on. Pending ones are still delivered at their deadlines, and can
    /// be cancelled, rescheduled or [drained](Self::drain). When none with a deadline is left,
    /// receiving fails.
    pub fn close(&self) {
        self.shared.lock().close();
    }

    /// Whether [`close`](Self::close) has been called.
    pub fn is_closed(&self) -> bool {
        self.shared.lock().state.closed
    }

    /// Hands back every item, due or not, in delivery order, and frees the memory. Other callers
    /// do not wait for the sorting.
    pub fn drain(&self) -> Vec<Delivery<S::Item>> {
        let all = self.shared.take_timers().take_all();
        all.into_iter()
            .map(|due| self.shared.clock.deliver(due))
            .collect()
    }

    /// Drops every item and frees the memory, outside the lock: other callers do not wait for it, and
    /// an item's `Drop` may use the queue.
    pub fn clear(&self) {
        drop(self.shared.take_timers());
    }

    /// How many items are pending, due or not.
    pub fn len(&self) -> usize {
        self.shared.lock().state.timers.len()
    }

    /// Whether nothing is pending.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The most items that the queue holds, if it is bounded.
    pub fn capacity(&self) -> Option<usize> {
        self.shared.capacity
    }

    /// Allocates for `additional` more items, so that scheduling them does not pause to grow.
    pub fn reserve(&self, additional: usize) {
        self.shared.lock().state.timers.reserve(additional);
    }

    /// Frees what memory it can. Handles stay valid.
    pub fn shrink_to_fit(&self) {
        self.shared.lock().state.timers.shrink_to_fit();
    }
}

impl<S> Clone for Queue<S> {
    fn clone(&self) -> Self {
        Queue {
            shared: Arc::clone(&self.shared),
        }
    }
}

impl<S: Timetable> Default for Queue<S> {
    fn default() -> Self {
        Self::new()
    }
}

impl<S: Timetable> fmt::Debug for Queue<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue")
            .field("len", &self.len())
            .field("capacity", &self.capacity())
            .field("closed", &self.is_closed())
            .finish()
    }
}
