//! What a run found, and the forms it is printed and saved in.

mod chart;
pub mod format;
mod html;
mod table;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

pub use chart::{Bar, Chart, Panel};
pub use table::Table;

/// The findings of one suite.
#[derive(Debug, Default, Serialize)]
pub struct Section {
    /// The heading.
    pub title: String,
    /// Shown on the HTML page. The first is the summary.
    #[serde(skip)]
    pub charts: Vec<Chart>,
    /// The figures, rounded for reading.
    #[serde(skip)]
    pub tables: Vec<Table>,
    /// What the project aims for, beside what was measured.
    pub targets: Vec<Target>,
    /// The figures in full, for the JSON file.
    pub results: serde_json::Value,
}

/// A goal and the measured figure. A miss is reported and is not an error.
#[derive(Debug, Serialize)]
pub struct Target {
    /// What is measured.
    pub name: String,
    /// The figure from this run.
    pub measured: f64,
    /// Whether the figure is on the right side of the limit.
    pub met: bool,
    /// The limit, in words.
    pub goal: String,
    #[serde(skip)]
    shown: String,
}

impl Target {
    /// A figure that should reach `limit`. `show` adds the unit, as those in [`mod@format`] do.
    pub fn at_least(
        name: impl Into<String>,
        measured: f64,
        limit: f64,
        show: fn(f64) -> String,
    ) -> Self {
        let goal = format!("at least {}", show(limit));
        Self {
            name: name.into(),
            measured,
            met: measured >= limit,
            goal,
            shown: show(measured),
        }
    }

    /// A figure that should not pass `limit`.
    pub fn at_most(
        name: impl Into<String>,
        measured: f64,
        limit: f64,
        show: fn(f64) -> String,
    ) -> Self {
        let goal = format!("at most {}", show(limit));
        Self {
            name: name.into(),
            measured,
            met: measured <= limit,
            goal,
            shown: show(measured),
        }
    }
}

impl Section {
    /// The tables that have rows, and last the targets.
    fn shown_tables(&self) -> impl Iterator<Item = Table> {
        let mut targets =
            Table::new("Targets", 1, ["target", "measured", "goal", "result"]).conclusion();
        for target in &self.targets {
            let result = if target.met { "met" } else { "MISSED" };
            targets.row([&target.name, &target.shown, &target.goal, result]);
        }
        self.tables
            .iter()
            .cloned()
            .chain([targets])
            .filter(|table| !table.is_empty())
    }

    /// The section as aligned plain text.
    pub fn text(&self) -> String {
        let tables: String = self
            .shown_tables()
            .map(|table| table.text() + "\n")
            .collect();
        format!("== {} ==\n\n{tables}", self.title)
    }

    /// The section as Markdown.
    pub fn markdown(&self) -> String {
        let tables: String = self
            .shown_tables()
            .map(|table| table.markdown() + "\n")
            .collect();
        format!("## {}\n\n{tables}", self.title)
    }
}

/// Everything that one command measured.
#[derive(Debug, Serialize)]
pub struct Report {
    /// The processor and the operating system.
    pub machine: String,
    /// One per suite.
    pub sections: Vec<Section>,
}

impl Report {
    /// A report of measurements made on this machine.
    pub fn new(sections: Vec<Section>) -> Self {
        let cpu_info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let processor = (cpu_info.lines())
            .find_map(|line| line.strip_prefix("model name")?.split_once(": "))
            .map_or(std::env::consts::ARCH, |(_, name)| name);
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            machine: format!("{cores} cores of {processor}, {}", std::env::consts::OS),
            sections,
        }
    }

    /// Writes `name.json`, `name.md`, `name.html` and the first chart as `name.svg` into
    /// `folder`. Returns the paths.
    pub fn save(&self, folder: &Path, name: &str) -> Result<Vec<PathBuf>> {
        let mut files = vec![
            ("html", html::page(self)?),
            ("json", serde_json::to_string_pretty(self)?),
            ("md", self.sections.iter().map(Section::markdown).collect()),
        ];
        if let Some(chart) = self
            .sections
            .iter()
            .find_map(|section| section.charts.first())
        {
            files.push(("svg", chart.svg()?));
        }
        let write = |(extension, contents)| {
            let path = folder.join(name).with_extension(extension);
            fs::write(&path, contents)
                .with_context(|| format!("cannot write {}", path.display()))?;
            Ok(path)
        };
        files.into_iter().map(write).collect()
    }
}
