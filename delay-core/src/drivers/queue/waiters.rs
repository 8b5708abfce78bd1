use std::collections::BTreeMap;
use std::iter;
use std::task::Waker;

use crate::Time;
use crate::drivers::key_index::KeyHash;
use crate::drivers::sleepers::{Line, Turn, Wakes};

/// A task that holds a future without polling it stalls the line that it leads. So tasks do not
/// share a line with threads, nor with each other until there are more than this many.
const TASK_LINES: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sleeper {
    Thread,
    #[cfg(feature = "tokio")]
    Task,
}

/// Those who wait on one side of a queue. Each line watches the queue by itself.
pub(super) struct Waiters {
    threads: Line,
    tasks: Vec<Line>,
}

/// The threads' line, or one of the tasks'.
#[derive(Clone, Copy)]
pub(super) struct LineId(Option<usize>);

impl Waiters {
    pub fn new() -> Waiters {
        Waiters {
            threads: Line::new(Turn::Oldest),
            tasks: Vec::new(),
        }
    }

    pub fn choose_line(&mut self, sleeper: Sleeper) -> LineId {
        if sleeper == Sleeper::Thread {
            return LineId(None);
        }
        if self.tasks.len() < TASK_LINES && self.tasks.iter().all(|line| line.len() > 0) {
            self.tasks.push(Line::new(Turn::Oldest));
        }
        LineId((0..self.tasks.len()).min_by_key(|&index| self.tasks[index].len()))
    }

    pub fn line(&mut self, id: LineId) -> &mut Line {
        id.0.map_or(&mut self.threads, |index| &mut self.tasks[index])
    }

    #[inline]
    pub fn notify(&mut self, deadline: Time, wakes: &mut Wakes) {
        self.threads.notify(deadline, wakes);
        for line in &mut self.tasks {
            line.notify(deadline, wakes);
        }
    }

    #[cold]
    pub fn wake_all(&mut self, wakes: &mut Wakes) {
        for line in iter::once(&mut self.threads).chain(&mut self.tasks) {
            line.wake_all(wakes);
        }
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

    pub fn wake(&mut self, hash: KeyHash, wakes: &mut Wakes) {
        let entries = WantedKey(hash, 0)..=WantedKey(hash, u64::MAX);
        for (_, waker) in self.wakers.extract_if(entries, |_, _| true) {
            wakes.push(waker);
        }
    }
}
