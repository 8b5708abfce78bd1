//! `cargo xtask install-check`: uses the crates from outside the checkout, as a new user would.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::{Result, process};

const BACKENDS: [&str; 3] = ["delay-heap", "delay-skiplist", "delay-wheel"];
const OTHER_LIBRARIES: [&str; 3] = ["delay-calendar", "delay-core", "delay-durable"];
const VERSION: &str = env!("CARGO_PKG_VERSION");

const PROGRAM: &str = r#"
fn main() {
    let queue = backend::DelayQueue::new();
    queue.schedule(std::time::Duration::from_millis(1), "item").unwrap();
    assert_eq!(queue.recv().unwrap().item, "item");
}
"#;

/// Where a user gets the crates.
struct Source {
    /// The keys of a dependency.
    dependency: String,
    /// Arguments for every cargo command.
    config: Vec<String>,
    /// What to `cargo install`.
    delayq: Vec<OsString>,
}

pub fn run(arguments: &[OsString]) -> Result {
    let scratch = env::temp_dir().join(format!("delay-install-check-{}", std::process::id()));
    fs::create_dir(&scratch)?;
    let result = match arguments {
        [route] if route == "git" => last_commit(),
        [route] if route == "packages" => packages(&scratch),
        _ => Err("say which route to check: `git` or `packages`".into()),
    }
    .and_then(|source| check(&source, &scratch));
    fs::remove_dir_all(&scratch)?;
    result
}

fn last_commit() -> Result<Source> {
    let url = format!("file://{}", root().display());
    let commit = output(
        Command::new("git")
            .current_dir(root())
            .args(["rev-parse", "HEAD"]),
    )?;
    let commit = commit.trim();
    Ok(Source {
        dependency: format!("git = {url:?}, rev = {commit:?}"),
        config: Vec::new(),
        delayq: ["--git", &url, "--rev", commit, "--locked", "delay-cli"]
            .map(Into::into)
            .into(),
    })
}

/// The `.crate` files, unpacked in place of the registry's.
fn packages(scratch: &Path) -> Result<Source> {
    process::run(
        process::cargo()
            .args(["package", "--workspace", "--no-verify", "--target-dir"])
            .arg(scratch),
    )?;
    let unpack = |name: &str| -> Result<PathBuf> {
        let archive = format!("package/{name}-{VERSION}.crate");
        process::run(
            Command::new("tar")
                .current_dir(scratch)
                .args(["-xzf", &archive]),
        )?;
        Ok(scratch.join(format!("{name}-{VERSION}")))
    };
    let mut config = Vec::new();
    for name in BACKENDS.into_iter().chain(OTHER_LIBRARIES) {
        config.push(format!(
            "--config=patch.crates-io.{name}.path={:?}",
            unpack(name)?
        ));
    }
    Ok(Source {
        dependency: format!("version = {VERSION:?}"),
        config,
        delayq: vec!["--path".into(), unpack("delay-cli")?.into()],
    })
}

fn check(source: &Source, scratch: &Path) -> Result {
    let cargo = |folder: &Path, command: &str| {
        let mut cargo = process::cargo();
        cargo
            .current_dir(folder)
            .env("CARGO_TARGET_DIR", root().join("target/install-check"));
        cargo.arg(command).args(&source.config);
        cargo
    };

    for backend in BACKENDS {
        let folder = scratch.join(format!("user-of-{backend}"));
        let manifest = format!(
            "[package]\nname = \"user\"\nedition = \"2024\"\n\n[dependencies]\nbackend = {{ package = {backend:?}, {} }}\n",
            source.dependency
        );
        fs::create_dir_all(folder.join("src"))?;
        fs::write(folder.join("Cargo.toml"), manifest)?;
        fs::write(folder.join("src/main.rs"), PROGRAM)?;
        process::run(&mut cargo(&folder, "run"))?;
    }

    process::run(
        cargo(scratch, "install")
            .args(["--debug", "--root", "."])
            .args(&source.delayq),
    )?;
    let delayq = |arguments: [&str; 3]| {
        output(
            Command::new(scratch.join("bin/delayq"))
                .current_dir(scratch)
                .env_remove("DELAYQ_STORE")
                .args(arguments),
        )
    };
    delayq(["put", "greetings", "hello"])?;
    let taken = delayq(["take", "greetings", "--count=1"])?;
    if !taken.contains("\"hello\"") {
        return Err(format!("delayq took {taken:?} instead of the message that was put").into());
    }
    println!("a program on each backend runs, and delayq works");
    Ok(())
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("xtask is inside the workspace")
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    if !output.status.success() {
        return Err(format!(
            "{command:?} failed: {}",
            String::from_utf8_lossy(&output.stderr)
        )
        .into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
