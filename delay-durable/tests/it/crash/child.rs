//! What the child processes do until they are killed.

use std::io::Write;
use std::time::Duration;

use delay_durable::{CancelOutcome, Entry, Error, Message, Queue, Result, Retry};
use serde::{Deserialize, Serialize};
use tokio::runtime::{Builder, Runtime};
use tokio::time::sleep;

use super::LEASE;
use super::history::{Event, now_ms};

/// The variable that makes the test binary a child.
pub const PART: &str = "DELAY_CRASH_PART";

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Role {
    Producer,
    /// Receives and acks by hand, so it knows the bounds of each lease.
    Receiver,
    Worker,
}

/// Returns only if this process is not a child.
pub fn play_if_asked() {
    let Ok(part) = std::env::var(PART) else {
        return;
    };
    let (role, location, number): (Role, String, u64) = serde_json::from_str(&part).unwrap();
    // The input ends if the parent dies first.
    std::thread::spawn(|| {
        let _ = std::io::stdin().read_line(&mut String::new());
        std::process::exit(1);
    });
    fastrand::seed(number);
    let end = runtime().block_on(async {
        let queue = open(&location).await?;
        match role {
            Role::Producer => produce(&queue, number).await,
            Role::Receiver => receive(&queue).await,
            Role::Worker => work(&queue).await,
        }
    });
    panic!("a child stopped by itself: {end:?}");
}

pub fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

pub async fn open(location: &str) -> Result<Queue> {
    let queue = delay_durable::open(location).await?.queue("crash")?;
    Ok(queue.with_lease(LEASE).with_retry(Retry {
        max_attempts: u32::MAX,
        ..Retry::default()
    }))
}

/// One short write to a pipe, which a kill cannot tear.
fn report(name: &str, event: Event) {
    let line = serde_json::to_string(&(name, event)).unwrap() + "\n";
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

/// From a few bytes to several pages, and a function of the name so that damage shows.
fn payload_of(name: &str) -> Vec<u8> {
    name.repeat(if name.ends_with('7') { 2000 } else { 3 })
        .into_bytes()
}

pub fn name_of(entry: &Entry) -> String {
    let name = entry.key.clone().unwrap();
    assert!(
        entry.payload == payload_of(&name),
        "the payload of {name} is damaged"
    );
    name
}

async fn produce(queue: &Queue, number: u64) -> Result<()> {
    let mut names = (0..).map(|serial| format!("{number}.{serial}"));
    loop {
        let batch: Vec<_> = names.by_ref().take(fastrand::usize(1..6)).collect();
        let messages = batch.iter().map(|name| {
            let delay = Duration::from_millis(fastrand::choice([0, 0, 5, 100, 3_600_000]).unwrap());
            Message::new(payload_of(name))
                .key(name)
                .group("everyone")
                .after(delay)
        });
        for (name, scheduled) in batch.iter().zip(queue.schedule_many(messages).await?) {
            report(
                name,
                Event::Scheduled {
                    deadline: scheduled.deadline.as_millis(),
                },
            );
        }
        if fastrand::bool() {
            let name = &batch[0];
            report(name, Event::Cancelling);
            match queue.cancel(name).await? {
                CancelOutcome::Cancelled => report(name, Event::Cancelled { at: now_ms() }),
                CancelOutcome::NotFound => report(name, Event::CancelFoundNothing),
                CancelOutcome::InFlight => {}
            }
        }
        sleep(Duration::from_millis(fastrand::u64(..8))).await;
    }
}

async fn receive(queue: &Queue) -> Result<()> {
    loop {
        let asked = Some(now_ms());
        let deliveries = queue.receive_many(4, Duration::from_millis(10)).await?;
        let at = now_ms();
        for delivery in deliveries {
            let (name, attempt) = (name_of(&delivery), delivery.attempts);
            report(&name, Event::Delivered { attempt, asked, at });
            // Some are left to lapse, with the other consumers waiting for them.
            if fastrand::u8(..10) > 0 {
                match delivery.ack().await {
                    Ok(()) => report(&name, Event::Acked { attempt }),
                    Err(Error::LeaseLost) => {}
                    Err(error) => return Err(error),
                }
            }
        }
    }
}

async fn work(queue: &Queue) -> Result<()> {
    let handler = |entry: Entry| async move {
        // The work is done at the end, so that an ack before then would show as a loss.
        let at = now_ms();
        sleep(Duration::from_millis(fastrand::u64(..20))).await;
        report(
            &name_of(&entry),
            Event::Delivered {
                attempt: entry.attempts,
                asked: None,
                at,
            },
        );
        Ok(())
    };
    queue.worker().concurrency(3).run(handler).await
}
