//! A store written in format 1, which every later release must open whole. Never write it again.

use std::time::Duration;

use delay_durable::store::SUPERSEDED;
use delay_durable::{Clock, Message, Queue, Quiet, QuietHours, Recurring, State, Timestamp};

use crate::support::*;

const FIXTURE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/fixtures/sqlite-format-1.db"
);

fn time(rfc3339: &str) -> Timestamp {
    rfc3339.parse::<jiff::Timestamp>().unwrap().into()
}

fn place() -> Place {
    Place::on(Clock::manual(time("2025-01-03T15:00Z")))
}

fn quiet() -> Quiet {
    let hours = QuietHours::new(
        "Asia/Shanghai",
        ["22:00-07:00", "2025-12-24 18:00 to 2025-12-27 08:00"],
    )
    .unwrap();
    Quiet {
        hours,
        spread: Duration::from_millis(1),
    }
}

fn keyed(key: &str) -> Message {
    Message::new(key).key(key)
}

/// How the fixture was made: every table, state and role has a row.
async fn fill(place: &Place) {
    let store = place.options().open_store(&place.path).await.unwrap();
    let client = delay_durable::Client::new(store.clone(), place.clock.clone());
    let queue = client.queue("jobs").unwrap();
    let keys = [
        "dead",
        "leased",
        "cancelled",
        "superseded",
        "cancelled and replaced",
    ];
    queue.schedule_many(keys.map(keyed)).await.unwrap();
    queue.receive_many(5, Duration::ZERO).await.unwrap()[0]
        .reject("no such order")
        .await
        .unwrap();
    queue.cancel(keys[2]).await.unwrap();
    queue.cancel(keys[4]).await.unwrap();
    queue
        .schedule_many([
            Message::new([0xff, 0]).key(keys[3]),
            Message::new([7; 2000]).key(keys[4]),
        ])
        .await
        .unwrap();

    for group in ["用户 7", "cut short"] {
        queue.set_quiet_hours(group, quiet()).await.unwrap();
        queue.schedule(keyed(group).group(group)).await.unwrap();
    }
    store.set_rules("jobs", "cut short", None).await.unwrap();
    queue
        .repeat(Recurring::new(
            "cron",
            "0 9 * * 1-5 in Europe/Berlin".parse().unwrap(),
            "cron",
        ))
        .await
        .unwrap();
    queue
        .repeat(Recurring::new("every", "every 48h".parse().unwrap(), "every").catch_up())
        .await
        .unwrap();
    queue
        .cancel(
            queue
                .schedule(Message::new("the highest id"))
                .await
                .unwrap()
                .id,
        )
        .await
        .unwrap();
    client.queue("paused").unwrap().pause().await.unwrap();
}

async fn drain(queue: &Queue) -> Vec<Vec<u8>> {
    let mut payloads = Vec::new();
    while let Some(delivery) = queue.try_receive().await.unwrap() {
        payloads.push(delivery.payload.clone());
        delivery.ack().await.unwrap();
    }
    payloads
}

async fn check(place: &Place) {
    let client = place.options().open(&place.path).await.unwrap();
    assert_eq!(client.queues().await.unwrap(), ["jobs", "paused"]);
    assert!(
        client
            .queue("paused")
            .unwrap()
            .stats()
            .await
            .unwrap()
            .paused
    );
    let queue = client.queue("jobs").unwrap();
    assert_eq!(counts(&queue).await, [6, 4, 1]);
    assert_eq!(queue.quiet_hours("用户 7").await.unwrap(), Some(quiet()));
    let held = queue.get("用户 7").await.unwrap().unwrap();
    assert_eq!(
        (held.wanted, held.deadline),
        (time("2025-01-03T15:00Z"), time("2025-01-03T23:00Z"))
    );
    assert_eq!(
        queue
            .schedule(Message::new("new").after(Duration::MAX))
            .await
            .unwrap()
            .id
            .0,
        13
    );

    assert_eq!(
        drain(&queue).await,
        [&[0xff, 0][..], &[7; 2000], b"cut short"]
    );
    place.clock.set(time("2025-01-08T00:00Z"));
    assert_eq!(
        drain(&queue).await,
        ["leased", "用户 7", "every", "cron", "every"].map(str::as_bytes)
    );
    assert_eq!(
        queue.get("cron").await.unwrap().unwrap().deadline,
        time("2025-01-08T08:00Z")
    );
    let dead = listed(&queue, State::Dead).await;
    let dead: Vec<_> = dead
        .iter()
        .map(|entry| {
            (
                entry.key.as_deref().unwrap(),
                entry.error.as_deref().unwrap(),
            )
        })
        .collect();
    assert_eq!(
        dead,
        [("dead", "no such order"), ("superseded", SUPERSEDED)]
    );
}

#[tokio::test]
async fn a_format_1_store_opens_whole() {
    let place = place();
    std::fs::copy(FIXTURE, &place.path).unwrap();
    check(&place).await;
}

#[tokio::test]
async fn a_store_filled_today_behaves_as_the_fixture_does() {
    let place = place();
    fill(&place).await;
    check(&place).await;
}
