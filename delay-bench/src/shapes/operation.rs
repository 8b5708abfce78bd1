//! Timing of calls that a script cannot express.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde::Serialize;

use crate::memory::Meter;
use crate::options::Options;
use crate::progress::Progress;
use crate::report::{Table, format};
use crate::stats::Summary;
use crate::timers::cell::Cell;
use crate::timers::grid::Grid;

const SIZES: [usize; 2] = [1_000, 100_000];

/// A small size is run again until this many timers have been through it.
const LEAST_TIMERS: usize = 100_000;

/// The same job, done by each of several subjects.
pub(super) struct Operation {
    pub name: &'static str,
    pub subjects: Vec<Attempt>,
    /// Larger sizes from `--size` are left out.
    pub largest: usize,
}

impl Operation {
    pub fn new(name: &'static str, subjects: impl IntoIterator<Item = Attempt>) -> Self {
        Self {
            name,
            subjects: subjects.into_iter().collect(),
            largest: usize::MAX,
        }
    }
}

/// One subject's way to do an [`Operation`] on a given number of timers.
pub(super) struct Attempt {
    pub name: &'static str,
    pub ours: bool,
    pub run: fn(usize) -> Timed,
}

impl Attempt {
    pub fn ours(name: &'static str, run: fn(usize) -> Timed) -> Self {
        Self {
            name,
            ours: true,
            run,
        }
    }

    pub fn peer(name: &'static str, run: fn(usize) -> Timed) -> Self {
        Self {
            name,
            ours: false,
            run,
        }
    }
}

pub(super) struct Timed {
    elapsed: Duration,
    /// What the time is divided by.
    units: usize,
    /// A digest of the results, on which all subjects must agree.
    pub answer: u64,
}

/// Times `work`, which handles `units` timers or queries and returns a digest of the results.
pub(super) fn timed(units: usize, work: impl FnOnce() -> u64) -> Timed {
    let start = Instant::now();
    let answer = std::hint::black_box(work());
    Timed {
        elapsed: start.elapsed(),
        units,
        answer,
    }
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Memory {
    /// Of the calling thread, and including the setup.
    peak_bytes_per_timer: f64,
}

pub(super) fn measure(
    operations: impl Iterator<Item = Operation>,
    options: &Options,
) -> Result<Grid<Memory>> {
    let mut operations = operations
        .filter(|it| options.wants_workload(it.name))
        .collect_vec();
    for operation in &mut operations {
        operation
            .subjects
            .retain(|subject| options.wants_subject(subject.name));
    }
    let cases = operations
        .iter()
        .cartesian_product(options.sizes_or(&SIZES));
    let cases = cases
        .filter(|(it, size)| !it.subjects.is_empty() && *size <= it.largest)
        .collect_vec();
    let progress = Progress::new("Operations", cases.len());
    let mut cells = Vec::new();
    for (operation, size) in cases {
        progress.begin(format!("{}, {}", operation.name, format::size(size)));
        let mut agreed = None;
        let runs = options.take_turns(&operation.subjects, |subject| {
            let meter = Meter::start();
            let (mut elapsed, mut units) = (Duration::ZERO, 0);
            for _ in 0..LEAST_TIMERS.div_ceil(size.max(100)) {
                let run = (subject.run)(size);
                let (first, answer) = *agreed.get_or_insert((subject.name, run.answer));
                ensure!(
                    run.answer == answer,
                    "{} and {first} disagree on {}",
                    subject.name,
                    operation.name
                );
                (elapsed, units) = (elapsed + run.elapsed, units + run.units);
            }
            Ok((elapsed.as_nanos() as f64 / units as f64, meter.peak_bytes()))
        })?;
        cells.extend(
            operation
                .subjects
                .iter()
                .zip(runs)
                .map(|(subject, runs)| Cell {
                    subject: subject.name,
                    ours: subject.ours,
                    workload: operation.name,
                    size,
                    ns_per_operation: Summary::of(runs.iter().map(|&(nanos, _)| nanos)),
                    detail: Memory {
                        peak_bytes_per_timer: runs[0].1 as f64 / size as f64,
                    },
                }),
        );
    }
    Ok(Grid(cells))
}

pub(super) fn table(grid: &Grid<Memory>) -> Table {
    let mut table = Table::new(
        "Single operations: nanoseconds per timer or per query",
        2,
        ["case", "subjects"],
    );
    for case in grid.cases() {
        let mut times = case
            .iter()
            .map(|cell| format!("{} {}", cell.subject, format::number(cell.time())));
        table.row([case[0].case(), times.join(", ")]);
    }
    table
}
