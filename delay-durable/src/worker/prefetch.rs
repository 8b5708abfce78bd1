//! How many messages a worker claims ahead of its handlers.

use std::time::Duration;

use tokio::time::Instant;

/// Follows how many messages the handlers got through in the last [`WINDOW`](Self::WINDOW).
///
/// Quick handlers earn large batches. Slow ones earn none, and leave the rest to other workers.
pub(super) struct Prefetch {
    window_start: Instant,
    in_this_window: usize,
    in_last_window: usize,
}

impl Prefetch {
    const WINDOW: Duration = Duration::from_millis(20);

    pub(super) fn new(now: Instant) -> Self {
        Self {
            window_start: now,
            in_this_window: 0,
            in_last_window: 0,
        }
    }

    pub(super) fn record(&mut self, finished: usize, now: Instant) {
        let elapsed = now - self.window_start;
        if elapsed >= Self::WINDOW {
            let kept_pace = elapsed < 2 * Self::WINDOW;
            *self = Self {
                in_last_window: if kept_pace { self.in_this_window } else { 0 },
                ..Self::new(now)
            };
        }
        self.in_this_window += finished;
    }

    /// One round of `concurrency` handlers may end together however slow they are, so it earns nothing.
    pub(super) fn allowance(&self, concurrency: usize) -> usize {
        self.in_this_window
            .max(self.in_last_window)
            .saturating_sub(concurrency)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_recent_quick_pace_earns_an_allowance() {
        let start = Instant::now();
        let at = |millis| start + Duration::from_millis(millis);
        let mut prefetch = Prefetch::new(start);
        prefetch.record(8, at(1000));
        assert_eq!(prefetch.allowance(8), 0);
        prefetch.record(500, at(1010));
        prefetch.record(0, at(1025));
        assert_eq!(prefetch.allowance(8), 500);
        prefetch.record(0, at(2000));
        assert_eq!(prefetch.allowance(8), 0);
    }
}
