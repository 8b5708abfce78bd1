//! Holds a user's notifications during their quiet hours, on a clock that skips through one night.
//!
//! Run it with `cargo run -p delay-durable --example notifications`.

use std::time::Duration;

use delay_durable::{
    Clock, List, Message, OpenOptions, Queue, QuietHours, Recurrence, Recurring, State, Timestamp,
};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const USER: &str = "user:7";
const ZONE: &str = "Asia/Shanghai";

#[tokio::main]
async fn main() -> Result {
    let directory = tempfile::tempdir()?;
    let store = directory.path().join("notifications.db");
    // A real service leaves the clock alone, and calls `delay_durable::open`.
    let clock = Clock::manual(local("2025-01-06 23:00")?);
    let options = OpenOptions::new().clock(clock.clone());

    let queue = options.open(&store).await?.queue("notifications")?;
    queue
        .set_quiet_hours(USER, QuietHours::new(ZONE, ["22:00-07:00"])?)
        .await?;
    declare_digest(&queue).await?;
    for (key, text) in [
        ("comment:1", "A new comment"),
        ("follow:2", "A new follower"),
    ] {
        queue
            .schedule(Message::new(text).key(key).group(USER))
            .await?;
    }
    show(&queue, "At 23:00, two notifications arrive and are held").await?;

    queue
        .set_quiet_hours(USER, QuietHours::new(ZONE, ["22:00-09:00"])?)
        .await?;
    show(&queue, "The user decides to sleep until 09:00").await?;

    queue.cancel("comment:1").await?;
    show(&queue, "They read the comment in the app").await?;

    drop(queue);
    let queue = options.open(&store).await?.queue("notifications")?;
    declare_digest(&queue).await?;
    show(&queue, "The service restarts").await?;

    queue
        .set_quiet_hours(USER, QuietHours::new(ZONE, ["22:00-06:30"])?)
        .await?;
    show(&queue, "They change their mind, to 06:30").await?;

    for time in ["2025-01-07 06:29", "2025-01-07 06:30", "2025-01-07 08:00"] {
        clock.set(local(time)?);
        println!("At {time}:");
        for delivery in queue.receive_many(100, Duration::ZERO).await? {
            println!("  sent: {}", String::from_utf8_lossy(&delivery.payload));
            delivery.ack().await?;
        }
    }
    show(&queue, "What is left").await
}

/// Safe to do at every start-up.
async fn declare_digest(queue: &Queue) -> Result {
    let every_morning = Recurrence::cron("0 8 * * *", ZONE)?;
    queue
        .repeat(Recurring::new("digest:7", every_morning, "Your daily digest").group(USER))
        .await?;
    Ok(())
}

async fn show(queue: &Queue, event: &str) -> Result {
    println!("{event}:");
    let zone = jiff::tz::TimeZone::get(ZONE)?;
    for entry in queue
        .list(List::new(State::Waiting).group(USER))
        .await?
        .entries
    {
        let deadline = zone.to_datetime(entry.deadline.into()).strftime("%a %H:%M");
        println!("  {deadline}  {}", String::from_utf8_lossy(&entry.payload));
    }
    Ok(())
}

fn local(time: &str) -> Result<Timestamp> {
    Ok(jiff::tz::TimeZone::get(ZONE)?
        .to_timestamp(time.parse()?)?
        .into())
}
