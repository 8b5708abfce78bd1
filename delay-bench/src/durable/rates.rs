//! Messages a second, beside the peers.

use std::time::Instant;

use anyhow::{Context, Result};

use super::Suite;
use super::job::Shape;
use super::load::{Loaded, rate};
use super::subjects::{BATCH, CONCURRENCY, Site, Subject};
use crate::report::{Target, format};

const BEST_PEER: &str = "ours / best peer";

/// A row of rates: its name, its load, and the ratio aimed for on SQLite and on Redis.
const PLAIN: [(&str, Load, [f64; 2]); 4] = [
    ("one-at-a-time", Load::One, [0.8, 1.0]),
    ("producers", Load::Producers, [5.0, 2.0]),
    ("bulk", Load::Bulk, [5.0, 2.0]),
    ("drain", Load::Drain, [5.0, 8.0]),
];
/// Each with the row that it is compared to.
const GROUPED: [(&str, Load, &str); 3] = [
    ("group-producers", Load::Producers, "producers"),
    ("group-bulk", Load::Bulk, "bulk"),
    ("group-drain", Load::Drain, "drain"),
];
const BACKLOG: [(&str, Load); 3] = [
    ("backlog-drain", Load::Drain),
    ("backlog-producers", Load::Producers),
    ("backlog-bulk", Load::Bulk),
];
const PAYLOADS: [(&str, usize, u64); 2] = [
    ("payload-10KiB", 10 << 10, 1000),
    ("payload-1MiB", 1 << 20, 24),
];

pub fn workloads() -> impl Iterator<Item = &'static str> {
    (PLAIN.map(|row| row.0).into_iter())
        .chain(GROUPED.map(|row| row.0))
        .chain(PAYLOADS.map(|row| row.0))
}

pub fn backlog_workloads() -> [&'static str; 3] {
    BACKLOG.map(|row| row.0)
}

#[derive(Clone, Copy)]
enum Load {
    One,
    Producers,
    Bulk,
    Drain,
}

impl Load {
    async fn run(self, loaded: &Loaded, shape: Shape) -> Result<f64> {
        match self {
            Self::One => loaded.schedule(shape, 1, 1).await,
            Self::Producers => loaded.schedule(shape, CONCURRENCY, 1).await,
            Self::Bulk => loaded.schedule(shape, 1, BATCH as u64).await,
            Self::Drain => loaded.drain(shape).await,
        }
    }
}

impl Suite<'_> {
    /// The rows that start from an empty queue.
    pub(super) fn rates_from_empty(&mut self) -> Result<()> {
        for (row, load, goals) in PLAIN {
            if self.begin(row) {
                self.rate_row(row, &self.subjects.clone(), load, Shape::PLAIN)?;
                self.aim(row, goals[usize::from(self.ours == Subject::Redis)]);
            }
        }
        for (row, load, plain) in GROUPED {
            if self.begin(row) {
                self.rate_row(row, &[self.ours], load, Shape::GROUPED)?;
                let figure = |row| self.rates.get(row, self.ours);
                if let Some((grouped, without)) = figure(row).zip(figure(plain)) {
                    let name = format!("{plain}, with a group / without");
                    (self.targets).push(Target::at_least(
                        name,
                        grouped / without,
                        0.5,
                        format::ratio,
                    ));
                }
            }
        }
        for (row, payload_bytes, count) in PAYLOADS {
            if self.begin(row) {
                self.payload_rows(row, payload_bytes, count)?;
            }
        }
        Ok(())
    }

    /// The rows with random keys, on top of the `waiting` messages that each site holds.
    pub(super) fn rates_on_backlog(
        &mut self,
        sites: &[(Subject, Site)],
        waiting: u64,
    ) -> Result<()> {
        let mut queues = Vec::new();
        for (subject, site) in sites {
            let open = Loaded::open(*subject, site, waiting);
            queues.push(self.runtime.block_on(open).context(subject.name())?);
        }
        for (name, load) in BACKLOG {
            if !self.wants(name) {
                continue;
            }
            let runs = self.options.take_turns(&queues, |loaded| {
                (self.runtime.block_on(load.run(loaded, Shape::RANDOM)))
                    .context(loaded.subject.name())
            })?;
            let row = format!("{name}, {} waiting", format::size(waiting as usize));
            for (loaded, runs) in queues.iter().zip(runs) {
                self.rates.set_rate(&row, loaded.subject, runs);
            }
            self.aim(&row, 2.0);
        }
        // Some subjects need the runtime to close.
        self.runtime.block_on(async { drop(queues) });
        Ok(())
    }

    fn rate_row(
        &mut self,
        row: &str,
        subjects: &[Subject],
        load: Load,
        shape: Shape,
    ) -> Result<()> {
        let runs = self.options.take_turns(subjects, |&subject| {
            self.on_empty(subject, async |loaded, _| load.run(loaded, shape).await)
        })?;
        for (&subject, runs) in subjects.iter().zip(runs) {
            self.rates.set_rate(row, subject, runs);
        }
        Ok(())
    }

    fn payload_rows(&mut self, name: &str, payload_bytes: usize, count: u64) -> Result<()> {
        let shape = Shape {
            payload_bytes,
            ..Shape::PLAIN
        };
        let runs = self.options.take_turns(&self.subjects, |&subject| {
            self.on_empty(subject, async |loaded, _| {
                let start = Instant::now();
                let numbers = loaded.store(shape, count, None).await?;
                let stored = rate(count, start.elapsed());
                Ok([stored, loaded.consume(shape, numbers).await?])
            })
        })?;
        for (place, step) in ["bulk", "drain"].into_iter().enumerate() {
            let row = format!("{name}, {step}");
            for (&subject, runs) in self.subjects.iter().zip(&runs) {
                (self.rates).set_rate(&row, subject, runs.iter().map(|run| run[place]));
            }
            self.ratio_to_best_peer(&row);
        }
        Ok(())
    }

    fn aim(&mut self, row: &str, goal: f64) {
        if let Some((ratio, peer)) = self.ratio_to_best_peer(row) {
            let name = format!("{row}, against {}", peer.name());
            (self.targets).push(Target::at_least(name, ratio, goal, format::ratio));
        }
    }

    fn ratio_to_best_peer(&mut self, row: &str) -> Option<(f64, Subject)> {
        let (best, peer) = (self.subjects.iter())
            .filter(|subject| subject.is_peer())
            .filter_map(|&peer| Some((self.rates.get(row, peer)?, peer)))
            .max_by(|a, b| a.0.total_cmp(&b.0))?;
        let ratio = self.rates.get(row, self.ours)? / best;
        self.rates.set(row, BEST_PEER, [ratio], format::ratio);
        Some((ratio, peer))
    }
}
