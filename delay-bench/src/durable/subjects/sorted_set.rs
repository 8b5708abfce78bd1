//! What people write by hand: ZADD, poll and ZREM. It has no keys, leases or retries, and only one
//! consumer may run, so it shows what the server can do at best.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use async_trait::async_trait;
use redis::AsyncCommands;
use redis::aio::ConnectionManager;

use super::{BATCH, Producer, QUEUE, Queue};
use crate::durable::job::{Job, Receipts, since_epoch};

const POLL_INTERVAL: Duration = Duration::from_millis(1);

#[derive(Clone)]
pub struct SortedSet(pub ConnectionManager);

fn score(time: SystemTime) -> u64 {
    since_epoch(time).as_millis() as u64
}

#[async_trait]
impl Producer for SortedSet {
    async fn put_many(&mut self, jobs: Vec<Job>) -> Result<()> {
        let now = SystemTime::now();
        let members: Vec<_> = (jobs.into_iter())
            .map(|job| (score(job.deadline.unwrap_or(now)), job.payload))
            .collect();
        Ok(self.0.zadd_multiple(QUEUE, &members).await?)
    }
}

#[async_trait]
impl Queue for SortedSet {
    async fn producer(&self) -> Result<Box<dyn Producer>> {
        Ok(Box::new(self.clone()))
    }

    async fn consume(&self, receipts: Arc<Receipts>) -> Result<Duration> {
        let start = Instant::now();
        let mut connection = self.0.clone();
        while !receipts.is_finished() {
            let due: Vec<Vec<u8>> = connection
                .zrangebyscore_limit(QUEUE, 0, score(SystemTime::now()), 0, BATCH as isize)
                .await?;
            if due.is_empty() {
                tokio::time::sleep(POLL_INTERVAL).await;
            } else {
                due.iter().for_each(|payload| receipts.record(payload));
                let () = connection.zrem(QUEUE, due).await?;
            }
        }
        Ok(start.elapsed())
    }

    async fn unfinished(&self) -> Result<u64> {
        Ok(self.0.clone().zcard(QUEUE).await?)
    }
}
