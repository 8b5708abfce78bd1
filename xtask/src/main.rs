//! The workspace's own commands. They only start other programs.

mod bench;
mod install;
mod models;
mod process;
mod redis_server;
mod soak;
mod test;

use std::env;
use std::ffi::OsString;
use std::process::ExitCode;

const USAGE: &str = "\
Usage:
  cargo xtask test [ARGS]    Run the tests. ARGS go to `cargo test`
  cargo xtask install-check git|packages
                             Use the last commit from outside the checkout
  cargo xtask soak [TIME]    Run mixed load with faults on every layer. Try --help
  cargo xtask bench [ARGS]   Measure this workspace beside its peers. Try --help";

/// The error is a message for the person who ran the command.
type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    let mut arguments = env::args_os().skip(1);
    let command = arguments.next().unwrap_or_else(|| "help".into());
    let arguments: Vec<OsString> = arguments.collect();
    let result = match command.to_str() {
        Some("bench") => bench::run(&arguments),
        Some("install-check") => install::run(&arguments),
        Some("soak") => soak::run(&arguments),
        Some("test") => test::run(&arguments),
        Some("help" | "--help" | "-h") => {
            println!("{USAGE}");
            Ok(())
        }
        _ => Err(format!("there is no command {command:?}\n\n{USAGE}").into()),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("xtask: {error}");
            ExitCode::FAILURE
        }
    }
}
