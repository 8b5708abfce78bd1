//! Every durable queue behind one interface, and the throwaway place where each keeps its data.

mod apalis;
mod beanstalkd;
mod bullmq;
pub mod ours;
mod sorted_set;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use delay_redis_rig::Server;
use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use tempfile::TempDir;

use super::job::{Job, Receipts};

/// The name of the queue in every subject.
pub const QUEUE: &str = "bench";
/// Concurrent producers, and concurrent handlers where a worker has a limit.
pub const CONCURRENCY: usize = 64;
/// Messages in a bulk call, and in a fetch where a worker lets that be set.
pub const BATCH: usize = 1000;

/// An open queue.
#[async_trait]
pub trait Queue: Send + Sync {
    async fn producer(&self) -> Result<Box<dyn Producer>>;

    /// Runs a worker until `receipts` is finished and every ack is stored. Returns how long that
    /// took, without connecting and disconnecting.
    async fn consume(&self, receipts: Arc<Receipts>) -> Result<Duration>;

    /// How many messages have been stored and not yet acked.
    async fn unfinished(&self) -> Result<u64>;
}

/// Each call returns when its messages are as safe as the subject makes them.
#[async_trait]
pub trait Producer: Send {
    async fn put_many(&mut self, jobs: Vec<Job>) -> Result<()>;

    async fn put(&mut self, job: Job) -> Result<()> {
        self.put_many(vec![job]).await
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Sqlite,
    ApalisSqlite,
    Beanstalkd,
    Redis,
    Bullmq,
    ApalisRedis,
    SortedSet,
}

impl Subject {
    /// Ours comes first.
    pub const ON_DISK: &[Self] = &[Self::Sqlite, Self::ApalisSqlite, Self::Beanstalkd];
    /// Ours comes first.
    pub const ON_REDIS: &[Self] = &[
        Self::Redis,
        Self::Bullmq,
        Self::ApalisRedis,
        Self::SortedSet,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Sqlite => "sqlite",
            Self::ApalisSqlite => "apalis-sqlite",
            Self::Beanstalkd => "beanstalkd",
            Self::Redis => "redis",
            Self::Bullmq => "bullmq-official",
            Self::ApalisRedis => "apalis-redis",
            Self::SortedSet => "plain-zset",
        }
    }

    pub fn is_ours(self) -> bool {
        matches!(self, Self::Sqlite | Self::Redis)
    }

    /// Whether ratios are taken against it. The plain sorted set has no keys, leases or retries.
    pub fn is_peer(self) -> bool {
        !self.is_ours() && self != Self::SortedSet
    }

    /// The others count in whole seconds.
    pub fn keeps_milliseconds(self) -> bool {
        self.is_ours() || matches!(self, Self::Bullmq | Self::SortedSet)
    }

    /// apalis-redis unpacks every due id onto Lua's stack, which holds 8000.
    pub fn most_due(self) -> u64 {
        match self {
            Self::ApalisRedis => 7000,
            _ => 200_000,
        }
    }

    /// The program that it needs and that is not installed.
    pub fn missing_program(self) -> Option<&'static str> {
        if Self::ON_REDIS.contains(&self) {
            (delay_redis_rig::program().is_none()).then_some("redis-server")
        } else {
            (self == Self::Beanstalkd && !beanstalkd::is_installed()).then_some("beanstalkd")
        }
    }

    /// Opens the queue at `site`, with whatever it already holds.
    pub async fn open(self, site: &Site) -> Result<Box<dyn Queue>> {
        Ok(match self {
            Self::Sqlite | Self::Redis => Box::new(ours::open(site.location()).await?),
            Self::ApalisSqlite => Box::new(apalis::open_sqlite(&site.file()).await?),
            Self::Beanstalkd => Box::new(beanstalkd::Daemon::synced(site.folder.path()).await?),
            Self::Bullmq => Box::new(bullmq::Bullmq::open(site.server().url()).await?),
            Self::ApalisRedis => Box::new(apalis::open_redis(connect(site).await?)),
            Self::SortedSet => Box::new(sorted_set::SortedSet(connect(site).await?)),
        })
    }

    /// Stores waiting messages `0..count` with random keys, by the quickest way there is.
    pub async fn fill(self, site: &Site, count: u64) -> Result<()> {
        match self {
            Self::ApalisSqlite => apalis::fill_sqlite(&site.file(), count).await?,
            Self::Beanstalkd => beanstalkd::fill(site.folder.path(), count).await?,
            _ => ours::fill(&*self.open(site).await?, count).await?,
        }
        // Otherwise the system writes these pages back during someone's measurement.
        for entry in site.folder.path().read_dir()? {
            std::fs::File::open(entry?.path())?.sync_all()?;
        }
        Ok(())
    }
}

/// An empty folder and, for a subject on Redis, a server of its own. Both go when it is dropped.
#[derive(Debug)]
pub struct Site {
    folder: TempDir,
    server: Option<Server>,
}

impl Site {
    /// The system's temporary folder may be in memory, where a sync is free, so `parent` is used.
    pub fn new(subject: Subject, parent: &Path) -> Result<Self> {
        let settings = [
            "appendonly yes",
            "appendfsync everysec",
            // A rewrite takes a core from whichever run happens to cross its threshold.
            "auto-aof-rewrite-percentage 0",
        ];
        Ok(Self {
            folder: TempDir::new_in(parent)?,
            server: (Subject::ON_REDIS.contains(&subject)).then(|| Server::start(&settings)),
        })
    }

    pub fn server(&self) -> &Server {
        self.server.as_ref().expect("the subject is on Redis")
    }

    pub fn file(&self) -> PathBuf {
        self.folder.path().join("queue.db")
    }

    /// What `delay_durable::open` takes.
    pub fn location(&self) -> std::ffi::OsString {
        (self.server.as_ref()).map_or_else(|| self.file().into(), |server| server.url().into())
    }
}

async fn connect(site: &Site) -> Result<ConnectionManager> {
    let config = ConnectionManagerConfig::new().set_response_timeout(None);
    let client = redis::Client::open(site.server().url())?;
    Ok(ConnectionManager::new_with_config(client, config).await?)
}
