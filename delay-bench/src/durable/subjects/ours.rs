//! `delay-durable`, with its default settings, on either store.

use std::ffi::OsStr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use async_trait::async_trait;
use delay_durable::{Entry, Message};

use super::{CONCURRENCY, Producer, QUEUE, Queue};
use crate::durable::job::{Job, Receipts, Shape};

/// The messages in each group of a backlog.
pub const GROUP_SIZE: u64 = 100;
/// Groups `0..SCATTERED_GROUPS` of a backlog are spread over the whole of it, as a user's would be.
pub const SCATTERED_GROUPS: u64 = 5;

pub async fn open(location: impl AsRef<OsStr>) -> Result<delay_durable::Queue> {
    Ok(delay_durable::open(location).await?.queue(QUEUE)?)
}

pub fn group_name(group: u64) -> String {
    format!("user-{group:08}")
}

pub fn message(job: Job) -> Message {
    let mut message = Message::new(job.payload).key(job.key);
    if let Some(group) = job.group {
        message = message.group(group);
    }
    match job.deadline {
        Some(deadline) => message.at(deadline),
        None => message,
    }
}

pub(super) async fn fill(queue: &dyn Queue, count: u64) -> Result<()> {
    const CHUNK: u64 = 20_000;
    let scattered = GROUP_SIZE * SCATTERED_GROUPS;
    let stride = count / scattered;
    let job = |number: u64| {
        let group = if number.is_multiple_of(stride) && number / stride < scattered {
            number / stride % SCATTERED_GROUPS
        } else {
            SCATTERED_GROUPS + number / GROUP_SIZE
        };
        Job {
            group: Some(group_name(group)),
            ..Shape::RANDOM.waiting_job(number)
        }
    };
    let mut producer = queue.producer().await?;
    for first in (0..count).step_by(CHUNK as usize) {
        let jobs = (first..count.min(first + CHUNK)).map(job).collect();
        producer.put_many(jobs).await?;
    }
    Ok(())
}

#[async_trait]
impl Queue for delay_durable::Queue {
    async fn producer(&self) -> Result<Box<dyn Producer>> {
        Ok(Box::new(self.clone()))
    }

    async fn consume(&self, receipts: Arc<Receipts>) -> Result<Duration> {
        let start = Instant::now();
        let finished = receipts.finished();
        let handler = move |entry: Entry| {
            receipts.record(&entry.payload);
            async { Ok(()) }
        };
        let worker = self.worker().concurrency(CONCURRENCY);
        worker.run_until(finished, handler).await?;
        Ok(start.elapsed())
    }

    async fn unfinished(&self) -> Result<u64> {
        let stats = self.stats().await?;
        Ok(stats.waiting + stats.in_flight + stats.dead)
    }
}

#[async_trait]
impl Producer for delay_durable::Queue {
    async fn put_many(&mut self, jobs: Vec<Job>) -> Result<()> {
        self.schedule_many(jobs.into_iter().map(message)).await?;
        Ok(())
    }

    async fn put(&mut self, job: Job) -> Result<()> {
        self.schedule(message(job)).await?;
        Ok(())
    }
}
