use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};
use std::{fmt, mem};

use super::{Task, TaskError};
use crate::Handle;
use crate::drivers::sync::{Lock, Parker};

/// The result of a task, to wait for on a thread or to `.await` on any runtime. Dropping it does
/// not cancel the task.
pub struct TaskResult<R> {
    handle: Handle,
    slot: Arc<Lock<Slot<R>>>,
}

enum Slot<R> {
    Awaited(Option<Waker>),
    Filled(Result<R, TaskError>),
}

impl<R> TaskResult<R> {
    /// Wraps `closure` in a task that reports to the result, and passes that to `schedule`.
    pub(super) fn of(
        closure: impl FnOnce() -> R + Send + 'static,
        panics: Arc<AtomicU64>,
        schedule: impl FnOnce(Task) -> Handle,
    ) -> TaskResult<R>
    where
        R: Send + 'static,
    {
        let slot = Arc::new(Lock::new(Slot::Awaited(None)));
        let mut reporter = Reporter(Some(Arc::clone(&slot)));
        let task = Task::new(
            move || match panic::catch_unwind(AssertUnwindSafe(closure)) {
                Ok(value) => reporter.report(Ok(value)),
                Err(payload) => {
                    panics.fetch_add(1, Relaxed);
                    reporter.report(Err(TaskError::Panicked(message_of(&*payload))));
                }
            },
        );
        TaskResult {
            handle: schedule(task),
            slot,
        }
    }

    /// The handle to cancel or reschedule the task with.
    pub fn handle(&self) -> Handle {
        self.handle
    }

    /// Blocks until the task has run or been cancelled.
    pub fn wait(mut self) -> Result<R, TaskError> {
        loop {
            match self.wait_timeout(Duration::MAX) {
                Ok(result) => return result,
                Err(unfinished) => self = unfinished,
            }
        }
    }

    /// Like [`wait`](Self::wait), for at most `timeout` of real time.
    ///
    /// # Errors
    ///
    /// Hands itself back if the task has not finished by then.
    pub fn wait_timeout(self, timeout: Duration) -> Result<Result<R, TaskError>, Self> {
        let (start, parker) = (Instant::now(), Parker::current());
        let waker = Waker::from(Arc::clone(&parker));
        loop {
            if let Poll::Ready(result) = self.take(&waker) {
                return Ok(result);
            }
            match timeout.saturating_sub(start.elapsed()) {
                Duration::ZERO => return Err(self),
                left => parker.park(Some(left)),
            }
        }
    }

    fn take(&self, waker: &Waker) -> Poll<Result<R, TaskError>> {
        let awaited = Slot::Awaited(Some(waker.clone()));
        let before = mem::replace(&mut *self.slot.lock(), awaited);
        match before {
            Slot::Filled(result) => Poll::Ready(result),
            Slot::Awaited(_) => Poll::Pending,
        }
    }
}

impl<R> Future for TaskResult<R> {
    type Output = Result<R, TaskError>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.take(cx.waker())
    }
}

impl<R> fmt::Debug for TaskResult<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskResult")
            .field("handle", &self.handle)
            .finish_non_exhaustive()
    }
}

/// Fills the slot once: with the task's result, or as cancelled if the task is dropped unrun.
struct Reporter<R>(Option<Arc<Lock<Slot<R>>>>);

impl<R> Reporter<R> {
    fn report(&mut self, result: Result<R, TaskError>) {
        let Some(slot) = self.0.take() else { return };
        let before = mem::replace(&mut *slot.lock(), Slot::Filled(result));
        if let Slot::Awaited(Some(waker)) = before {
            waker.wake();
        }
    }
}

impl<R> Drop for Reporter<R> {
    fn drop(&mut self) {
        self.report(Err(TaskError::Cancelled));
    }
}

fn message_of(payload: &(dyn Any + Send)) -> String {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    let literal = payload.downcast_ref::<&str>().copied();
    formatted.or(literal).unwrap_or("(not a string)").to_owned()
}
