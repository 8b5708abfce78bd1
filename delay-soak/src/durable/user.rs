//! How every process uses the queue: its messages, its worker, and its patience with an outage.

use std::time::Duration;

use anyhow::{Result, bail};
use delay_durable::{Entry, Failure, Message, Queue, Retry, Timestamp};

use super::journal::{Event, now};
use crate::layer::panic_quietly;

pub async fn open(location: &str) -> Result<Queue> {
    let retry = Retry {
        max_attempts: u32::MAX,
        first_delay: Duration::from_millis(20),
        max_delay: Duration::from_millis(100),
    };
    let client = persist(|| delay_durable::open(location)).await?;
    let queue = client.queue("soak")?.with_retry(retry);
    Ok(queue.with_lease(Duration::from_secs(1)))
}

/// A message with a random id, which is its key and starts its payload.
pub fn message(deadline: u64) -> (u64, Message) {
    let id = fastrand::u64(..);
    let payload = format!("{id}{}", " ".repeat(fastrand::usize(..500)));
    let message = Message::new(payload).key(id.to_string());
    (id, message.at(Timestamp::from_millis(deadline)))
}

/// A deadline from a little in the past to half a second ahead.
pub fn soon() -> u64 {
    now() - 100 + fastrand::u64(..600)
}

/// Repeats `call` through an outage. Tries are counted instead of time, to outlast a pause.
pub async fn persist<T, F>(call: impl Fn() -> F) -> Result<T>
where
    F: Future<Output = delay_durable::Result<T>>,
{
    for _ in 0..300 {
        match call().await {
            Err(error) if error.is_transient() => {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            result => return Ok(result?),
        }
    }
    bail!("the store did not come back")
}

/// Works for ever. Of the first attempts, some fail, some panic, some outlast their lease and some
/// go to dead letters.
pub async fn work(queue: Queue, report: impl Fn(Event) + Send + Sync + 'static) -> Result<()> {
    let handler = move |entry: Entry| {
        let (at, attempt) = (now(), entry.attempts);
        let fate = if let Some((_, occurrence)) = entry.recurrence() {
            let occurrence = occurrence.as_millis();
            report(Event::Recurred {
                occurrence,
                attempt,
                at,
            });
            Fate::Succeed
        } else {
            // A damaged payload shows as a lost message.
            let id = entry.json().unwrap_or_default();
            let fate = Fate::of(attempt);
            let finished = matches!(fate, Fate::Succeed | Fate::Dawdle | Fate::Reject);
            report(Event::Handled { id, at, finished });
            fate
        };
        fate.meet()
    };
    Ok(queue.worker().concurrency(8).run(handler).await?)
}

enum Fate {
    Succeed,
    Dawdle,
    Fail,
    Panic,
    Reject,
}

impl Fate {
    fn of(attempt: u32) -> Self {
        match (attempt, fastrand::u32(..500)) {
            (1, 0) => Self::Dawdle,
            (1, 1..10) => Self::Reject,
            (1, 10..20) => Self::Panic,
            (1, 20..60) => Self::Fail,
            _ => Self::Succeed,
        }
    }

    async fn meet(self) -> Result<(), Failure> {
        match self {
            Self::Succeed => {}
            Self::Dawdle => tokio::time::sleep(Duration::from_millis(1200)).await,
            Self::Fail => Err(std::io::Error::other("a planned failure"))?,
            Self::Panic => panic_quietly(),
            Self::Reject => Err(Failure::permanent("a planned rejection"))?,
        }
        Ok(())
    }
}
