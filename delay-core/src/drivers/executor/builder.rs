use std::fmt;
use std::marker::PhantomData;
use std::sync::LazyLock;
use std::time::Duration;

use super::pool::{Config, Pool};
use super::{Executor, ExecutorBackend};
use crate::ManualClock;
use crate::drivers::clock::Clock;

/// Tasks may block, so even a small machine gets several threads. Counting cores reads files.
static DEFAULT_MAX_THREADS: LazyLock<usize> = LazyLock::new(|| {
    std::thread::available_parallelism()
        .map_or(1, usize::from)
        .max(8)
});

/// Configures an [`Executor`].
#[must_use]
pub struct ExecutorBuilder<B> {
    min_threads: usize,
    max_threads: Option<usize>,
    keep_alive: Duration,
    thread_name: String,
    stack_size: Option<usize>,
    clock: Option<ManualClock>,
    backend: PhantomData<fn() -> B>,
}

impl<B: ExecutorBackend> ExecutorBuilder<B> {
    pub(super) fn new() -> Self {
        ExecutorBuilder {
            min_threads: 0,
            max_threads: None,
            keep_alive: Duration::from_secs(1),
            thread_name: "delay-executor".to_owned(),
            stack_size: None,
            clock: None,
            backend: PhantomData,
        }
    }

    /// Threads to keep while there are tasks. An empty executor still goes down to none. Default: 0.
    pub fn min_threads(self, min_threads: usize) -> Self {
        Self {
            min_threads,
            ..self
        }
    }

    /// The most tasks that run at once. Default: the number of cores, but at least 8 and at least
    /// `min_threads`.
    pub fn max_threads(self, max_threads: usize) -> Self {
        Self {
            max_threads: Some(max_threads),
            ..self
        }
    }

    /// How long a thread that is not needed stays. Default: 1 s.
    pub fn keep_alive(self, keep_alive: Duration) -> Self {
        Self { keep_alive, ..self }
    }

    /// The name of every thread. Default: `delay-executor`.
    pub fn thread_name(self, name: impl Into<String>) -> Self {
        Self {
            thread_name: name.into(),
            ..self
        }
    }

    /// The stack size of every thread. Default: std's.
    pub fn stack_size(self, bytes: usize) -> Self {
        Self {
            stack_size: Some(bytes),
            ..self
        }
    }

    /// Measures deadlines and `keep_alive` on a manual clock.
    pub fn clock(self, clock: &ManualClock) -> Self {
        Self {
            clock: Some(clock.clone()),
            ..self
        }
    }

    /// Makes the executor. It starts no thread until its first task.
    ///
    /// # Panics
    ///
    /// If `max_threads` is zero or below `min_threads`, or the thread name contains a NUL.
    #[track_caller]
    pub fn build(self) -> Executor<B> {
        let Self {
            min_threads,
            keep_alive,
            thread_name,
            stack_size,
            ..
        } = self;
        let max_threads = self
            .max_threads
            .unwrap_or_else(|| min_threads.max(*DEFAULT_MAX_THREADS));
        assert!(
            max_threads >= min_threads.max(1),
            "max_threads ({max_threads}) must be at least 1 and at least min_threads ({min_threads})"
        );
        assert!(
            !thread_name.contains('\0'),
            "a thread name cannot contain a NUL"
        );
        let config = Config {
            min_threads,
            max_threads,
            keep_alive,
            thread_name,
            stack_size,
        };
        let clock = self
            .clock
            .as_ref()
            .map_or_else(Clock::system, Clock::manual);
        Executor::on(Pool::new(config, clock))
    }
}

impl<B> fmt::Debug for ExecutorBuilder<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExecutorBuilder")
            .field("min_threads", &self.min_threads)
            .field("max_threads", &self.max_threads)
            .field("keep_alive", &self.keep_alive)
            .finish_non_exhaustive()
    }
}
