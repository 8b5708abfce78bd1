//! Cancels orders that are not paid in time, across a restart and a failure.
//!
//! Run it with `cargo run -p delay-durable --example order_timeout`.

use std::time::Duration;

use delay_durable::{CancelOutcome, Entry, Message};
use serde::{Deserialize, Serialize};

/// A real shop would allow 30 minutes.
const TIME_TO_PAY: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
struct Order {
    id: u64,
}

fn key(order: u64) -> String {
    format!("order:{order}")
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let directory = tempfile::tempdir()?;
    let store = directory.path().join("orders.db");

    let timeouts = delay_durable::open(&store).await?.queue("timeouts")?;
    for id in 1..=3 {
        timeouts
            .schedule(
                Message::json(&Order { id })?
                    .key(key(id))
                    .after(TIME_TO_PAY),
            )
            .await?;
        println!("order {id}: placed");
    }
    match timeouts.cancel(key(2)).await? {
        CancelOutcome::Cancelled => println!("order 2: paid in time"),
        CancelOutcome::InFlight | CancelOutcome::NotFound => println!("order 2: paid too late"),
    }

    drop(timeouts);
    let timeouts = delay_durable::open(&store).await?.queue("timeouts")?;
    println!(
        "restarted with {} timeouts waiting",
        timeouts.stats().await?.waiting
    );

    // A message can be delivered twice, so a real handler cancels the order only if it is still unpaid.
    let expire = |entry: Entry| async move {
        let Order { id } = entry.json()?;
        if id == 3 && entry.attempts == 1 {
            println!("order {id}: the warehouse did not answer; it will be retried");
            return Err("the warehouse did not answer".into());
        }
        println!("order {id}: cancelled, on attempt {}", entry.attempts);
        Ok(())
    };
    // A service would pass `tokio::signal::ctrl_c()`.
    let shutdown = tokio::time::sleep(TIME_TO_PAY * 3);
    timeouts
        .worker()
        .concurrency(8)
        .run_until(shutdown, expire)
        .await?;
    Ok(())
}
