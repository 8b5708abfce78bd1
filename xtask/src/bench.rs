//! `cargo xtask bench`: builds `delay-bench` in release mode and runs it.

use std::ffi::OsString;

use crate::{Result, process};

pub fn run(arguments: &[OsString]) -> Result {
    let mut cargo = process::cargo();
    cargo.args(["run", "--release", "--package", "delay-bench"]);
    // The durable peers take minutes to build, so only their own suite pays for them.
    if arguments.iter().any(|argument| argument == "durable") {
        cargo.args(["--features", "durable"]);
    }
    if cargo.arg("--").args(arguments).status()?.success() {
        Ok(())
    } else {
        Err("the benchmarks did not finish".into())
    }
}
