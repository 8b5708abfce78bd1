//! What an executor's clones and workers share, and the changes that callers make to it.
//!
//! Starting and retiring threads are decided under the lock that guards the jobs, which keeps this
//! invariant: while some job has a deadline, a thread exists that is not running a task, unless the
//! pool is at its maximum or the system has refused one.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::jobs::Jobs;
use super::{ExecutorBackend, ExecutorError, ExecutorStats, Task, worker};
use crate::drivers::clock::Clock;
use crate::drivers::pace::Pace;
use crate::drivers::sleepers::{Line, Turn, Wakes};
use crate::drivers::sync::{Lock, MutexGuard, thread};
use crate::{Backend, Due, Handle, Time};

#[derive(Debug)]
pub(super) struct Config {
    pub min_threads: usize,
    pub max_threads: usize,
    pub keep_alive: Duration,
    pub thread_name: String,
    pub stack_size: Option<usize>,
}

pub(super) struct Pool<B: Backend> {
    pub config: Config,
    pub clock: Clock,
    /// Shared with tasks that report a result, which count their panic before they report it.
    pub panics: Arc<AtomicU64>,
    state: Lock<State<B>>,
}

pub(super) struct State<B: Backend> {
    pub jobs: Jobs<B>,
    pub last_read: Time,
    pub pace: Pace,
    pub idle_workers: Line,
    /// Threads that have been started and have not yet decided to retire.
    pub threads: usize,
    pub running: usize,
    /// When the pool last ran out of work.
    pub empty_since: Time,
    pub shut_down: bool,
    /// Of the threads that are working, and those that have retired since shutdown.
    pub join_handles: Vec<thread::JoinHandle<()>>,
    pub joiners: Line,
    activations: u64,
}

impl<B: Backend> State<B> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.running == 0 && !self.jobs.has_deadlines()
    }
}

/// The locked pool. Fields drop in order, so sleepers are woken just after the unlock.
pub(super) struct Locked<'a, B: Backend> {
    pub state: MutexGuard<'a, State<B>>,
    pub wakes: Wakes,
    pub pool: &'a Arc<Pool<B>>,
}

impl<B: ExecutorBackend> Pool<B> {
    pub fn new(config: Config, clock: Clock) -> Arc<Pool<B>> {
        let state = State {
            jobs: Jobs::new(),
            last_read: Time::ZERO,
            pace: Pace::default(),
            idle_workers: Line::new(Turn::Newest),
            threads: 0,
            running: 0,
            empty_since: Time::ZERO,
            shut_down: false,
            join_handles: Vec::new(),
            joiners: Line::new(Turn::Oldest),
            activations: 0,
        };
        Arc::new(Pool {
            config,
            clock,
            panics: Arc::default(),
            state: Lock::new(state),
        })
    }

    #[inline]
    pub fn lock<'a>(self: &'a Arc<Self>) -> Locked<'a, B> {
        Locked {
            state: self.state.lock(),
            wakes: Wakes::default(),
            pool: self,
        }
    }

    /// Passes `closure` to `add` once it is certain to run, or hands it back.
    #[inline]
    pub fn schedule<F, R>(
        self: &Arc<Self>,
        deadline: Time,
        closure: F,
        add: impl FnOnce(&mut Jobs<B>, F) -> R,
    ) -> Result<R, ExecutorError<F>> {
        let mut locked = self.lock();
        if locked.state.shut_down {
            return Err(ExecutorError::ShutDown(closure));
        }
        match locked.watch(deadline) {
            Ok(()) => Ok(add(&mut locked.state.jobs, closure)),
            Err(cause) => Err(ExecutorError::NoThread(closure, cause)),
        }
    }

    #[inline]
    pub fn cancel(self: &Arc<Self>, handle: Handle) -> bool {
        let cancelled = self.lock().withdraw(|jobs| jobs.cancel(handle));
        cancelled.is_some()
    }

    #[inline]
    pub fn reschedule(self: &Arc<Self>, handle: Handle, deadline: Time) -> bool {
        let mut locked = self.lock();
        let accepted = locked.state.jobs.contains(handle) && locked.watch(deadline).is_ok();
        if accepted {
            locked.withdraw(|jobs| jobs.reschedule(handle, deadline));
        }
        accepted
    }

    pub fn shut_down(self: &Arc<Self>) {
        let mut locked = self.lock();
        locked.state.shut_down = true;
        let _periodic = locked.state.jobs.cancel_periodic();
        locked.state.idle_workers.wake_all(&mut locked.wakes);
        drop(locked);
    }

    pub fn take_pending(self: &Arc<Self>) -> Vec<Due<Task>> {
        self.lock().withdraw(Jobs::take_all)
    }

    pub fn stats(self: &Arc<Self>) -> ExecutorStats {
        let state = self.state.lock();
        ExecutorStats {
            pending: state.jobs.pending(),
            running: state.running,
            threads: state.threads,
            activations: state.activations,
            panics: self.panics.load(Relaxed),
        }
    }
}

impl<B: ExecutorBackend> Locked<'_, B> {
    /// Makes sure that a thread will look at the jobs by `deadline`, or as soon as one is free.
    #[inline]
    fn watch(&mut self, deadline: Time) -> io::Result<()> {
        if deadline < Time::MAX {
            self.state.idle_workers.notify(deadline, &mut self.wakes);
            self.keep_a_thread_free()?;
        }
        Ok(())
    }

    /// Fails only if the pool is left with no thread at all.
    #[inline]
    pub fn keep_a_thread_free(&mut self) -> io::Result<()> {
        while self.needs_thread() {
            if let Err(cause) = self.start_thread() {
                return if self.state.threads == 0 {
                    Err(cause)
                } else {
                    Ok(())
                };
            }
        }
        Ok(())
    }

    #[inline]
    fn needs_thread(&self) -> bool {
        let (config, threads) = (&self.pool.config, self.state.threads);
        threads < config.min_threads
            || (threads == self.state.running && threads < config.max_threads)
    }

    #[cold]
    fn start_thread(&mut self) -> io::Result<()> {
        let config = &self.pool.config;
        let mut builder = thread::Builder::new().name(config.thread_name.clone());
        if let Some(bytes) = config.stack_size {
            builder = builder.stack_size(bytes);
        }
        let pool = Arc::clone(self.pool);
        let join_handle = builder.spawn(move || worker::work(&pool))?;
        let state = &mut *self.state;
        state.join_handles.push(join_handle);
        state.activations += u64::from(state.threads == 0);
        state.threads += 1;
        Ok(())
    }

    /// Makes a change that may remove the last deadline, and if so starts the count to retirement.
    #[inline]
    fn withdraw<R>(&mut self, change: impl FnOnce(&mut Jobs<B>) -> R) -> R {
        let had_deadlines = self.state.jobs.has_deadlines();
        let result = change(&mut self.state.jobs);
        if had_deadlines && !self.state.jobs.has_deadlines() {
            self.state.empty_since = self.pool.clock.now();
            let retirement = self.retirement();
            self.state.idle_workers.notify(retirement, &mut self.wakes);
        }
        // Tasks for never grow the buffers too, and have no thread to free them as it retires.
        if self.state.threads == 0 && self.state.jobs.pending() == 0 {
            self.state.jobs.shrink_to_fit();
        }
        result
    }

    /// When every idle thread retires, given that no job has a deadline.
    pub fn retirement(&self) -> Time {
        if self.state.shut_down {
            Time::ZERO
        } else if self.state.running == 0 {
            self.state.empty_since + self.pool.config.keep_alive
        } else {
            Time::MAX
        }
    }
}
