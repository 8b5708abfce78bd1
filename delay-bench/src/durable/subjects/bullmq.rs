//! BullMQ's own Rust client. A key is a job's id, and a finished job is removed.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use async_trait::async_trait;
use bullmq::options::RedisConnectionOptions;
use bullmq::types::RemoveOnFinish;
use bullmq::{BulkJob, JobOptions, QueueOptions, Worker, WorkerOptions};

use super::{CONCURRENCY, Producer, QUEUE, Queue};
use crate::durable::job::{Job, Receipts, since_epoch};

#[derive(Clone)]
pub struct Bullmq {
    queue: Arc<bullmq::Queue>,
    connection: RedisConnectionOptions,
}

impl Bullmq {
    pub async fn open(url: String) -> Result<Self> {
        let connection = RedisConnectionOptions::new().url(url);
        let options = QueueOptions::new().connection(connection.clone());
        Ok(Self {
            queue: Arc::new(bullmq::Queue::with_options(QUEUE, options).await?),
            connection,
        })
    }
}

#[async_trait]
impl Producer for Bullmq {
    async fn put_many(&mut self, jobs: Vec<Job>) -> Result<()> {
        let millis = |time| since_epoch(time).as_millis() as u64;
        let now = millis(SystemTime::now());
        let jobs = jobs.into_iter().map(|job| {
            let options = JobOptions {
                job_id: Some(job.key),
                timestamp: Some(now),
                delay: (job.deadline).map(|deadline| millis(deadline).saturating_sub(now)),
                ..JobOptions::default()
            };
            BulkJob::with_options("j", job.payload, options)
        });
        self.queue.add_bulk(jobs.collect()).await?;
        Ok(())
    }
}

#[async_trait]
impl Queue for Bullmq {
    async fn producer(&self) -> Result<Box<dyn Producer>> {
        Ok(Box::new(self.clone()))
    }

    async fn consume(&self, receipts: Arc<Receipts>) -> Result<Duration> {
        let finished = receipts.finished();
        let handler = move |job: bullmq::Job, _: bullmq::worker::CancellationToken| {
            receipts.record(job.data().as_str().unwrap_or_default().as_bytes());
            async { Ok(serde_json::Value::Null) }
        };
        let options = WorkerOptions::new()
            .connection(self.connection.clone())
            .concurrency(CONCURRENCY)
            .remove_on_complete(RemoveOnFinish::Bool(true));
        let worker = Worker::with_options(QUEUE, handler, options).await?;
        let start = Instant::now();
        finished.await;
        // Closing polls slowly, so the last ack is watched for here.
        while self.queue.get_job_counts().await?.active > 0 {}
        let elapsed = start.elapsed();
        worker.close(1000).await?;
        Ok(elapsed)
    }

    async fn unfinished(&self) -> Result<u64> {
        let counts = self.queue.get_job_counts().await?;
        Ok(counts.waiting + counts.delayed + counts.active + counts.failed)
    }
}
