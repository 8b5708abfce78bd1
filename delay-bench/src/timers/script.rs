//! A list of calls to make, and what a correct scheduler delivers for them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use serde::Serialize;

/// Simulated time.
pub type Nanos = u64;

/// Names a timer. Keys count up from zero, so that handles can be kept in an array.
pub type Key = u32;

/// One line of a script.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    /// Schedules the key, or reschedules it if it is pending.
    Set(Key, Nanos),
    /// Cancels the key if it is pending.
    Cancel(Key),
    /// Takes everything that is due at this time.
    Poll(Nanos),
    /// Asks for the earliest deadline.
    Peek,
    /// Asks how long the caller may sleep.
    NextWakeup,
}

/// What came out of a run, in a form that is cheap to update and to compare.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// How often each thing happened.
    pub counts: Counts,
    /// A digest of the times at which items came out, and of the answers to [`Call::Peek`].
    pub times: u64,
    /// A digest of which item came out at which time.
    pub items: u64,
    /// A digest of the order in which items came out.
    pub order: u64,
}

/// How the timers of a run ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    /// Timers that were delivered.
    pub fired: u64,
    /// Cancels that found their timer pending.
    pub cancelled: u64,
    /// Deadlines set on a key that was pending.
    pub rescheduled: u64,
}

impl Tally {
    #[inline]
    pub(super) fn fire(&mut self, key: Key, now: Nanos) {
        const ODD: u64 = 0x9E37_79B9_7F4A_7C15;
        let item = (u64::from(key) + 1).wrapping_mul(ODD);
        self.counts.fired += 1;
        self.times = self.times.wrapping_add(now);
        self.items = self.items.wrapping_add(item ^ now);
        self.order = self.order.rotate_left(5).wrapping_add(item);
    }

    #[inline]
    pub(super) fn peek(&mut self, deadline: Option<Nanos>) {
        self.times = self.times.wrapping_add(deadline.unwrap_or(1));
    }
}

/// The calls of one run. It ends with no timer pending.
#[derive(Debug, Default)]
pub struct Script {
    /// The calls, in order.
    pub calls: Vec<Call>,
    /// One more than the highest key.
    pub keys: usize,
    /// The most timers pending at once.
    pub peak: usize,
    /// The longest time from a poll to a deadline set after it.
    pub longest_delay: Nanos,
    /// Schedules, cancels, reschedules and deliveries: what a time per operation is divided by.
    pub operations: u64,
    /// The calls during which the load has settled, and how many operations they make.
    pub settled: Option<(Range<usize>, u64)>,
    /// What an exact, ordered scheduler delivers.
    pub expected: Tally,
}

impl Script {
    /// Whether any timer is cancelled or rescheduled. If not, handles are thrown away.
    pub fn needs_handles(&self) -> bool {
        self.expected.counts.cancelled + self.expected.counts.rescheduled > 0
    }
}

/// A place in a script that is being recorded.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    calls: usize,
    operations: u64,
}

/// Writes a [`Script`] while playing it on a plain model of a scheduler.
#[derive(Debug, Default)]
pub struct Recorder {
    script: Script,
    now: Nanos,
    pending: usize,
    /// For each pending key, the index of the call that set its deadline.
    set_by: Vec<Option<u32>>,
    /// Holds superseded entries too; `set_by` tells them apart.
    queue: BinaryHeap<Reverse<(Nanos, u32, Key)>>,
}

impl Recorder {
    /// The time of the last poll.
    pub fn now(&self) -> Nanos {
        self.now
    }

    /// How many operations have been recorded.
    pub fn operations(&self) -> u64 {
        self.script.operations
    }

    /// Records [`Call::Set`].
    pub fn set(&mut self, key: Key, deadline: Nanos) {
        let script = &mut self.script;
        let index = u32::try_from(script.calls.len()).expect("a script has under 2^32 calls");
        script.keys = script.keys.max(key as usize + 1);
        self.set_by.resize(script.keys, None);
        match self.set_by[key as usize].replace(index) {
            Some(_) => script.expected.counts.rescheduled += 1,
            None => self.pending += 1,
        }
        self.queue.push(Reverse((deadline, index, key)));
        script.peak = script.peak.max(self.pending);
        script.longest_delay = script.longest_delay.max(deadline.saturating_sub(self.now));
        script.operations += 1;
        script.calls.push(Call::Set(key, deadline));
    }

    /// Records [`Call::Cancel`], unless the key is not pending.
    pub fn cancel(&mut self, key: Key) {
        if self
            .set_by
            .get_mut(key as usize)
            .and_then(Option::take)
            .is_some()
        {
            self.pending -= 1;
            self.script.expected.counts.cancelled += 1;
            self.script.operations += 1;
            self.script.calls.push(Call::Cancel(key));
        }
    }

    /// Records [`Call::Poll`] and returns the keys that fire.
    pub fn poll(&mut self, now: Nanos) -> Vec<Key> {
        self.now = now;
        self.script.calls.push(Call::Poll(now));
        let mut fired = Vec::new();
        while let Some((key, _)) = self.head().filter(|&(_, deadline)| deadline <= now) {
            self.queue.pop();
            self.set_by[key as usize] = None;
            self.script.expected.fire(key, now);
            fired.push(key);
        }
        self.pending -= fired.len();
        self.script.operations += fired.len() as u64;
        fired
    }

    /// Records [`Call::Peek`].
    pub fn peek(&mut self) {
        let deadline = self.head().map(|(_, deadline)| deadline);
        self.script.expected.peek(deadline);
        self.script.calls.push(Call::Peek);
    }

    /// Records [`Call::NextWakeup`].
    pub fn next_wakeup(&mut self) {
        self.script.calls.push(Call::NextWakeup);
    }

    /// The timer that fires next. Records nothing.
    pub fn head(&mut self) -> Option<(Key, Nanos)> {
        loop {
            let &Reverse((deadline, index, key)) = self.queue.peek()?;
            if self.set_by[key as usize] == Some(index) {
                return Some((key, deadline));
            }
            self.queue.pop();
        }
    }

    /// The current place in the script, for [`Self::settled_since`].
    pub fn mark(&self) -> Mark {
        Mark {
            calls: self.script.calls.len(),
            operations: self.operations(),
        }
    }

    /// Names the calls since `start` as the part in which the load has settled.
    pub fn settled_since(&mut self, start: Mark) {
        let end = self.mark();
        self.script.settled = Some((start.calls..end.calls, end.operations - start.operations));
    }

    /// Ends the script. If timers are left, the clock jumps to the last of their deadlines.
    pub fn finish(mut self) -> Script {
        if self.head().is_some() {
            let last = self
                .queue
                .iter()
                .map(|Reverse((deadline, ..))| *deadline)
                .max();
            self.poll(
                last.unwrap_or_default()
                    .next_multiple_of(super::workloads::MILLISECOND),
            );
        }
        self.script
    }
}
