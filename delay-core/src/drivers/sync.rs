//! Every primitive that the drivers block on. Under `--cfg loom` they are the model checker's.

use std::sync::{Arc, PoisonError, TryLockError};
use std::task::Wake;
use std::time::Duration;

#[cfg(loom)]
use loom::{sync::Condvar, sync::Mutex, thread_local};
#[cfg(loom)]
pub(super) use loom::{sync::MutexGuard, thread};
#[cfg(not(loom))]
use std::sync::{Condvar, Mutex};
#[cfg(not(loom))]
pub(super) use std::{sync::MutexGuard, thread};

use super::backoff;

/// A mutex that ignores poison. The only user code that runs under one is a key's `Hash` or `Eq`
/// or the `Clone` of a value or a waker, and none of them runs in the middle of a change.
pub(super) struct Lock<T>(Mutex<T>);

impl<T> Lock<T> {
    pub fn new(value: T) -> Lock<T> {
        Lock(Mutex::new(value))
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        // Loom would have to try each failure of `try_lock`, which only costs time.
        if cfg!(loom) {
            return self.block_on_lock();
        }
        self.try_lock().unwrap_or_else(|| self.lock_contended())
    }

    #[inline]
    fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        match self.0.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    #[cold]
    fn lock_contended(&self) -> MutexGuard<'_, T> {
        for spin in backoff::SPINS {
            backoff::keep_away(spin);
            if let Some(guard) = self.try_lock() {
                return guard;
            }
        }
        self.block_on_lock()
    }

    fn block_on_lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Lets a thread sleep behind a `Waker`, so that threads and tasks wait in the same way.
pub(super) struct Parker {
    woken: Lock<bool>,
    condvar: Condvar,
}

impl Parker {
    fn new() -> Arc<Parker> {
        Arc::new(Parker {
            woken: Lock::new(false),
            condvar: Condvar::new(),
        })
    }

    pub fn current() -> Arc<Parker> {
        thread_local!(static PARKER: Arc<Parker> = Parker::new());
        PARKER
            .try_with(Arc::clone)
            .unwrap_or_else(|_exiting| Parker::new())
    }

    /// Returns at once if woken since the last call. It may also return for no reason.
    pub fn park(&self, timeout: Option<Duration>) {
        let mut woken = self.woken.lock();
        if !*woken {
            woken = match timeout {
                None => self
                    .condvar
                    .wait(woken)
                    .unwrap_or_else(PoisonError::into_inner),
                Some(timeout) => {
                    let waited = self.condvar.wait_timeout(woken, timeout);
                    waited.unwrap_or_else(PoisonError::into_inner).0
                }
            };
        }
        *woken = false;
    }
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        *self.woken.lock() = true;
        self.condvar.notify_one();
    }
}
