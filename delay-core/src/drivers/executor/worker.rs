//! The life of one thread: run what is due, sleep, and retire.

use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::ExecutorBackend;
use super::jobs::{Periodic, Run};
use super::pool::{Locked, Pool};
use crate::drivers::sleepers::Ticket;
use crate::drivers::sync::{Parker, thread};
use crate::{Backend, Time};

struct Worker<'a, B: Backend> {
    pool: &'a Arc<Pool<B>>,
    parker: Arc<Parker>,
    /// Its place in line and when it took it, while it has nothing to run.
    idle: Option<(Ticket, Time)>,
}

pub(super) fn work<B: ExecutorBackend>(pool: &Arc<Pool<B>>) {
    tighten_timer_slack();
    let mut worker = Worker {
        pool,
        parker: Parker::current(),
        idle: None,
    };
    loop {
        let mut locked = pool.lock();
        if !worker.can_stand_by(&mut locked) {
            while let Some(run) = worker.take_due(&mut locked) {
                drop(locked);
                worker.run(run);
                locked = pool.lock();
                locked.state.running -= 1;
                if locked.state.is_empty() {
                    locked.state.empty_since = pool.clock.now();
                }
            }
        }
        let Some(until) = worker.join_line(&mut locked) else {
            return worker.retire(&mut locked);
        };
        drop(locked);
        pool.clock.sleep(&worker.parker, until);
    }
}

impl<B: ExecutorBackend> Worker<'_, B> {
    /// Whether the threads that are running tasks need no help yet.
    fn can_stand_by(&self, locked: &mut Locked<'_, B>) -> bool {
        let state = &mut *locked.state;
        state.last_read = self.pool.clock.now();
        state.running > 0
            && state
                .pace
                .is_keeping_up(state.last_read, state.jobs.next_look())
    }

    /// Takes one task at a time, so that a slow one holds up no other and the rest can still be
    /// cancelled. Before it runs, another thread is found to watch those.
    #[inline]
    fn take_due(&mut self, locked: &mut Locked<'_, B>) -> Option<Run> {
        let state = &mut *locked.state;
        let run = state
            .jobs
            .take_due(&self.pool.clock, &mut state.last_read)?;
        state.running += 1;
        state.pace.count_delivery();
        let more_to_come = state.jobs.has_deadlines();
        if let Some((ticket, _)) = self.idle.take() {
            if more_to_come {
                let next = || state.jobs.first_deadline();
                state.idle_workers.hand_to_deputy(ticket, next);
            }
            state
                .idle_workers
                .leave(ticket, more_to_come, &mut locked.wakes);
        }
        if more_to_come {
            locked
                .keep_a_thread_free()
                .expect("this thread is in the pool");
        }
        Some(run)
    }

    /// Returns the time to sleep until, or `None` if this thread is no longer needed.
    fn join_line(&mut self, locked: &mut Locked<'_, B>) -> Option<Time> {
        let now = locked.state.last_read;
        let next = if locked.state.jobs.has_deadlines() {
            let next = locked.state.jobs.next_look();
            locked.state.pace.wakeup(&self.pool.clock, now, next)
        } else {
            Some(locked.retirement()).filter(|&retirement| retirement > now)?
        };
        let state = &mut *locked.state;
        let (ticket, idle_since) = *self
            .idle
            .get_or_insert_with(|| (state.idle_workers.ticket(), now));
        let until = state
            .idle_workers
            .sleep(ticket, Arc::clone(&self.parker).into(), next);

        if until < Time::MAX {
            return Some(until);
        }

        let config = &self.pool.config;
        let retirement = if state.threads > config.min_threads.max(1) {
            Some(idle_since + config.keep_alive).filter(|&retirement| retirement > now)?
        } else {
            Time::MAX
        };
        // Two threads that take the deadlines in turn need not wake each other to keep the watch.
        if !state.idle_workers.has_deputy() && !state.pace.is_heavy() {
            let second = state.jobs.second_deadline();
            if second < retirement {
                state.idle_workers.deputize(ticket, second);
                return Some(second);
            }
        }
        Some(retirement)
    }

    fn retire(&mut self, locked: &mut Locked<'_, B>) {
        let state = &mut *locked.state;
        if let Some((ticket, _)) = self.idle.take() {
            state.idle_workers.leave(ticket, false, &mut locked.wakes);
        }
        if !state.jobs.has_deadlines() {
            // Those that `min_threads` kept have no alarm of their own.
            state.idle_workers.wake_all(&mut locked.wakes);
        }
        if !state.shut_down {
            let this_thread = thread::current().id();
            state
                .join_handles
                .retain(|handle| handle.thread().id() != this_thread);
        }
        state.threads -= 1;
        if state.threads == 0 {
            state.jobs.shrink_to_fit();
            state.join_handles.shrink_to_fit();
            state.joiners.wake_all(&mut locked.wakes);
        }
    }

    #[inline]
    fn run(&self, run: Run) {
        match run {
            Run::Once(task) => self.contain_panic(|| task.run()),
            Run::Periodic(periodic, deadline) => self.run_periodic(periodic, deadline),
        }
    }

    fn run_periodic(&self, mut periodic: Box<Periodic>, deadline: Time) {
        let started = self.pool.clock.now();
        self.contain_panic(&mut periodic.closure);
        let next = periodic
            .repeat
            .next(deadline, started, self.pool.clock.now());
        let mut locked = self.pool.lock();
        match locked.state.jobs.put_back(periodic, next) {
            Ok(deadline) => locked
                .state
                .idle_workers
                .notify(deadline, &mut locked.wakes),
            Err(cancelled) => {
                drop(locked);
                self.contain_panic(|| drop(cancelled));
            }
        }
    }

    /// The panic hook has already reported a panic by the time it is caught here.
    #[inline]
    fn contain_panic(&self, user_code: impl FnOnce()) {
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(user_code)) {
            self.pool.panics.fetch_add(1, Relaxed);
            // The payload's own `Drop` may panic.
            mem::forget(panic::catch_unwind(AssertUnwindSafe(|| drop(payload))));
        }
    }
}

/// Linux lets a thread's timeouts run 50 µs late by default, which would be most of a task's
/// lateness. A refusal only leaves that default.
fn tighten_timer_slack() {
    #[cfg(all(target_os = "linux", not(miri)))]
    // SAFETY: this option takes one integer, reads no memory, and affects only the calling thread.
    unsafe {
        libc::prctl(libc::PR_SET_TIMERSLACK, 1 as libc::c_ulong);
    }
}
