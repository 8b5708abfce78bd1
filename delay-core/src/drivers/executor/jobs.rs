//! An executor's pending work, with no threads or locks in it.
//!
//! A scheduler forgets a handle when it pops the item, but a periodic task keeps one handle for
//! life. So it is two entries: an anchor, scheduled for never, whose handle the user holds, and its
//! next run.

use self::Entry::Repeating;
use super::{Repeat, Task};
use crate::drivers::clock::Clock;
use crate::drivers::timetable::{ByHandle, Timetable};
use crate::{Backend, DelayScheduler, Due, Handle, Time};

/// Up to this many, looking through all the jobs costs less than waking a thread.
const SCANNED_LEN: usize = 2048;

/// What an executor keeps in its backend.
#[allow(
    missing_debug_implementations,
    reason = "public only to appear in a bound"
)]
pub struct Job(Entry);

/// With only two variants it needs no tag, and a slot of the wheel is one cache line long.
enum Entry {
    Once(Task),
    Repeating(Part),
}

enum Part {
    NextRun(Box<Periodic>),
    /// The anchor of a task that waits for this next run.
    Waiting(Handle),
    /// The anchor of a task that is running, with the deadline it was given meanwhile.
    Running(Option<Time>),
}

pub(super) struct Periodic {
    pub closure: Box<dyn FnMut() + Send>,
    pub repeat: Repeat,
    anchor: Handle,
}

pub(super) enum Run {
    Once(Task),
    Periodic(Box<Periodic>, Time),
}

/// Methods return the jobs that they remove, so that closures are dropped outside the lock.
pub(super) struct Jobs<B: Backend> {
    timers: ByHandle<B, Job>,
    anchors: usize,
    /// The most timers since there were none. A scan may have to pass the slot of each.
    peak: usize,
}

impl<B: Backend> Jobs<B> {
    pub fn new() -> Jobs<B> {
        Jobs {
            timers: ByHandle::for_clock(),
            anchors: 0,
            peak: 0,
        }
    }

    pub fn pending(&self) -> usize {
        self.timers.len() - self.anchors
    }

    #[inline]
    pub fn has_deadlines(&self) -> bool {
        self.timers.has_deadlines()
    }

    pub fn next_look(&mut self) -> Time {
        self.timers.next_look()
    }

    pub fn first_deadline(&mut self) -> Time {
        self.timers.first_deadline()
    }

    /// The deadline that follows the first, or `MAX` if there is none or it is costly to find.
    pub fn second_deadline(&self) -> Time {
        if self.peak > SCANNED_LEN {
            return Time::MAX;
        }
        let (mut first, mut second) = (Time::MAX, Time::MAX);
        for (_, deadline, _) in self.timers.scheduler().iter() {
            if deadline < second {
                (first, second) = (first.min(deadline), first.max(deadline));
            }
        }
        second
    }

    pub fn shrink_to_fit(&mut self) {
        self.timers.shrink_to_fit();
    }

    #[inline(always)]
    pub fn add_once(&mut self, deadline: Time, task: Task) -> Handle {
        self.add(deadline, Entry::Once(task))
    }

    #[inline(always)]
    fn add(&mut self, deadline: Time, entry: Entry) -> Handle {
        self.peak = match self.timers.len() {
            0 => 1,
            len => self.peak.max(len + 1),
        };
        self.timers.schedule(deadline, Job(entry))
    }

    pub fn add_periodic(
        &mut self,
        deadline: Time,
        repeat: Repeat,
        closure: Box<dyn FnMut() + Send>,
    ) -> Handle {
        let anchor = self.add(Time::MAX, Repeating(Part::Running(None)));
        self.anchors += 1;
        self.add_next_run(
            deadline,
            Box::new(Periodic {
                closure,
                repeat,
                anchor,
            }),
        );
        anchor
    }

    fn add_next_run(&mut self, deadline: Time, periodic: Box<Periodic>) {
        let anchor = periodic.anchor;
        let next_run = self.add(deadline, Repeating(Part::NextRun(periodic)));
        self.set_anchor(anchor, Repeating(Part::Waiting(next_run)));
    }

    fn set_anchor(&mut self, anchor: Handle, entry: Entry) {
        if let Some(job) = self.timers.get_mut(anchor) {
            job.0 = entry;
        }
    }

    /// Puts a periodic task back after a run, and returns its deadline: `next`, unless it was
    /// rescheduled meanwhile. Hands it back if it was cancelled.
    pub fn put_back(&mut self, periodic: Box<Periodic>, next: Time) -> Result<Time, Box<Periodic>> {
        let Some(Job(Repeating(Part::Running(rescheduled)))) = self.timers.get_mut(periodic.anchor)
        else {
            return Err(periodic);
        };
        let deadline = rescheduled.unwrap_or(next);
        self.add_next_run(deadline, periodic);
        Ok(deadline)
    }

    #[inline(always)]
    pub fn take_due(&mut self, clock: &Clock, last_read: &mut Time) -> Option<Run> {
        let due = self.timers.take_due(clock, last_read)?;
        Some(match due.item.0 {
            Entry::Once(task) => Run::Once(task),
            Repeating(Part::NextRun(periodic)) => {
                self.set_anchor(periodic.anchor, Repeating(Part::Running(None)));
                Run::Periodic(periodic, due.deadline)
            }
            Repeating(Part::Waiting(_) | Part::Running(_)) => {
                unreachable!("an anchor is never due")
            }
        })
    }

    #[inline]
    pub fn cancel(&mut self, handle: Handle) -> Option<Job> {
        let job = self.timers.cancel(handle)?;
        self.anchors -= usize::from(job.is_anchor());
        match job.0 {
            Repeating(Part::Waiting(next_run)) => self.timers.cancel(next_run),
            _ => Some(job),
        }
    }

    #[inline]
    pub fn contains(&mut self, handle: Handle) -> bool {
        self.timers.get_mut(handle).is_some()
    }

    #[inline]
    pub fn reschedule(&mut self, handle: Handle, deadline: Time) {
        let timer = match self.timers.get_mut(handle) {
            Some(Job(Repeating(Part::Running(rescheduled)))) => {
                return *rescheduled = Some(deadline);
            }
            Some(Job(Repeating(Part::Waiting(next_run)))) => *next_run,
            _ => handle,
        };
        self.timers.reschedule(timer, deadline);
    }

    pub fn cancel_periodic(&mut self) -> Vec<Job> {
        if self.anchors == 0 {
            return Vec::new();
        }
        let anchors = self.timers.handles_where(Job::is_anchor);
        anchors
            .into_iter()
            .filter_map(|anchor| self.cancel(anchor))
            .collect()
    }

    /// Removes everything, in delivery order. Periodic tasks must have been cancelled.
    pub fn take_all(&mut self) -> Vec<Due<Task>> {
        let task = |Due {
                        item: Job(entry),
                        deadline,
                        handle,
                    }| match entry {
            Entry::Once(item) => Some(Due {
                item,
                deadline,
                handle,
            }),
            _ => None,
        };
        self.timers
            .take_all()
            .into_iter()
            .filter_map(task)
            .collect()
    }
}

impl Job {
    #[inline]
    fn is_anchor(&self) -> bool {
        matches!(self.0, Repeating(Part::Waiting(_) | Part::Running(_)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_is_no_larger_than_its_task() {
        assert_eq!(size_of::<Job>(), size_of::<Task>());
    }
}
