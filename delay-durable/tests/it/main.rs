//! Tests of the public API.

#![cfg(feature = "sqlite")]

mod sqlite_conformance;
