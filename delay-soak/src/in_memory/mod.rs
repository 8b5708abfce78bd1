//! One load for the schedulers and every driver, each on all three backends.

mod ledger;
mod real_time;
mod simulated;

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use delay_heap::HeapBackend;
use delay_skiplist::SkipListBackend;
use delay_wheel::WheelBackend;

use self::ledger::SharedLedger;
use crate::layer::{Layer, Sabotage, eventually};

/// Timers whose keys are kept, to be cancelled and rescheduled long after they may have fired.
const KEPT: usize = 300;
const STEPS: usize = 10;
const CALLS_PER_STEP: usize = 30;
const STEP: Duration = Duration::from_millis(10);
const NEAR: Duration = Duration::from_millis(50);
const FAR: Duration = Duration::from_hours(24 * 400);

/// A scheduler or a driver. It hands what falls due to the ledger that it was made with.
trait Timers {
    type Key: Copy;

    fn new(ledger: SharedLedger) -> Self;
    fn now(&self) -> Duration;
    fn schedule(&mut self, id: u64, deadline: Duration) -> Self::Key;
    fn cancel(&mut self, key: Self::Key) -> bool;
    fn reschedule(&mut self, key: Self::Key, deadline: Duration) -> bool;
    fn len(&self) -> usize;
    /// Lets about this much time go by.
    fn wait(&mut self, time: Duration);
    /// Called when no timer is left.
    fn idle(&mut self) -> Result<()>;

    /// Idling frees memory, so by default it gets ever rarer, and a leak has time to show.
    fn idles_after(round: u64) -> bool {
        round.is_power_of_two()
    }
}

macro_rules! on_each_backend {
    ($function:ident, $($timers:ident)::+) => {
        pub fn $function() -> impl Layer {
            Backends([
                ("heap", Churn::<$($timers)::+<HeapBackend>>::boxed()),
                ("wheel", Churn::<$($timers)::+<WheelBackend>>::boxed()),
                ("skip list", Churn::<$($timers)::+<SkipListBackend>>::boxed()),
            ])
        }
    };
}

on_each_backend!(schedulers, simulated::Scheduler);
on_each_backend!(maps, simulated::Map);
on_each_backend!(queues, real_time::Queue);
on_each_backend!(streams, real_time::Stream);
on_each_backend!(executors, real_time::Pool);

struct Backends([(&'static str, Box<dyn Layer>); 3]);

impl Layer for Backends {
    fn round(&mut self, round: u64, sabotage: Option<Sabotage>) -> Result<u64> {
        (self.0.iter_mut())
            .map(|(name, layer)| layer.round(round, sabotage).context(*name))
            .sum()
    }
}

struct Churn<T: Timers> {
    timers: T,
    ledger: SharedLedger,
    kept: Vec<(u64, T::Key)>,
    last_id: u64,
}

impl<T: Timers + 'static> Churn<T> {
    fn boxed() -> Box<dyn Layer> {
        let ledger = SharedLedger::default();
        Box::new(Self {
            timers: T::new(ledger.clone()),
            ledger,
            kept: Vec::new(),
            last_id: 0,
        })
    }

    /// Mostly near, sometimes past, and sometimes of any magnitude up to `FAR`.
    fn random_deadline(&self) -> Duration {
        let now = self.timers.now();
        match fastrand::u8(..10) {
            0 => now.saturating_sub(NEAR),
            1..=3 => now + FAR.mul_f64(fastrand::f64()) / (1 << fastrand::u32(..28)),
            _ => now + NEAR.mul_f64(fastrand::f64()),
        }
    }

    fn schedule(&mut self, deadline: Duration) -> (u64, T::Key) {
        self.last_id += 1;
        self.ledger.lock().deadlines.insert(self.last_id, deadline);
        (self.last_id, self.timers.schedule(self.last_id, deadline))
    }

    /// Moves a timer to `deadline` or, given none, cancels it.
    fn change(&mut self, (id, key): (u64, T::Key), deadline: Option<Duration>) -> Result<()> {
        // Held throughout, so that a delivery is judged by the deadline that the timer then had.
        let mut ledger = self.ledger.lock();
        let found = match deadline {
            Some(deadline) => self.timers.reschedule(key, deadline),
            None => self.timers.cancel(key),
        };
        match (found, ledger.deadlines.get(&id), deadline) {
            (true, None, _) => bail!("the stale key of timer {id} found something"),
            (true, _, Some(deadline)) => drop(ledger.deadlines.insert(id, deadline)),
            (true, _, None) => drop(ledger.deadlines.remove(&id)),
            // One that is due may be on its way to the ledger.
            (false, Some(&owed), _) => ensure!(owed <= self.timers.now(), "timer {id} was lost"),
            (false, None, _) => {}
        }
        Ok(())
    }

    fn random_call(&mut self) -> Result<()> {
        let (place, deadline) = (fastrand::usize(..KEPT), self.random_deadline());
        match self.kept.get(place) {
            None => {
                let timer = self.schedule(deadline);
                self.kept.push(timer);
            }
            Some(&timer) if fastrand::bool() => self.change(timer, Some(deadline))?,
            Some(&timer) => {
                self.change(timer, None)?;
                self.kept[place] = self.schedule(deadline);
            }
        }
        Ok(())
    }

    /// Waits until all that is due by now has come, and nothing else has gone or stayed behind.
    fn settle(&mut self) -> Result<()> {
        let horizon = self.timers.now();
        eventually(|| {
            self.timers.wait(STEP);
            let (ledger, held) = (self.ledger.lock(), self.timers.len());
            if let Some(fault) = &ledger.fault {
                bail!("{fault}");
            }
            let owed = &ledger.deadlines;
            Ok(match owed.iter().find(|&(_, &due)| due <= horizon) {
                Some((id, _)) => Some(format!("timer {id} was lost")),
                None => (held != owed.len())
                    .then(|| format!("{held} timers are held, and {} are owed", owed.len())),
            })
        })
    }
}

impl<T: Timers + 'static> Layer for Churn<T> {
    fn round(&mut self, round: u64, sabotage: Option<Sabotage>) -> Result<u64> {
        let now = self.timers.now();
        match sabotage {
            Some(Sabotage::Early) => {
                let (_, key) = self.schedule(now + FAR);
                self.timers.reschedule(key, now);
            }
            Some(Sabotage::Lost) => {
                let (_, key) = self.schedule(now + NEAR);
                self.timers.cancel(key);
            }
            _ => {}
        }
        for _ in 0..STEPS {
            (0..CALLS_PER_STEP).try_for_each(|_| self.random_call())?;
            self.timers.wait(STEP);
        }
        self.settle()?;
        if T::idles_after(round) {
            for timer in self.kept.clone() {
                self.change(timer, None)?;
            }
            self.settle()?;
            self.timers.idle()?;
        }
        Ok(std::mem::take(&mut self.ledger.lock().delivered))
    }
}
