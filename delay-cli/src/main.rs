//! `delayq`: schedule, inspect and work durable delayed messages from the shell.

#![forbid(unsafe_code)]

mod args;
mod commands;
mod failure;
mod jsonl;
mod signals;
mod store;
mod table;
mod terminal;
mod time;

use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;

use crate::args::Cli;
use crate::failure::{Failure, Result, Status};

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        // A usage error quotes the arguments, which may hold a password.
        Err(error) if error.use_stderr() => {
            terminal::note(error);
            return ExitCode::from(Status::Usage as u8);
        }
        Err(help) => help.exit(),
    };
    match run(cli) {
        Ok(()) => ExitCode::SUCCESS,
        Err(Failure { status, message }) => {
            if !message.is_empty() {
                terminal::note(format_args!("delayq: {message}"));
            }
            ExitCode::from(status as u8)
        }
    }
}

fn run(cli: Cli) -> Result {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let runtime =
        runtime.map_err(|error| Failure::new(Status::Failed, format!("cannot start: {error}")))?;
    let store = store::Location::new(cli.store);
    let result = runtime.block_on(commands::run(&store, cli.command));
    // A thread may be stuck on a pipe that will never move.
    runtime.shutdown_background();
    if let Err(Failure {
        status: Status::Interrupted | Status::Terminated,
        ..
    }) = result
    {
        store.close_within(Duration::from_secs(1));
    }
    result
}
