//! `cargo xtask test`: the workspace's tests, less those named `long_run` and the durable bench's.

use std::ffi::OsString;
use std::process::Command;

use crate::{Result, models, process, redis_server};

pub fn run(arguments: &[OsString]) -> Result {
    redis_server::ensure()?;
    process::run(test_product().args(arguments))?;
    models::run(arguments)?;

    // Plain `cargo test` ignores the tests that need a server.
    let mut redis = test_product();
    redis
        .args(["--test", "redis", "--test", "it"])
        .args(arguments);
    if !arguments.iter().any(|argument| argument == "--") {
        redis.arg("--");
    }
    redis.args(["--ignored", "--skip", "long_run"]);
    // They mostly wait, so they need not keep to one thread a core.
    process::run(redis.env("RUST_TEST_THREADS", "6"))?;

    process::run(
        process::cargo()
            .args(["test", "--package", "delay-bench", "--features", "shapes"])
            .args(arguments),
    )
}

/// The `durable` feature of `delay-bench` only adds peers, which take minutes to build.
fn test_product() -> Command {
    let mut cargo = process::cargo();
    cargo.args([
        "test",
        "--workspace",
        "--exclude",
        "delay-bench",
        "--all-features",
    ]);
    cargo
}
