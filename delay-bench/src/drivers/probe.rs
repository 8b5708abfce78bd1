//! Hands out items with delays, and checks their deliveries on the real clock.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fastrand::Rng;

/// Delays are spread evenly up to this.
const LONGEST_DELAY_NANOS: u32 = 1_000_000_000;

/// Timing an item takes two clock readings, which is as much as a fast subject spends on it, so
/// at most this many items of a run are timed. Every item is counted.
const MOST_TIMED: usize = 1 << 16;

/// A subject that has not delivered everything by then has lost something.
const PATIENCE: Duration = Duration::from_secs(120);

/// The items of one size of run. Tasks refer to it, so it is leaked, and reused between runs.
#[derive(Debug)]
pub(super) struct Probe {
    origin: Instant,
    delay_nanos: Vec<u32>,
    /// An item is timed if this many low bits of its number are zero.
    untimed_bits: u32,
    /// For each timed item: minus its deadline, plus the time of its delivery.
    lateness_nanos: Vec<AtomicI64>,
    /// The count of deliveries in the low half, and the sum of their numbers in the high half.
    delivered: AtomicU64,
    finished: Mutex<bool>,
    finish: Condvar,
}

impl Probe {
    pub fn new(items: usize) -> &'static Self {
        let mut rng = Rng::with_seed(items as u64);
        let stride = items.div_ceil(MOST_TIMED).next_power_of_two();
        Box::leak(Box::new(Self {
            origin: Instant::now(),
            delay_nanos: (0..items).map(|_| rng.u32(..LONGEST_DELAY_NANOS)).collect(),
            untimed_bits: stride.ilog2(),
            lateness_nanos: (0..items.div_ceil(stride))
                .map(|_| AtomicI64::new(0))
                .collect(),
            delivered: AtomicU64::new(0),
            finished: Mutex::new(false),
            finish: Condvar::new(),
        }))
    }

    /// Items are numbered from zero up to this.
    pub fn items(&self) -> usize {
        self.delay_nanos.len()
    }

    /// The item's delay. Call this just before scheduling it: the subject reads its clock later
    /// than this does, so a correct subject can never look early.
    #[inline]
    pub fn start(&self, item: usize) -> Duration {
        let delay = self.delay_nanos[item];
        if let Some(lateness) = self.lateness(item) {
            lateness.store(-(self.now() + i64::from(delay)), Relaxed);
        }
        Duration::from_nanos(delay.into())
    }

    /// Records that the item has been received, or has run.
    #[inline]
    pub fn deliver(&self, item: usize) {
        if let Some(lateness) = self.lateness(item) {
            lateness.fetch_add(self.now(), Relaxed);
        }
        let before = self.delivered.fetch_add(mark(item), Relaxed);
        if before as u32 as usize + 1 == self.items() {
            *self.finished.lock().expect("nothing panics under the lock") = true;
            self.finish.notify_all();
        }
    }

    /// Whether as many items have been delivered as there are.
    pub fn is_finished(&self) -> bool {
        self.delivered.load(Relaxed) as u32 as usize >= self.items()
    }

    /// Blocks until [`Self::is_finished`].
    pub fn wait(&self) -> Result<()> {
        let finished = self.finished.lock().expect("nothing panics under the lock");
        let _finished = self
            .finish
            .wait_timeout_while(finished, PATIENCE, |finished| !*finished);
        ensure!(self.is_finished(), "items were lost");
        Ok(())
    }

    /// Checks a finished run and gets ready for the next. Returns each timed item's lateness.
    pub fn take_lateness_nanos(&self) -> Result<Vec<i64>> {
        *self.finished.lock().expect("nothing panics under the lock") = false;
        let expected = (0..self.items()).map(mark).fold(0, u64::wrapping_add);
        ensure!(
            self.delivered.swap(0, Relaxed) == expected,
            "items were lost or delivered twice"
        );
        let lateness: Vec<i64> = self
            .lateness_nanos
            .iter()
            .map(|it| it.load(Relaxed))
            .collect();
        let early = lateness.iter().filter(|&&nanos| nanos < 0).count();
        ensure!(early == 0, "{early} items were delivered early");
        Ok(lateness)
    }

    #[inline]
    fn lateness(&self, item: usize) -> Option<&AtomicI64> {
        (item.trailing_zeros() >= self.untimed_bits)
            .then(|| &self.lateness_nanos[item >> self.untimed_bits])
    }

    fn now(&self) -> i64 {
        self.origin.elapsed().as_nanos() as i64
    }
}

#[inline]
fn mark(item: usize) -> u64 {
    (item as u64) << 32 | 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delivering_without_waiting_is_caught() {
        let probe = Probe::new(100);
        for item in 0..100 {
            probe.start(item);
            probe.deliver(item);
        }
        assert!(
            probe
                .take_lateness_nanos()
                .unwrap_err()
                .to_string()
                .ends_with("delivered early")
        );
    }

    #[test]
    fn a_duplicate_does_not_make_up_for_a_loss() {
        let probe = Probe::new(3);
        [0, 1, 1].into_iter().for_each(|item| probe.deliver(item));
        probe.wait().unwrap();
        assert_eq!(
            probe.take_lateness_nanos().unwrap_err().to_string(),
            "items were lost or delivered twice"
        );
    }
}
