//! Timers on a 4-ary heap: little memory, and no step that takes longer than O(log n).
//!
//! ```
//! use delay_heap::{DelayScheduler, Heap, Time};
//! use std::time::Duration;
//!
//! let mut timers = Heap::new();
//! let deadline = Time::ZERO + Duration::from_secs(30);
//! timers.schedule(deadline, "expire order 17");
//!
//! assert!(timers.pop_due(Time::ZERO).is_none());
//! assert_eq!(timers.pop_due(deadline).unwrap().item, "expire order 17");
//! ```
//!
//! [`Heap`] is handed the time. For a clock, keys or threads, use [`DelayQueue`], [`DelayMap`],
//! [`Executor`] or, with the feature `tokio`, `DelayStream`. Every backend crate has the same names.

mod heap;
mod key;
mod tournament;

pub use heap::Heap;

/// Selects [`Heap`] for a driver.
#[derive(Clone, Copy, Debug)]
pub struct HeapBackend;

impl Backend for HeapBackend {
    type Scheduler<T> = Heap<T>;
}

delay_core::export_drivers!(HeapBackend);
