//! The six standard workloads.
//!
//! Deadlines fall on microseconds and polls on whole milliseconds. At such polls a peer with a
//! millisecond tick owes the same items as an exact scheduler, so all are held to one answer.

use fastrand::Rng;

use super::script::{Key, Nanos, Recorder, Script};

pub(crate) const MICROSECOND: Nanos = 1_000;
pub(crate) const MILLISECOND: Nanos = 1_000 * MICROSECOND;
pub(crate) const SECOND: Nanos = 1_000 * MILLISECOND;
pub(crate) const DAY: Nanos = 86_400 * SECOND;

/// Small sizes go on for this many operations: long enough to time, and too long for the
/// processor to learn the branches by heart.
const LEAST_OPERATIONS: u64 = 400_000;

/// After a year, nexus-timer's tick boundaries have drifted by a microsecond and it would fail
/// the check.
const LAST_ROUND: Nanos = 300 * DAY;

/// From this size up the clock visits every millisecond. Below it most would be idle, so the
/// clock skips to the next one with work, as a sleeping event loop does.
const BUSY_SIZE: Key = 100_000;

/// A pattern of calls that can be played at any size.
#[derive(Clone, Copy, Debug)]
pub struct Workload {
    /// The name that `--workload` matches.
    pub name: &'static str,
    /// Plays the workload.
    pub play: fn(&mut Load),
}

/// The workloads that the headline figures are means of.
pub const STANDARD: [Workload; 6] = [
    Workload {
        name: "fill-drain",
        play: fill_and_drain,
    },
    Workload {
        name: "steady",
        play: steady,
    },
    Workload {
        name: "timeouts",
        play: timeouts,
    },
    Workload {
        name: "keep-alive",
        play: keep_alive,
    },
    Workload {
        name: "burst",
        play: burst,
    },
    Workload {
        name: "wide",
        play: wide,
    },
];

/// What happens in each of [`STANDARD`].
pub const DESCRIPTIONS: [&str; STANDARD.len()] = [
    "Schedule every timer 1 ms to 10 s ahead, then let them all fire.",
    "Each timer that fires is replaced by one 1 ms to 10 s ahead.",
    "Requests with timeouts of 2 to 5 s, about 95% of them cancelled by a reply.",
    "Traffic keeps postponing each connection's own idle timeout of 30 to 60 s.",
    "Every timer has the same deadline.",
    "Delays from 1 ms to 3 days; the clock jumps to each deadline, then over the last two days.",
];

impl Workload {
    /// The script for `size` live timers. It is the same in every run.
    pub fn script(&self, size: usize) -> Script {
        self.script_of_length(size, LEAST_OPERATIONS)
    }

    /// Like [`Self::script`], going on for at least `least_operations`.
    pub fn script_of_length(&self, size: usize, least_operations: u64) -> Script {
        let mut load = Load {
            recorder: Recorder::default(),
            rng: Rng::with_seed(size as u64),
            size: Key::try_from(size).expect("sizes are limited when parsed"),
            least_operations,
        };
        (self.play)(&mut load);
        load.recorder.finish()
    }
}

/// What a workload is played on.
#[derive(Debug)]
pub struct Load {
    pub(crate) recorder: Recorder,
    pub(crate) rng: Rng,
    pub(crate) size: Key,
    least_operations: u64,
}

impl Load {
    /// A random whole number of microseconds.
    pub(crate) fn between(&mut self, least: Nanos, most: Nanos) -> Nanos {
        self.rng.u64(least / MICROSECOND..=most / MICROSECOND) * MICROSECOND
    }

    pub(crate) fn any_key(&mut self) -> Key {
        self.rng.u32(..self.size)
    }

    /// Sets `key` for 1 ms to 10 s from now.
    pub(crate) fn set_soon(&mut self, key: Key) {
        let deadline = self.recorder.now() + self.between(MILLISECOND, 10 * SECOND);
        self.recorder.set(key, deadline);
    }

    pub(crate) fn fill(&mut self) {
        (0..self.size).for_each(|key| self.set_soon(key));
    }

    /// The first poll at which something is due.
    fn next_due(&mut self) -> Option<Nanos> {
        let (_, deadline) = self.recorder.head()?;
        Some(deadline.next_multiple_of(MILLISECOND))
    }

    /// Moves the clock on and returns what fires, or `None` if no timer is left.
    pub(crate) fn step(&mut self) -> Option<Vec<Key>> {
        let due = self.next_due()?;
        let now = if self.size < BUSY_SIZE {
            due
        } else {
            self.recorder.now() + MILLISECOND
        };
        Some(self.recorder.poll(now))
    }

    pub(crate) fn drain(&mut self) {
        while self.step().is_some() {}
    }

    /// Moves `clock` on by one event, of which each timer has one per `period` on average, and
    /// polls if that is in a new millisecond. Returns the time of the event.
    pub(crate) fn next_event(&mut self, clock: &mut Nanos, period: Nanos) -> Nanos {
        *clock += period / Nanos::from(self.size);
        if *clock >= self.recorder.now() + MILLISECOND {
            self.recorder.poll(*clock - *clock % MILLISECOND);
        }
        *clock - *clock % MICROSECOND
    }

    /// Repeats `round` until the script is long enough.
    pub(crate) fn rounds(&mut self, mut round: impl FnMut(&mut Self)) {
        round(self);
        while self.recorder.operations() < self.least_operations && self.recorder.now() < LAST_ROUND
        {
            round(self);
        }
    }

    /// Repeats `event` for two operations per timer or more. The second half counts as settled.
    pub(crate) fn churn(&mut self, mut event: impl FnMut(&mut Self)) {
        let half = u64::from(self.size).max(self.least_operations / 2);
        for _ in 0..2 {
            let start = self.recorder.mark();
            let end = self.recorder.operations() + half;
            while self.recorder.operations() < end {
                event(self);
            }
            self.recorder.settled_since(start);
        }
    }
}

pub(crate) fn fill_and_drain(load: &mut Load) {
    load.rounds(|load| {
        load.fill();
        load.drain();
    });
}

pub(crate) fn steady(load: &mut Load) {
    load.fill();
    load.churn(|load| {
        for key in load.step().unwrap_or_default() {
            load.set_soon(key);
        }
    });
    load.drain();
}

pub(crate) fn timeouts(load: &mut Load) {
    timeouts_of(load, |load| load.between(2 * SECOND, 5 * SECOND));
}

/// A reply comes after a second on average, and the next request takes its place.
pub(crate) fn timeouts_of(load: &mut Load, timeout: fn(&mut Load) -> Nanos) {
    for key in 0..load.size {
        let deadline = timeout(load);
        load.recorder.set(key, deadline);
    }
    let mut clock = 0;
    load.churn(|load| {
        let deadline = load.next_event(&mut clock, SECOND) + timeout(load);
        let key = load.any_key();
        load.recorder.cancel(key);
        load.recorder.set(key, deadline);
    });
    let mut last_replies: Vec<Key> = (0..load.size).filter(|key| key % 20 != 0).collect();
    load.rng.shuffle(&mut last_replies);
    for key in last_replies {
        load.next_event(&mut clock, SECOND);
        load.recorder.cancel(key);
    }
    load.drain();
}

/// A connection has traffic every 20 s on average, so some go idle and connect again.
pub(crate) fn keep_alive(load: &mut Load) {
    let timeouts: Vec<Nanos> = (0..load.size)
        .map(|_| load.between(30 * SECOND, 60 * SECOND))
        .collect();
    for (key, &timeout) in (0..).zip(&timeouts) {
        load.recorder.set(key, timeout);
    }
    let mut clock = 0;
    load.churn(|load| {
        let now = load.next_event(&mut clock, 20 * SECOND);
        let key = load.any_key();
        load.recorder.set(key, now + timeouts[key as usize]);
    });
    load.drain();
}

fn burst(load: &mut Load) {
    load.rounds(|load| {
        let deadline = load.recorder.now() + SECOND;
        (0..load.size).for_each(|key| load.recorder.set(key, deadline));
        load.drain();
    });
}

/// Each power of ten between the shortest and the longest delay is equally likely.
fn wide(load: &mut Load) {
    const LONGEST: Nanos = 3 * DAY;
    load.rounds(|load| {
        let start = load.recorder.now();
        for key in 0..load.size {
            let millis = ((LONGEST / MILLISECOND) as f64).powf(load.rng.f64());
            load.recorder
                .set(key, start + (millis * 1e3) as Nanos * MICROSECOND);
        }
        while let Some(due) = load.next_due() {
            load.recorder.poll(if due < start + DAY {
                due
            } else {
                start + LONGEST
            });
        }
    });
}
