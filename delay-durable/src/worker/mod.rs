//! A worker: runs a handler on each due message, and settles it by the result.

mod failure;
mod lanes;
mod prefetch;
mod run;

use std::future::pending;
use std::time::Duration;

use crate::{Entry, Error, Queue, Result, Retry};
pub use failure::Failure;

/// Runs an async handler on a queue's messages as they fall due.
///
/// `Ok` acks a message. An error or a panic retries it, and after the last attempt moves it to dead
/// letters. Leases are extended while a handler runs, and an outage of the store is waited out.
///
/// ```no_run
/// # async fn run(queue: delay_durable::Queue, stop: impl Future<Output = ()>) -> delay_durable::Result<()> {
/// let handler = |entry: delay_durable::Entry| async move {
///     let order: u64 = entry.json()?;
///     println!("order {order} was not paid in time");
///     Ok(())
/// };
/// queue.worker().concurrency(8).run_until(stop, handler).await
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use = "a worker does nothing until it is run"]
pub struct Worker {
    queue: Queue,
    concurrency: usize,
    grace: Duration,
}

impl Queue {
    /// A worker for this queue, with this handle's lease and retry policy.
    pub fn worker(&self) -> Worker {
        Worker {
            queue: self.clone(),
            concurrency: 1,
            grace: Duration::MAX,
        }
    }
}

impl Worker {
    /// The most handlers that run at once. The default is one, which keeps the order of delivery.
    pub fn concurrency(mut self, concurrency: usize) -> Self {
        self.concurrency = concurrency;
        self
    }

    /// How soon this worker's messages go to another if it dies. Handlers may run for longer.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.queue.lease = lease;
        self
    }

    /// How often, and how soon, a failed message is tried again.
    pub fn retry(mut self, retry: Retry) -> Self {
        self.queue.retry = retry;
        self
    }

    /// Sets only the [`Retry::max_attempts`] of the retry policy.
    pub fn max_attempts(mut self, max_attempts: u32) -> Self {
        self.queue.retry.max_attempts = max_attempts;
        self
    }

    /// How long shutdown waits for running handlers, before it drops them and counts each as a
    /// failed attempt. By default it waits until they end.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.grace = grace;
        self
    }

    /// Works until the store fails in a way that waiting cannot cure.
    ///
    /// Dropping the future stops the handlers, and leaves their leases to expire.
    pub async fn run<H, F>(self, handler: H) -> Result<()>
    where
        H: Fn(Entry) -> F + Send + Sync + 'static,
        F: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        self.run_until(pending::<()>(), handler).await
    }

    /// Works until `shutdown` completes. Then it gives back the messages that it has not started,
    /// without using an attempt, lets running handlers finish, and stores their results.
    pub async fn run_until<H, F>(self, shutdown: impl Future, handler: H) -> Result<()>
    where
        H: Fn(Entry) -> F + Send + Sync + 'static,
        F: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        if self.concurrency == 0 {
            return Err(Error::Invalid("the concurrency must be at least 1".into()));
        }
        run::run(self, shutdown, handler).await
    }
}
