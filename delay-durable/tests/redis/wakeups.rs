//! Waiting consumers: woken when it matters, cheap when idle, and safe without wake-ups.

use std::time::{Duration, Instant};

use delay_durable::store::{Put, Store};
use delay_durable::{Message, When};
use delay_redis_rig::{Cut, Proxy, Server, wait_until};
use rstest::rstest;
use tokio::time::timeout;

use crate::support::*;
use crate::traffic::Traffic;

fn publications(server: &Server) -> String {
    let stats = server.query::<redis::InfoDict>("INFO commandstats");
    let line: String = stats.get("cmdstat_spublish").unwrap();
    line.split(',').next().unwrap().to_owned()
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn only_an_earlier_head_wakes_another_client() {
    let server = Server::durable();
    let (producer, consumer) = (open(&server.url()).await, open(&server.url()).await);
    let after = |hours| Put {
        key: None,
        timing: When::After(HOUR * hours).into(),
        ..message("a")
    };
    put(&producer, after(2)).await.unwrap();

    let mut hints = consumer.watch(QUEUE);
    timeout(PATIENCE, hints.changed())
        .await
        .expect("a hint on subscribing")
        .unwrap();
    assert!(drain(&consumer).await.is_empty());
    let before = publications(&server);
    put(&producer, after(3)).await.unwrap();
    assert_eq!(publications(&server), before);

    put(&producer, after(1)).await.unwrap();
    timeout(PATIENCE, hints.changed())
        .await
        .expect("a hint for the new head")
        .unwrap();
}

#[rstest]
#[ignore = "needs a Redis server"]
fn a_broken_subscription_loses_nothing_and_is_made_again(
    #[values(Cut::Close, Cut::Silence)] cut: Cut,
) {
    let server = Server::durable();
    let proxy = Proxy::start(&server);
    let traffic = Traffic::start(&format!("{}?timeout=3s", proxy.url()));
    for _ in 0..2 {
        wait_until("the consumer subscribes", || proxy.cut_subscribers(cut) > 0);
        traffic.wait_for_progress();
    }
    traffic.finish();
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a Redis server"]
async fn an_idle_worker_makes_at_most_one_round_trip_a_second() {
    let server = Server::durable();
    let proxy = Proxy::start(&server);
    let queue = delay_durable::open(proxy.url())
        .await
        .unwrap()
        .queue(QUEUE)
        .unwrap();
    queue
        .schedule(Message::new("far off").after(HOUR))
        .await
        .unwrap();
    queue.try_receive().await.unwrap();
    tokio::spawn(queue.worker().concurrency(16).run(|_| async { Ok(()) }));
    wait_until("the worker subscribes", || {
        !server
            .query::<Vec<String>>("PUBSUB SHARDCHANNELS")
            .is_empty()
    });

    let (start, before) = (Instant::now(), proxy.requests());
    tokio::time::sleep(Duration::from_secs(4)).await;
    let (requests, seconds) = (
        proxy.requests() - before,
        start.elapsed().as_secs() as usize,
    );
    // The worker's first look, and the one after subscribing, may still fall in this window.
    assert!(
        requests <= seconds + 2,
        "{requests} requests in {seconds} s"
    );
}
