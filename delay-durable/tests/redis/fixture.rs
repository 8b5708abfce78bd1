//! A store written in format 1, which every later release must open whole. Never write it again.

#[path = "../fixtures/contents.rs"]
mod contents;

use delay_durable::{Clock, Message, OpenOptions, Queue};
use delay_redis_rig::Server;

use crate::support::{HOUR, QUEUE};

/// Saved by Redis 7.0, so that every supported server loads it.
const FIXTURE: &str = "redis-format-1.rdb";

fn url(server: &Server) -> String {
    format!("{}?accept-data-loss=true", server.url())
}

/// For what only this store keeps in a form of its own: an extended lease.
async fn second_store(server: &Server, clock: &Clock) -> Queue {
    let options = OpenOptions::new().clock(clock.clone());
    let client = options.open(url(server) + "&prefix=second").await.unwrap();
    client.queue(QUEUE).unwrap()
}

async fn fill(server: &Server) {
    let clock = contents::clock();
    contents::fill(url(server), &clock).await;

    let queue = second_store(server, &clock).await;
    queue.schedule(Message::new("extended")).await.unwrap();
    let delivery = queue.try_receive().await.unwrap().unwrap();
    delivery.extend(HOUR).await.unwrap();
}

async fn check(server: &Server) {
    contents::check(url(server), &contents::clock()).await;

    let clock = contents::clock();
    let queue = second_store(server, &clock).await;
    clock.advance(HOUR / 2);
    assert!(queue.try_receive().await.unwrap().is_none());
    clock.advance(HOUR / 2);
    let delivery = queue.try_receive().await.unwrap().unwrap();
    assert_eq!(
        (&delivery.payload[..], delivery.attempts),
        (&b"extended"[..], 2)
    );
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_format_1_store_opens_whole() {
    // With snapshots off, the server only reads this folder.
    let folder = concat!("dir \"", env!("CARGO_MANIFEST_DIR"), "/tests/fixtures\"");
    check(&Server::start(&[folder, &format!("dbfilename {FIXTURE}")])).await;
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_store_filled_today_behaves_as_the_fixture_does() {
    let server = Server::start(&[]);
    fill(&server).await;
    if let Ok(to) = std::env::var("MAKE_FIXTURE") {
        server.run("SAVE");
        let folder = server.query::<Vec<String>>("CONFIG GET dir").remove(1);
        std::fs::copy(format!("{folder}/dump.rdb"), to).unwrap();
    }
    check(&server).await;
}
