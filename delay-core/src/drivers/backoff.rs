//! How a thread waits between its tries at a held lock.
//!
//! It keeps away for microseconds at a time. The holder then takes many turns with its cache warm,
//! where an eager rival would drag the whole structure between cores at every turn.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// The spins between tries, before the thread blocks on the lock.
pub(super) const SPINS: [Duration; 3] = [
    Duration::from_nanos(1500),
    Duration::from_micros(3),
    Duration::from_micros(6),
];

/// A thread that keeps spinning for over one part in this many has met a saturated lock. Its rivals
/// then get more done while it sleeps.
const SPIN_SHARE: u32 = 4;
/// Enough that a few collisions in a row, or one long hold, cost no sleep.
const MOST_DEBT: Duration = Duration::from_micros(60);
const NAP: Duration = Duration::from_micros(200);

/// Each spin must be paid for by time without one. This is when the thread will have paid for all.
#[derive(Clone, Copy)]
struct Debt(Option<Instant>);

impl Debt {
    /// Adds a spin that starts `now`. Returns whether the thread can afford it.
    fn charge(&mut self, now: Instant, spin: Duration) -> bool {
        let paid_at = self.0.unwrap_or(now).max(now) + SPIN_SHARE * spin;
        self.0 = Some(paid_at);
        paid_at <= now + MOST_DEBT
    }
}

/// Lets `spin` pass, or sleeps for longer if this thread has lately spun too much.
pub(super) fn keep_away(spin: Duration) {
    thread_local!(static DEBT: Cell<Debt> = const { Cell::new(Debt(None)) });
    let (start, mut debt) = (Instant::now(), DEBT.get());
    if debt.charge(start, spin) {
        DEBT.set(debt);
        while start.elapsed() < spin {
            std::hint::spin_loop();
        }
    } else {
        std::thread::sleep(NAP);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn affords(spins: impl IntoIterator<Item = Duration>, work_between: Duration) -> bool {
        let (mut debt, mut now) = (Debt(None), Instant::now());
        spins.into_iter().all(|spin| {
            let start = now;
            now += spin + work_between;
            debt.charge(start, spin)
        })
    }

    #[test]
    fn only_a_thread_that_keeps_colliding_sleeps() {
        let collisions = [SPINS[0]; 1000];
        assert!(affords(SPINS, Duration::ZERO));
        assert!(affords(collisions, 3 * SPINS[0]));
        assert!(!affords(collisions, 2 * SPINS[0]));
    }
}
