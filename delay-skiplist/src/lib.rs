//! Timers on a skip list with wide nodes: always sorted, so it can answer by range, rank and count.
//!
//! ```
//! use delay_skiplist::{DelayScheduler, SkipList, Time};
//! use std::time::Duration;
//!
//! let minutes = |count: u64| Time::ZERO + Duration::from_secs(60 * count);
//! let mut timers = SkipList::new();
//! let late = timers.schedule(minutes(30), "expire order 17");
//! timers.schedule(minutes(5), "remind");
//!
//! assert_eq!(timers.count_before(minutes(10)), 1);
//! assert_eq!(timers.rank(late), Some(1));
//! assert_eq!(timers.pop_due(minutes(5)).unwrap().item, "remind");
//! ```
//!
//! [`SkipList`] is handed the time. For a clock, keys or threads, use [`DelayQueue`], [`DelayMap`],
//! [`Executor`] or, with the feature `tokio`, `DelayStream`. Every backend crate has the same names.

#[cfg(test)]
mod invariants;
mod lanes;
mod node;
mod position;
mod range;
mod skip_list;

pub use range::Range;
pub use skip_list::SkipList;

/// Selects [`SkipList`] for a driver.
#[derive(Clone, Copy, Debug)]
pub struct SkipListBackend;

impl Backend for SkipListBackend {
    type Scheduler<T> = SkipList<T>;
}

delay_core::export_drivers!(SkipListBackend);
