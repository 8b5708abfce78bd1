//! What to measure, and how often.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use itertools::Itertools;

/// The largest size, which takes a few gigabytes.
const MAX_SIZE: usize = 10_000_000;

// By default a subject runs twice, unless it is very slow, and then until it has had enough.
const TOO_SLOW_TO_REPEAT: Duration = Duration::from_secs(3);
const ENOUGH_TIME: Duration = Duration::from_millis(500);
const MOST_REPEATS: usize = 5;

/// The flags that choose what a suite measures.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct Options {
    /// Measure only these subjects, such as wheel,nexus-timer. The start of a name is enough
    #[arg(
        global = true,
        short,
        long = "subject",
        value_name = "NAMES",
        value_delimiter = ','
    )]
    pub subjects: Vec<String>,

    /// Run only these workloads, such as steady,burst. The start of a name is enough
    #[arg(
        global = true,
        short,
        long = "workload",
        value_name = "NAMES",
        value_delimiter = ','
    )]
    pub workloads: Vec<String>,

    /// Live timers, from 1 to 10M [default: 1k,100k,1M]
    #[arg(global = true, short = 'n', long = "size", value_name = "SIZES", value_delimiter = ',', value_parser = parse_size)]
    pub sizes: Vec<usize>,

    /// Run each subject this many times [default: 1 to 5, fewer for slow ones]
    #[arg(global = true, short, long, value_name = "N")]
    pub repeats: Option<NonZeroUsize>,

    /// Start every subject empty instead of reserving room for the peak
    #[arg(global = true, long)]
    pub grow: bool,
}

/// The names in one suite that the filters can choose from.
#[derive(Debug, Default)]
pub struct Names {
    /// For `--subject`.
    pub subjects: Vec<&'static str>,
    /// For `--workload`.
    pub workloads: Vec<&'static str>,
}

impl Options {
    /// Whether `--subject` lets this one through.
    pub fn wants_subject(&self, name: &str) -> bool {
        wanted(&self.subjects, name)
    }

    /// Whether `--workload` lets this one through.
    pub fn wants_workload(&self, name: &str) -> bool {
        wanted(&self.workloads, name)
    }

    /// The sizes asked for, or else `default`.
    pub fn sizes_or(&self, default: &[usize]) -> Vec<usize> {
        let sizes = if self.sizes.is_empty() {
            default
        } else {
            &self.sizes
        };
        sizes.iter().copied().unique().collect()
    }

    /// Refuses a filter that matches none of the given names, so that a typo is not a shorter run.
    pub fn check_names(&self, suites: &[Names]) -> Result<()> {
        let subjects = suites
            .iter()
            .flat_map(|names| &names.subjects)
            .unique()
            .collect_vec();
        let workloads = suites
            .iter()
            .flat_map(|names| &names.workloads)
            .unique()
            .collect_vec();
        for (kind, filters, names) in [
            ("subject", &self.subjects, subjects),
            ("workload", &self.workloads, workloads),
        ] {
            for filter in filters {
                if !names.iter().any(|name| matches(filter, name)) {
                    bail!(
                        "no {kind} is called {filter:?}; choose from: {}",
                        names.iter().join(", ")
                    );
                }
            }
        }
        Ok(())
    }

    /// Runs each subject repeatedly, in turns, so that a noisy moment falls on all of them alike.
    /// Returns the runs of each subject.
    pub fn take_turns<S, R>(
        &self,
        subjects: &[S],
        mut run: impl FnMut(&S) -> Result<R>,
    ) -> Result<Vec<Vec<R>>> {
        let wants_turn = |done: usize, spent: Duration| match self.repeats {
            Some(repeats) => done < repeats.get(),
            None if done < 2 => spent < TOO_SLOW_TO_REPEAT,
            None => spent < ENOUGH_TIME,
        };
        let mut results: Vec<_> = subjects
            .iter()
            .map(|_| (Vec::new(), Duration::ZERO))
            .collect();
        for _ in 0..self.repeats.map_or(MOST_REPEATS, NonZeroUsize::get) {
            for (subject, (runs, spent)) in subjects.iter().zip(&mut results) {
                if wants_turn(runs.len(), *spent) {
                    crate::memory::release_freed();
                    let start = Instant::now();
                    runs.push(run(subject)?);
                    *spent += start.elapsed();
                }
            }
        }
        Ok(results.into_iter().map(|(runs, _)| runs).collect())
    }
}

fn wanted(filters: &[String], name: &str) -> bool {
    filters.is_empty() || filters.iter().any(|filter| matches(filter, name))
}

fn matches(filter: &str, name: &str) -> bool {
    name.to_lowercase()
        .starts_with(&filter.trim().to_lowercase())
}

fn parse_size(text: &str) -> Result<usize, String> {
    let text = text.trim().to_lowercase();
    let (digits, scale) = [("k", 1_000), ("m", 1_000_000)]
        .into_iter()
        .find_map(|(suffix, scale)| Some((text.strip_suffix(suffix)?, scale)))
        .unwrap_or((&text, 1));
    digits
        .parse::<usize>()
        .ok()
        .and_then(|count| count.checked_mul(scale))
        .filter(|size| (1..=MAX_SIZE).contains(size))
        .ok_or_else(|| "expected a whole number from 1 to 10M, such as 500, 100k or 1M".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_a_suffix_and_have_limits() {
        assert_eq!(
            ["10", "100k", "10M"].map(parse_size),
            [Ok(10), Ok(100_000), Ok(10_000_000)]
        );
        for bad in ["0", "11M", "1.5k", "", "k", "99999999999999999m"] {
            assert!(parse_size(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_mistyped_filter_lists_the_choices() {
        let options = Options {
            subjects: vec!["Nex".into(), "weel".into()],
            ..Options::default()
        };
        let names = Names {
            subjects: vec!["wheel", "nexus-timer"],
            workloads: Vec::new(),
        };
        let error = options.check_names(&[names]).unwrap_err();
        assert_eq!(
            error.to_string(),
            r#"no subject is called "weel"; choose from: wheel, nexus-timer"#
        );
    }
}
