//! A producer and a worker that keep going through a fault, and the accounts that they keep.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use delay_durable::{CancelOutcome, Entry, Message, Queue};
use delay_redis_rig::wait_until;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

use crate::support::QUEUE;

/// Runs on threads of its own, so that the test can block while it breaks things.
pub struct Traffic {
    accounts: Arc<Accounts>,
    queue: Queue,
    producer: JoinHandle<()>,
    worker: JoinHandle<delay_durable::Result<()>>,
    runtime: Runtime,
}

#[derive(Default)]
struct Accounts {
    acknowledged: Mutex<HashSet<u64>>,
    delivered: Mutex<HashSet<u64>>,
    /// Due in an hour, so they are sure to be waiting when the fault comes.
    parked: Mutex<HashSet<u64>>,
    cancelled: Mutex<HashSet<u64>>,
    stop: AtomicBool,
}

impl Traffic {
    /// Returns once messages flow.
    pub fn start(url: &str) -> Self {
        let runtime = Runtime::new().unwrap();
        let open = || {
            runtime
                .block_on(delay_durable::open(url))
                .unwrap()
                .queue(QUEUE)
                .unwrap()
        };
        let (queue, accounts) = (open(), Arc::<Accounts>::default());

        let books = accounts.clone();
        let handler = move |entry: Entry| {
            books
                .delivered
                .lock()
                .unwrap()
                .insert(entry.json().unwrap());
            async { Ok(()) }
        };
        let worker = open().worker().concurrency(4).lease(Duration::from_secs(2));
        let worker = runtime.spawn(worker.run(handler));
        let producer = runtime.spawn(produce(queue.clone(), accounts.clone()));
        let traffic = Self {
            accounts,
            queue,
            producer,
            worker,
            runtime,
        };
        traffic.wait_for_progress();
        traffic
    }

    /// Waits until messages that are scheduled from now on have been delivered.
    pub fn wait_for_progress(&self) {
        let latest = self
            .accounts
            .acknowledged
            .lock()
            .unwrap()
            .iter()
            .max()
            .copied();
        wait_until("new messages are delivered", || {
            assert!(!self.producer.is_finished() && !self.worker.is_finished());
            let delivered = self.accounts.delivered.lock().unwrap();
            delivered
                .iter()
                .filter(|&&number| Some(number) > latest)
                .count()
                >= 30
        });
    }

    /// Checks that traffic has resumed, no acknowledged message is lost and no cancel is undone.
    pub fn finish(self) {
        self.wait_for_progress();
        let Self {
            accounts,
            queue,
            producer,
            runtime,
            ..
        } = self;
        accounts.stop.store(true, Ordering::Relaxed);
        runtime.block_on(producer).unwrap();

        wait_until("every acknowledged message is delivered", || {
            accounts
                .acknowledged
                .lock()
                .unwrap()
                .is_subset(&accounts.delivered.lock().unwrap())
        });
        for (numbers, waits) in [(&accounts.parked, true), (&accounts.cancelled, false)] {
            let numbers = numbers.lock().unwrap();
            assert!(!numbers.is_empty());
            for number in numbers.iter() {
                let found = runtime.block_on(queue.get(number.to_string())).unwrap();
                assert_eq!(found.is_some(), waits, "message {number}");
            }
        }
    }
}

async fn produce(queue: Queue, accounts: Arc<Accounts>) {
    for number in (0..u64::MAX).take_while(|_| !accounts.stop.load(Ordering::Relaxed)) {
        let key = number.to_string();
        let (account, delay) = match number % 8 {
            0 => (&accounts.parked, Duration::from_hours(1)),
            1 => (&accounts.cancelled, Duration::from_hours(1)),
            _ => (&accounts.acknowledged, Duration::from_millis(number % 100)),
        };
        let write = async {
            queue
                .schedule(Message::json(&number)?.key(&key).after(delay))
                .await?;
            if number % 8 == 1 {
                assert_eq!(queue.cancel(&key).await?, CancelOutcome::Cancelled);
            }
            delay_durable::Result::<()>::Ok(())
        };
        match write.await {
            Ok(()) => drop(account.lock().unwrap().insert(number)),
            Err(error) => assert!(error.is_transient(), "{error}"),
        }
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}
