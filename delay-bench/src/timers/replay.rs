//! The one loop that drives every subject.

use std::hint::black_box;
use std::time::{Duration, Instant};

use super::script::{Call, Key, Script, Tally};
use super::subjects::{Item, Setup, Subject};
use crate::memory::Meter;

/// The clock is read once per step of this many operations and polls. Reading it around every
/// call would cost more than many calls do; a step is an upper bound on each call in it.
pub const CALLS_PER_STEP: u32 = 64;

/// How to replay a script.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mode {
    /// Start empty instead of reserving room for the peak.
    pub grow: bool,
    /// Fill [`Run::deliveries`].
    pub log: bool,
}

/// What one replay did and cost.
#[derive(Debug, Default)]
pub struct Run {
    /// From creating the subject to dropping it.
    pub elapsed: Duration,
    /// The nanoseconds that each step took.
    pub steps: Vec<u32>,
    /// The most memory that the subject held. The caller's handles are not counted.
    pub peak_bytes: usize,
    /// Allocations made during [`Script::settled`].
    pub settled_allocations: u64,
    /// What came out.
    pub tally: Tally,
    /// If logging: each key that fired, with the index of the poll that delivered it.
    pub deliveries: Vec<(usize, Key)>,
}

/// Plays `script` on a new `S`.
pub fn replay<S: Subject>(script: &Script, mode: Mode) -> Run {
    // The harness's own memory is allocated and touched before the measurement starts.
    let keys = if script.needs_handles() {
        script.keys
    } else {
        0
    };
    let most_steps = (script.calls.len() + script.operations as usize) / CALLS_PER_STEP as usize;
    let mut player = Player::<S> {
        handles: (0..keys).map(|_| black_box(None)).collect(),
        steps: vec![u32::MAX; most_steps + 1],
        step_start: Instant::now(),
        calls_left: CALLS_PER_STEP,
        deliveries: mode.log.then(Vec::new),
        tally: Tally::default(),
    };
    player.steps.clear();
    let settled = script.settled.clone().unwrap_or_default().0;

    let meter = Meter::start();
    let start = Instant::now();
    let mut subject = S::new(Setup {
        capacity: (!mode.grow).then_some(script.peak),
        longest_delay: script.longest_delay,
    });
    player.step_start = Instant::now();
    let parts = [
        0..settled.start,
        settled.clone(),
        settled.end..script.calls.len(),
    ];
    let [_, settled_allocations, _] = parts.map(|part| {
        let before = meter.allocations();
        player.play(&mut subject, part.start, &script.calls[part]);
        meter.allocations() - before
    });
    player.end_step();
    drop(subject);

    Run {
        elapsed: start.elapsed(),
        peak_bytes: meter.peak_bytes(),
        steps: player.steps,
        settled_allocations,
        tally: player.tally,
        deliveries: player.deliveries.unwrap_or_default(),
    }
}

struct Player<S: Subject> {
    /// By key. Empty if the script needs none.
    handles: Vec<Option<S::Handle>>,
    steps: Vec<u32>,
    step_start: Instant,
    calls_left: u32,
    deliveries: Option<Vec<(usize, Key)>>,
    tally: Tally,
}

impl<S: Subject> Player<S> {
    #[inline(never)]
    fn play(&mut self, subject: &mut S, first_index: usize, calls: &[Call]) {
        for (index, &call) in (first_index..).zip(calls) {
            match call {
                Call::Set(key, deadline) => match self.handles.get_mut(key as usize) {
                    None => subject.schedule_and_forget(deadline, S::Item::new(key)),
                    Some(entry) => {
                        *entry = Some(match entry.take() {
                            None => subject.schedule(deadline, S::Item::new(key)),
                            Some(handle) => {
                                self.tally.counts.rescheduled += 1;
                                subject.reschedule(handle, deadline)
                            }
                        });
                    }
                },
                Call::Cancel(key) => {
                    let item = self
                        .take_handle(key)
                        .and_then(|handle| subject.cancel(handle));
                    self.tally.counts.cancelled += u64::from(item.map(Item::key) == Some(key));
                }
                Call::Poll(now) => {
                    subject.advance(now);
                    while let Some(item) = subject.pop_due(now) {
                        let key = item.key();
                        self.tally.fire(key, now);
                        if let Some(handle) = self.take_handle(key) {
                            subject.release(handle);
                        }
                        if let Some(deliveries) = &mut self.deliveries {
                            deliveries.push((index, key));
                        }
                        self.count_call();
                    }
                }
                Call::Peek => self.tally.peek(subject.peek()),
                Call::NextWakeup => subject.next_wakeup(),
            }
            self.count_call();
        }
    }

    #[inline]
    fn take_handle(&mut self, key: Key) -> Option<S::Handle> {
        self.handles.get_mut(key as usize)?.take()
    }

    #[inline]
    fn count_call(&mut self) {
        self.calls_left -= 1;
        if self.calls_left == 0 {
            self.end_step();
        }
    }

    #[cold]
    fn end_step(&mut self) {
        let now = Instant::now();
        self.steps
            .push(u32::try_from((now - self.step_start).as_nanos()).unwrap_or(u32::MAX));
        self.step_start = now;
        self.calls_left = CALLS_PER_STEP;
    }
}
