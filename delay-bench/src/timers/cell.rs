//! Repeats a script on several subjects, checks each run, and sums the runs up.

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::replay::{Mode, Run};
use super::script::Script;
use super::subjects::{Contender, Promise};
use crate::options::Options;
use crate::report::format;
use crate::stats::Summary;

/// One subject on one workload at one size.
#[derive(Clone, Debug, Serialize)]
pub struct Cell<D = Footprint> {
    /// The subject's name.
    pub subject: &'static str,
    /// Whether the subject is from this workspace.
    pub ours: bool,
    /// The workload's name.
    pub workload: &'static str,
    /// Live timers.
    pub size: usize,
    /// The whole run's time, divided by its operations.
    pub ns_per_operation: Summary,
    /// Whatever else was measured.
    #[serde(flatten)]
    pub detail: D,
}

/// What a replay shows besides its time.
#[derive(Clone, Debug, Serialize)]
pub struct Footprint {
    /// The slowest step, where each step counts with its fastest repeat.
    pub worst_step_ns: f64,
    /// Peak memory divided by the peak number of timers.
    pub bytes_per_timer: f64,
    /// Allocations per operation once the load has settled, if it ever does.
    pub settled_allocations_per_operation: Option<f64>,
}

impl<D> Cell<D> {
    /// The median nanoseconds per operation.
    pub fn time(&self) -> f64 {
        self.ns_per_operation.median
    }

    /// The workload and the size, as a label.
    pub fn case(&self) -> String {
        format!("{}, {}", self.workload, format::size(self.size))
    }
}

impl Cell {
    /// See [`Footprint::worst_step_ns`].
    pub fn worst_step(&self) -> f64 {
        self.detail.worst_step_ns
    }

    /// See [`Footprint::bytes_per_timer`].
    pub fn bytes(&self) -> f64 {
        self.detail.bytes_per_timer
    }
}

/// Measures `script` on each contender.
///
/// # Errors
///
/// If a contender delivers anything but what it promises.
pub fn measure(
    workload: &'static str,
    size: usize,
    script: &Script,
    contenders: &[Contender],
    options: &Options,
) -> Result<Vec<Cell>> {
    let mode = Mode {
        grow: options.grow,
        log: false,
    };
    let runs = options.take_turns(contenders, |contender| {
        let run = (contender.replay)(script, mode);
        check(contender.promise, script, &run)
            .with_context(|| format!("{} failed {workload} with {size} timers", contender.name))?;
        Ok(run)
    })?;
    let cells = contenders.iter().zip(runs).map(|(contender, runs)| Cell {
        subject: contender.name,
        ours: contender.ours,
        workload,
        size,
        ns_per_operation: Summary::of(
            runs.iter()
                .map(|run| run.elapsed.as_nanos() as f64 / script.operations as f64),
        ),
        detail: Footprint {
            worst_step_ns: worst_step(&runs).into(),
            bytes_per_timer: runs[0].peak_bytes as f64 / script.peak as f64,
            settled_allocations_per_operation: (script.settled.as_ref())
                .map(|(_, operations)| runs[0].settled_allocations as f64 / *operations as f64),
        },
    });
    Ok(cells.collect())
}

/// Compares what came out of a run with what should have.
pub fn check(promise: Promise, script: &Script, run: &Run) -> Result<()> {
    let (got, expected) = (run.tally, script.expected);
    if promise >= Promise::Times {
        let (got_counts, counts) = (got.counts, expected.counts);
        ensure!(
            got_counts == counts,
            "expected {counts:?}, got {got_counts:?}"
        );
        ensure!(got.times == expected.times, "timers fired early or late");
    }
    ensure!(
        promise < Promise::Items || got.items == expected.items,
        "the wrong items fired"
    );
    ensure!(
        promise < Promise::Order || got.order == expected.order,
        "items fired out of order"
    );
    Ok(())
}

/// A step does the same work in every repeat, so a pause of the subject's own shows in all of
/// them, while one caused by the operating system does not.
fn worst_step(runs: &[Run]) -> u32 {
    let fastest = |step| {
        runs.iter()
            .filter_map(|run| run.steps.get(step).copied())
            .min()
    };
    (0..runs[0].steps.len())
        .filter_map(fastest)
        .max()
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_pause_in_every_repeat_is_the_worst_step() {
        let runs = [vec![900, 50, 2], vec![1, 60, 700]].map(|steps| Run {
            steps,
            ..Run::default()
        });
        assert_eq!(worst_step(&runs), 50);
    }
}
