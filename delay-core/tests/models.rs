//! Runs the drivers' real sleep, wake and retire code under loom, which tries the interleavings of
//! each case. A lost wake-up shows as a deadlock. Timeouts are on a manual clock, so that their
//! expiry is one of the steps that loom reorders.
//!
//! `cargo xtask test` builds this with `--cfg loom`.
#![cfg(loom)]

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Waker};
use std::time::Duration;

use delay_heap::{DelayQueue, Executor, ManualClock, RecvError, ScheduleError};
use loom::sync::mpsc;
use loom::thread::{self, JoinHandle};

const NOW: Duration = Duration::ZERO;
const SOON: Duration = Duration::from_secs(1);
const LATE: Duration = Duration::from_secs(3600);

/// Checks every interleaving with up to two preemptions, or `LOOM_MAX_PREEMPTIONS`.
fn model(case: fn(ManualClock)) {
    let mut checker = loom::model::Builder::new();
    checker.preemption_bound.get_or_insert(2);
    checker.check(move || case(ManualClock::new()));
}

fn consumer(queue: &DelayQueue<u32>) -> JoinHandle<Result<u32, RecvError>> {
    let queue = queue.clone();
    thread::spawn(move || queue.recv().map(|due| due.item))
}

fn sorted<const N: usize>(consumers: [JoinHandle<Result<u32, RecvError>>; N]) -> [Option<u32>; N] {
    let mut items = consumers.map(|consumer| consumer.join().unwrap().ok());
    items.sort();
    items
}

#[test]
fn an_earlier_item_reaches_a_consumer_that_is_falling_asleep() {
    model(|clock| {
        let queue = DelayQueue::with_clock(&clock, None);
        queue.schedule(LATE, 1).unwrap();
        let consumer = consumer(&queue);
        queue.schedule(SOON, 2).unwrap();
        clock.advance(SOON);
        assert_eq!(sorted([consumer]), [Some(2)]);
    });
}

#[test]
fn the_leader_hands_over_to_the_next_consumer() {
    model(|clock| {
        let queue = DelayQueue::with_clock(&clock, None);
        let consumers = [consumer(&queue), consumer(&queue)];
        queue.schedule_batch([(NOW, 1), (SOON, 2)]).unwrap();
        clock.advance(SOON);
        assert_eq!(sorted(consumers), [Some(1), Some(2)]);
    });
}

#[test]
fn a_consumer_that_times_out_hands_over() {
    model(|clock| {
        let queue = DelayQueue::with_clock(&clock, None);
        queue.schedule(LATE, 1).unwrap();
        let patient = consumer(&queue);
        assert!(queue.recv_timeout(NOW).is_err());
        clock.advance(LATE);
        assert_eq!(sorted([patient]), [Some(1)]);
    });
}

#[test]
fn closing_and_cancelling_end_every_consumer() {
    model(|clock| {
        let queue = DelayQueue::with_clock(&clock, None);
        let handle = queue.schedule(SOON, 1).unwrap();
        let consumers = [consumer(&queue), consumer(&queue)];
        queue.close();
        clock.advance(SOON);
        let delivered = queue.cancel(handle).xor(Some(1));
        assert_eq!(sorted(consumers), [None, delivered]);
    });
}

#[test]
fn room_reaches_every_waiting_producer() {
    model(|clock| {
        let queue = DelayQueue::with_clock(&clock, Some(2));
        queue.schedule_batch([(LATE, 0), (LATE, 0)]).unwrap();
        let producers = [queue.clone(), queue.clone()]
            .map(|queue| thread::spawn(move || queue.schedule_wait(LATE, 1)));
        queue.clear();
        assert!(
            producers
                .into_iter()
                .all(|producer| producer.join().unwrap().is_ok())
        );
    });
}

#[test]
fn closing_hands_a_waiting_producer_its_item() {
    model(|clock| {
        let queue = DelayQueue::with_clock(&clock, Some(1));
        queue.schedule(LATE, 0).unwrap();
        let producer = thread::spawn({
            let queue = queue.clone();
            move || queue.schedule_wait(NOW, 1)
        });
        queue.close();
        assert_eq!(producer.join().unwrap(), Err(ScheduleError::Closed(1)));
    });
}

#[test]
fn a_task_gets_the_item_that_a_dropped_one_was_woken_for() {
    model(|clock| {
        let queue = DelayQueue::with_clock(&clock, None);
        let consumer = thread::spawn({
            let queue = queue.clone();
            move || loom::future::block_on(queue.recv_async()).map(|due| due.item)
        });
        {
            let dropped = pin!(queue.recv_async());
            assert!(
                dropped
                    .poll(&mut Context::from_waker(Waker::noop()))
                    .is_pending()
            );
            queue.schedule(SOON, 1).unwrap();
        }
        clock.advance(SOON);
        assert_eq!(sorted([consumer]), [Some(1)]);
    });
}

fn executor(clock: &ManualClock, max_threads: usize, keep_alive: Duration) -> Executor {
    Executor::builder()
        .clock(clock)
        .max_threads(max_threads)
        .keep_alive(keep_alive)
        .build()
}

// Loom also fails a case whose threads never end, so each of these checks that the workers retire.

#[test]
fn a_task_scheduled_as_the_last_thread_retires_runs() {
    model(|clock| {
        let executor = executor(&clock, 1, SOON);
        for _ in 0..2 {
            executor
                .schedule_with_result(NOW, || ())
                .unwrap()
                .wait()
                .unwrap();
            clock.advance(SOON);
        }
        executor.shutdown().join();
    });
}

#[test]
fn a_blocked_task_gets_a_second_thread() {
    model(|clock| {
        let executor = executor(&clock, 2, NOW);
        let (release, released) = mpsc::channel();
        let blocked = executor
            .schedule_with_result(NOW, move || released.recv().unwrap())
            .unwrap();
        executor
            .schedule(SOON, move || release.send(()).unwrap())
            .unwrap();
        clock.advance(SOON);
        blocked.wait().unwrap();
    });
}

#[test]
fn a_deputy_takes_over_from_a_blocked_leader() {
    model(|clock| {
        let executor = executor(&clock, 2, LATE);
        let (release, released) = mpsc::channel();
        let blocked = executor
            .schedule_with_result(SOON, move || released.recv().unwrap())
            .unwrap();
        executor
            .schedule(SOON * 2, move || release.send(()).unwrap())
            .unwrap();
        // This starts the second thread, and the one that runs it comes back as the deputy.
        let first = executor.schedule_with_result(NOW, || ()).unwrap();
        first.wait().unwrap();
        clock.advance(SOON);
        clock.advance(SOON);
        blocked.wait().unwrap();
    });
}

#[test]
fn a_task_is_either_cancelled_or_run() {
    model(|clock| {
        let executor = executor(&clock, 1, NOW);
        let task = executor.schedule_with_result(SOON, || ()).unwrap();
        clock.advance(SOON);
        assert_eq!(executor.cancel(task.handle()), task.wait().is_err());
    });
}

#[test]
fn cancelling_the_last_task_retires_the_minimum_threads() {
    model(|clock| {
        let executor = Executor::builder()
            .clock(&clock)
            .min_threads(2)
            .keep_alive(SOON)
            .build();
        assert!(executor.cancel(executor.schedule(LATE, || ()).unwrap()));
        clock.advance(SOON);
        // A drop would shut it down, and so end the threads by another route.
        std::mem::forget(executor);
    });
}

#[test]
fn shutdown_runs_what_is_pending_and_can_be_joined() {
    model(|clock| {
        let executor = executor(&clock, 2, LATE);
        let runs = Arc::new(AtomicUsize::new(0));
        for runs in [Arc::clone(&runs), Arc::clone(&runs)] {
            executor
                .schedule(SOON, move || _ = runs.fetch_add(1, SeqCst))
                .unwrap();
        }
        let shutdown = executor.shutdown();
        clock.advance(SOON);
        shutdown.join();
        assert_eq!((runs.load(SeqCst), executor.stats().threads), (2, 0));
    });
}

#[test]
fn a_periodic_task_runs_again_and_then_stops_when_cancelled() {
    model(|clock| {
        let executor = executor(&clock, 1, NOW);
        let (ran, runs) = mpsc::channel();
        let handle = executor
            .schedule_every(SOON, move || ran.send(()).unwrap())
            .unwrap();
        for _ in 0..2 {
            clock.advance(SOON);
            runs.recv().unwrap();
        }
        assert!(executor.cancel(handle));
        std::mem::forget(executor);
    });
}
