//! The [`DelayScheduler`] trait and what every backend shares.
//!
//! Most programs depend on one backend crate (`delay-wheel`, `delay-heap` or `delay-skiplist`),
//! which re-exports everything here. Depend on this crate to write a backend of your own.

#[cfg(feature = "conformance")]
pub mod conformance;
mod handle;
mod scheduler;
pub mod slots;
mod time;

pub use handle::Handle;
pub use scheduler::{Backend, DelayScheduler, Due};
pub use time::Time;
