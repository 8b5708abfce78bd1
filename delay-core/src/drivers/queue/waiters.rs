use std::iter;

use crate::Time;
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
