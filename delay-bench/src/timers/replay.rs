//! The one loop that drives every subject.

use std::time::{Duration, Instant};

use super::script::{Call, Key, Nanos, Script, Tally};
use super::subjects::{KeyedSubject, Setup};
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
pub fn replay<S: KeyedSubject>(script: &Script, mode: Mode) -> Run {
    replay_on_clock::<S>(script, mode, None)
}

/// Like [`replay`], for a subject that reads a clock. `set_clock` is called before each poll, and
/// the time it takes is not counted.
pub fn replay_on_clock<S: KeyedSubject>(
    script: &Script,
    mode: Mode,
    set_clock: Option<&dyn Fn(Nanos)>,
) -> Run {
    // The harness's own memory is allocated and touched before the measurement starts.
    let most_steps = (script.calls.len() + script.operations as usize) / CALLS_PER_STEP as usize;
    let mut player = Player::<S> {
        table: S::table(script),
        set_clock,
        uncounted: Duration::ZERO,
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
    let mut subject = S::create(Setup {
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
        elapsed: start.elapsed().saturating_sub(player.uncounted),
        peak_bytes: meter.peak_bytes(),
        steps: player.steps,
        settled_allocations,
        tally: player.tally,
        deliveries: player.deliveries.unwrap_or_default(),
    }
}

struct Player<'a, S: KeyedSubject> {
    table: Vec<S::Entry>,
    set_clock: Option<&'a dyn Fn(Nanos)>,
    uncounted: Duration,
    steps: Vec<u32>,
    step_start: Instant,
    calls_left: u32,
    deliveries: Option<Vec<(usize, Key)>>,
    tally: Tally,
}

impl<S: KeyedSubject> Player<'_, S> {
    #[inline(never)]
    fn play(&mut self, subject: &mut S, first_index: usize, calls: &[Call]) {
        for (index, &call) in (first_index..).zip(calls) {
            match call {
                Call::Set(key, deadline) => {
                    let was_pending = subject.set(&mut self.table, key, deadline);
                    self.tally.counts.rescheduled += u64::from(was_pending);
                }
                Call::Cancel(key) => {
                    let removed = subject.remove(&mut self.table, key);
                    self.tally.counts.cancelled += u64::from(removed == Some(key));
                }
                Call::Poll(now) => {
                    self.set_clock(now);
                    while let Some(key) = subject.pop(&mut self.table, now) {
                        self.tally.fire(key, now);
                        if let Some(deliveries) = &mut self.deliveries {
                            deliveries.push((index, key));
                        }
                        self.count_call();
                    }
                }
                Call::Peek => self.tally.peek(subject.earliest()),
                Call::NextWakeup => subject.plan_sleep(),
            }
            self.count_call();
        }
    }

    #[inline]
    fn set_clock(&mut self, now: Nanos) {
        if let Some(set_clock) = self.set_clock {
            // Half a reading falls outside `start..end` at either side, so one more is left out.
            let start = Instant::now();
            let one_reading = start.elapsed();
            set_clock(now);
            let taken = start.elapsed() + one_reading;
            self.uncounted += taken;
            self.step_start += taken;
        }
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
