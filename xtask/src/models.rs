//! Model-checks the drivers' sleep, wake and retire protocols with loom.

use std::env;
use std::ffi::OsString;

use crate::{Result, process};

pub fn run(arguments: &[OsString]) -> Result {
    let flags = env::var("RUSTFLAGS").unwrap_or_default() + " --cfg loom";
    process::run(
        process::cargo()
            .env("RUSTFLAGS", flags)
            .args(["test", "--package", "delay-core", "--features", "tokio"])
            // Its own directory, or the changed flags would make the other tests build again.
            .args(["--test", "models", "--target-dir", "target/loom"])
            .args(arguments),
    )
}
