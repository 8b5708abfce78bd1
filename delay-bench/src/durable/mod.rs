//! `delay-durable` on each store, beside its peers. `docs/durable-benchmarks.md` explains the method.

mod backlog;
mod conduct;
mod job;
mod load;
mod operations;
mod rates;
mod sheet;
mod subjects;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use tokio::runtime::Runtime;

use self::load::Loaded;
use self::sheet::Sheet;
use self::subjects::{Site, Subject};
use crate::options::{Names, Options};
use crate::progress::Progress;
use crate::report::{Section, Target};
pub use backlog::footprint;

const STORES: [(&str, &[Subject]); 2] = [
    ("Durable queues on disk", Subject::ON_DISK),
    ("Durable queues on Redis", Subject::ON_REDIS),
];

/// What the filters can choose from.
pub fn names() -> Names {
    let subjects = STORES.iter().flat_map(|(_, subjects)| *subjects);
    Names {
        subjects: subjects.map(|subject| subject.name()).collect(),
        workloads: (rates::workloads())
            .chain(conduct::WORKLOADS)
            .chain(backlog::workloads())
            .collect(),
    }
}

/// Measures each store. Files are kept under `folder` meanwhile, so its disk is the one measured.
pub fn run(options: &Options, folder: &Path) -> Result<Vec<Section>> {
    let sizes = options.sizes_or(&[1000, 100_000, 1_000_000]);
    ensure!(
        sizes.iter().all(|&size| size >= 1000),
        "--size counts waiting messages here, and starts at 1k"
    );
    let runtime = Runtime::new()?;
    let mut sections = Vec::new();
    for (title, all) in STORES {
        let subjects: Vec<_> = (all.iter().copied())
            .filter(|&subject| options.wants_subject(subject.name()) && can_run(subject))
            .collect();
        if subjects.is_empty() {
            continue;
        }
        let workloads = chosen_workloads(options, all[0], subjects.contains(&all[0]));
        let (on_backlog, on_empty): (Vec<&str>, Vec<&str>) =
            (workloads.iter()).partition(|name| backlog::workloads().any(|each| each == **name));
        let backlogs = if on_backlog.is_empty() { &[] } else { &*sizes };
        let mut suite = Suite {
            options,
            folder,
            runtime: &runtime,
            progress: Progress::new(all[0].name(), on_empty.len() + backlogs.len()),
            workloads,
            ours: all[0],
            subjects,
            largest_size: sizes.iter().max().map_or(0, |&size| size as u64),
            rates: Sheet::new(
                "Messages a second",
                "Payloads are 100 bytes unless named, and every message has a key.",
            ),
            figures: Sheet::new("Other figures", ""),
            operations: Sheet::new(
                "Time of one call, by messages waiting",
                "Medians of calls made one at a time, async unless marked.",
            ),
            targets: Vec::new(),
        };
        suite.rates_from_empty()?;
        suite.conduct()?;
        for &size in backlogs {
            suite.backlog(size as u64)?;
        }
        sections.push(suite.into_section(title));
    }
    Ok(sections)
}

/// Those that the filter lets through and that apply to the store of `ours`.
fn chosen_workloads(options: &Options, ours: Subject, runs_ours: bool) -> Vec<&'static str> {
    let on_redis = ours == Subject::Redis;
    let applies = |name: &str| match name {
        "memory" => on_redis,
        "idle" => on_redis && runs_ours,
        "footprint" => !on_redis && runs_ours,
        "burst" | "retime" | "operations" | "purge" => runs_ours,
        _ if name.starts_with("group-") => runs_ours,
        _ if name.starts_with("backlog-") => !on_redis,
        _ => true,
    };
    (names().workloads.into_iter())
        .filter(|name| options.wants_workload(name) && applies(name))
        .collect()
}

fn can_run(subject: Subject) -> bool {
    let missing = subject.missing_program();
    if let Some(program) = missing {
        eprintln!("leaving out {}: {program} is not on PATH", subject.name());
    }
    missing.is_none()
}

/// The run on one store: what to measure, and what has been found so far.
struct Suite<'a> {
    options: &'a Options,
    folder: &'a Path,
    runtime: &'a Runtime,
    progress: Progress,
    ours: Subject,
    /// Those that the filter lets through, which need not include ours.
    subjects: Vec<Subject>,
    workloads: Vec<&'static str>,
    largest_size: u64,
    rates: Sheet,
    figures: Sheet,
    operations: Sheet,
    targets: Vec<Target>,
}

impl Suite<'_> {
    /// Announces `workload` if it is wanted, and says whether it is.
    fn begin(&self, workload: &str) -> bool {
        let wanted = self.wants(workload);
        if wanted {
            self.progress.begin(workload.into());
        }
        wanted
    }

    fn wants(&self, workload: &str) -> bool {
        self.workloads.contains(&workload)
    }

    /// Runs `measure` on a new file or server.
    fn on_empty<T>(
        &self,
        subject: Subject,
        measure: impl AsyncFnOnce(&Loaded, &Site) -> Result<T>,
    ) -> Result<T> {
        let site = Site::new(subject, self.folder)?;
        let run = async { measure(&Loaded::open(subject, &site, 0).await?, &site).await };
        self.runtime.block_on(run).context(subject.name())
    }

    fn into_section(self, title: &str) -> Section {
        let sheets = [&self.rates, &self.figures, &self.operations];
        Section {
            title: title.into(),
            charts: self.rates.chart(&self.subjects).into_iter().collect(),
            tables: sheets.map(Sheet::table).into(),
            results: serde_json::json!(sheets),
            targets: self.targets,
        }
    }
}
