//! The thread that owns the connection. The steps that wait for it share one transaction.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rusqlite::Connection;
use tokio::sync::{oneshot, watch};

use super::file::explain;
use super::transaction::Transaction;
use crate::{Clock, Error, Result, lock};

/// How often the file is checked for commits by other processes, while a consumer may be waiting.
const OUTSIDE_POLL: Duration = Duration::from_millis(25);
/// While jobs follow each other this closely, the thread stays awake for the next. Being woken is a
/// large part of the time of a lone commit.
const LINGER: Duration = Duration::from_micros(100);
const MAX_STEPS_PER_COMMIT: usize = 64;
/// A sync takes nearly twice as long when the log has grown as when it was overwritten, and after a
/// checkpoint the log starts again from the top. So a log of small commits is not left to fill.
const SYNCS_PER_CHECKPOINT: i64 = 200;
/// Larger commits gain more from a long log, whose checkpoint writes a page once however often it changed.
const PAGES_PER_SMALL_COMMIT: i64 = 20;

/// The hint senders of the queues that have consumers, by name.
pub(super) type Watchers = Arc<Mutex<HashMap<String, watch::Sender<()>>>>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Durability {
    Synced,
    /// Survives the process, but a power cut may undo it. It cannot undo a synced commit.
    Written,
}

/// A step and its caller.
pub(super) trait Job: Send {
    fn durability(&self) -> Durability;
    /// May be called again, after a rollback.
    fn run(&mut self, transaction: &Transaction<'_>) -> rusqlite::Result<()>;
    fn reply(self: Box<Self>, commit: Result<()>);
}

pub(super) fn job<T: Send + 'static>(
    durability: Durability,
    step: impl Fn(&Transaction<'_>) -> rusqlite::Result<T> + Send + 'static,
) -> (Box<dyn Job>, oneshot::Receiver<Result<T>>) {
    let (caller, answer) = oneshot::channel();
    (
        Box::new(Call {
            durability,
            step,
            output: None,
            caller,
        }),
        answer,
    )
}

struct Call<F, T> {
    durability: Durability,
    step: F,
    output: Option<T>,
    caller: oneshot::Sender<Result<T>>,
}

impl<F: Fn(&Transaction<'_>) -> rusqlite::Result<T> + Send, T: Send> Job for Call<F, T> {
    fn durability(&self) -> Durability {
        self.durability
    }

    fn run(&mut self, transaction: &Transaction<'_>) -> rusqlite::Result<()> {
        self.output = Some((self.step)(transaction)?);
        Ok(())
    }

    fn reply(self: Box<Self>, commit: Result<()>) {
        let Self { output, caller, .. } = *self;
        let _ = caller.send(commit.map(|()| output.expect("a committed step has run")));
    }
}

/// Waits for a job without sleeping, until [`LINGER`] has passed.
fn linger(jobs: &Receiver<Box<dyn Job>>, idle_since: Instant) -> Option<Box<dyn Job>> {
    while idle_since.elapsed() < LINGER {
        if let Ok(job) = jobs.try_recv() {
            return Some(job);
        }
        std::thread::yield_now();
    }
    None
}

pub(super) struct Writer {
    db: Connection,
    path: PathBuf,
    clock: Clock,
    watchers: Watchers,
    durability: Durability,
    syncs_since_look: i64,
    data_version: Option<i64>,
    polled: Instant,
}

impl Writer {
    pub(super) fn new(db: Connection, path: PathBuf, clock: Clock, watchers: Watchers) -> Self {
        Self {
            db,
            path,
            clock,
            watchers,
            durability: Durability::Synced,
            syncs_since_look: 0,
            data_version: None,
            polled: Instant::now(),
        }
    }

    /// Serves jobs until the store is dropped.
    pub(super) fn serve(mut self, jobs: &Receiver<Box<dyn Job>>) {
        let mut is_brisk = false;
        loop {
            let idle_since = Instant::now();
            let Some(first) = is_brisk
                .then(|| linger(jobs, idle_since))
                .flatten()
                .or_else(|| self.wait(jobs))
            else {
                return;
            };
            is_brisk = idle_since.elapsed() < LINGER;
            self.commit(
                [first]
                    .into_iter()
                    .chain(jobs.try_iter())
                    .take(MAX_STEPS_PER_COMMIT)
                    .collect(),
            );
            self.checkpoint_small_commits();
            self.poll_outside();
        }
    }

    /// Sleeps until there is a job, or the store is dropped.
    fn wait(&mut self, jobs: &Receiver<Box<dyn Job>>) -> Option<Box<dyn Job>> {
        while let Some(until_next_look) = self.poll_outside() {
            match jobs.recv_timeout(until_next_look) {
                Err(RecvTimeoutError::Timeout) => {}
                job => return job.ok(),
            }
        }
        jobs.recv().ok()
    }

    /// Wakes every consumer if another connection has committed. Returns the time to the next look,
    /// if there are consumers.
    fn poll_outside(&mut self) -> Option<Duration> {
        if lock(&self.watchers).is_empty() {
            return None;
        }
        if let Some(left) = OUTSIDE_POLL.checked_sub(self.polled.elapsed()) {
            return Some(left);
        }
        self.polled = Instant::now();
        let version = self
            .db
            .prepare_cached("PRAGMA data_version")
            .and_then(|mut sql| sql.query_row([], |row| row.get(0)))
            .ok();
        let has_changed = std::mem::replace(&mut self.data_version, version) != version;
        lock(&self.watchers).retain(|_, hints| {
            if has_changed {
                hints.send(()).is_ok()
            } else {
                !hints.is_closed()
            }
        });
        Some(OUTSIDE_POLL)
    }

    fn commit(&mut self, mut jobs: Vec<Box<dyn Job>>) {
        let result = self
            .transact(&mut jobs)
            .map_err(|error| explain(&self.path, &error));
        if !self.db.is_autocommit() {
            let _ = self.db.execute_batch("ROLLBACK");
        }
        if result.as_ref().is_err_and(Error::is_transient) {
            // If the log had no room to grow, this lets the next commit start it again from the top.
            self.checkpoint();
        }
        match result {
            // One step that does not fit, or that meets a damaged page, must not fail the others.
            Err(Error::Full(_) | Error::Corrupt(_)) if jobs.len() > 1 => {
                jobs.into_iter().for_each(|job| self.commit(vec![job]));
            }
            _ => jobs.into_iter().for_each(|job| job.reply(result.clone())),
        }
    }

    fn checkpoint_small_commits(&mut self) {
        if self.syncs_since_look < SYNCS_PER_CHECKPOINT {
            return;
        }
        self.syncs_since_look = 0;
        let log_pages = self.db.query_row("PRAGMA wal_checkpoint(NOOP)", [], |row| {
            row.get::<_, i64>(1)
        });
        if log_pages.is_ok_and(|pages| pages <= SYNCS_PER_CHECKPOINT * PAGES_PER_SMALL_COMMIT) {
            self.checkpoint();
        }
    }

    /// A failure loses nothing, as the log keeps the commits.
    fn checkpoint(&self) {
        let _ = self.db.execute_batch("PRAGMA wal_checkpoint(PASSIVE)");
    }

    fn transact(&mut self, jobs: &mut [Box<dyn Job>]) -> rusqlite::Result<()> {
        let needs_sync = jobs
            .iter()
            .any(|job| job.durability() == Durability::Synced);
        let (durability, pragma) = match needs_sync {
            true => (Durability::Synced, "PRAGMA synchronous = FULL"),
            false => (Durability::Written, "PRAGMA synchronous = NORMAL"),
        };
        if self.durability != durability {
            self.db.execute_batch(pragma)?;
            self.durability = durability;
        }
        let transaction = Transaction::begin(&self.db, &self.clock)?;
        jobs.iter_mut().try_for_each(|job| job.run(&transaction))?;
        let stirred = transaction.commit()?;
        self.syncs_since_look += i64::from(needs_sync);
        let watchers = lock(&self.watchers);
        stirred
            .iter()
            .filter_map(|queue| watchers.get(queue))
            .for_each(|hints| hints.send_replace(()));
        Ok(())
    }
}
