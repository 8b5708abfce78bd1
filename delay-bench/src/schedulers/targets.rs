//! What the backends aim for. A target is shown if the run measured what it needs.

use std::hint::black_box;

use super::has_spread_deadlines;
use crate::memory::Meter;
use crate::report::{Target, format};
use crate::timers::cell::Cell;
use crate::timers::grid::Grid;

pub(super) fn all(grid: &Grid) -> Vec<Target> {
    let mut targets = Vec::new();
    targets.extend(grid.speed_targets("wheel", "nexus-timer", &[2.0, 3.0], &[0.8, 1.0]));
    targets.extend(grid.speed_targets("heap", "BinaryHeap", &[1.5, 2.0], &[1.0]));
    targets.extend(grid.speed_targets("skiplist", "crossbeam-skiplist", &[3.0, 4.0], &[2.0]));
    targets.extend(grid.speed_targets("skiplist", "BTreeMap", &[1.0], &[]));

    let million = grid.only(|cell| cell.size == 1_000_000);
    let steady = million.only(|cell| cell.workload == "steady");
    let worst_step = |grid: &Grid, subject| highest(grid.of(subject).map(Cell::worst_step));
    if let Some((ours, peer)) = worst_step(&steady, "wheel").zip(worst_step(&steady, "nexus-timer"))
    {
        let name = "wheel: worst step over nexus-timer's (steady, 1M)";
        targets.push(Target::at_most(name, ours / peer, 0.25, format::ratio));
    }
    targets.extend(
        worst_step(&million.only(has_spread_deadlines), "wheel").map(|step| {
            Target::at_most(
                "wheel: worst step with spread deadlines (1M)",
                step,
                1e6,
                format::nanos,
            )
        }),
    );
    for (subject, limit) in [("wheel", 64.0), ("heap", 48.0)] {
        targets.extend(highest(million.of(subject).map(Cell::bytes)).map(|bytes| {
            Target::at_most(
                format!("{subject}: most memory per timer (1M)"),
                bytes,
                limit,
                format::bytes,
            )
        }));
    }

    for &Cell { subject, .. } in grid.subjects().filter(|cell| cell.ours) {
        let rates = grid
            .of(subject)
            .filter_map(|cell| cell.detail.settled_allocations_per_operation);
        // Not zero: a buffer may still reach a new high now and then.
        targets.extend(highest(rates).map(|rate| {
            Target::at_most(
                format!("{subject}: most allocations per operation, settled"),
                rate,
                0.001,
                format::number,
            )
        }));
    }
    let name = "allocations in creating the three backends";
    targets.push(Target::at_most(
        name,
        allocations_when_new() as f64,
        0.0,
        format::number,
    ));
    targets
}

fn highest(figures: impl Iterator<Item = f64>) -> Option<f64> {
    figures.reduce(f64::max)
}

fn allocations_when_new() -> u64 {
    let meter = Meter::start();
    black_box(delay_wheel::Wheel::<u64>::new());
    black_box(delay_heap::Heap::<u64>::new());
    black_box(delay_skiplist::SkipList::<u64>::new());
    meter.allocations()
}
