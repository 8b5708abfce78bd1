//! Tests of the real binary.

mod calendar;
mod harness;
mod import;
mod messages;
mod output;
#[cfg(unix)]
mod signals;
mod store;
#[cfg(unix)]
mod work;
