//! The time of one call of each operation, async and blocking, on a queue with a backlog.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use delay_durable::{
    CancelOutcome, List, Outcome, Recurrence, Recurring, RescheduleOutcome, RetryOutcome, State,
    blocking,
};
use futures_util::FutureExt;
use itertools::Itertools;
use tokio::runtime::Runtime;

use super::job::{LATER, Shape, scramble};
use super::sheet::Sheet;
use super::subjects::ours::{self, message};
use super::subjects::{QUEUE, Site};
use crate::report::format;

const ROUNDS: u64 = 15;

/// The name and the nanoseconds of each call.
type Calls = Vec<(&'static str, f64)>;

/// Adds two columns to `sheet`, and leaves as many messages waiting as there were.
pub fn measure(runtime: &Runtime, site: &Site, size: u64, sheet: &mut Sheet) -> Result<()> {
    let location = site.location();
    let in_task = async move { call_async(&ours::open(location).await?, size).await };
    let asynchronous = runtime.block_on(runtime.spawn(in_task))??;
    let queue = blocking::open(site.location())?.queue(QUEUE)?;
    let blocking = (call_blocking(&queue, size).now_or_never()).expect("it never awaits")?;

    for (calls, suffix) in [(asynchronous, ""), (blocking, " blocking")] {
        let column = format::size(size as usize) + suffix;
        for name in calls.iter().map(|call| call.0).unique() {
            let times = calls.iter().filter(|call| call.0 == name);
            sheet.set(name, &column, times.map(|call| call.1), format::nanos);
        }
    }
    Ok(())
}

/// The two forms have the same methods, and differ only by `.await`.
macro_rules! calls {
    ($function:ident, $queue:ty, $($wait:tt)*) => {
        async fn $function(queue: &$queue, size: u64) -> Result<Calls> {
            let mut calls = Calls::new();
            macro_rules! time {
                ($name:literal, $call:expr) => {{
                    let start = Instant::now();
                    let answer = $call$($wait)*.context($name)?;
                    calls.push(($name, start.elapsed().as_nanos() as f64));
                    answer
                }};
            }
            macro_rules! receive {
                () => { time!("try_receive", queue.try_receive()).context("nothing was due")? };
            }
            let later = |number| message(Shape::RANDOM.waiting_job(number));
            let due = |number| message(Shape::RANDOM.job(number, None));
            let hourly = Recurrence::every(Duration::from_hours(1))?;

            for round in 1..=ROUNDS {
                let (old, new) = (scramble(round) % size, size + round * 1000);
                let (key, new_key) = (Shape::RANDOM.key(old), Shape::RANDOM.key(new));
                let batch = new..new + 100;

                ensure!(time!("get", queue.get(&key)).is_some());
                let delay = LATER + Duration::from_millis(scramble(old) % 10_000);
                let moved = time!("reschedule", queue.reschedule(&key, delay));
                ensure!(matches!(moved, RescheduleOutcome::Rescheduled(_)));
                let kept = time!("schedule, keeping", queue.schedule(later(old).keep_existing()));
                ensure!(kept.outcome == Outcome::Kept);
                let replaced = time!("schedule, replacing", queue.schedule(later(old)));
                ensure!(replaced.outcome == Outcome::Replaced);
                ensure!(time!("cancel", queue.cancel(&key)) == CancelOutcome::Cancelled);
                ensure!(time!("schedule", queue.schedule(later(old))).outcome == Outcome::Created);

                time!("repeat", queue.repeat(Recurring::new(&new_key, hourly.clone(), "")));
                queue.cancel(&new_key)$($wait)*?;
                let grouped = batch.clone().map(|number| later(number).group("some"));
                time!("schedule_many 100", queue.schedule_many(grouped));
                let waiting = List::new(State::Waiting).limit(100);
                ensure!(time!("list 100", queue.list(waiting.clone())).entries.len() == 100);
                let group = time!("list a group of 100", queue.list(waiting.group("some")));
                ensure!(group.entries.len() == 100);
                time!("quiet_hours", queue.quiet_hours("some"));
                ensure!(time!("cancel_group of 100", queue.cancel_group("some")).cancelled == 100);

                ensure!(time!("stats", queue.stats()).waiting == size);
                time!("now", queue.now());
                time!("pause", queue.pause());
                time!("resume", queue.resume());
                ensure!(time!("try_receive, none due", queue.try_receive()).is_none());

                queue.schedule(due(new))$($wait)*?;
                let delivery = receive!();
                time!("extend", delivery.extend(Duration::from_mins(1)));
                time!("release", delivery.release());
                let delivery = receive!();
                time!("nack_after", delivery.nack_after(Duration::ZERO, "failed"));
                let delivery = receive!();
                time!("reject", delivery.reject("failed"));
                ensure!(time!("list 1 dead", queue.list(List::new(State::Dead))).entries.len() == 1);
                let retried = time!("retry_dead", queue.retry_dead(&new_key));
                ensure!(retried != RetryOutcome::NotFound);
                receive!().reject("failed")$($wait)*?;
                ensure!(time!("retry_all_dead of 1", queue.retry_all_dead()).retried == 1);
                receive!().reject("failed")$($wait)*?;
                ensure!(time!("purge_dead of 1", queue.purge_dead()) == 1);
                queue.schedule(due(new))$($wait)*?;
                let delivery = receive!();
                time!("ack", delivery.ack());

                queue.schedule_many(batch.map(due))$($wait)*?;
                let taken = time!("receive_many 100", queue.receive_many(100, Duration::ZERO));
                time!("release_many 100", queue.release_many(&taken));
                let taken = time!("receive_many 100", queue.receive_many(100, Duration::ZERO));
                ensure!(taken.len() == 100);
                ensure!(time!("ack_many 100", queue.ack_many(&taken)).is_empty());
            }
            Ok(calls)
        }
    };
}

calls!(call_async, delay_durable::Queue, .await);
calls!(call_blocking, blocking::Queue,);
