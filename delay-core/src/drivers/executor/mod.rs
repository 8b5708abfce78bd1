mod builder;
mod error;
mod jobs;
mod pool;
mod repeat;
mod result;
mod shutdown;
mod task;
mod worker;

use std::any::Any;
use std::fmt;
use std::sync::{Arc, OnceLock};

pub use builder::ExecutorBuilder;
pub use error::{ExecutorError, TaskError};
pub use repeat::{Missed, Repeat};
pub use result::TaskResult;
pub use shutdown::Shutdown;
pub use task::Task;

use crate::{Backend, Handle, When};
use jobs::Job;
use pool::Pool;

/// A [`Backend`] whose scheduler can move between threads. Every such backend has this trait.
pub trait ExecutorBackend: Backend<Scheduler<Job>: Send> {}

impl<B: Backend<Scheduler<Job>: Send>> ExecutorBackend for B {}

/// Runs closures at their deadlines, on a pool that holds no thread while it is idle.
///
/// Threads start with the first task, grow while all are busy, and retire when they are not needed.
/// A task that panics is reported by the panic hook and counted, and harms no other.
///
/// Clones are the same executor. Dropping the last one is a [`shutdown`](Self::shutdown) that
/// nobody joins.
///
/// ```
/// use delay_heap::Executor;
/// use std::time::Duration;
///
/// let executor = Executor::new();
/// let reminder = executor.schedule(Duration::from_secs(60), || println!("still there?"))?;
/// let answer = executor.schedule_with_result(Duration::from_millis(5), || 6 * 7)?;
///
/// assert_eq!(answer.wait()?, 42);
/// assert!(executor.cancel(reminder));
/// executor.shutdown().join();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Executor<B: ExecutorBackend> {
    owner: Arc<Owner<B>>,
}

/// Shared by the user's clones alone; workers hold the pool itself.
struct Owner<B: ExecutorBackend>(Arc<Pool<B>>);

impl<B: ExecutorBackend> Drop for Owner<B> {
    fn drop(&mut self) {
        self.0.shut_down();
    }
}

/// An executor's state at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExecutorStats {
    /// Tasks that wait for their deadline or for a thread.
    pub pending: usize,
    /// Tasks that are running.
    pub running: usize,
    /// Threads in the pool.
    pub threads: usize,
    /// How often the pool has gone from no thread to one.
    pub activations: u64,
    /// How many runs have panicked.
    pub panics: u64,
}

impl<B: ExecutorBackend> Executor<B> {
    /// An executor with the defaults of [`ExecutorBuilder`].
    pub fn new() -> Self {
        Self::builder().build()
    }

    /// Configures an executor.
    pub fn builder() -> ExecutorBuilder<B> {
        ExecutorBuilder::new()
    }

    /// The process's shared executor for this backend, with the defaults.
    pub fn global() -> &'static Self {
        // A static cannot be generic, so this is a list with an entry for each backend in use.
        struct Entry(Box<dyn Any + Send + Sync>, OnceLock<Box<Entry>>);
        static FIRST: OnceLock<Box<Entry>> = OnceLock::new();

        let mut next = &FIRST;
        loop {
            let entry =
                next.get_or_init(|| Box::new(Entry(Box::new(Self::new()), OnceLock::new())));
            match entry.0.downcast_ref() {
                Some(executor) => return executor,
                None => next = &entry.1,
            }
        }
    }

    fn on(pool: Arc<Pool<B>>) -> Self {
        Executor {
            owner: Arc::new(Owner(pool)),
        }
    }

    #[inline]
    fn pool(&self) -> &Arc<Pool<B>> {
        &self.owner.0
    }

    /// Runs `closure` once, at `when`.
    ///
    /// # Errors
    ///
    /// Hands the closure back if the executor is shut down, or has no thread and cannot start one.
    #[inline]
    pub fn schedule<F>(&self, when: impl Into<When>, closure: F) -> Result<Handle, ExecutorError<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        let deadline = self.pool().clock.deadline(when.into());
        self.pool().schedule(deadline, closure, |jobs, closure| {
            jobs.add_once(deadline, Task::new(closure))
        })
    }

    /// Like [`schedule`](Self::schedule), and gives a way to wait for what the closure returns.
    pub fn schedule_with_result<F, R>(
        &self,
        when: impl Into<When>,
        closure: F,
    ) -> Result<TaskResult<R>, ExecutorError<F>>
    where
        F: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        let deadline = self.pool().clock.deadline(when.into());
        let panics = Arc::clone(&self.pool().panics);
        self.pool().schedule(deadline, closure, |jobs, closure| {
            TaskResult::of(closure, panics, |task| jobs.add_once(deadline, task))
        })
    }

    /// Runs `closure` again and again, until it is cancelled or the executor shuts down. `repeat`
    /// is a period or a [`Repeat`]. The handle stays valid from run to run.
    ///
    /// # Errors
    ///
    /// As [`schedule`](Self::schedule), and if the period is zero.
    pub fn schedule_every<F>(
        &self,
        repeat: impl Into<Repeat>,
        closure: F,
    ) -> Result<Handle, ExecutorError<F>>
    where
        F: FnMut() + Send + 'static,
    {
        let repeat = repeat.into();
        if repeat.period.is_zero() {
            return Err(ExecutorError::ZeroPeriod(closure));
        }
        let first = self.pool().clock.deadline(repeat.first);
        self.pool().schedule(first, closure, |jobs, closure| {
            jobs.add_periodic(first, repeat, Box::new(closure))
        })
    }

    /// Drops a task, and returns `true` if that stopped it: a one-shot task will not run, and a
    /// periodic one finishes a run that is under way and gets no other.
    #[inline]
    pub fn cancel(&self, handle: Handle) -> bool {
        self.pool().cancel(handle)
    }

    /// Moves a task's next run; a periodic task repeats from there.
    ///
    /// Returns `false`, and changes nothing, if the handle is stale, or if the task was scheduled
    /// for never and the system refuses the first thread.
    #[inline]
    pub fn reschedule(&self, handle: Handle, when: impl Into<When>) -> bool {
        self.pool()
            .reschedule(handle, self.pool().clock.deadline(when.into()))
    }

    /// How many tasks and threads there are.
    pub fn stats(&self) -> ExecutorStats {
        self.pool().stats()
    }

    /// Refuses new tasks and stops periodic ones, without blocking. One-shot tasks still run at
    /// their deadlines, unless they are taken back through the result, which can also be joined.
    pub fn shutdown(&self) -> Shutdown<B> {
        self.pool().shut_down();
        Shutdown {
            pool: Arc::clone(self.pool()),
        }
    }
}

impl<B: ExecutorBackend> Clone for Executor<B> {
    fn clone(&self) -> Self {
        Executor {
            owner: Arc::clone(&self.owner),
        }
    }
}

impl<B: ExecutorBackend> Default for Executor<B> {
    fn default() -> Self {
        Self::new()
    }
}

impl<B: ExecutorBackend> fmt::Debug for Executor<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Executor").field(&self.stats()).finish()
    }
}
