//! The measurements behind `cargo xtask bench`. `docs/benchmarks.md` explains the method.
//!
//! Each suite measures its subjects side by side and returns [`report::Section`]s, which
//! [`report::Report`] prints and saves.

pub mod drivers;
#[cfg(feature = "durable")]
pub mod durable;
pub mod memory;
pub mod options;
pub mod progress;
pub mod report;
pub mod schedulers;
#[cfg(feature = "shapes")]
pub mod shapes;
pub mod stats;
pub mod timers;
pub mod trace;
