//! Tests of the public API.

#![cfg(feature = "sqlite")]

mod batching;
mod blocking;
mod crash;
mod sqlite_conformance;
mod sqlite_file;
mod sqlite_fixture;
#[cfg(target_os = "linux")]
mod sqlite_limits;
mod support;
mod worker;
