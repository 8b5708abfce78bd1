use std::sync::Arc;
use std::time::Duration;
use std::{fmt, mem};

use super::pool::Pool;
use super::{ExecutorBackend, Task};
use crate::Delivery;
use crate::drivers::sync::{Parker, thread};

/// An executor that has been shut down. Dropping this neither blocks nor stops a task.
pub struct Shutdown<B: ExecutorBackend> {
    pub(super) pool: Arc<Pool<B>>,
}

impl<B: ExecutorBackend> Shutdown<B> {
    /// Hands back the one-shot tasks that have not started, in order of deadline.
    pub fn take_pending(&self) -> Vec<Delivery<Task>> {
        self.pool
            .take_pending()
            .into_iter()
            .map(|due| self.pool.clock.deliver(due))
            .collect()
    }

    /// Blocks until every task with a deadline has run and every thread has ended.
    ///
    /// A task cannot wait for its own end, so inside one of this executor's tasks it returns at
    /// once.
    pub fn join(&self) {
        self.join_timeout(Duration::MAX);
    }

    /// Like [`join`](Self::join), for at most `timeout`. Returns whether the threads have ended.
    pub fn join_timeout(&self, timeout: Duration) -> bool {
        let (clock, parker) = (&self.pool.clock, Parker::current());
        let give_up = clock.now() + timeout;
        let this_thread = thread::current().id();
        let mut locked = self.pool.lock();
        if locked
            .state
            .join_handles
            .iter()
            .any(|handle| handle.thread().id() == this_thread)
        {
            return false;
        }
        let ticket = locked.state.joiners.ticket();
        while locked.state.threads > 0 {
            if clock.now() >= give_up {
                locked.state.joiners.leave(ticket, false, &mut locked.wakes);
                return false;
            }
            locked
                .state
                .joiners
                .sleep(ticket, Arc::clone(&parker).into(), give_up);
            drop(locked);
            clock.sleep(&parker, give_up);
            locked = self.pool.lock();
        }
        let retired = mem::take(&mut locked.state.join_handles);
        drop(locked);
        for thread in retired {
            thread
                .join()
                .expect("a worker contains the panics of its tasks");
        }
        true
    }
}

impl<B: ExecutorBackend> fmt::Debug for Shutdown<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Shutdown").field(&self.pool.stats()).finish()
    }
}
