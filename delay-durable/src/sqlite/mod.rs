//! The embedded store: one SQLite file, which several processes may open at once.

mod edit;
mod file;
mod filing;
mod lease;
mod put;
mod read;
mod row;
mod rules;
#[cfg(test)]
mod tests;
mod transaction;
mod writer;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread::JoinHandle;
use std::time::Duration;

use tokio::sync::{oneshot, watch};

use self::transaction::{QueueRows, Transaction};
use self::writer::Durability::{self, Synced, Written};
use self::writer::{Job, Watchers, Writer};
use crate::store::{
    Claim, Claimed, Cleared, Edit, Edited, List, Page, Put, PutReply, Retime, Retimed, Rules,
    Scope, Settle, Settled, Step, Store,
};
use crate::{Clock, Entry, Error, OpenOptions, Result, Stats, Target, Timestamp, lock};

/// Large enough to make the sync a small part of a commit, and small enough to take milliseconds.
const MAX_BATCH: usize = 2048;

pub(crate) struct SqliteStore {
    path: PathBuf,
    clock: Clock,
    watchers: Watchers,
    /// Declared before the thread, so that it is dropped first and lets the thread end.
    jobs: mpsc::Sender<Box<dyn Job>>,
    _thread: JoinOnDrop,
}

/// A program that drops the store and exits then leaves one whole file, and no write-ahead log.
struct JoinOnDrop(Option<JoinHandle<()>>);

impl Drop for JoinOnDrop {
    fn drop(&mut self) {
        // Answering a caller can drop that caller's task, and with it the store, on the writer's thread.
        if let Some(thread) = self
            .0
            .take()
            .filter(|thread| thread.thread().id() != std::thread::current().id())
        {
            let _ = thread.join();
        }
    }
}

impl SqliteStore {
    pub(crate) async fn open(path: &Path, options: &OpenOptions) -> Result<Self> {
        if path == Path::new(":memory:") {
            return Err(Error::Invalid(
                "a store in memory would not survive a crash; name a file".into(),
            ));
        }
        // An absolute path outlasts a change of directory, and SQLite never takes it for a URI.
        let path = std::path::absolute(path)
            .map_err(|error| Error::Invalid(format!("cannot use {path:?} as a store: {error}")))?;
        let (clock, watchers) = (options.clock.clone(), Watchers::default());
        let (jobs, inbox) = mpsc::channel();
        let (opened, outcome) = oneshot::channel();
        let serve = {
            let (path, create, clock, watchers) = (
                path.clone(),
                options.create,
                clock.clone(),
                watchers.clone(),
            );
            move || match file::open(&path, create) {
                Ok(db) => {
                    let _ = opened.send(Ok(()));
                    Writer::new(db, path, clock, watchers).serve(&inbox);
                }
                Err(error) => drop(opened.send(Err(error))),
            }
        };
        let thread = (std::thread::Builder::new()
            .name("delay-sqlite".into())
            .spawn(serve))
        .map_err(Error::no_thread)?;
        outcome.await.map_err(writer_gone)??;
        Ok(Self {
            path,
            clock,
            watchers,
            jobs,
            _thread: JoinOnDrop(Some(thread)),
        })
    }

    fn submit<T: Send + 'static>(
        &self,
        durability: Durability,
        step: impl Fn(&Transaction<'_>) -> rusqlite::Result<T> + Send + 'static,
    ) -> Step<'static, T> {
        let (job, answer) = writer::job(durability, step);
        let _ = self.jobs.send(job);
        Box::pin(async { answer.await.map_err(writer_gone)? })
    }

    fn step<T: Send + 'static>(
        &self,
        queue: &str,
        durability: Durability,
        step: impl Fn(&mut QueueRows<'_>) -> rusqlite::Result<T> + Send + 'static,
    ) -> Step<'static, T> {
        let queue = queue.to_owned();
        self.submit(durability, move |transaction| {
            step(&mut transaction.queue(&queue)?)
        })
    }
}

fn writer_gone(_: impl std::error::Error) -> Error {
    Error::Unavailable("the store's thread has stopped".into())
}

/// Claims are not synced: a power cut that undoes one also ends its consumer, and the message is
/// simply due again. Steps that only read write nothing but lapses, which can be found again.
impl Store for SqliteStore {
    fn max_batch(&self) -> usize {
        MAX_BATCH
    }

    fn put<'a>(&'a self, queue: &'a str, puts: Vec<Put>) -> Step<'a, PutReply> {
        self.step(queue, Synced, move |rows| rows.put(&puts))
    }

    fn edit<'a>(&'a self, queue: &'a str, edits: Vec<Edit>) -> Step<'a, Vec<Edited>> {
        self.step(queue, Synced, move |rows| rows.edit(&edits))
    }

    fn claim<'a>(&'a self, queue: &'a str, claim: Claim) -> Step<'a, Claimed> {
        self.step(queue, Written, move |rows| rows.claim(&claim))
    }

    fn settle<'a>(&'a self, queue: &'a str, settles: Vec<Settle>) -> Step<'a, Vec<Settled>> {
        self.step(queue, Synced, move |rows| rows.settle(&settles))
    }

    fn find<'a>(&'a self, queue: &'a str, target: Target) -> Step<'a, Option<Entry>> {
        self.step(queue, Written, move |rows| rows.find(&target))
    }

    fn list<'a>(&'a self, queue: &'a str, list: List) -> Step<'a, Page> {
        self.step(queue, Written, move |rows| rows.list(&list))
    }

    fn clear<'a>(&'a self, queue: &'a str, scope: Scope) -> Step<'a, Cleared> {
        self.step(queue, Synced, move |rows| rows.clear(&scope))
    }

    fn stats<'a>(&'a self, queue: &'a str) -> Step<'a, Stats> {
        let prepared = self.step(queue, Written, |rows| {
            rows.take_back_lapsed().map(|()| (rows.id, rows.now))
        });
        let path = self.path.clone();
        Box::pin(async move {
            let (queue, now) = prepared.await?;
            let count = move || {
                read::count(&path, queue, Timestamp::floor(now))
                    .map_err(|error| file::explain(&path, &error))
            };
            tokio::task::spawn_blocking(count)
                .await
                .map_err(writer_gone)?
        })
    }

    fn set_paused<'a>(&'a self, queue: &'a str, paused: bool) -> Step<'a, ()> {
        self.step(queue, Synced, move |rows| rows.set_paused(paused))
    }

    fn rules<'a>(&'a self, queue: &'a str, group: &'a str) -> Step<'a, Option<Rules>> {
        let group = group.to_owned();
        self.step(queue, Written, move |rows| rows.rules(&group))
    }

    fn set_rules<'a>(
        &'a self,
        queue: &'a str,
        group: &'a str,
        rules: Option<Vec<u8>>,
    ) -> Step<'a, ()> {
        let group = group.to_owned();
        self.step(queue, Synced, move |rows| {
            rows.set_rules(&group, rules.as_deref())
        })
    }

    fn retime<'a>(
        &'a self,
        queue: &'a str,
        group: &'a str,
        done: Option<Retimed>,
    ) -> Step<'a, Option<Retime>> {
        let group = group.to_owned();
        self.step(queue, Synced, move |rows| {
            rows.retime(&group, done.as_ref())
        })
    }

    fn now<'a>(&'a self, _: &'a str) -> Step<'a, Duration> {
        Box::pin(async { Ok(self.clock.since_epoch()) })
    }

    fn queues(&self) -> Step<'_, Vec<String>> {
        self.submit(Written, |transaction| {
            transaction.all("SELECT name FROM queues ORDER BY name", [], |row| {
                row.get(0)
            })
        })
    }

    fn watch(&self, queue: &str) -> watch::Receiver<()> {
        let hints = lock(&self.watchers)
            .entry(queue.to_owned())
            .or_default()
            .subscribe();
        // An idle writer starts to look for other processes' commits only once it has woken.
        drop(self.submit(Written, |_| Ok(())));
        hints
    }
}

impl fmt::Debug for SqliteStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SqliteStore").field(&self.path).finish()
    }
}
