//! The queue and the executor on the real clock: CPU per item, and lateness.

use anyhow::{Context, Result};
use cpu_time::ProcessTime;
use itertools::Itertools;
use serde::Serialize;

use super::probe::Probe;
use super::{executors, queues};
use crate::options::{Names, Options};
use crate::progress::Progress;
use crate::report::{Section, Table, Target, format};
use crate::stats::Summary;
use crate::timers::cell::Cell;
use crate::timers::grid::Grid;

/// Items that fall due within a second. A light load shows lateness, and a heavy one shows cost.
const LIGHT: usize = 1_000;
const HEAVY: usize = 1_000_000;

/// Takes the probe and how many items to reserve room for, and returns when all are delivered.
type Drive = fn(&'static Probe, usize) -> Result<()>;

/// Each workload with its subjects, ours first.
const WORKLOADS: [(&str, &[(&str, Drive)]); 3] = [
    (
        "one-producer",
        &[
            ("DelayQueue", queues::ours::<1>),
            ("delay-queue", queues::delay_queue::<1>),
        ],
    ),
    (
        "four-producers",
        &[
            ("DelayQueue", queues::ours::<4>),
            ("delay-queue", queues::delay_queue::<4>),
        ],
    ),
    (
        "tasks",
        &[
            ("Executor", executors::ours),
            ("scheduled-thread-pool", executors::scheduled_thread_pool),
            ("tokio-spawn", executors::tokio),
        ],
    ),
];

/// Percentiles of the time from deadline to delivery, over all repeats.
#[derive(Clone, Debug, Serialize)]
struct Lateness {
    lateness_median_ns: f64,
    lateness_p90_ns: f64,
    lateness_p99_ns: f64,
    lateness_max_ns: f64,
}

impl Lateness {
    fn of(mut nanos: Vec<i64>) -> Self {
        nanos.sort_unstable();
        let percentile = |percent| nanos[(nanos.len() - 1) * percent / 100] as f64;
        Self {
            lateness_median_ns: percentile(50),
            lateness_p90_ns: percentile(90),
            lateness_p99_ns: percentile(99),
            lateness_max_ns: percentile(100),
        }
    }
}

pub(super) fn names() -> Names {
    let subjects = WORKLOADS.iter().flat_map(|(_, subjects)| *subjects);
    Names {
        subjects: subjects.map(|&(name, _)| name).collect(),
        workloads: WORKLOADS.iter().map(|&(name, _)| name).collect(),
    }
}

pub(super) fn run(options: &Options) -> Result<Option<Section>> {
    let grid = measure(options)?;
    if grid.0.is_empty() {
        return Ok(None);
    }
    let median_lateness = |cell: &Cell<Lateness>| cell.detail.lateness_median_ns;
    Ok(Some(Section {
        title: "Queue and executor, on the real clock".into(),
        charts: vec![
            grid.chart(
                "CPU per item (shorter is better)",
                Cell::time,
                format::nanos,
            ),
            grid.chart("Median lateness", median_lateness, format::nanos),
        ],
        tables: vec![table(&grid)],
        targets: targets(&grid),
        results: serde_json::to_value(&grid)?,
    }))
}

fn measure(options: &Options) -> Result<Grid<Lateness>> {
    let workloads = WORKLOADS.into_iter().filter_map(|(workload, all)| {
        let subjects = all
            .iter()
            .filter(|(name, _)| options.wants_subject(name))
            .collect_vec();
        (options.wants_workload(workload) && !subjects.is_empty())
            .then_some((workload, all[0].0, subjects))
    });
    let workloads = workloads.collect_vec();
    let sizes = options.sizes_or(&[LIGHT, HEAVY]);
    let progress = Progress::new("queue and executor", workloads.len() * sizes.len());
    let mut cells = Vec::new();
    for (size, (workload, ours, subjects)) in sizes.into_iter().cartesian_product(workloads) {
        progress.begin(format!("{workload}, {}", format::size(size)));
        let probe = Probe::new(size);
        let runs = options.take_turns(&subjects, |(name, drive)| {
            let failed = || format!("{name} failed {workload} with {size} items");
            let start = ProcessTime::now();
            drive(probe, if options.grow { 0 } else { size }).with_context(failed)?;
            let cpu_nanos = start.elapsed().as_nanos() as f64 / size as f64;
            Ok((cpu_nanos, probe.take_lateness_nanos().with_context(failed)?))
        })?;
        for (&&(subject, _), runs) in subjects.iter().zip(runs) {
            let (cpu_nanos, lateness): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
            cells.push(Cell {
                subject,
                ours: subject == ours,
                workload,
                size,
                ns_per_operation: Summary::of(cpu_nanos),
                detail: Lateness::of(lateness.concat()),
            });
        }
    }
    Ok(Grid(cells))
}

fn table(grid: &Grid<Lateness>) -> Table {
    let header = [
        "workload, items",
        "subject",
        "CPU ns per item",
        "median late",
        "90%",
        "99%",
        "latest",
    ];
    let mut table = Table::new("Items with delays of up to a second", 2, header).note(
        "CPU is that of the whole process. Every item was delivered once, and no timed item early.",
    );
    for cell in &grid.0 {
        let late = &cell.detail;
        let lateness = [
            late.lateness_median_ns,
            late.lateness_p90_ns,
            late.lateness_p99_ns,
            late.lateness_max_ns,
        ];
        let row = [
            cell.case(),
            cell.subject.into(),
            format::with_spread(&cell.ns_per_operation),
        ];
        table.row(row.into_iter().chain(lateness.map(format::nanos)));
    }
    table
}

fn targets(grid: &Grid<Lateness>) -> Vec<Target> {
    let mut targets = Vec::new();
    for case in grid.cases().filter(|case| case[0].ours) {
        let ours = &case[0];
        for peer in &case[1..] {
            let (us, them, case) = (ours.subject, peer.subject, ours.case());
            if ours.size == HEAVY {
                let name = format!("{us}: times less CPU than {them} ({case})");
                targets.push(Target::at_least(
                    name,
                    peer.time() / ours.time(),
                    4.0,
                    format::ratio,
                ));
            } else if ours.size == LIGHT && them == "scheduled-thread-pool" {
                let name = format!("{us}: median lateness over {them}'s ({case})");
                let ratio = ours.detail.lateness_median_ns / peer.detail.lateness_median_ns;
                targets.push(Target::at_most(name, ratio, 1.0, format::ratio));
            }
        }
    }
    targets
}
