//! Retries with exponential backoff on tokio. A request that waits holds no task.
//!
//! `cargo run -p delay-core --features tokio --example retry_with_backoff`

use std::time::{Duration, Instant};

use delay_wheel::DelayStream;
use tokio::task::JoinSet;

const MAX_ATTEMPTS: u32 = 4;
const FIRST_BACKOFF: Duration = Duration::from_millis(50);

struct Request {
    id: u32,
    attempts: u32,
}

/// Stands in for a service that answers request `n` on attempt `n`.
async fn send(mut request: Request) -> Result<Request, Request> {
    tokio::time::sleep(Duration::from_millis(5)).await;
    request.attempts += 1;
    if request.attempts >= request.id {
        Ok(request)
    } else {
        Err(request)
    }
}

#[tokio::main]
async fn main() {
    let start = Instant::now();
    let say =
        |id, what: &str| println!("{:4} ms  request {id} {what}", start.elapsed().as_millis());
    let mut retries = DelayStream::new();
    let mut in_flight: JoinSet<_> = [1, 3, 9]
        .map(|id| send(Request { id, attempts: 0 }))
        .into_iter()
        .collect();

    while !(retries.is_empty() && in_flight.is_empty()) {
        tokio::select! {
            due = retries.recv() => {
                in_flight.spawn(send(due.item));
            }
            Some(outcome) = in_flight.join_next() => match outcome.expect("send does not panic") {
                Ok(request) => say(request.id, "succeeded"),
                Err(request) if request.attempts == MAX_ATTEMPTS => say(request.id, "is given up"),
                Err(request) => {
                    let backoff = FIRST_BACKOFF * 2u32.pow(request.attempts - 1);
                    say(request.id, &format!("failed; again in {backoff:?}"));
                    retries.schedule(backoff, request);
                }
            },
        }
    }
}
