//! The three backends and their peers on the standard workloads.

mod advice;
mod targets;

use anyhow::Result;

use crate::options::{Names, Options};
use crate::report::{Section, Table, format};
use crate::timers::cell::Cell;
use crate::timers::gap::gap_table;
use crate::timers::grid::Grid;
use crate::timers::replay::CALLS_PER_STEP;
use crate::timers::subjects::schedulers;
use crate::timers::workloads::{DESCRIPTIONS, STANDARD};

/// The sizes of a default run.
pub const SIZES: [usize; 3] = [1_000, 100_000, 1_000_000];

/// What the filters can choose from.
pub fn names() -> Names {
    Names {
        subjects: schedulers::<u64>()
            .iter()
            .map(|contender| contender.name)
            .collect(),
        workloads: STANDARD.iter().map(|workload| workload.name).collect(),
    }
}

/// Measures whatever `options` let through.
///
/// # Errors
///
/// If a subject delivers the wrong thing.
pub fn run(options: &Options) -> Result<Vec<Section>> {
    let grid = Grid::measure(
        "schedulers",
        &STANDARD,
        &SIZES,
        &schedulers::<u64>(),
        options,
    )?;
    let Some(largest) = grid.sizes().max() else {
        return Ok(Vec::new());
    };
    let at_largest = grid.only(|cell| cell.size == largest);

    let mut workloads = Table::new("Workloads", 2, ["workload", "what happens"]);
    for (workload, description) in STANDARD.iter().zip(DESCRIPTIONS) {
        if options.wants_workload(workload.name) {
            workloads.row([workload.name, description]);
        }
    }
    let worst_steps = |title, spread: bool| {
        (at_largest.only(|cell| has_spread_deadlines(cell) == spread))
            .table(title, |cell| Some(format::nanos(cell.worst_step())))
    };
    let tables = vec![
        workloads,
        grid.time_table("Nanoseconds per operation"),
        worst_steps("Worst step, with spread deadlines", true).note(format!(
            "A step is {CALLS_PER_STEP} calls in a row, so no single call took longer. Each step counts with its fastest repeat."
        )),
        worst_steps("Worst step, with bursts and time jumps", false),
        at_largest.table("Peak bytes per timer", |cell| Some(format::number(cell.bytes()))),
        at_largest.table("Allocations per operation, once the load has settled", |cell| {
            cell.detail.settled_allocations_per_operation.map(format::number)
        }),
        gap_table("Where a peer is faster than all three backends", grid.gaps_of_our_best()),
        advice::table(&grid),
    ];
    let charts = vec![
        grid.mean_time_chart(
            "Time per operation, geometric mean over the workloads (shorter is better)",
        ),
        grid.chart("Time per operation", Cell::time, format::nanos),
        at_largest.chart("Worst step", Cell::worst_step, format::nanos),
        at_largest.chart("Peak memory per timer", Cell::bytes, format::bytes),
    ];
    Ok(vec![Section {
        title: "Schedulers".into(),
        charts,
        tables,
        targets: targets::all(&grid),
        results: serde_json::to_value(&grid)?,
    }])
}

/// Whether the deadlines are spread out, and reached in steps of a millisecond.
fn has_spread_deadlines(cell: &Cell) -> bool {
    !matches!(cell.workload, "burst" | "wide")
}
