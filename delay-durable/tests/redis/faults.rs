//! One server that crashes, forgets its scripts, fills up, or is cut off.

use std::time::Duration;

use delay_durable::Error;
use delay_durable::store::{Edit, Edited, Put, Store};
use delay_redis_rig::{Cut, Proxy, Server, wait_until};

use crate::support::*;
use crate::traffic::Traffic;

#[test]
#[ignore = "needs a Redis server"]
fn a_killed_server_loses_nothing() {
    let mut server = Server::durable();
    let traffic = Traffic::start(&server.url());
    for _ in 0..3 {
        traffic.wait_for_progress();
        server.restart();
    }
    traffic.finish();
}

#[test]
#[ignore = "needs a Redis server"]
fn an_outage_longer_than_the_timeout_is_outlived() {
    let server = Server::durable();
    let proxy = Proxy::start(&server);
    let traffic = Traffic::start(&format!("{}?timeout=3s", proxy.url()));
    proxy.go_silent();
    std::thread::sleep(Duration::from_secs(5));
    proxy.recover();
    traffic.finish();
}

#[test]
#[ignore = "needs a Redis server"]
fn flushed_scripts_are_loaded_again() {
    let server = Server::durable();
    let traffic = Traffic::start(&server.url());
    for _ in 0..3 {
        traffic.wait_for_progress();
        server.run("SCRIPT FLUSH");
    }
    traffic.finish();
}

#[test]
#[ignore = "needs a Redis server"]
fn lost_replies_lose_nothing() {
    let server = Server::durable();
    let proxy = Proxy::start(&server);
    let traffic = Traffic::start(&format!("{}?timeout=3s", proxy.url()));
    for count in 1..=40 {
        proxy.lose_next_reply(if count % 10 == 0 {
            Cut::Silence
        } else {
            Cut::Close
        });
        wait_until("a reply is lost", || proxy.lost_replies() == count);
    }
    traffic.finish();
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_full_server_refuses_new_messages_and_still_drains() {
    let server = Server::durable();
    let store = open(&server.url()).await;
    let keys: Vec<String> = (0..50).map(|number| number.to_string()).collect();
    for key in &keys {
        put(
            &store,
            Put {
                payload: vec![7; 100_000],
                ..message(key)
            },
        )
        .await
        .unwrap();
    }

    let limit = server.info::<u64>("used_memory").unwrap() - 2_000_000;
    server.run(&format!("CONFIG SET maxmemory {limit}"));
    let error = put(&store, message("late")).await.unwrap_err();
    assert!(
        matches!(&error, Error::Full(text) if text.contains("maxmemory")),
        "{error}"
    );

    // A consumer that starts only now must be able to drain it too.
    server.run("SCRIPT FLUSH");
    let store = open(&server.url()).await;
    let cancelled = store
        .edit(QUEUE, vec![Edit::Cancel("0".into())])
        .await
        .unwrap();
    assert!(matches!(cancelled[..], [Edited::Done(_)]));
    assert_eq!(drain(&store).await, keys[1..]);
    server.run(&format!("CONFIG SET maxmemory {}", limit + 1_000_000));
    assert_works(&store).await;
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn an_emptied_server_is_used_afresh() {
    let server = Server::durable();
    let store = open(&server.url()).await;
    put(&store, message("gone")).await.unwrap();
    server.run("FLUSHALL");
    assert_works(&store).await;
    assert_eq!(open(&server.url()).await.queues().await.unwrap(), [QUEUE]);
}

#[test]
#[ignore = "needs a Redis server"]
fn a_store_outlives_the_runtime_that_opened_it() {
    let server = Server::durable();
    let runtime = || tokio::runtime::Runtime::new().unwrap();
    let store = runtime().block_on(open(&server.url()));
    for _ in 0..2 {
        runtime().block_on(assert_works(&store));
    }
}
