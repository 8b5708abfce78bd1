//! The [`DelayScheduler`] trait, what every backend shares, and the drivers that turn any backend
//! into a [`DelayMap`], a [`DelayQueue`], a stream for tokio or an [`Executor`].
//!
//! Most programs depend on one backend crate (`delay-wheel`, `delay-heap` or `delay-skiplist`),
//! which re-exports everything here. Depend on this crate to write a backend of your own.

#[cfg(feature = "conformance")]
pub mod conformance;
mod drivers;
mod handle;
mod scheduler;
pub mod slots;
mod time;

pub use drivers::*;
pub use handle::Handle;
pub use scheduler::{Backend, DelayScheduler, Due};
pub use time::Time;
