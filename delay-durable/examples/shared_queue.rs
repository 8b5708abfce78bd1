//! Producers and consumers in separate processes, on any hosts, sharing one queue on Redis.
//!
//! ```sh
//! redis-server --appendonly yes
//! cargo run -p delay-durable --example shared_queue -- consume redis://127.0.0.1
//! cargo run -p delay-durable --example shared_queue -- produce redis://127.0.0.1
//! ```
//!
//! Start several consumers and kill one, or restart the server: every reminder is still sent.

use std::process::{self, ExitCode};
use std::time::Duration;

use delay_durable::{Entry, Message, Queue, Result};

#[tokio::main]
async fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let result = match arguments.as_slice() {
        [role, url] if role == "produce" => produce(url).await,
        [role, url] if role == "consume" => consume(url).await,
        _ => {
            eprintln!("usage: shared_queue produce|consume URL");
            return ExitCode::from(2);
        }
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

async fn reminders(url: &str) -> Result<Queue> {
    delay_durable::open(url).await?.queue("reminders")
}

/// Schedules ten reminders, a second apart, and thinks better of the third.
async fn produce(url: &str) -> Result<()> {
    let queue = reminders(url).await?;
    let key = |cart: u64| format!("cart:{}:{cart}", process::id());
    for cart in 1..=10 {
        let message = Message::new(format!("cart {cart} is waiting for you"));
        let scheduled = queue
            .schedule(message.key(key(cart)).after(Duration::from_secs(cart)))
            .await?;
        println!("cart {cart}: reminder due at {}", scheduled.deadline);
    }
    println!(
        "cart 3 was bought: reminder {:?}",
        queue.cancel(key(3)).await?
    );
    Ok(())
}

/// Sends reminders until it is stopped. What it held then goes to another consumer within the lease.
async fn consume(url: &str) -> Result<()> {
    let send = |entry: Entry| async move {
        let text = String::from_utf8_lossy(&entry.payload);
        println!(
            "{text} (due {}, attempt {})",
            entry.deadline, entry.attempts
        );
        Ok(())
    };
    let worker = reminders(url).await?.worker();
    worker
        .concurrency(8)
        .lease(Duration::from_secs(5))
        .run(send)
        .await
}
