//! The Redis store on real servers, which each test starts for itself.
//!
//! The tests are ignored by default, as they need `redis-server` or `valkey-server`.
//! `cargo xtask test` runs them.

mod access;
mod lost_replies;
mod safety;
mod support;
