//! apalis on SQLite and on Redis.
//!
//! Its worker fetches large batches, runs any number of handlers at once, and skips the second
//! write that marks a fetched task as running.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};
use apalis::prelude::{BackendExt, Task, TaskBuilder, TaskSink, WorkerBuilder, WorkerError};
use apalis_redis::RedisStorage;
use apalis_sqlite::SqliteStorage;
use async_trait::async_trait;
use futures_util::{FutureExt, stream};
use redis::aio::ConnectionManager;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions};
use sqlx::{AssertSqlSafe, SqlitePool};

use super::{BATCH, Producer, QUEUE, Queue};
use crate::durable::job::{Job, LATER, Receipts, Shape, since_epoch};

const POLL_INTERVAL: Duration = Duration::from_millis(5);

async fn pool(file: &Path) -> Result<SqlitePool> {
    // With more connections, writers sleep in SQLite's busy handler instead of queueing.
    let pool = SqlitePoolOptions::new()
        .max_connections(1)
        .test_before_acquire(false)
        .connect_with(
            SqliteConnectOptions::new()
                .filename(file)
                .create_if_missing(true),
        )
        .await?;
    SqliteStorage::setup(&pool).await?;
    Ok(pool)
}

pub async fn open_sqlite(file: &Path) -> Result<SqliteStorage<String>> {
    let pool = pool(file).await?;
    // `setup` turns syncing off. Checkpoints are made as rare as ours.
    sqlx::raw_sql("PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 16384")
        .execute(&pool)
        .await?;
    let config = apalis_sqlite::Config::default()
        .queue(QUEUE)
        .batch_size(BATCH)
        .lock_tasks(false);
    Ok(SqliteStorage::new(&pool).with_config(config))
}

/// Writes the rows that pushing would, and builds most indexes afterwards, in a tenth of the time.
/// The index of keys grows row by row, so that its pages are as full as in real use.
pub async fn fill_sqlite(file: &Path, count: u64) -> Result<()> {
    let pool = pool(file).await?;
    let indexes: Vec<(String, String)> = sqlx::query_as(
        "SELECT name, sql FROM sqlite_schema
         WHERE tbl_name = 'Jobs' AND sql LIKE 'CREATE INDEX%'",
    )
    .fetch_all(&pool)
    .await?;
    let run = async |sql: String| sqlx::raw_sql(AssertSqlSafe(sql)).execute(&pool).await;
    run("PRAGMA journal_mode = OFF".into()).await?;
    for (name, _) in &indexes {
        run(format!("DROP INDEX {name}")).await?;
    }
    sqlx::query(
        "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?1)
         INSERT INTO Jobs
         SELECT ?2, printf('%026d', n), ?3, 'Pending', 0, 25, ?4, NULL, NULL, NULL, NULL, 0, '{}',
                'k' || lower(hex(randomblob(8)))
         FROM numbers",
    )
    .bind(count as i64)
    .bind(serde_json::to_vec(&Shape::RANDOM.job(0, None).payload)?)
    .bind(QUEUE)
    .bind(since_epoch(SystemTime::now() + LATER).as_secs() as i64)
    .execute(&pool)
    .await?;
    for (_, create) in indexes {
        run(create).await?;
    }
    pool.close().await;
    Ok(())
}

pub fn open_redis(connection: ConnectionManager) -> RedisStorage<String> {
    let config = apalis_redis::Config::default()
        .queue(QUEUE)
        .batch_size(BATCH)
        .lock_tasks(false)
        .emit_events(false)
        // Without a lifetime, a key expires as soon as it is written.
        .idempotency_ttl(Some(LATER));
    RedisStorage::new(connection).with_config(config)
}

fn task(job: Job) -> Task<String> {
    let task = TaskBuilder::new(job.payload).idempotency_key(job.key);
    match job.deadline {
        Some(deadline) => task.run_at_time(deadline).build(),
        None => task.build(),
    }
}

/// The two storages share no trait whose bounds are shorter than this.
macro_rules! subject {
    ($storage:ty, $unfinished:ident $(, $prepare:ident)?) => {
        #[async_trait]
        impl Producer for $storage {
            async fn put_many(&mut self, jobs: Vec<Job>) -> Result<()> {
                let tasks: Vec<_> = jobs.into_iter().map(task).collect();
                Ok(self.push_all(stream::iter(tasks)).await?)
            }
        }

        #[async_trait]
        impl Queue for $storage {
            async fn producer(&self) -> Result<Box<dyn Producer>> {
                Ok(Box::new(self.clone()))
            }

            async fn consume(&self, receipts: Arc<Receipts>) -> Result<Duration> {
                $($prepare(self).await?;)?
                let start = Instant::now();
                let finished = receipts.finished().map(Ok::<(), WorkerError>);
                let handler = move |payload: String| {
                    receipts.record(payload.as_bytes());
                    async {}
                };
                // A name cannot be registered again until its last heartbeat is stale.
                WorkerBuilder::new(format!(
                    "worker-{}",
                    since_epoch(SystemTime::now()).as_nanos()
                ))
                .backend(self.clone().poll_with_interval(POLL_INTERVAL))
                .build(handler)
                .run_until(finished)
                .await?;
                Ok(start.elapsed())
            }

            async fn unfinished(&self) -> Result<u64> {
                $unfinished(self).await
            }
        }
    };
}

subject!(SqliteStorage<String>, unfinished_in_sqlite, analyze);
subject!(RedisStorage<String>, unfinished_in_redis);

/// Without statistics, SQLite picks a plan that makes the worker many times slower.
async fn analyze(storage: &SqliteStorage<String>) -> Result<()> {
    let sql = "PRAGMA analysis_limit = 2000; ANALYZE";
    sqlx::raw_sql(sql).execute(storage.pool()).await?;
    Ok(())
}

async fn unfinished_in_sqlite(storage: &SqliteStorage<String>) -> Result<u64> {
    let number = async |sql| sqlx::query_scalar(sql).fetch_one(storage.pool()).await;
    let synchronous: u64 = number("PRAGMA synchronous").await?;
    ensure!(synchronous == 2, "its writes were not synced");
    Ok(number("SELECT count(*) FROM Jobs WHERE status <> 'Done'").await?)
}

async fn unfinished_in_redis(storage: &RedisStorage<String>) -> Result<u64> {
    let config = storage.get_config();
    let (stored, done): (u64, u64) = redis::pipe()
        .hlen(config.job_data_hash())
        .scard(config.done_jobs_set())
        .query_async(storage.clone().get_connection())
        .await?;
    Ok(stored - done)
}
