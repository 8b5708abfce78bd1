//! Loads and operations that the standard workloads leave out, to find where a peer is ahead.

mod driver_operations;
mod operation;
mod scheduler_operations;
mod workloads;

use anyhow::Result;
use itertools::Itertools;

use crate::options::{Names, Options};
use crate::report::{Section, format};
use crate::timers::gap::{Gap, gap_table};
use crate::timers::grid::{Grid, fastest};
use crate::timers::subjects::{Contender, Kibibyte, Promise, maps, nexus, schedulers, streams};
use crate::timers::workloads::{STANDARD, Workload};

const SIZES: &[usize] = &[10, 200_000];

/// Some workloads and the subjects that can run them: one table of the report.
struct Group {
    title: &'static str,
    workloads: Vec<Workload>,
    contenders: Vec<Contender>,
    sizes: &'static [usize],
    /// Larger sizes from `--size` are left out.
    largest: usize,
    grow: bool,
}

impl Group {
    fn new(title: &'static str, workloads: &[Workload], contenders: Vec<Contender>) -> Self {
        Self {
            title,
            workloads: workloads.into(),
            contenders,
            sizes: SIZES,
            largest: usize::MAX,
            grow: false,
        }
    }

    fn measure(&self, options: &Options) -> Result<Grid> {
        let mut sizes = options.sizes_or(self.sizes);
        sizes.retain(|&size| size <= self.largest);
        let options = Options {
            sizes: Vec::new(),
            grow: options.grow || self.grow,
            ..options.clone()
        };
        Grid::measure(
            self.title,
            &self.workloads,
            &sizes,
            &self.contenders,
            &options,
        )
    }
}

fn groups() -> Vec<Group> {
    let all = schedulers::<u64>;
    let only = |keep: fn(&Contender) -> bool| all().into_iter().filter(keep).collect();
    let keyless = schedulers::<()>().into_iter().map(|it| Contender {
        promise: Promise::Times,
        ..it
    });
    let on_tokio = [streams::contenders::<u64>(), vec![streams::queue()]].concat();
    let by_string = [maps::contenders::<String>(), vec![maps::stream::<String>()]].concat();
    vec![
        Group {
            sizes: &[10, 10_000],
            ..Group::new("Other sizes", &STANDARD, all())
        },
        Group::new("Other patterns", &workloads::PATTERNS, all()),
        Group::new(
            "With peek",
            &[workloads::PEEK],
            only(|it| it.promise == Promise::Order),
        ),
        Group::new(
            "One timeout for all",
            &[workloads::ONE_TIMEOUT],
            [all(), vec![nexus::timeout_queue()]].concat(),
        ),
        Group {
            grow: true,
            ..Group::new("Without reserve", &[workloads::GROWING], all())
        },
        Group::new("Empty items", &[workloads::EMPTY_ITEMS], keyless.collect()),
        Group {
            largest: 1_000_000,
            ..Group::new(
                "Items of 1 KiB",
                &workloads::LARGE_ITEMS,
                schedulers::<Kibibyte>(),
            )
        },
        Group {
            sizes: &[10_000_000],
            ..Group::new(
                "Ten million",
                &[workloads::HUGE],
                only(|it| it.name != "crossbeam-skiplist"),
            )
        },
        Group::new("Stream and queue", &workloads::ON_TOKIO, on_tokio),
        Group::new("String keys", &workloads::STRING_KEYS, by_string),
    ]
}

/// What the filters can choose from.
pub fn names() -> Names {
    let mut names = Names::default();
    for group in groups() {
        names
            .subjects
            .extend(group.contenders.iter().map(|contender| contender.name));
        names
            .workloads
            .extend(group.workloads.iter().map(|workload| workload.name));
    }
    for operation in operations() {
        names
            .subjects
            .extend(operation.subjects.iter().map(|subject| subject.name));
        names.workloads.push(operation.name);
    }
    names
}

fn operations() -> impl Iterator<Item = operation::Operation> {
    scheduler_operations::all()
        .into_iter()
        .chain(driver_operations::all())
}

/// Measures whatever `options` let through.
///
/// # Errors
///
/// If a subject delivers the wrong thing.
pub fn run(options: &Options) -> Result<Vec<Section>> {
    // Operations go first: once any runtime has been paused, tokio reads the time more slowly.
    let operations = operation::measure(operations(), options)?;
    let mut gaps = gaps_in(&operations).collect_vec();
    let mut tables = vec![operation::table(&operations)];
    let mut replays = Grid(Vec::new());
    for group in groups() {
        let grid = group.measure(options)?;
        gaps.extend(gaps_in(&grid));
        tables.push(grid.time_table(&format!("{}: nanoseconds per operation", group.title)));
        replays.0.extend(grid.0);
    }
    if operations.0.is_empty() && replays.0.is_empty() {
        return Ok(Vec::new());
    }

    let ours = replays.only(|cell| cell.ours && cell.size >= 10_000);
    tables.push(
        ours.table("Our worst step, and peak bytes per timer", |cell| {
            Some(format!(
                "{}, {}",
                format::nanos(cell.worst_step()),
                format::bytes(cell.bytes())
            ))
        }),
    );
    tables.push(gap_table(
        "Where the best peer of the same kind is ahead",
        gaps.into_iter(),
    ));
    Ok(vec![Section {
        title: "Shapes".into(),
        charts: Vec::new(),
        tables,
        targets: Vec::new(),
        results: serde_json::json!({ "workloads": replays, "operations": operations }),
    }])
}

fn gaps_in<D: Clone>(grid: &Grid<D>) -> impl Iterator<Item = Gap> {
    grid.cases().flat_map(|case| {
        case.iter().filter(|cell| cell.ours).filter_map(|ours| {
            let rivals = case
                .iter()
                .filter(|peer| !peer.ours && are_rivals(ours.subject, peer.subject));
            Some(Gap::between(ours, fastest(rivals)?))
        })
    })
}

/// The heap and the skip list are picked for more than speed, so they answer to their own kind.
fn are_rivals(ours: &str, peer: &str) -> bool {
    match ours {
        "heap" => !peer.starts_with("nexus"),
        "skiplist" => matches!(peer, "BTreeMap" | "crossbeam-skiplist"),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::timers::cell::check;
    use crate::timers::replay::Mode;

    #[test]
    fn every_subject_delivers_every_shape() {
        for group in groups() {
            for (workload, size) in group.workloads.iter().cartesian_product([1, 100]) {
                let script = workload.script_of_length(size, 2_000);
                for contender in &group.contenders {
                    let run = (contender.replay)(
                        &script,
                        Mode {
                            grow: group.grow,
                            log: false,
                        },
                    );
                    check(contender.promise, &script, &run).unwrap_or_else(|error| {
                        panic!("{} on {}: {error}", contender.name, workload.name)
                    });
                }
            }
        }
    }

    #[test]
    fn the_subjects_of_each_operation_agree() {
        for operation in operations() {
            let answers = operation
                .subjects
                .iter()
                .map(|subject| (subject.run)(50).answer);
            assert!(
                answers.collect_vec().iter().all_equal(),
                "{}",
                operation.name
            );
        }
    }
}
