//! Rule 3: every time works, at any uptime, and a jump costs nothing for the time it skips.

use std::time::Duration;

use super::{DAY, MILLISECOND, SECOND, at, due_items, from_each_origin};
use crate::Time;

cases! {
    __horizon_cases in horizon;

    /// Two years without a call do not shift the next deadline.
    fn a_long_idle_spell_changes_nothing(new -> u64) {
        let mut scheduler = new();
        let now = (1 << 36) * MILLISECOND;
        scheduler.schedule(at(now + 10 * SECOND), 1);
        assert_eq!(due_items(&mut scheduler, now + 10 * SECOND - 1), []);
        assert_eq!(due_items(&mut scheduler, now + 10 * SECOND), [1]);
    }

    /// Delays at which a counter of milliseconds wraps are not due early.
    fn very_long_delays_do_not_wrap(new -> u64) {
        from_each_origin(new, |scheduler, origin| {
            let wrapping = [31, 32, 36].map(|bits| Duration::from_millis(1 << bits));
            for delay in wrapping.into_iter().chain([Duration::MAX]) {
                scheduler.schedule(at(origin) + delay, 0);
            }
            scheduler.schedule(at(origin + SECOND), 1);
            assert_eq!(due_items(scheduler, origin + DAY), [1]);
        });
    }

    /// The first and last nanoseconds are deadlines like any other.
    fn both_ends_of_time_work(new -> u64) {
        let mut scheduler = new();
        for _ in 0..100 {
            for deadline in [u64::MAX, u64::MAX - 1, 0] {
                scheduler.schedule(at(deadline), deadline);
            }
        }
        for deadline in [0, u64::MAX - 1, u64::MAX] {
            assert_eq!(scheduler.peek().map(|(_, first)| first), Some(at(deadline)));
            assert_eq!(due_items(&mut scheduler, deadline), [deadline; 100]);
        }
        scheduler.schedule(Time::MAX, 1);
        assert_eq!(due_items(&mut scheduler, u64::MAX), [1]);
    }

    /// Starting just below each power of two, with deadlines on either side of it.
    fn every_power_of_two_is_crossed_in_order(new -> u64) {
        for bits in 1..64 {
            let boundary = 1_u64 << bits;
            let mut scheduler = new();
            assert_eq!(scheduler.pop_due(at(boundary - 2)), None);
            let around = |shift: u32| [boundary + (1 << shift), boundary - (1 << shift)];
            let mut deadlines: Vec<u64> = (0..bits).flat_map(around).chain([boundary]).collect();
            for &deadline in &deadlines {
                scheduler.schedule(at(deadline), deadline);
            }
            deadlines.sort_unstable();
            for deadline in deadlines {
                assert_eq!(due_items(&mut scheduler, deadline - 1), []);
                assert_eq!(due_items(&mut scheduler, deadline), [deadline]);
            }
        }
    }

    /// A backend that visits each skipped tick never finishes this.
    fn jumps_of_years_are_instant(new -> u64) {
        let mut scheduler = new();
        let stride = u64::MAX / 500;
        for item in 1..=500 {
            scheduler.schedule(at(item * stride), item);
        }
        for item in 1..=500 {
            assert_eq!(due_items(&mut scheduler, item * stride), [item]);
        }
    }

    /// Having seen the end of time, a scheduler serves a clock that starts again.
    fn the_clock_may_start_again(new -> u64) {
        let mut scheduler = new();
        for _ in 0..2 {
            for item in (0..3000).map(|index| index * 1117 % 3000) {
                scheduler.schedule(at(item * MILLISECOND), item);
            }
            for item in 0..3000 {
                assert_eq!(due_items(&mut scheduler, item * MILLISECOND), [item]);
            }
            assert_eq!(scheduler.pop_due(Time::MAX), None);
        }
    }
}
