use std::time::Duration;

use super::clock::Clock;
use crate::Time;

/// How long the rate of deliveries is measured over.
const WINDOW: Duration = Duration::from_millis(1);
/// Deliveries this close together, on average, are heavy load.
const HEAVY_GAP_NANOS: u64 = 50_000;
/// The shortest sleep under heavy load, and so the most lateness that pacing adds.
const SHORTEST_HEAVY_SLEEP: Duration = Duration::from_micros(500);

/// Spaces out a thread's wake-ups under heavy load.
///
/// Sleeping and waking costs as much as a hundred deliveries, so a thread that wakes for each
/// deadline of a dense run spends nearly all its time in the kernel.
#[derive(Default)]
pub(super) struct Pace {
    window_start: Time,
    delivered: u64,
    heavy: bool,
}

impl Pace {
    #[inline]
    pub fn count_delivery(&mut self) {
        self.delivered += 1;
    }

    pub fn is_heavy(&self) -> bool {
        self.heavy
    }

    /// Whether a thread may leave a deadline at `next` to one that is already at work: under heavy
    /// load, until that one has fallen behind. Two would spend their time on the lock.
    pub fn is_keeping_up(&self, now: Time, next: Time) -> bool {
        self.heavy && now < next + 2 * SHORTEST_HEAVY_SLEEP
    }

    /// When to wake for a deadline at `next`.
    pub fn wakeup(&mut self, clock: &Clock, now: Time, next: Time) -> Time {
        // A test that steps its clock expects each deadline to be met exactly.
        if clock.as_manual().is_some() {
            return next;
        }
        if now >= self.window_start + WINDOW {
            let window_nanos = now.as_nanos() - self.window_start.as_nanos();
            self.heavy = self.delivered >= window_nanos / HEAVY_GAP_NANOS;
            self.window_start = now;
            self.delivered = 0;
        }
        if self.heavy {
            next.max(now + SHORTEST_HEAVY_SLEEP)
        } else {
            next
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Delivers for 10 ms with this gap, and returns how late the next wake-up is set.
    fn lateness_after(pace: &mut Pace, now: &mut Time, gap: Duration) -> Duration {
        let (clock, end) = (Clock::system(), *now + Duration::from_millis(10));
        let mut wakeup = *now;
        while *now < end {
            *now += gap;
            pace.count_delivery();
            wakeup = pace.wakeup(&clock, *now, *now + gap);
        }
        wakeup.saturating_duration_since(*now + gap)
    }

    #[test]
    fn only_heavy_load_delays_a_wakeup() {
        let (mut pace, mut now) = (Pace::default(), Time::ZERO);
        let mut lateness = |gap| lateness_after(&mut pace, &mut now, Duration::from_micros(gap));
        assert_eq!(lateness(100), Duration::ZERO);
        assert_eq!(lateness(10), Duration::from_micros(490));
        assert_eq!(lateness(100), Duration::ZERO);
    }
}
