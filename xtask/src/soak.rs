//! `cargo xtask soak`: builds `delay-soak` and runs it.

use std::ffi::OsString;

use crate::{Result, process, redis_server};

pub fn run(arguments: &[OsString]) -> Result {
    redis_server::ensure()?;
    // The load is paced, so a debug build keeps up, and its assertions are checked too.
    let mut cargo = process::cargo();
    cargo.args(["run", "--package", "delay-soak", "--"]);
    if cargo.args(arguments).status()?.success() {
        Ok(())
    } else {
        Err("the soak did not pass".into())
    }
}
