//! Cells side by side: ratios, tables and charts.

use anyhow::Result;
use itertools::Itertools;

use super::cell::{self, Cell, Footprint};
use super::subjects::Contender;
use super::workloads::Workload;
use crate::options::Options;
use crate::progress::Progress;
use crate::report::{Bar, Chart, Panel, Table, Target, format};
use crate::stats::geometric_mean;

/// The cells of one suite, in the order they were measured.
#[derive(Debug, serde::Serialize)]
pub struct Grid<D = Footprint>(pub Vec<Cell<D>>);

impl Grid {
    /// Measures each workload at each size on each contender, as far as `options` allow.
    ///
    /// # Errors
    ///
    /// If a contender delivers the wrong thing.
    pub fn measure(
        suite: &'static str,
        workloads: &[Workload],
        default_sizes: &[usize],
        contenders: &[Contender],
        options: &Options,
    ) -> Result<Self> {
        let contenders = contenders
            .iter()
            .copied()
            .filter(|it| options.wants_subject(it.name))
            .collect_vec();
        let workloads = workloads
            .iter()
            .filter(|it| options.wants_workload(it.name) && !contenders.is_empty());
        let cases = workloads
            .cartesian_product(options.sizes_or(default_sizes))
            .collect_vec();
        let progress = Progress::new(suite, cases.len());
        let mut cells = Vec::new();
        for (workload, size) in cases {
            progress.begin(format!("{}, {}", workload.name, format::size(size)));
            cells.extend(cell::measure(
                workload.name,
                size,
                &workload.script(size),
                &contenders,
                options,
            )?);
        }
        Ok(Self(cells))
    }
}

impl<D: Clone> Grid<D> {
    /// The cells that `keep` accepts.
    pub fn only(&self, keep: impl Fn(&Cell<D>) -> bool) -> Self {
        Self(self.0.iter().filter(|cell| keep(cell)).cloned().collect())
    }

    /// The cells of one subject.
    pub fn of(&self, subject: &str) -> impl Iterator<Item = &Cell<D>> {
        self.0.iter().filter(move |cell| cell.subject == subject)
    }

    /// The first cell of each subject.
    pub fn subjects(&self) -> impl Iterator<Item = &Cell<D>> {
        self.0.iter().unique_by(|cell| cell.subject)
    }

    /// The sizes that were measured.
    pub fn sizes(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|cell| cell.size).unique()
    }

    /// The cells that share a workload and a size.
    pub fn cases(&self) -> impl Iterator<Item = &[Cell<D>]> {
        self.0
            .chunk_by(|a, b| (a.workload, a.size) == (b.workload, b.size))
    }

    /// The geometric mean of a figure over the cells of one subject.
    pub fn mean(&self, subject: &str, figure: fn(&Cell<D>) -> f64) -> Option<f64> {
        geometric_mean(self.of(subject).map(figure))
    }

    /// Targets for how many times as fast as `peer` our subject is, over the cases that both ran:
    /// one for each goal on the geometric mean, and one for each goal on the worst case.
    pub fn speed_targets(
        &self,
        ours: &str,
        peer: &str,
        mean_goals: &[f64],
        worst_goals: &[f64],
    ) -> Vec<Target> {
        let speedups = self.cases().filter_map(|case| {
            let time = |subject| {
                case.iter()
                    .find(|cell| cell.subject == subject)
                    .map(Cell::time)
            };
            Some((time(peer)? / time(ours)?, &case[0]))
        });
        let speedups = speedups.collect_vec();
        let mean = geometric_mean(speedups.iter().map(|&(speedup, _)| speedup));
        let worst = speedups.iter().min_by(|a, b| a.0.total_cmp(&b.0));
        let Some((mean, &(worst, cell))) = mean.zip(worst) else {
            return Vec::new();
        };
        let target = |what: &str, speed, &goal| {
            Target::at_least(
                format!("{ours}: speed over {peer}, {what}"),
                speed,
                goal,
                format::ratio,
            )
        };
        let worst_case = format!("worst case ({})", cell.case());
        (mean_goals.iter().map(|goal| target("mean", mean, goal)))
            .chain(
                worst_goals
                    .iter()
                    .map(|goal| target(&worst_case, worst, goal)),
            )
            .collect()
    }

    /// A row per case and a column per subject. A case with nothing to show is left out.
    pub fn table(&self, title: &str, show: impl Fn(&Cell<D>) -> Option<String>) -> Table {
        let subjects = self.subjects().map(|cell| cell.subject).collect_vec();
        let mut table = Table::new(
            title,
            1,
            ["workload", "timers"].iter().chain(&subjects).copied(),
        );
        for case in self
            .cases()
            .filter(|case| case.iter().any(|cell| show(cell).is_some()))
        {
            let figures = subjects.iter().map(|&subject| {
                let cell = case.iter().find(|cell| cell.subject == subject);
                cell.and_then(&show).unwrap_or_else(|| "-".into())
            });
            table.row(
                [case[0].workload.into(), format::size(case[0].size)]
                    .into_iter()
                    .chain(figures),
            );
        }
        table
    }

    /// The time per operation of every cell.
    pub fn time_table(&self, title: &str) -> Table {
        self.table(title, |cell| {
            Some(format::with_spread(&cell.ns_per_operation))
        })
        .note("The median of the repeats, ± half their range.")
    }

    /// A panel per case.
    pub fn chart(
        &self,
        title: &str,
        figure: fn(&Cell<D>) -> f64,
        show: fn(f64) -> String,
    ) -> Chart {
        let panels = self.cases().map(|case| Panel {
            title: case[0].case(),
            bars: case.iter().map(|cell| bar(cell, figure(cell))).collect(),
        });
        Chart {
            title: title.into(),
            show,
            panels: panels.collect(),
        }
    }

    /// A panel per size, with each subject's geometric mean time over the workloads.
    pub fn mean_time_chart(&self, title: &str) -> Chart {
        let panels = self.sizes().map(|size| {
            let grid = self.only(|cell| cell.size == size);
            let bars = (grid.subjects())
                .filter_map(|cell| Some(bar(cell, grid.mean(cell.subject, Cell::time)?)));
            Panel {
                title: format!("{} timers", format::size(size)),
                bars: bars.collect(),
            }
        });
        Chart {
            title: title.into(),
            show: format::nanos,
            panels: panels.collect(),
        }
    }
}

fn bar<D>(cell: &Cell<D>, value: f64) -> Bar {
    Bar {
        label: cell.subject.into(),
        value,
        ours: cell.ours,
    }
}

/// The fastest of `cells`.
pub fn fastest<'a, D>(cells: impl IntoIterator<Item = &'a Cell<D>>) -> Option<&'a Cell<D>> {
    cells
        .into_iter()
        .min_by(|a, b| a.time().total_cmp(&b.time()))
}
