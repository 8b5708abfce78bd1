//! Timers on a hierarchical timing wheel: constant-time operations, exact to the nanosecond.
//!
//! ```
//! use delay_wheel::{DelayScheduler, Time, Wheel};
//! use std::time::Duration;
//!
//! let mut timers = Wheel::new();
//! let deadline = Time::ZERO + Duration::from_secs(30);
//! timers.schedule(deadline, "expire order 17");
//!
//! assert!(timers.pop_due(Time::ZERO).is_none());
//! assert_eq!(timers.pop_due(deadline).unwrap().item, "expire order 17");
//! ```
//!
//! [`Wheel`] is handed the time. For a clock, keys or threads, use [`DelayQueue`], [`DelayMap`],
//! [`Executor`] or, with the feature `tokio`, `DelayStream`. Every backend crate has the same names.

mod chunks;
mod few;
mod levels;
mod ready;
mod sort;
mod timer;
mod wheel;

pub use wheel::Wheel;

/// Selects [`Wheel`] for a driver.
#[derive(Clone, Copy, Debug)]
pub struct WheelBackend;

impl Backend for WheelBackend {
    type Scheduler<T> = Wheel<T>;
}

delay_core::export_drivers!(WheelBackend);
