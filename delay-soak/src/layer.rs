//! What every layer has in common: rounds of load, each followed by a reading of the gauges.

use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;

use crate::gauges::Gauges;
use crate::{durable, in_memory};

/// Fewer readings than this cannot show a trend, so a short run goes on until it has them.
const LEAST_ROUNDS: u64 = 12;
const REST_BETWEEN_ROUNDS: Duration = Duration::from_secs(2);
const PROGRESS_INTERVAL: Duration = Duration::from_mins(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum LayerName {
    Schedulers,
    Map,
    Queue,
    Stream,
    Executor,
    Sqlite,
    Redis,
}

impl fmt::Display for LayerName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Sabotage {
    /// Schedule something sooner than the check is told
    Early,
    /// Cancel something without telling the check
    Lost,
    /// Leak memory in every round
    Memory,
    /// Leak threads in every round
    Threads,
    /// Leave data in the SQLite file and in Redis in every round
    Storage,
}

pub trait Layer {
    /// Applies load and faults, waits until all that is due has come, and checks it.
    /// Returns how many deliveries there were.
    fn round(&mut self, round: u64, sabotage: Option<Sabotage>) -> Result<u64>;

    /// Reads what the layer holds outside this process.
    fn read_gauges(&self, _gauges: &mut Gauges) -> Result<()> {
        Ok(())
    }
}

pub fn soak(name: LayerName, duration: Duration, sabotage: Option<Sabotage>) -> Result<()> {
    let mut layer: Box<dyn Layer> = match name {
        LayerName::Schedulers => Box::new(in_memory::schedulers()),
        LayerName::Map => Box::new(in_memory::maps()),
        LayerName::Queue => Box::new(in_memory::queues()),
        LayerName::Stream => Box::new(in_memory::streams()),
        LayerName::Executor => Box::new(in_memory::executors()),
        LayerName::Sqlite => Box::new(durable::Durable::on_sqlite()?),
        LayerName::Redis => Box::new(durable::Durable::on_redis()?),
    };
    let mut gauges = Gauges::default();
    let (start, mut last_progress) = (Instant::now(), Instant::now());
    let (mut rounds, mut delivered) = (0, 0);
    while rounds < LEAST_ROUNDS || start.elapsed() < duration {
        rounds += 1;
        delivered += (layer.round(rounds, sabotage)).with_context(|| format!("round {rounds}"))?;
        match sabotage {
            Some(Sabotage::Memory) => std::mem::forget(vec![1u8; 1 << 20]),
            Some(Sabotage::Threads) => (0..3).for_each(|_| drop(thread::spawn(thread::park))),
            _ => {}
        }
        thread::sleep(REST_BETWEEN_ROUNDS);
        gauges.read_process();
        layer.read_gauges(&mut gauges)?;
        if last_progress.elapsed() >= PROGRESS_INTERVAL {
            last_progress = Instant::now();
            eprintln!("{name}: {delivered} delivered so far; {gauges}");
        }
    }
    gauges.check_level()?;
    println!("{name}: passed {rounds} rounds, {delivered} delivered; {gauges}");
    Ok(())
}

/// Tries `attempt`, which waits about 10 ms itself, until it finds nothing amiss.
///
/// Tries are counted instead of time, so that a pause of the process is not taken for a hang.
pub fn eventually(mut attempt: impl FnMut() -> Result<Option<String>>) -> Result<()> {
    let mut amiss = String::new();
    for _ in 0..3000 {
        match attempt()? {
            Some(what) => amiss = what,
            None => return Ok(()),
        }
    }
    bail!("{amiss}")
}

/// Panics without a message, so that the output shows only real faults.
pub fn panic_quietly() -> ! {
    std::panic::resume_unwind(Box::new("a planned panic"))
}
