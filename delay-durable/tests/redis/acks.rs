//! Acks of remembered claims take a short cut, which must leave what the long way leaves.

use delay_durable::store::{Edit, List, Put, Settled, Store};
use delay_durable::{State, Timestamp, When};
use delay_redis_rig::Server;
use rstest::rstest;

use crate::support::*;

fn queue_keys(server: &Server) -> Vec<String> {
    server.query("KEYS delay:{*")
}

/// Every script reads the queue's `meta` with one `HMGET`, and records with another.
fn reads(server: &Server) -> String {
    let info: redis::InfoDict = server.query("INFO commandstats");
    let stats: String = info.get("cmdstat_hmget").unwrap();
    stats.split(',').next().unwrap().into()
}

#[rstest]
#[tokio::test]
#[ignore = "needs a Redis server"]
async fn acks_in_any_order_leave_nothing(#[values(true, false)] remembered: bool) {
    let server = Server::durable();
    let (store, other) = (open(&server.url()).await, open(&server.url()).await);
    let mut random = fastrand::Rng::with_seed(5);
    let mut acks = Vec::new();
    for number in 0..120 {
        let mut message = message(&number.to_string());
        message.key.take_if(|_| random.bool());
        message.group = random.bool().then(|| format!("group {}", number % 3));
        message.timing = When::At(Timestamp::from_millis(random.u64(..50))).into();
        put(&store, message).await.unwrap();
        if number % 40 == 39 {
            acks.extend(claim(&store).await.1);
        }
    }
    random.shuffle(&mut acks);

    let acker = if remembered { &store } else { &other };
    server.run("CONFIG RESETSTAT");
    for some in acks.chunks(30) {
        let settled = acker.settle(QUEUE, some.to_vec()).await.unwrap();
        assert_eq!(settled, vec![Settled::Done; 30]);
    }
    assert_eq!(
        reads(&server),
        if remembered { "calls=4" } else { "calls=8" }
    );
    assert_eq!(queue_keys(&server), ["delay:{orders}:meta"]);
    let settled = acker.settle(QUEUE, acks).await.unwrap();
    assert_eq!(settled, vec![Settled::Lost; 120]);
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn an_ack_leaves_a_key_that_another_client_has_taken_since() {
    let server = Server::durable();
    let (store, other) = (open(&server.url()).await, open(&server.url()).await);
    put(&store, message("a")).await.unwrap();
    let (_, acks) = claim(&store).await;
    other
        .edit(QUEUE, vec![Edit::Cancel("a".into())])
        .await
        .unwrap();
    let newer = put(&other, message("a")).await.unwrap();

    assert_eq!(store.settle(QUEUE, acks).await.unwrap(), [Settled::Done]);
    let holder = store.find(QUEUE, "a".into()).await.unwrap().unwrap();
    assert_eq!(holder.id, newer.id);
    let dead = store.list(QUEUE, List::new(State::Dead)).await.unwrap();
    assert_eq!(dead.entries, []);
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_second_ack_in_one_step_is_lost_and_a_blob_goes_with_its_message() {
    let server = Server::durable();
    let store = open(&server.url()).await;
    put(&store, message("small")).await.unwrap();
    let payload = vec![7; 1025];
    put(
        &store,
        Put {
            payload,
            ..message("large")
        },
    )
    .await
    .unwrap();
    let (_, acks) = claim(&store).await;

    let twice = store.settle(QUEUE, vec![acks[0].clone(); 2]).await.unwrap();
    assert_eq!(twice, [Settled::Done, Settled::Lost]);
    store.settle(QUEUE, acks[1..].to_vec()).await.unwrap();
    assert_eq!(queue_keys(&server), ["delay:{orders}:meta"]);
}
