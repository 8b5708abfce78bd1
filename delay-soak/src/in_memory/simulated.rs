//! The schedulers and the map, under a clock that jumps ahead and steps back.

use std::time::Duration;

use anyhow::Result;
use delay_core::{Backend, DelayMap, DelayScheduler, Handle, Time};

use super::Timers;
use super::ledger::SharedLedger;

/// Advances `now`, and returns the readings of an unsteady clock on the way.
fn advance(now: &mut Duration, time: Duration) -> [Duration; 2] {
    *now += match fastrand::u8(..50) {
        0 => Duration::from_hours(1).mul_f64(fastrand::f64()),
        _ => time,
    };
    [now.saturating_sub(time * fastrand::u32(..4)), *now]
}

pub struct Scheduler<B: Backend> {
    scheduler: B::Scheduler<u64>,
    now: Duration,
    ledger: SharedLedger,
}

impl<B: Backend> Timers for Scheduler<B> {
    type Key = Handle;

    fn new(ledger: SharedLedger) -> Self {
        Self {
            scheduler: Default::default(),
            now: Duration::ZERO,
            ledger,
        }
    }

    fn now(&self) -> Duration {
        self.now
    }

    fn schedule(&mut self, id: u64, deadline: Duration) -> Handle {
        self.scheduler.schedule(Time::ZERO + deadline, id)
    }

    fn cancel(&mut self, handle: Handle) -> bool {
        self.scheduler.cancel(handle).is_some()
    }

    fn reschedule(&mut self, handle: Handle, deadline: Duration) -> bool {
        self.scheduler.reschedule(handle, Time::ZERO + deadline)
    }

    fn len(&self) -> usize {
        self.scheduler.len()
    }

    fn wait(&mut self, time: Duration) {
        self.scheduler.peek();
        for now in advance(&mut self.now, time) {
            while let Some(due) = self.scheduler.pop_due(Time::ZERO + now) {
                self.ledger.deliver(due.item, now);
            }
        }
    }

    fn idle(&mut self) -> Result<()> {
        self.scheduler.shrink_to_fit();
        Ok(())
    }
}

pub struct Map<B: Backend> {
    map: DelayMap<B, String, u64>,
    now: Duration,
    ledger: SharedLedger,
}

impl<B: Backend> Timers for Map<B> {
    type Key = u64;

    fn new(ledger: SharedLedger) -> Self {
        Self {
            map: DelayMap::new(),
            now: Duration::ZERO,
            ledger,
        }
    }

    fn now(&self) -> Duration {
        self.now
    }

    /// Takes a detour through a replacement and a refresh, which must leave no trace.
    fn schedule(&mut self, id: u64, deadline: Duration) -> u64 {
        let (key, timeout) = (id.to_string(), deadline / 2);
        (self.map).schedule(key.clone(), Time::ZERO, Duration::ZERO, 0);
        self.map.schedule(key.clone(), Time::ZERO, timeout, id);
        self.map.refresh(&key, Time::ZERO + (deadline - timeout));
        id
    }

    fn cancel(&mut self, id: u64) -> bool {
        self.map.cancel(&id.to_string()).is_some()
    }

    fn reschedule(&mut self, id: u64, deadline: Duration) -> bool {
        self.map.reschedule(&id.to_string(), Time::ZERO + deadline)
    }

    fn len(&self) -> usize {
        self.map.len()
    }

    fn wait(&mut self, time: Duration) {
        for now in advance(&mut self.now, time) {
            while let Some((_, id)) = self.map.pop_due(Time::ZERO + now) {
                self.ledger.deliver(id, now);
            }
        }
    }

    fn idle(&mut self) -> Result<()> {
        self.map.shrink_to_fit();
        Ok(())
    }
}
