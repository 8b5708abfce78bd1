//! `cargo xtask bench`: builds `delay-bench` in release mode and runs it.

use std::ffi::OsString;

use crate::{Result, process};

pub fn run(arguments: &[OsString]) -> Result {
    let mut cargo = process::cargo();
    cargo.args(["run", "--release", "--package", "delay-bench"]);
    // These suites are slow to build, so each is a feature that only its own run pays for.
    for suite in ["durable", "shapes"] {
        if arguments.iter().any(|argument| argument == suite) {
            cargo.args(["--features", suite]);
        }
    }
    if cargo.arg("--").args(arguments).status()?.success() {
        Ok(())
    } else {
        Err("the benchmarks did not finish".into())
    }
}
