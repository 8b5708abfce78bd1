use std::future::pending;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use delay_durable::{Clock, Entry, Error, Failure, Message, Retry, State, Worker};
use tokio::sync::{Barrier, Semaphore, mpsc, oneshot};
use tokio::task::JoinHandle;

use crate::support::*;

const AT_ONCE: Retry = Retry {
    max_attempts: 3,
    first_delay: Duration::ZERO,
    max_delay: Duration::ZERO,
};

struct Running {
    stop: oneshot::Sender<()>,
    task: JoinHandle<Result<(), Error>>,
}

fn start<F>(worker: Worker, handler: impl Fn(Entry) -> F + Send + Sync + 'static) -> Running
where
    F: Future<Output = Result<(), Failure>> + Send + 'static,
{
    let (stop, stopped) = oneshot::channel();
    Running {
        stop,
        task: tokio::spawn(worker.run_until(stopped, handler)),
    }
}

impl Running {
    async fn stop(self) -> Result<(), Error> {
        drop(self.stop);
        tokio::time::timeout(PATIENCE, self.task)
            .await
            .expect("the worker stops")
            .unwrap()
    }
}

/// A value that handlers, which outlive any borrow, can share with their test.
fn shared<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

#[tokio::test]
async fn one_handler_sees_every_message_in_order_in_few_steps() {
    let place = Place::new();
    let (queue, store) = place.open_watched().await;
    queue.schedule_many(numbered(3000)).await.unwrap();
    let seen = shared(Mutex::new(Vec::new()));
    let worker = start(queue.worker(), move |entry| async move {
        seen.lock().unwrap().push(entry.json::<usize>()?);
        Ok(())
    });
    until_counts(&queue, [0, 0, 0]).await;
    worker.stop().await.unwrap();
    assert_eq!(*seen.lock().unwrap(), Vec::from_iter(0..3000));
    assert!(
        store.writes() < 3000,
        "without batching it takes two steps a message, and this took {}",
        store.writes()
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrency_is_reached_and_never_exceeded() {
    let place = Place::new();
    let queue = place.open().await;
    queue.schedule_many(numbered(200)).await.unwrap();
    let (all_four, running, most) = (
        shared(Barrier::new(4)),
        shared(AtomicUsize::new(0)),
        shared(AtomicUsize::new(0)),
    );
    let worker = start(queue.worker().concurrency(4), move |_| async move {
        most.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
        all_four.wait().await;
        running.fetch_sub(1, SeqCst);
        Ok(())
    });
    until_counts(&queue, [0, 0, 0]).await;
    worker.stop().await.unwrap();
    assert_eq!(most.load(SeqCst), 4);
}

#[tokio::test]
async fn an_undecodable_message_is_buried_and_its_neighbours_are_handled() {
    let place = Place::new();
    let queue = place.open().await;
    queue
        .schedule_many([
            Message::new("1"),
            Message::new(*b"\xffB"),
            Message::new("3"),
        ])
        .await
        .unwrap();
    let sum = shared(AtomicUsize::new(0));
    let worker = start(queue.worker().concurrency(3), move |entry| async move {
        sum.fetch_add(entry.json()?, SeqCst);
        Ok(())
    });
    until_counts(&queue, [0, 0, 1]).await;
    worker.stop().await.unwrap();
    let dead = listed(&queue, State::Dead).await.remove(0);
    assert_eq!(
        (sum.load(SeqCst), &*dead.payload, dead.attempts),
        (4, &b"\xffB"[..], 1)
    );
    assert!(
        dead.error
            .unwrap()
            .contains("expected value at line 1 column 1")
    );
}

#[tokio::test]
async fn each_kind_of_failure_ends_in_dead_letters_with_its_reason() {
    let place = Place::new();
    let queue = place.open().await;
    queue
        .schedule_many(["error", "panic", "permanent", "later", "recovers"].map(Message::new))
        .await
        .unwrap();
    let worker = start(queue.worker().retry(AT_ONCE), |entry| async move {
        match &*entry.payload {
            b"error" => Err(std::io::Error::other("no route"))?,
            b"panic" => panic!("attempt {}", entry.attempts),
            b"permanent" => Err(Failure::permanent("no such order")),
            b"later" => Err(Failure::retry_after(HOUR, "rate limit")),
            _ if entry.attempts < 3 => Err("not yet".into()),
            _ => Ok(()),
        }
    });
    until_counts(&queue, [1, 0, 3]).await;
    worker.stop().await.unwrap();
    let dead = listed(&queue, State::Dead).await;
    let dead: Vec<_> = dead
        .iter()
        .map(|entry| (entry.attempts, entry.error.as_deref().unwrap()))
        .collect();
    assert_eq!(
        dead,
        [
            (3, "no route"),
            (3, "the handler panicked: attempt 3"),
            (1, "no such order")
        ]
    );
    assert_eq!(
        listed(&queue, State::Waiting).await[0].deadline,
        queue.now().await.unwrap() + HOUR
    );
}

#[tokio::test]
async fn the_lease_is_extended_while_a_handler_runs() {
    const LEASE: Duration = Duration::from_millis(60);
    let place = Place::new();
    let (queue, store) = place.open_watched().await;
    queue.schedule(Message::new("slow")).await.unwrap();
    let finish = shared(Semaphore::new(0));
    let worker = start(queue.worker().lease(LEASE), move |_| async move {
        drop(finish.acquire().await?);
        Ok(())
    });
    until_counts(&queue, [0, 1, 0]).await;
    for _ in 0..4 {
        place.clock.advance(LEASE * 2 / 3);
        // The second extension from now starts only when the first has ended.
        let writes = store.writes();
        until(async || store.writes() >= writes + 2).await;
        assert_eq!(listed(&queue, State::InFlight).await[0].attempts, 1);
    }
    finish.add_permits(1);
    worker.stop().await.unwrap();
    assert_eq!(counts(&queue).await, [0, 0, 0]);
}

/// Quick handlers until message 500, which waits to be let through.
async fn stall_after_a_quick_start(queue: &delay_durable::Queue) -> (Running, &'static Semaphore) {
    queue.schedule_many(numbered(1000)).await.unwrap();
    let (stalled, mut has_stalled) = mpsc::unbounded_channel();
    let finish = shared(Semaphore::new(0));
    let worker = start(queue.worker(), move |entry| {
        let stalled = stalled.clone();
        async move {
            if entry.json::<usize>()? == 500 {
                stalled.send(())?;
                drop(finish.acquire().await?);
            }
            Ok(())
        }
    });
    has_stalled.recv().await;
    (worker, finish)
}

#[tokio::test]
async fn shutdown_finishes_what_runs_and_returns_the_rest_without_using_attempts() {
    let place = Place::new();
    let queue = place.open().await;
    let (Running { stop, task }, finish) = stall_after_a_quick_start(&queue).await;
    drop(stop);
    until_counts(&queue, [499, 1, 0]).await;
    assert!(!task.is_finished());
    finish.add_permits(1);
    task.await.unwrap().unwrap();
    assert_eq!(counts(&queue).await, [499, 0, 0]);
    assert!(
        listed(&queue, State::Waiting)
            .await
            .iter()
            .all(|entry| entry.attempts == 0)
    );
}

#[tokio::test]
async fn a_worker_that_slows_down_gives_back_what_it_claimed_ahead() {
    let place = Place::new();
    let queue = place.open().await;
    let (worker, finish) = stall_after_a_quick_start(&queue).await;
    until_counts(&queue, [499, 1, 0]).await;
    finish.add_permits(1);
    until_counts(&queue, [0, 0, 0]).await;
    worker.stop().await.unwrap();
}

/// The stalls end at about the time when some messages claimed ahead have waited too long, and others not.
#[tokio::test]
async fn giving_messages_back_keeps_their_order() {
    let place = Place::new();
    let (queue, _) = place.open_watched().await;
    queue.schedule_many(numbered(1500)).await.unwrap();
    let seen = shared(Mutex::new(Vec::new()));
    let worker = start(queue.worker(), move |entry| async move {
        let number: u64 = entry.json()?;
        seen.lock().unwrap().push(number);
        if number % 300 == 299 {
            tokio::time::sleep(Duration::from_millis(240 + number / 150)).await;
        }
        Ok(())
    });
    until_counts(&queue, [0, 0, 0]).await;
    worker.stop().await.unwrap();
    assert_eq!(*seen.lock().unwrap(), Vec::from_iter(0..1500));
}

#[tokio::test]
async fn a_handler_that_outlasts_the_grace_period_counts_as_failed() {
    let place = Place::new();
    let queue = place.open().await;
    queue.schedule(Message::new("stuck")).await.unwrap();
    let started = shared(Semaphore::new(0));
    let worker = start(queue.worker().grace(Duration::from_millis(10)), move |_| {
        started.add_permits(1);
        pending()
    });
    drop(started.acquire().await);
    worker.stop().await.unwrap();
    let entry = listed(&queue, State::Waiting).await.remove(0);
    assert!(entry.attempts == 1 && entry.error.unwrap().contains("shut down"));
}

#[tokio::test]
async fn an_outage_is_waited_out_and_no_result_is_lost() {
    let place = Place::new();
    let (queue, store) = place.open_watched().await;
    queue.schedule_many(numbered(50)).await.unwrap();
    store.fail_after(1, Error::Unavailable("down".into()));
    let runs = shared(AtomicUsize::new(0));
    let worker = start(queue.worker().concurrency(5), move |_| async move {
        runs.fetch_add(1, SeqCst);
        Ok(())
    });
    until(async || store.failures() >= 6).await;
    store.recover();
    until_counts(&queue, [0, 0, 0]).await;
    worker.stop().await.unwrap();
    assert_eq!(runs.load(SeqCst), 50);
}

#[tokio::test]
async fn shutdown_during_an_outage_ends_and_says_that_results_were_not_stored() {
    let place = Place::new();
    let (queue, store) = place.open_watched().await;
    queue.schedule(Message::new("")).await.unwrap();
    let outage = Error::Unavailable("down".into());
    store.fail_after(1, outage.clone());
    let worker = start(
        queue.worker().lease(Duration::from_millis(300)),
        |_| async { Ok(()) },
    );
    until(async || store.failures() > 0).await;
    assert_eq!(worker.stop().await, Err(outage));
}

#[tokio::test]
async fn a_fault_that_waiting_cannot_cure_ends_the_worker() {
    let place = Place::new();
    let (queue, store) = place.open_watched().await;
    let run = async |worker: Worker| worker.run(|_| async { Ok(()) }).await.unwrap_err();
    assert!(matches!(
        run(queue.worker().concurrency(0)).await,
        Error::Invalid(_)
    ));
    assert!(matches!(
        run(queue.worker().lease(Duration::ZERO)).await,
        Error::Invalid(_)
    ));
    store.fail_after(0, Error::Corrupt("page 7".into()));
    assert_eq!(run(queue.worker()).await, Error::Corrupt("page 7".into()));
}

#[tokio::test]
async fn the_largest_settings_work() {
    let place = Place::new();
    let queue = place.open().await;
    queue.schedule_many(numbered(10)).await.unwrap();
    let worker = queue
        .worker()
        .concurrency(usize::MAX)
        .lease(Duration::MAX)
        .max_attempts(u32::MAX);
    let worker = start(worker, |_| async { Ok(()) });
    until_counts(&queue, [0, 0, 0]).await;
    worker.stop().await.unwrap();
}

/// Aborting the worker's task stands for a crash. No handler returns while the killer is running,
/// so every message beside it dies with it.
#[tokio::test]
async fn only_the_message_that_kills_its_workers_is_buried() {
    let place = Place::new();
    let queue = place.open().await;
    queue.schedule_many(numbered(6)).await.unwrap();
    let is_dying = shared(Mutex::new(false));
    for _ in 0..3 {
        *is_dying.lock().unwrap() = false;
        let worker = start(
            queue.worker().concurrency(6).max_attempts(3),
            move |entry| async move {
                *is_dying.lock().unwrap() |= entry.payload == b"3";
                tokio::task::yield_now().await;
                if *is_dying.lock().unwrap() {
                    pending().await
                } else {
                    Ok(())
                }
            },
        );
        until(async || *is_dying.lock().unwrap()).await;
        worker.task.abort();
        worker.task.await.unwrap_err();
        place.clock.advance(HOUR);
    }
    let worker = start(queue.worker().concurrency(6).max_attempts(3), |_| async {
        Ok(())
    });
    until(async || counts(&queue).await[..2] == [0, 0]).await;
    worker.stop().await.unwrap();
    let dead = listed(&queue, State::Dead).await;
    assert_eq!(
        Vec::from_iter(dead.iter().map(|entry| (&*entry.payload, entry.attempts))),
        [(&b"3"[..], 3)]
    );
}

#[tokio::test]
async fn an_idle_worker_looks_once_a_second() {
    let place = Place::new();
    let (queue, store) = place.open_watched().await;
    let started = std::time::Instant::now();
    let worker = start(queue.worker(), |_| async { Ok(()) });
    tokio::time::sleep(Duration::from_millis(300)).await;
    worker.stop().await.unwrap();
    assert!(
        store.writes() <= 2 + started.elapsed().as_secs() as usize,
        "{} looks",
        store.writes()
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn workers_on_the_real_clock_share_a_file_and_are_never_early() {
    let place = Place::on(Clock::default());
    let producer = place.open().await;
    let seen = Arc::new(Mutex::new(Vec::new()));
    let mut workers = Vec::new();
    for _ in 0..3 {
        let seen = seen.clone();
        workers.push(start(
            place.open().await.worker().concurrency(4),
            move |entry| {
                let (number, due): (u64, SystemTime) = entry.json().unwrap();
                seen.lock()
                    .unwrap()
                    .push((number, SystemTime::now() >= due));
                async { Ok(()) }
            },
        ));
    }
    for number in 0..200 {
        let delay = Duration::from_micros(number * 137);
        let message = Message::json(&(number, SystemTime::now() + delay)).unwrap();
        producer.schedule(message.after(delay)).await.unwrap();
    }
    until_counts(&producer, [0, 0, 0]).await;
    for worker in workers {
        worker.stop().await.unwrap();
    }
    seen.lock().unwrap().sort_unstable();
    assert_eq!(
        *seen.lock().unwrap(),
        Vec::from_iter((0..200).map(|number| (number, true)))
    );
}

#[tokio::test]
async fn retried_dead_letters_that_fail_again_are_not_counted_as_left() {
    let place = Place::new();
    let (queue, _) = place.open_watched().await;
    let keyed = (0..1000).map(|number| Message::new("x").key(number.to_string()));
    queue.schedule_many(keyed).await.unwrap();
    let worker = start(queue.worker(), |_| async {
        Err(Failure::permanent("still broken"))
    });
    until_counts(&queue, [0, 0, 1000]).await;

    let done = queue.retry_all_dead().await.unwrap();
    assert_eq!((done.retried, done.key_taken), (1000, 0));
    worker.stop().await.unwrap();
}
