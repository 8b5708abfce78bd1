//! Replays a user's own trace on every scheduler.

mod reader;

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;
use serde::Serialize;

use crate::options::Options;
use crate::report::{Section, Table, format};
use crate::timers::cell::{self, Cell};
use crate::timers::grid::{Grid, fastest};
use crate::timers::replay::Mode;
use crate::timers::script::{Call, Counts, Key, Nanos, Script};
use crate::timers::subjects::{Contender, Promise, schedulers};

pub use reader::read;

/// What one subject did with the trace.
#[derive(Debug, Serialize)]
struct Outcome<'a> {
    #[serde(flatten)]
    cell: &'a Cell,
    #[serde(flatten)]
    counts: Counts,
    fired_early: usize,
    most_early_ns: Nanos,
}

/// Replays the trace at `path` on the subjects that `options` let through.
///
/// # Errors
///
/// If the file is not a trace, or a subject that is meant to be exact is not.
pub fn run(path: &Path, options: &Options) -> Result<Section> {
    let script = (File::open(path).map_err(Into::into).and_then(read))
        .with_context(|| format!("cannot read the trace {path:?}"))?;
    let mut contenders = schedulers::<u64>();
    contenders.retain(|contender| options.wants_subject(contender.name));
    for contender in contenders
        .iter_mut()
        .filter(|it| it.promise < Promise::Order)
    {
        contender.promise = Promise::Nothing;
    }
    let grid = Grid(cell::measure(
        "trace",
        script.peak,
        &script,
        &contenders,
        options,
    )?);
    let outcomes = contenders
        .iter()
        .zip(&grid.0)
        .map(|(it, cell)| audit(it, cell, &script))
        .collect_vec();
    Ok(Section {
        title: format!("Trace {:?}", path.file_name().unwrap_or_default()),
        charts: vec![grid.chart(
            "Time per operation (shorter is better)",
            Cell::time,
            format::nanos,
        )],
        tables: vec![outcome_table(&script, &outcomes), advice(&script, &grid)],
        targets: Vec::new(),
        results: serde_json::to_value(&outcomes)?,
    })
}

/// Replays once more, off the clock, to see when each timer fired.
fn audit<'a>(contender: &Contender, cell: &'a Cell, script: &Script) -> Outcome<'a> {
    let run = (contender.replay)(
        script,
        Mode {
            grow: false,
            log: true,
        },
    );
    let margins = early_margins(script, &run.deliveries);
    Outcome {
        cell,
        counts: run.tally.counts,
        fired_early: margins.len(),
        most_early_ns: margins.into_iter().max().unwrap_or_default(),
    }
}

/// By how much each early delivery was early.
fn early_margins(script: &Script, deliveries: &[(usize, Key)]) -> Vec<Nanos> {
    let mut deadlines = vec![0; script.keys];
    let mut deliveries = deliveries.iter().peekable();
    let mut margins = Vec::new();
    for (index, &call) in script.calls.iter().enumerate() {
        match call {
            Call::Set(key, deadline) => deadlines[key as usize] = deadline,
            Call::Poll(now) => {
                let fired = deliveries.peeking_take_while(|&&(poll, _)| poll == index);
                let deadlines = fired.map(|&(_, key)| deadlines[key as usize]);
                margins.extend(
                    deadlines
                        .filter(|&deadline| deadline > now)
                        .map(|deadline| deadline - now),
                );
            }
            _ => {}
        }
    }
    margins
}

fn outcome_table(script: &Script, outcomes: &[Outcome]) -> Table {
    let title = format!("{} keys, with at most {} pending", script.keys, script.peak);
    let header = [
        "subject",
        "fired",
        "cancelled",
        "rescheduled",
        "fired early",
        "ns per operation",
        "worst step",
        "bytes per timer",
    ];
    let mut table = Table::new(title, 1, header);
    for Outcome {
        cell,
        counts,
        fired_early,
        ..
    } in outcomes
    {
        table.row([
            cell.subject.into(),
            counts.fired.to_string(),
            counts.cancelled.to_string(),
            counts.rescheduled.to_string(),
            fired_early.to_string(),
            format::with_spread(&cell.ns_per_operation),
            format::nanos(cell.worst_step()),
            format::number(cell.bytes()),
        ]);
    }
    let mut findings = outcomes
        .iter()
        .filter(|outcome| outcome.fired_early > 0)
        .map(|outcome| {
            let margin = format::nanos(outcome.most_early_ns as f64);
            format!(
                "{} rounds to ticks and fired up to {margin} early.",
                outcome.cell.subject
            )
        });
    table.note(findings.join(" "))
}

fn advice(script: &Script, grid: &Grid) -> Table {
    /// Below this, creating a subject and reading the clock weigh as much as the trace does.
    const RELIABLE_OPERATIONS: u64 = 10_000;

    let mut table = Table::new("Recommendation", 3, ["for", "pick", "because"]).conclusion();
    let ours = || grid.0.iter().filter(|cell| cell.ours);
    if let Some(best) = fastest(ours()) {
        let mut because = format!("{} per operation", format::nanos(best.time()));
        if let Some(peer) = fastest(grid.0.iter().filter(|cell| !cell.ours)) {
            let speed = format::ratio(peer.time() / best.time());
            because += &format!(", {speed} the speed of the best peer, {}", peer.subject);
        }
        table.row(["speed", best.subject, &because]);
    }
    if let Some(best) = ours().min_by(|a, b| a.bytes().total_cmp(&b.bytes())) {
        table.row([
            "memory",
            best.subject,
            &format!("{} per timer", format::bytes(best.bytes())),
        ]);
    }
    if script.operations < RELIABLE_OPERATIONS {
        return table.note("The trace is short, so its times are rough.");
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_early_firing_is_measured_against_the_latest_deadline() {
        let calls = vec![
            Call::Set(0, 5),
            Call::Set(1, 7),
            Call::Set(0, 30),
            Call::Poll(10),
            Call::Set(0, 99),
        ];
        let script = Script {
            calls,
            keys: 2,
            ..Script::default()
        };
        assert_eq!(early_margins(&script, &[(3, 1), (3, 0)]), [20]);
    }
}
