//! Servers that could lose messages, and stores that are not ours.

use delay_durable::redis::RedisStore;
use delay_durable::store::{Edit, Edited, Store};
use delay_durable::{Clock, Error};
use delay_redis_rig::Server;

use crate::support::*;

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_lossy_server_is_refused_with_fixes_that_work() {
    let server = Server::start(&["maxmemory 100mb", "maxmemory-policy allkeys-lru"]);
    let reason = refusal(&server.url()).await;
    assert!(reason.contains("accept-data-loss=true"), "{reason}");
    assert_eq!(server.query::<u32>("DBSIZE"), 0);

    let fixes: Vec<&str> = reason.split('`').skip(1).step_by(2).collect();
    assert_eq!(fixes.len(), 2, "{reason}");
    server.run(fixes[0]);
    assert!(!refusal(&server.url()).await.contains(fixes[0]));
    server.run(fixes[1]);
    assert_works(&open(&server.url()).await).await;
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_primary_that_turns_out_to_evict_takes_no_more_messages_and_still_drains() {
    let server = Server::start(&["appendonly yes", "maxmemory 100mb"]);
    let (careful, careless) = (
        open(&server.url()).await,
        open(&format!("{}?accept-data-loss=true", server.url())).await,
    );
    server.run("CONFIG SET maxmemory-policy allkeys-lru");
    put(&careless, message("a")).await.unwrap();

    let refused = put(&careful, message("b")).await;
    assert!(
        matches!(&refused, Err(Error::Refused(reason)) if reason.contains("noeviction")),
        "{refused:?}"
    );
    assert_eq!(drain(&careful).await, ["a"]);

    server.run("CONFIG SET maxmemory-policy noeviction");
    assert_works(&careful).await;
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn the_risk_can_be_accepted() {
    let server = Server::start(&[]);
    assert_works(&open(&format!("{}?accept-data-loss=true", server.url())).await).await;
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_policy_that_cannot_evict_our_keys_is_accepted() {
    for eviction in [
        "maxmemory 100mb\nmaxmemory-policy volatile-lru",
        "maxmemory-policy allkeys-lru",
    ] {
        let server = Server::start(&["appendonly yes", eviction]);
        assert_works(&open(&server.url()).await).await;
        assert!(server.info::<String>("db0").unwrap().contains("expires=0"));
    }
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_replica_is_enough_and_has_each_write_when_it_returns() {
    let server = Server::start(&[]);
    let replica = server.replica();
    let store = open(&server.url()).await;
    for count in 1..=20 {
        put(&store, message(&count.to_string())).await.unwrap();
        assert_eq!(replica.query::<u32>("ZCARD delay:{orders}:waiting"), count);
    }

    let error = try_open(&replica.url()).await.unwrap_err().to_string();
    assert!(error.contains("is a replica"), "{error}");
    let both = format!("{},127.0.0.1:{}", replica.url(), server.port());
    assert_eq!(drain(&open(&both).await).await.len(), 20);
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_write_that_no_replica_confirms_is_an_error_that_says_so() {
    let server = Server::durable();
    let replica = server.replica();
    let store = open(&format!("{}?timeout=3s", server.url())).await;
    put(&store, message("a")).await.unwrap();

    replica.freeze();
    let (scheduled, cancelled) = tokio::join!(
        put(&store, message("b")),
        store.edit(QUEUE, vec![Edit::Cancel("a".into())])
    );
    assert!(
        matches!(scheduled, Err(Error::Unconfirmed(_))),
        "{scheduled:?}"
    );
    assert!(
        matches!(cancelled, Err(Error::Unconfirmed(_))),
        "{cancelled:?}"
    );
    // Consumers do not wait for replicas, and the many attempts stored one message.
    assert_eq!(drain(&store).await, ["b"]);
    assert_works(&open(&format!("{}?wait-for-replica=false", server.url())).await).await;

    replica.thaw();
    let edited = store.edit(QUEUE, vec![Edit::Cancel("a".into())]).await;
    assert_eq!(edited.unwrap(), [Edited::NotFound]);
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_server_whose_only_copy_has_gone_confirms_nothing() {
    let server = Server::start(&[]);
    let replica = server.replica();
    let store = open(&format!("{}?timeout=3s", server.url())).await;
    drop(replica);
    assert!(matches!(
        put(&store, message("a")).await,
        Err(Error::Unconfirmed(_))
    ));
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_replica_that_may_have_left_to_be_promoted_is_waited_for() {
    let server = Server::durable();
    let replica = server.replica();
    let store = open(&format!("{}?timeout=3s", server.url())).await;
    put(&store, message("a")).await.unwrap();
    drop(replica);
    let outcome = put(&store, message("b")).await;
    assert!(matches!(outcome, Err(Error::Unconfirmed(_))), "{outcome:?}");
    // The server has an append-only file, so that is enough for a client that saw no replica.
    put(&open(&server.url()).await, message("c")).await.unwrap();
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_foreign_or_newer_store_is_refused_untouched() {
    let server = Server::durable();
    for (setup, cause) in [
        ("SET delay:store mine", "another program"),
        ("HSET delay:store owner me", "another program"),
        ("HSET delay:store format 2", "upgrade"),
    ] {
        server.run("FLUSHALL");
        server.run(setup);
        let writes = server.info::<u64>("rdb_changes_since_last_save");
        assert!(refusal(&server.url()).await.contains(cause));
        assert_eq!(server.info("rdb_changes_since_last_save"), writes);
    }
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_queue_that_a_newer_release_has_upgraded_is_refused() {
    let server = Server::durable();
    let store = open(&server.url()).await;
    put(&store, message("a")).await.unwrap();
    server.run("HSET delay:{orders}:meta format 2");
    assert!(matches!(
        put(&store, message("b")).await,
        Err(Error::Refused(_))
    ));
    assert_eq!(server.query::<u32>("ZCARD delay:{orders}:waiting"), 1);
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn looking_creates_nothing() {
    let server = Server::durable();
    let missing = RedisStore::open(&server.url(), false, Clock::default()).await;
    assert!(matches!(missing, Err(Error::NoStore(_))));
    assert_eq!(server.query::<u32>("DBSIZE"), 0);

    let store = open(&server.url()).await;
    assert!(drain(&store).await.is_empty());
    store.stats(QUEUE).await.unwrap();
    store
        .edit(QUEUE, vec![Edit::Cancel("a".into())])
        .await
        .unwrap();
    assert_eq!(server.query::<Vec<String>>("KEYS *"), ["delay:store"]);
}
