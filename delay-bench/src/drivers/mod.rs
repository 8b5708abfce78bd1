//! The map, the stream, the queue and the executor, all on the wheel, beside their peers.

mod executors;
mod probe;
mod queues;
mod real_clock;

use anyhow::Result;

use crate::options::{Names, Options};
use crate::report::{Section, format};
use crate::schedulers::SIZES;
use crate::timers::cell::Cell;
use crate::timers::grid::Grid;
use crate::timers::subjects::{Contender, maps, streams};
use crate::timers::workloads::STANDARD;

/// What the filters can choose from.
pub fn names() -> Names {
    let mut names = real_clock::names();
    names
        .subjects
        .extend(simulated().iter().map(|contender| contender.name));
    names
        .workloads
        .extend(STANDARD.iter().map(|workload| workload.name));
    names
}

/// Measures whatever `options` let through.
///
/// # Errors
///
/// If a subject loses an item, or delivers one early.
pub fn run(options: &Options) -> Result<Vec<Section>> {
    // The real clock goes first: once any runtime has been paused, tokio reads the time more slowly.
    let real_clock = real_clock::run(options)?;
    Ok(run_simulated(options)?
        .into_iter()
        .chain(real_clock)
        .collect())
}

fn simulated() -> Vec<Contender> {
    [streams::contenders::<u64>(), maps::contenders::<u64>()].concat()
}

fn run_simulated(options: &Options) -> Result<Option<Section>> {
    let grid = Grid::measure("stream and map", &STANDARD, &SIZES, &simulated(), options)?;
    let Some(largest) = grid.sizes().max() else {
        return Ok(None);
    };
    let at_largest = grid.only(|cell| cell.size == largest);
    let mut targets = grid.speed_targets("DelayStream", "tokio-util", &[4.0], &[2.0]);
    targets.extend(grid.speed_targets("DelayMap", "HashMap+tokio-util", &[3.0], &[]));
    Ok(Some(Section {
        title: "Stream and map, in simulated time".into(),
        charts: vec![
            grid.mean_time_chart(
                "Time per operation, geometric mean over the workloads (shorter is better)",
            ),
            grid.chart("Time per operation", Cell::time, format::nanos),
        ],
        tables: vec![
            grid.time_table("Nanoseconds per operation"),
            at_largest.table("Worst step", |cell| Some(format::nanos(cell.worst_step()))),
            at_largest.table("Peak bytes per timer", |cell| {
                Some(format::number(cell.bytes()))
            }),
        ],
        targets,
        results: serde_json::to_value(&grid)?,
    }))
}
