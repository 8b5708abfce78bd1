//! What each command does.

mod edit;
mod import;
mod inspect;
mod put;
mod quiet;
mod repeat;
mod take;
mod work;

use std::io::{self, Write};

use clap::CommandFactory;

use crate::args::{Cli, Command};
use crate::failure::Result;
use crate::store::Location;

/// How many coming times `quiet` and `repeat` show.
const PREVIEW: usize = 5;

pub async fn run(store: &Location, command: Command) -> Result {
    match command {
        Command::Put(args) => match &args.file {
            Some(file) => import::run(store, file, &args).await,
            None => put::run(store, args).await,
        },
        Command::Take(args) => take::run(store, args).await,
        Command::Work(args) => work::run(store, args).await,
        Command::Cancel(args) => edit::cancel(store, args).await,
        Command::Reschedule(args) => edit::reschedule(store, args).await,
        Command::List(args) => inspect::list(store, args).await,
        Command::Stats(args) => inspect::stats(store, args).await,
        Command::Retry(args) => edit::retry(store, args).await,
        Command::Purge(args) => edit::purge(store, args).await,
        Command::Pause { queue } => edit::pause(store, &queue).await,
        Command::Resume { queue } => edit::resume(store, &queue).await,
        Command::Quiet(args) => quiet::run(store, args).await,
        Command::Repeat(args) => repeat::run(store, args).await,
        Command::Completions { shell } => {
            // The generator panics if a write fails, so it writes to memory.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "delayq", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
    }
}
