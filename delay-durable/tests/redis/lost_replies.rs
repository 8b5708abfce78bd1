//! A step whose reply is lost happens once, and its caller gets the first answer.

use delay_durable::redis::RedisStore;
use delay_durable::store::{Edit, Edited, Put, Settled, Store};
use delay_durable::{Clock, Error, Outcome, Timestamp};
use delay_redis_rig::{Cut, Proxy, Server};
use rstest::rstest;

use crate::support::*;

#[rstest]
#[tokio::test]
#[ignore = "needs a Redis server"]
async fn each_step_happens_once(#[values(Cut::Close, Cut::Silence)] cut: Cut) {
    let server = Server::durable();
    let proxy = Proxy::start(&server);
    let store = open(&format!("{}?timeout=3s", proxy.url())).await;

    proxy.lose_next_reply(cut);
    put(
        &store,
        Put {
            key: None,
            ..message("unkeyed")
        },
    )
    .await
    .unwrap();
    proxy.lose_next_reply(cut);
    assert_eq!(
        put(&store, message("keyed")).await.unwrap().outcome,
        Outcome::Created
    );
    assert_eq!(store.stats(QUEUE).await.unwrap().waiting, 2);

    proxy.lose_next_reply(cut);
    let cancelled = store
        .edit(QUEUE, vec![Edit::Cancel("keyed".into())])
        .await
        .unwrap();
    assert!(matches!(cancelled[..], [Edited::Done(_)]), "{cancelled:?}");

    proxy.lose_next_reply(cut);
    let (entries, acks) = claim(&store).await;
    let claimed: Vec<_> = entries
        .iter()
        .map(|it| (&it.payload[..], it.attempts))
        .collect();
    assert_eq!(claimed, [(&b"unkeyed"[..], 1)]);

    proxy.lose_next_reply(cut);
    assert_eq!(store.settle(QUEUE, acks).await.unwrap(), [Settled::Done]);
    assert_eq!(proxy.lost_replies(), 5);
    assert_eq!(store.stats(QUEUE).await.unwrap(), Default::default());
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_repeated_put_does_not_undo_a_cancel() {
    let server = Server::durable();
    let proxy = Proxy::start(&server);
    let producer = open(&format!("{}?timeout=3s", proxy.url())).await;
    let other = open(&server.url()).await;

    proxy.lose_next_reply(Cut::Silence);
    let cancel = async {
        let edit = || other.edit(QUEUE, vec![Edit::Cancel("a".into())]);
        while edit().await.unwrap() == [Edited::NotFound] {}
    };
    let (stored, ()) = tokio::join!(put(&producer, message("a")), cancel);
    stored.unwrap();
    assert!(drain(&other).await.is_empty());
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_call_that_arrives_after_a_later_one_does_nothing() {
    let server = Server::durable();
    let store = open(&server.url()).await;
    put(&store, message("a")).await.unwrap();

    // A receipt with a high number makes the next call look like one that the network held up.
    let fields: Vec<String> = server.query("HKEYS delay:{orders}:meta");
    let caller = fields
        .iter()
        .find(|field| field.starts_with("caller:"))
        .unwrap();
    server.run(&format!(
        "HSET delay:{{orders}}:meta {caller} {}",
        "z".repeat(12)
    ));
    put(&store, message("b")).await.unwrap_err();
    assert_eq!(drain(&open(&server.url()).await).await, ["a"]);
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_silent_server_is_an_error_at_the_timeout() {
    let server = Server::durable();
    let proxy = Proxy::start(&server);
    let store = open(&format!("{}?timeout=3s", proxy.url())).await;

    proxy.go_silent();
    let error = tokio::time::timeout(PATIENCE, put(&store, message("a")))
        .await
        .unwrap();
    assert!(matches!(error, Err(Error::Unavailable(text)) if text.contains("did not answer")));
    proxy.recover();
    assert_works(&store).await;
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn receipts_of_departed_clients_do_not_pile_up() {
    let server = Server::start(&["appendonly yes"]);
    let clock = Clock::manual(Timestamp::from_millis(1_000_000));
    for _ in 0..60 {
        let store = RedisStore::open(&server.url(), true, clock.clone())
            .await
            .unwrap();
        put(&store, message("a")).await.unwrap();
        clock.advance(HOUR);
    }
    assert!(server.query::<u32>("HLEN delay:{orders}:meta") < 10);
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_claim_that_arrives_after_its_repeat_takes_nothing() {
    let server = Server::durable();
    let proxy = Proxy::start(&server);
    let (consumer, producer) = (open(&proxy.url()).await, open(&server.url()).await);
    assert_works(&producer).await;

    // The slow log keeps the first copy, so that it can arrive again as if it had been held up.
    server.run("CONFIG SET slowlog-log-slower-than 0");
    proxy.lose_next_reply(Cut::Close);
    assert_eq!(claim(&consumer).await.0, []);
    type Logged = (u64, u64, u64, Vec<Vec<u8>>, String, String);
    let log: Vec<Logged> = server.query("SLOWLOG GET -1");
    let mut commands = log.into_iter().rev().map(|entry| entry.3);
    let first_copy = commands.find(|words| words[0] == b"EVALSHA").unwrap();

    put(&producer, message("a")).await.unwrap();
    let mut late = redis::Cmd::new();
    late.arg(first_copy).exec(&mut server.connect()).unwrap();
    let (entries, _) = claim(&consumer).await;
    assert_eq!(
        entries.iter().map(|it| it.attempts).collect::<Vec<_>>(),
        [1]
    );
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_repeated_claim_keeps_messages_that_have_outgrown_a_step() {
    let server = Server::durable();
    let store = open(&server.url()).await;
    // With their records, these fill a step's megabyte to the byte.
    let large = Put {
        payload: vec![7; (1 << 20) - 46],
        ..message("a")
    };
    store.put(QUEUE, vec![large, message("b")]).await.unwrap();
    assert_eq!(claim_as(&store, 1).await.0.len(), 2);

    // The mark makes the record of `b` longer.
    put(&store, message("b")).await.unwrap();
    let (entries, acks) = claim_as(&store, 1).await;
    assert_eq!(entries.len(), 2);
    store.settle(QUEUE, acks).await.unwrap();
    assert_eq!(drain(&store).await, ["b"]);
    assert_eq!(store.stats(QUEUE).await.unwrap(), Default::default());
}
