//! A store in a temporary directory, and a wrapper that makes it fail.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use delay_durable::store::*;
use delay_durable::{
    Client, Clock, Entry, Error, Message, OpenOptions, Queue, State, Stats, Target, Timestamp,
};
use tokio::sync::watch;

pub const HOUR: Duration = Duration::from_hours(1);
/// A real wait that ends only if something is broken.
pub const PATIENCE: Duration = Duration::from_mins(1);

pub struct Place {
    pub path: PathBuf,
    pub clock: Clock,
    _directory: tempfile::TempDir,
}

impl Place {
    /// On a manual clock.
    pub fn new() -> Self {
        Self::on(Clock::manual(Timestamp::from_millis(1_800_000_000_000)))
    }

    pub fn on(clock: Clock) -> Self {
        let directory = tempfile::tempdir().unwrap();
        Self {
            path: directory.path().join("store.db"),
            clock,
            _directory: directory,
        }
    }

    pub fn options(&self) -> OpenOptions {
        OpenOptions::new().clock(self.clock.clone())
    }

    /// Through a new connection, as another process would.
    pub async fn open(&self) -> Queue {
        self.options()
            .open(&self.path)
            .await
            .unwrap()
            .queue("jobs")
            .unwrap()
    }

    pub async fn open_watched(&self) -> (Queue, Arc<Watched>) {
        let inner = self.options().open_store(&self.path).await.unwrap();
        let store = Arc::new(Watched {
            inner,
            fault: watch::Sender::new(None),
            writes: 0.into(),
            fail_from: usize::MAX.into(),
            failures: 0.into(),
        });
        (
            Client::new(store.clone(), self.clock.clone())
                .queue("jobs")
                .unwrap(),
            store,
        )
    }
}

pub fn numbered(count: usize) -> impl Iterator<Item = Message> {
    (0..count).map(|number| Message::json(&number).unwrap())
}

/// Waiting, in flight and dead.
pub async fn counts(queue: &Queue) -> [u64; 3] {
    let stats = queue.stats().await.unwrap();
    [stats.waiting, stats.in_flight, stats.dead]
}

pub async fn listed(queue: &Queue, state: State) -> Vec<Entry> {
    queue
        .list(List::new(state).limit(1000))
        .await
        .unwrap()
        .entries
}

pub async fn until(mut condition: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    tokio::time::timeout(PATIENCE, poll)
        .await
        .expect("the condition never held");
}

pub async fn until_counts(queue: &Queue, expected: [u64; 3]) {
    until(async || counts(queue).await == expected).await;
}

/// A store that counts its puts, claims and settlements, and fails them on request.
#[derive(Debug)]
pub struct Watched {
    inner: Arc<dyn Store>,
    fault: watch::Sender<Option<Error>>,
    writes: AtomicUsize,
    fail_from: AtomicUsize,
    failures: AtomicUsize,
}

impl Watched {
    pub fn fail_after(&self, writes: usize, error: Error) {
        self.fault.send_replace(Some(error));
        self.fail_from.store(self.writes() + writes, SeqCst);
    }

    pub fn recover(&self) {
        self.fault.send_replace(None);
    }

    pub fn writes(&self) -> usize {
        self.writes.load(SeqCst)
    }

    pub fn failures(&self) -> usize {
        self.failures.load(SeqCst)
    }

    fn write<'a, T: 'a>(&self, step: impl FnOnce() -> Step<'a, T>) -> Step<'a, T> {
        let is_late_enough = self.writes.fetch_add(1, SeqCst) >= self.fail_from.load(SeqCst);
        let Some(error) = self.fault.borrow().clone().filter(|_| is_late_enough) else {
            return step();
        };
        self.failures.fetch_add(1, SeqCst);
        Box::pin(async { Err(error) })
    }
}

macro_rules! pass_on {
    ($($name:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {$(
        fn $name<'a>(&'a self, queue: &'a str, $($argument: $type),*) -> Step<'a, $output> {
            self.inner.$name(queue, $($argument),*)
        }
    )*};
}

impl Store for Watched {
    fn max_batch(&self) -> usize {
        100
    }

    fn put<'a>(&'a self, queue: &'a str, puts: Vec<Put>) -> Step<'a, PutReply> {
        self.write(|| self.inner.put(queue, puts))
    }

    fn claim<'a>(&'a self, queue: &'a str, claim: Claim) -> Step<'a, Claimed> {
        self.write(|| self.inner.claim(queue, claim))
    }

    fn settle<'a>(&'a self, queue: &'a str, settles: Vec<Settle>) -> Step<'a, Vec<Settled>> {
        self.write(|| self.inner.settle(queue, settles))
    }

    fn queues(&self) -> Step<'_, Vec<String>> {
        self.inner.queues()
    }

    fn watch(&self, queue: &str) -> watch::Receiver<()> {
        self.inner.watch(queue)
    }

    pass_on! {
        edit(edits: Vec<Edit>) -> Vec<Edited>;
        find(target: Target) -> Option<Entry>;
        list(list: List) -> Page;
        clear(scope: Scope) -> Cleared;
        stats() -> Stats;
        set_paused(paused: bool) -> ();
        rules(group: &'a str) -> Option<Rules>;
        set_rules(group: &'a str, rules: Option<Vec<u8>>) -> ();
        retime(group: &'a str, done: Option<Retimed>) -> Option<Retime>;
        now() -> Duration;
    }
}
