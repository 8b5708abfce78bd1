//! Calls on the drivers that scripts and the real-clock suite do not make.

use std::collections::HashMap;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use delay_queue::Delay;
use delay_wheel::{DelayQueue, DelayStream, Executor, KeyedDelayStream};
use scheduled_thread_pool::{OnPoolDropBehavior, ScheduledThreadPool};
use tokio::runtime::Runtime;
use tokio_util::time::DelayQueue as TokioQueue;

use super::operation::{Attempt, Operation, Timed, timed};

const BATCH: usize = 256;

pub(super) fn all() -> Vec<Operation> {
    vec![
        Operation::new(
            "refresh",
            [
                Attempt::ours("KeyedDelayStream", refresh),
                Attempt::peer("HashMap+tokio-util", reset),
            ],
        ),
        Operation::new(
            "delays",
            [
                Attempt::ours("DelayStream", delays),
                Attempt::peer("tokio-util", tokio_delays),
            ],
        ),
        Operation::new(
            "batches",
            [
                Attempt::ours("DelayQueue", batches),
                Attempt::peer("delay-queue", push_and_pop),
            ],
        ),
        Operation::new(
            "recv-async",
            [
                Attempt::ours("DelayQueue", recv_async),
                Attempt::peer("tokio-util", poll_expired),
            ],
        ),
        Operation::new(
            "task-cancel",
            [
                Attempt::ours("Executor", cancel_tasks),
                Attempt::peer("scheduled-thread-pool", cancel_jobs),
                Attempt::peer("tokio-spawn", abort_tasks),
            ],
        ),
        Operation::new(
            "task-result",
            [
                Attempt::ours("Executor", task_results),
                Attempt::peer("scheduled-thread-pool", job_results),
            ],
        ),
    ]
}

fn runtime() -> Runtime {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build();
    runtime.expect("a runtime with no threads and no I/O needs nothing from the system")
}

/// Like [`timed`], for work that waits.
fn timed_in_runtime(units: usize, work: impl Future<Output = u64>) -> Timed {
    let runtime = runtime();
    timed(units, || runtime.block_on(work))
}

/// Every number below `size` once, in a scattered order.
fn scattered(size: usize) -> impl Iterator<Item = u64> {
    const PRIME: u64 = 1_000_000_007;
    (0..size as u64).map(move |index| index * PRIME % size as u64)
}

/// Too long to pass during a run.
fn long_delay(item: u64) -> Duration {
    Duration::from_secs(600) + Duration::from_micros(item * 7919 % 30_000_000)
}

/// Restarts the idle timeout of each key.
fn refresh(size: usize) -> Timed {
    let mut stream = KeyedDelayStream::new();
    for key in 0..size as u64 {
        stream.schedule(key, long_delay(key), ());
    }
    timed(size, || {
        scattered(size).filter(|key| stream.refresh(key)).count() as u64
    })
}

fn reset(size: usize) -> Timed {
    runtime().block_on(async {
        let mut queue = TokioQueue::new();
        let timers: HashMap<_, _, ahash::RandomState> = (0..size as u64)
            .map(|key| (key, (queue.insert(key, long_delay(key)), long_delay(key))))
            .collect();
        let timers = scattered(size).filter_map(|key| timers.get(&key));
        timed(size, || {
            timers
                .inspect(|(timer, timeout)| queue.reset(timer, *timeout))
                .count() as u64
        })
    })
}

/// Schedules with a `Duration`, which reads the real clock, and then cancels.
fn delays(size: usize) -> Timed {
    timed_in_runtime(size, async {
        let mut stream = DelayStream::new();
        let handles: Vec<_> = (0..size as u64)
            .map(|item| stream.schedule(long_delay(item), item))
            .collect();
        scattered(size)
            .filter_map(|index| stream.cancel(handles[index as usize]))
            .sum()
    })
}

fn tokio_delays(size: usize) -> Timed {
    timed_in_runtime(size, async {
        let mut queue = TokioQueue::new();
        let keys: Vec<_> = (0..size as u64)
            .map(|item| queue.insert(item, long_delay(item)))
            .collect();
        scattered(size)
            .map(|index| queue.remove(&keys[index as usize]).into_inner())
            .sum()
    })
}

/// Items that are already due, with their deadlines.
fn overdue(size: usize) -> Vec<(Instant, u64)> {
    let now = Instant::now();
    scattered(size)
        .map(|item| (now - Duration::from_nanos(item * 100), item))
        .collect()
}

/// Schedules and receives in batches.
fn batches(size: usize) -> Timed {
    let (queue, items) = (DelayQueue::new(), overdue(size));
    timed(size, || {
        for batch in items.chunks(BATCH) {
            queue
                .schedule_batch(batch.iter().copied())
                .expect("the queue is open and unbounded");
        }
        let (mut batch, mut sum) = (Vec::new(), 0);
        while queue.try_recv_batch(&mut batch, BATCH).is_ok() {
            sum += batch.drain(..).map(|delivery| delivery.item).sum::<u64>();
        }
        sum
    })
}

fn push_and_pop(size: usize) -> Timed {
    let (mut queue, items) = (delay_queue::DelayQueue::new(), overdue(size));
    timed(size, || {
        for &(deadline, item) in &items {
            queue.push(Delay::until_instant(item, deadline));
        }
        (0..size).map(|_| queue.pop().value).sum()
    })
}

/// Schedules items that are already due, and awaits each.
fn recv_async(size: usize) -> Timed {
    let items = overdue(size);
    timed_in_runtime(size, async {
        let (queue, mut sum) = (DelayQueue::new(), 0);
        for &(deadline, item) in &items {
            queue
                .schedule(deadline, item)
                .expect("the queue is open and unbounded");
        }
        for _ in 0..size {
            sum += queue.recv_async().await.expect("the queue is open").item;
        }
        sum
    })
}

fn poll_expired(size: usize) -> Timed {
    let items = overdue(size);
    timed_in_runtime(size, async {
        let (mut queue, mut sum) = (TokioQueue::new(), 0);
        for &(deadline, item) in &items {
            queue.insert_at(item, deadline.into());
        }
        while let Some(expired) = std::future::poll_fn(|context| queue.poll_expired(context)).await
        {
            sum += expired.into_inner();
        }
        sum
    })
}

/// Schedules tasks and cancels them all, up to the end of the executor.
fn cancel_tasks(size: usize) -> Timed {
    timed(size, || {
        let executor = Executor::new();
        let schedule = |item| executor.schedule(long_delay(item), || ()).ok();
        let handles: Vec<_> = (0..size as u64).filter_map(schedule).collect();
        handles
            .into_iter()
            .filter(|&handle| executor.cancel(handle))
            .count() as u64
    })
}

/// A cancelled job keeps its memory until its deadline; freeing it is not in this time.
fn cancel_jobs(size: usize) -> Timed {
    timed(size, || {
        let pool = ScheduledThreadPool::builder().num_threads(1);
        let pool = pool
            .on_drop_behavior(OnPoolDropBehavior::DiscardPendingScheduled)
            .build();
        let jobs: Vec<_> = (0..size as u64)
            .map(|item| pool.execute_after(long_delay(item), || ()))
            .collect();
        jobs.into_iter().inspect(|job| job.cancel()).count() as u64
    })
}

fn abort_tasks(size: usize) -> Timed {
    timed_in_runtime(size, async {
        let spawn = |item| tokio::spawn(tokio::time::sleep(long_delay(item)));
        let tasks: Vec<_> = (0..size as u64).map(spawn).collect();
        tasks.iter().for_each(|task| task.abort());
        let mut cancelled = 0;
        for task in tasks {
            cancelled += u64::from(task.await.is_err());
        }
        cancelled
    })
}

/// Runs tasks at once and waits for the result of each.
fn task_results(size: usize) -> Timed {
    timed(size, || {
        let executor = Executor::new();
        let schedule = |item: u64| {
            executor
                .schedule_with_result(Duration::ZERO, move || item)
                .ok()
        };
        let results: Vec<_> = (0..size as u64).filter_map(schedule).collect();
        results
            .into_iter()
            .filter_map(|result| result.wait().ok())
            .sum()
    })
}

/// The pool returns no results, so each job gets a channel.
fn job_results(size: usize) -> Timed {
    timed(size, || {
        let pool = ScheduledThreadPool::new(1);
        let execute = |item: u64| {
            let (sender, result) = mpsc::sync_channel(1);
            pool.execute(move || _ = sender.send(item));
            result
        };
        let results: Vec<_> = (0..size as u64).map(execute).collect();
        results
            .into_iter()
            .filter_map(|result| result.recv().ok())
            .sum()
    })
}
