//! The worker, with a plain function as its handler.

use std::future::pending;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::task::spawn_blocking;

use super::{Queue, Runtime};
use crate::{Entry, Error, Failure, Result, Retry};

/// The blocking form of [`crate::Worker`]. Each running handler has a thread, and may block.
///
/// A thread cannot be stopped, so there is no grace period: shutdown waits for running handlers.
///
/// ```no_run
/// # fn run(queue: delay_durable::blocking::Queue, stop: std::sync::mpsc::Receiver<()>) -> delay_durable::Result<()> {
/// queue.worker().concurrency(8).run_until(move || stop.recv(), |entry| {
///     println!("order {} was not paid in time", entry.json::<u64>()?);
///     Ok(())
/// })
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use = "a worker does nothing until it is run"]
pub struct Worker {
    inner: crate::Worker,
    runtime: Arc<Runtime>,
}

impl Queue {
    /// A worker for this queue, with this handle's lease and retry policy.
    pub fn worker(&self) -> Worker {
        Worker {
            inner: self.inner.worker(),
            runtime: self.runtime.clone(),
        }
    }
}

impl Worker {
    /// See [`crate::Worker::concurrency`].
    pub fn concurrency(mut self, concurrency: usize) -> Self {
        self.inner = self.inner.concurrency(concurrency);
        self
    }

    /// See [`crate::Worker::lease`].
    pub fn lease(mut self, lease: Duration) -> Self {
        self.inner = self.inner.lease(lease);
        self
    }

    /// See [`crate::Worker::retry`].
    pub fn retry(mut self, retry: Retry) -> Self {
        self.inner = self.inner.retry(retry);
        self
    }

    /// See [`crate::Worker::max_attempts`].
    pub fn max_attempts(mut self, max_attempts: u32) -> Self {
        self.inner = self.inner.max_attempts(max_attempts);
        self
    }

    /// Works until the store fails in a way that waiting cannot cure.
    pub fn run(
        self,
        handler: impl Fn(Entry) -> Result<(), Failure> + Send + Sync + 'static,
    ) -> Result<()> {
        self.work(pending::<()>(), handler)
    }

    /// Works until `shutdown`, which is called once on a thread of its own, returns. Then it stops
    /// as [`crate::Worker::run_until`] does.
    pub fn run_until<T>(
        self,
        shutdown: impl FnOnce() -> T + Send + 'static,
        handler: impl Fn(Entry) -> Result<(), Failure> + Send + Sync + 'static,
    ) -> Result<()> {
        let (returned, has_returned) = oneshot::channel();
        // Not in the runtime's pool, whose drop would wait for it after the worker has failed.
        std::thread::Builder::new()
            .spawn(move || {
                shutdown();
                returned.send(())
            })
            .map_err(Error::no_thread)?;
        self.work(has_returned, handler)
    }

    fn work(
        self,
        shutdown: impl Future,
        handler: impl Fn(Entry) -> Result<(), Failure> + Send + Sync + 'static,
    ) -> Result<()> {
        let handler = Arc::new(handler);
        let on_a_thread = move |entry| {
            let (handler, span) = (handler.clone(), tracing::Span::current());
            let thread = spawn_blocking(move || span.in_scope(|| handler(entry)));
            async {
                thread
                    .await
                    .unwrap_or_else(|error| resume_unwind(error.into_panic()))
            }
        };
        self.runtime
            .block_on(self.inner.run_until(shutdown, on_a_thread))
    }
}
