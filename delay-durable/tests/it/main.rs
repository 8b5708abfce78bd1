//! Tests of the public API.

#![cfg(feature = "sqlite")]

mod crash;
mod sqlite_conformance;
