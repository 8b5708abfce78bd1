//! The program behind `cargo xtask soak`. `docs/testing.md` says what it checks.
//!
//! Each layer runs in a process of its own, so that growth is seen in the layer that causes it.

mod durable;
mod gauges;
mod in_memory;
mod layer;

use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use delay_durable::calendar::parse_duration;

use crate::layer::{LayerName, Sabotage};

/// Runs mixed load with faults on every layer. Fails if anything is early or lost, or keeps growing.
#[derive(Debug, Parser)]
#[command(name = "cargo xtask soak", bin_name = "cargo xtask soak")]
struct Arguments {
    /// How long to run, such as 90s or 20m
    #[arg(default_value = "2m", value_parser = parse_duration)]
    duration: Duration,

    /// Run only these layers
    #[arg(short, long = "layer", value_name = "NAMES", value_delimiter = ',')]
    layers: Vec<LayerName>,

    /// Do one thing wrong on purpose, to see its check fail
    #[arg(long, value_name = "WHAT")]
    sabotage: Option<Sabotage>,

    /// Be the process of this layer
    #[arg(long, hide = true)]
    as_layer: Option<LayerName>,

    /// Be a process that uses the store at this location until it is killed
    #[arg(long, hide = true)]
    as_victim: Option<String>,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let (who, result) = match (arguments.as_layer, &arguments.as_victim) {
        (Some(name), _) => (
            name.to_string(),
            layer::soak(name, arguments.duration, arguments.sabotage),
        ),
        (_, Some(location)) => ("victim".into(), durable::victim::run(location)),
        _ => ("soak".into(), supervise(&arguments)),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{who}: FAILED: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn supervise(arguments: &Arguments) -> Result<()> {
    let mut children = Vec::new();
    for name in LayerName::value_variants() {
        if arguments.layers.is_empty() || arguments.layers.contains(name) {
            let child = Command::new(std::env::current_exe()?)
                .args(["--as-layer", &name.to_string()])
                .args(std::env::args_os().skip(1))
                .spawn()
                .with_context(|| format!("cannot start the {name} layer"))?;
            children.push((name, child));
        }
    }
    let mut failed = Vec::new();
    for (name, mut child) in children {
        if !child.wait()?.success() {
            failed.push(name.to_string());
        }
    }
    ensure!(failed.is_empty(), "{}", failed.join(", "));
    println!("soak: passed");
    Ok(())
}
