use std::collections::BTreeMap;
use std::task::Waker;

#[cfg(feature = "tokio")]
use super::tasks::Tasks;
use crate::Time;
use crate::drivers::key_index::KeyHash;
use crate::drivers::sleepers::{Line, Turn, Wakes};

/// Those who wait on one side of a queue. A thread that is woken is sure to look, and a task is
/// not, so they watch the queue apart.
pub(super) struct Waiters {
    pub threads: Line,
    #[cfg(feature = "tokio")]
    pub tasks: Tasks,
}

impl Waiters {
    pub fn new() -> Waiters {
        Waiters {
            threads: Line::new(Turn::Oldest),
            #[cfg(feature = "tokio")]
            tasks: Tasks::default(),
        }
    }

    #[inline]
    pub fn notify(&mut self, deadline: Time, wakes: &mut Wakes) {
        self.threads.notify(deadline, wakes);
        #[cfg(feature = "tokio")]
        self.tasks.notify(deadline, wakes);
    }

    #[cold]
    pub fn wake_all(&mut self, wakes: &mut Wakes) {
        self.threads.wake_all(wakes);
        #[cfg(feature = "tokio")]
        self.tasks.wake_all(wakes);
    }
}

/// The keys of the producers that wait for room. A pending key needs none, so whoever schedules one
/// of these lets its other producers go on, wherever they stand in line.
#[derive(Default)]
pub(super) struct WantedKeys {
    wakers: BTreeMap<WantedKey, Waker>,
    listed: u64,
}

/// One producer's entry in [`WantedKeys`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct WantedKey(KeyHash, u64);

impl WantedKeys {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.wakers.is_empty()
    }

    pub fn add(&mut self, hash: KeyHash, waker: Waker) -> WantedKey {
        self.listed += 1;
        let entry = WantedKey(hash, self.listed);
        self.wakers.insert(entry, waker);
        entry
    }

    pub fn remove(&mut self, entry: WantedKey) {
        self.wakers.remove(&entry);
    }

    pub fn wake_all(&mut self, wakes: &mut Wakes) {
        wakes.take_all(&mut self.wakers);
    }

    pub fn wake(&mut self, hash: KeyHash, wakes: &mut Wakes) {
        let entries = WantedKey(hash, 0)..=WantedKey(hash, u64::MAX);
        for (_, waker) in self.wakers.extract_if(entries, |_, _| true) {
            wakes.push(waker);
        }
    }
}
