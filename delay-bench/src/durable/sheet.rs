//! A grid of figures that is filled in any order and becomes a table.

use itertools::Itertools;
use serde::Serialize;

use super::subjects::Subject;
use crate::report::{Bar, Chart, Panel, Table, format};
use crate::stats::Summary;

#[derive(Debug, Serialize)]
pub struct Sheet {
    title: &'static str,
    #[serde(skip)]
    note: &'static str,
    cells: Vec<Cell>,
}

#[derive(Debug, Serialize)]
struct Cell {
    row: String,
    column: String,
    #[serde(flatten)]
    summary: Summary,
    #[serde(skip)]
    shown: String,
}

impl Sheet {
    pub fn new(title: &'static str, note: &'static str) -> Self {
        Self {
            title,
            note,
            cells: Vec::new(),
        }
    }

    /// Enters the median of `samples`, and returns it.
    pub fn set(
        &mut self,
        row: &str,
        column: &str,
        samples: impl IntoIterator<Item = f64>,
        show: fn(f64) -> String,
    ) -> f64 {
        let summary = Summary::of(samples);
        self.push(row, column, summary, show(summary.median));
        summary.median
    }

    /// Enters messages a second, with their spread.
    pub fn set_rate(
        &mut self,
        row: &str,
        subject: Subject,
        samples: impl IntoIterator<Item = f64>,
    ) {
        let summary = Summary::of(samples);
        let mut shown = per_second(summary.median);
        if summary.repeats > 1 {
            shown += &format!(" ±{:.0}%", summary.spread() * 100.0);
        }
        self.push(row, subject.name(), summary, shown);
    }

    fn push(&mut self, row: &str, column: &str, summary: Summary, shown: String) {
        self.cells.push(Cell {
            row: row.into(),
            column: column.into(),
            summary,
            shown,
        });
    }

    fn cell(&self, row: &str, column: &str) -> Option<&Cell> {
        (self.cells.iter()).find(|cell| cell.row == row && cell.column == column)
    }

    pub fn get(&self, row: &str, subject: Subject) -> Option<f64> {
        Some(self.cell(row, subject.name())?.summary.median)
    }

    pub fn table(&self) -> Table {
        let columns = self.cells.iter().map(|cell| &*cell.column).unique();
        let header = std::iter::once("").chain(columns.clone());
        let mut table = Table::new(self.title, 1, header).note(self.note);
        for row in self.cells.iter().map(|cell| &*cell.row).unique() {
            let figure = |column| self.cell(row, column).map_or("", |cell| &*cell.shown);
            table.row(std::iter::once(row).chain(columns.clone().map(figure)));
        }
        table
    }

    /// A panel of rates for each row that more than one of `subjects` ran.
    pub fn chart(&self, subjects: &[Subject]) -> Option<Chart> {
        let panel = |row: &str| {
            let bar = |&subject: &Subject| {
                Some(Bar {
                    label: subject.name().into(),
                    value: self.get(row, subject)?,
                    ours: subject.is_ours(),
                })
            };
            let bars = subjects.iter().filter_map(bar).collect_vec();
            let title = row.into();
            (bars.len() > 1).then_some(Panel { title, bars })
        };
        let rows = self.cells.iter().map(|cell| &*cell.row).unique();
        let panels = rows.filter_map(panel).collect_vec();
        (!panels.is_empty()).then(|| Chart {
            title: "Messages a second (longer is better)".into(),
            show: per_second,
            panels,
        })
    }
}

pub fn per_second(rate: f64) -> String {
    if rate < 1000.0 {
        format::number(rate)
    } else {
        format!("{}k", format::number(rate / 1000.0))
    }
}
