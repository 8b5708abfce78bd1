//! The Redis store on real servers, which each test starts for itself.
//!
//! The tests are ignored by default, as they need `redis-server` or `valkey-server`.
//! `cargo xtask test` runs them.

mod access;
mod acks;
mod conformance;
mod failover;
mod faults;
mod fixture;
mod lost_replies;
mod processes;
mod safety;
mod support;
mod traffic;
mod wakeups;
