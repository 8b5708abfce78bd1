//! The program behind `cargo xtask bench`.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::{Parser, Subcommand};
use delay_bench::options::Options;
use delay_bench::report::{Report, Section};
use delay_bench::{drivers, schedulers, trace};

/// Measures this workspace beside its peers. With no suite named: schedulers, then drivers.
#[derive(Debug, Parser)]
#[command(name = "cargo xtask bench", bin_name = "cargo xtask bench")]
#[command(
    after_help = "The suites `shapes` and `durable` are built, and listed above, only when they are named."
)]
struct Arguments {
    #[command(subcommand)]
    suite: Option<Suite>,

    /// Replay a CSV file with the columns at_us,op,key,delay_us, and recommend a backend
    #[arg(global = true, long, value_name = "FILE", conflicts_with_all = ["workloads", "sizes"])]
    trace: Option<PathBuf>,

    #[command(flatten)]
    options: Options,

    /// Print the tables as Markdown
    #[arg(global = true, long)]
    markdown: bool,

    /// Where to write the HTML, JSON, Markdown and SVG files
    #[arg(
        global = true,
        long,
        value_name = "FOLDER",
        default_value_os_t = default_out()
    )]
    out: PathBuf,
}

#[derive(Debug, Subcommand)]
enum Suite {
    /// The three backends and their peers, in simulated time
    Schedulers,
    /// The stream, the map, the queue and the executor, and their peers
    Drivers,
    /// Unusual loads and every other operation, with the gaps to the best peer
    #[cfg(feature = "shapes")]
    Shapes,
    /// Queues that survive a crash, on SQLite and Redis, and their peers
    #[cfg(feature = "durable")]
    Durable,
    /// The process whose memory `durable` measures
    #[cfg(feature = "durable")]
    #[command(hide = true)]
    DurableFootprint { file: PathBuf },
}

/// The workspace's `target/bench`, wherever in it the command is run.
fn default_out() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR"))
        .with_file_name("target")
        .join("bench")
}

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &Arguments) -> Result<()> {
    #[cfg(feature = "durable")]
    if let Some(Suite::DurableFootprint { file }) = &arguments.suite {
        return delay_bench::durable::footprint(file);
    }
    let out = &arguments.out;
    fs::create_dir_all(out).with_context(|| format!("cannot create {}", out.display()))?;
    if cfg!(debug_assertions) {
        eprintln!("warning: this is a debug build, so its times mean little");
    }
    let (name, sections) = measure(arguments)?;
    ensure!(
        !sections.is_empty(),
        "none of these subjects runs any of these workloads"
    );

    let report = Report::new(sections);
    let paths = report.save(out, name)?;
    let show = if arguments.markdown {
        Section::markdown
    } else {
        Section::text
    };
    let tables: String = report.sections.iter().map(show).collect();
    match writeln!(io::stdout(), "{tables}Measured on {}.", report.machine) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(error.into()),
        _ => paths
            .iter()
            .for_each(|path| eprintln!("wrote {}", path.display())),
    }
    Ok(())
}

/// Returns the name to save the report under, and its sections.
fn measure(arguments: &Arguments) -> Result<(&'static str, Vec<Section>)> {
    let options = &arguments.options;
    Ok(match (&arguments.suite, &arguments.trace) {
        (None | Some(Suite::Schedulers), Some(path)) => {
            options.check_names(&[schedulers::names()])?;
            ("trace", vec![trace::run(path, options)?])
        }
        (Some(_), Some(_)) => bail!("--trace runs on the schedulers; leave out the suite's name"),
        (None, None) => {
            options.check_names(&[schedulers::names(), drivers::names()])?;
            let mut sections = schedulers::run(options)?;
            sections.extend(drivers::run(options)?);
            ("report", sections)
        }
        (Some(Suite::Drivers), None) => {
            options.check_names(&[drivers::names()])?;
            ("drivers", drivers::run(options)?)
        }
        #[cfg(feature = "shapes")]
        (Some(Suite::Shapes), None) => {
            options.check_names(&[delay_bench::shapes::names()])?;
            ("shapes", delay_bench::shapes::run(options)?)
        }
        #[cfg(feature = "durable")]
        (Some(Suite::Durable | Suite::DurableFootprint { .. }), None) => {
            options.check_names(&[delay_bench::durable::names()])?;
            (
                "durable",
                delay_bench::durable::run(options, &arguments.out)?,
            )
        }
        (Some(Suite::Schedulers), None) => {
            options.check_names(&[schedulers::names()])?;
            ("schedulers", schedulers::run(options)?)
        }
    })
}
