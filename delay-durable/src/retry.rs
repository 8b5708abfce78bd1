//! How often, and how soon, a failed message is tried again.

use std::time::Duration;

/// A retry policy: exponential backoff with jitter, then dead letters.
///
/// ```
/// use delay_durable::Retry;
/// use std::time::Duration;
///
/// let retry = Retry { max_attempts: 3, ..Retry::default() };
/// let third = retry.delay_after(2);
/// assert!(Duration::from_secs(2) <= third && third <= Duration::from_secs(3));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retry {
    /// Attempts in all, the first included; 10 by default. Every message gets at least one.
    pub max_attempts: u32,
    /// The backoff after the first failure, which doubles after each further one; 1 s by default.
    pub first_delay: Duration,
    /// Where the doubling stops; an hour by default.
    pub max_delay: Duration,
}

impl Retry {
    /// The wait after attempt number `attempt` fails: the backoff, plus up to half as much at random.
    pub fn delay_after(&self, attempt: u32) -> Duration {
        let doublings = 2u32.saturating_pow(attempt.saturating_sub(1));
        let backoff = self
            .first_delay
            .saturating_mul(doublings)
            .min(self.max_delay);
        backoff.saturating_add(backoff.mul_f64(fastrand::f64() / 2.0))
    }
}

impl Default for Retry {
    fn default() -> Self {
        Self {
            max_attempts: 10,
            first_delay: Duration::from_secs(1),
            max_delay: Duration::from_hours(1),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_backoff_doubles_up_to_its_cap_with_jitter() {
        for (attempt, seconds) in [(1, 1), (2, 2), (5, 16), (13, 3600), (u32::MAX, 3600)] {
            let backoff = Duration::from_secs(seconds);
            let delays: Vec<_> = (0..50)
                .map(|_| Retry::default().delay_after(attempt))
                .collect();
            assert!(
                delays
                    .iter()
                    .all(|delay| (backoff..=backoff * 3 / 2).contains(delay))
            );
            assert!(delays.iter().any(|delay| *delay != delays[0]));
        }
    }

    #[test]
    fn the_longest_delays_do_not_overflow() {
        let retry = Retry {
            max_attempts: 9,
            first_delay: Duration::MAX,
            max_delay: Duration::MAX,
        };
        assert_eq!(retry.delay_after(5), Duration::MAX);
    }
}
