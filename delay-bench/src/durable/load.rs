//! The loads that any subject can be put under. Each checks what was stored and delivered.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use tokio::task::JoinSet;

use super::job::{Receipts, Shape, scramble, since_epoch};
use super::subjects::{BATCH, Queue, Site, Subject};

/// How long one run of a rate lasts, so that a slow subject costs no more than a fast one.
fn time_box(shape: Shape) -> Duration {
    // Random keys make SQLite's checkpoints long, and a short run would catch one or none.
    Duration::from_millis(if shape.random_keys { 2000 } else { 500 })
}

/// A subject under load.
pub struct Loaded {
    pub subject: Subject,
    queue: Box<dyn Queue>,
    /// The number of the next message. None is used twice.
    next: Arc<AtomicU64>,
    unfinished: AtomicU64,
}

impl Loaded {
    /// Opens the queue at `site`, which holds messages `0..waiting`.
    pub async fn open(subject: Subject, site: &Site, waiting: u64) -> Result<Self> {
        let loaded = Self {
            subject,
            queue: subject.open(site).await?,
            next: Arc::new(waiting.into()),
            unfinished: waiting.into(),
        };
        loaded.check_unfinished().await?;
        Ok(loaded)
    }

    /// Schedules for later from `producers` tasks, `batch` to a call. Returns messages a second.
    pub async fn schedule(&self, shape: Shape, producers: usize, batch: u64) -> Result<f64> {
        let mut ready = Vec::new();
        for _ in 0..producers {
            ready.push(self.queue.producer().await?);
        }
        let (first, start) = (self.next.load(Relaxed), Instant::now());
        let mut tasks = JoinSet::new();
        for mut producer in ready {
            let next = self.next.clone();
            tasks.spawn(async move {
                while start.elapsed() < time_box(shape) {
                    let first = next.fetch_add(batch, Relaxed);
                    if batch == 1 {
                        producer.put(shape.waiting_job(first)).await?;
                    } else {
                        let jobs = (first..first + batch).map(|number| shape.waiting_job(number));
                        producer.put_many(jobs.collect()).await?;
                    }
                }
                anyhow::Ok(())
            });
        }
        tasks.join_all().await.into_iter().collect::<Result<()>>()?;
        let (count, elapsed) = (self.next.load(Relaxed) - first, start.elapsed());
        self.unfinished.fetch_add(count, Relaxed);
        self.check_unfinished().await?;
        Ok(rate(count, elapsed))
    }

    /// Drains as many due messages as fit the time box, by a short trial. Returns messages a second.
    pub async fn drain(&self, shape: Shape) -> Result<f64> {
        let run = async |count| {
            let numbers = self.store(shape, count, None).await?;
            self.consume(shape, numbers).await
        };
        let trial = BATCH as u64;
        let count = (run(trial).await? * time_box(shape).as_secs_f64()) as u64;
        run(count.clamp(trial, self.subject.most_due())).await
    }

    /// Stores `count` messages in bulk, and returns their numbers.
    pub async fn store(
        &self,
        shape: Shape,
        count: u64,
        deadline: Option<SystemTime>,
    ) -> Result<Range<u64>> {
        const MOST_BYTES: usize = 4 << 20;
        let batch = (MOST_BYTES / shape.payload_bytes).clamp(1, BATCH);
        let numbers = self.take_numbers(count);
        let mut producer = self.queue.producer().await?;
        for first in numbers.clone().step_by(batch) {
            let jobs = (first..numbers.end).take(batch);
            let jobs = jobs.map(|number| shape.job(number, deadline)).collect();
            producer.put_many(jobs).await?;
        }
        Ok(numbers)
    }

    /// Runs the worker on these due messages. Returns messages a second.
    pub async fn consume(&self, shape: Shape, numbers: Range<u64>) -> Result<f64> {
        let (elapsed, times) = self.receive(shape, numbers).await?;
        self.check_unfinished().await?;
        Ok(rate(times.len() as u64, elapsed))
    }

    /// Schedules 200 messages a second, each 20 to 220 ms ahead, beside a running worker.
    /// Returns the nanoseconds by which each was late, sorted. An early one is negative.
    pub async fn lateness(&self) -> Result<Vec<f64>> {
        let numbers = self.take_numbers(600);
        let mut producer = self.queue.producer().await?;
        let produce = async {
            let mut pace = tokio::time::interval(Duration::from_millis(5));
            let mut deadlines = Vec::new();
            for number in numbers.clone() {
                pace.tick().await;
                let now = since_epoch(SystemTime::now()).as_millis() as u64;
                let millis = now + 20 + scramble(number) % 200;
                let deadline = UNIX_EPOCH + Duration::from_millis(millis);
                deadlines.push(deadline);
                (producer.put(Shape::PLAIN.job(number, Some(deadline)))).await?;
            }
            Ok(deadlines)
        };
        let (deadlines, (_, times)) =
            tokio::try_join!(produce, self.receive(Shape::PLAIN, numbers.clone()))?;
        self.check_unfinished().await?;
        let nanos = |time| since_epoch(time).as_nanos() as i128;
        Ok((times.into_iter().zip(deadlines))
            .map(|(came, deadline)| (nanos(came) - nanos(deadline)) as f64)
            .sorted_by(f64::total_cmp)
            .collect())
    }

    pub async fn check_unfinished(&self) -> Result<()> {
        let (found, expected) = (self.queue.unfinished().await?, &self.unfinished);
        let expected = expected.load(Relaxed);
        ensure!(found == expected, "{found} messages wait, not {expected}");
        Ok(())
    }

    fn take_numbers(&self, count: u64) -> Range<u64> {
        self.unfinished.fetch_add(count, Relaxed);
        let first = self.next.fetch_add(count, Relaxed);
        first..first + count
    }

    async fn receive(
        &self,
        shape: Shape,
        numbers: Range<u64>,
    ) -> Result<(Duration, Vec<SystemTime>)> {
        let count = numbers.end - numbers.start;
        let receipts = Arc::new(Receipts::expect(numbers, shape));
        let patience = Duration::from_secs(30 + count / 5000);
        let consumed = tokio::time::timeout(patience, self.queue.consume(receipts.clone())).await;
        let elapsed = consumed.ok().transpose()?;
        let times = receipts.times()?;
        self.unfinished.fetch_sub(count, Relaxed);
        Ok((elapsed.context("the worker did not stop")?, times))
    }
}

pub fn rate(count: u64, elapsed: Duration) -> f64 {
    count as f64 / elapsed.as_secs_f64()
}
