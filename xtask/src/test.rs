//! `cargo xtask test`: every test in the workspace.

use std::ffi::OsString;

use crate::{Result, process};

pub fn run(arguments: &[OsString]) -> Result {
    // The one feature of `delay-bench` only adds peers, which take minutes to build.
    let mut product = process::cargo();
    product.args([
        "test",
        "--workspace",
        "--exclude",
        "delay-bench",
        "--all-features",
    ]);
    process::run(product.args(arguments))?;
    process::run(
        process::cargo()
            .args(["test", "--package", "delay-bench"])
            .args(arguments),
    )?;
    Ok(())
}
