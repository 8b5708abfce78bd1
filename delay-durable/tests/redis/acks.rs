//! Acks of remembered claims take a short cut, which must leave what the long way leaves.

use std::collections::BTreeMap;

use delay_durable::redis::RedisStore;
use delay_durable::store::{
    Action, Claim, Edit, List, Put, Retimed, Scope, Settle, Settled, Store, Times,
};
use delay_durable::{Clock, Id, State, Timestamp, When};
use delay_redis_rig::{Server, wait_until};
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

/// What can befall the message `b` between its claim and its ack.
#[derive(Clone, Copy, Debug)]
enum Meanwhile {
    Cancelled,
    Superseded,
    CancelledAndPutAgain,
    GroupCancelled,
    Rescheduled,
    Retimed,
    PurgedAndPutAgain,
    Lapsed,
    LapsedAndPutAgain,
    Extended,
    Requeued,
    BuriedAndPutAgain,
}

impl Meanwhile {
    async fn happen(self, store: &RedisStore, clock: &Clock, ack: Settle) {
        let later = When::After(HOUR * 9).into();
        let edit = async |edit| drop(store.edit(QUEUE, vec![edit]).await.unwrap());
        let clear = async |scope| assert!(!store.clear(QUEUE, scope).await.unwrap().more);
        let settle = async |action| {
            let settled = store.settle(QUEUE, vec![Settle { action, ..ack }]).await;
            assert_eq!(settled.unwrap(), [Settled::Done]);
        };
        let (refund, error) = (false, String::from("failed"));
        match self {
            Self::Cancelled | Self::CancelledAndPutAgain => edit(Edit::Cancel("b".into())).await,
            Self::Superseded => {}
            Self::GroupCancelled => clear(Scope::Group("group".into())).await,
            Self::Rescheduled => edit(Edit::Reschedule("b".into(), later)).await,
            Self::Retimed => {
                // The pass needs a waiting message to have a page at all.
                put(store, grouped("waiting")).await.unwrap();
                let rules = Some(vec![1]);
                store.set_rules(QUEUE, "group", rules).await.unwrap();
                let page = store.retime(QUEUE, "group", None).await.unwrap().unwrap();
                let moves = vec![Times {
                    id: ack.id,
                    wanted: page.messages[0].wanted,
                    deadline: Timestamp::from_millis(1 << 40),
                }];
                let (pass, through) = (page.pass, page.through);
                let done = Retimed {
                    pass,
                    moves,
                    through,
                };
                store.retime(QUEUE, "group", Some(done)).await.unwrap();
            }
            Self::PurgedAndPutAgain => clear(Scope::All).await,
            Self::Lapsed | Self::LapsedAndPutAgain => clock.advance(HOUR),
            Self::Extended => settle(Action::Extend(HOUR * 2)).await,
            Self::Requeued => {
                let (timing, error) = (When::NOW.into(), Some(error));
                settle(Action::Requeue {
                    timing,
                    refund,
                    error,
                })
                .await;
            }
            Self::BuriedAndPutAgain => {
                settle(Action::Bury {
                    refund,
                    error,
                    next: None,
                })
                .await
            }
        }
        if matches!(
            self,
            Self::Superseded
                | Self::CancelledAndPutAgain
                | Self::PurgedAndPutAgain
                | Self::LapsedAndPutAgain
                | Self::BuriedAndPutAgain
        ) {
            put(store, grouped("b")).await.unwrap();
        }
    }
}

fn grouped(key: &str) -> Put {
    Put {
        group: Some("group".into()),
        ..message(key)
    }
}

/// Every message, key, lease and index entry under `prefix`.
fn contents(server: &Server, prefix: &str) -> [BTreeMap<Vec<u8>, Vec<u8>>; 6] {
    [
        "HGETALL @records",
        "HGETALL @holders",
        "HGETALL @leased",
        "ZRANGE @waiting 0 -1 WITHSCORES",
        "ZRANGE @leases 0 -1 WITHSCORES",
        "ZRANGE @index 0 -1 WITHSCORES",
    ]
    .map(|command| server.query(&command.replace('@', &format!("{prefix}:{{{QUEUE}}}:"))))
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn whatever_happens_in_flight_both_ways_leave_the_same() {
    let server = Server::start(&["appendonly yes"]);
    for meanwhile in [
        Meanwhile::Cancelled,
        Meanwhile::Superseded,
        Meanwhile::CancelledAndPutAgain,
        Meanwhile::GroupCancelled,
        Meanwhile::Rescheduled,
        Meanwhile::Retimed,
        Meanwhile::PurgedAndPutAgain,
        Meanwhile::Lapsed,
        Meanwhile::LapsedAndPutAgain,
        Meanwhile::Extended,
        Meanwhile::Requeued,
        Meanwhile::BuriedAndPutAgain,
    ] {
        let mut outcomes = Vec::new();
        for remembered in [true, false] {
            let prefix = format!("{meanwhile:?}-{remembered}");
            let url = format!("{}?prefix={prefix}", server.url());
            let clock = Clock::manual(Timestamp::from_millis(1_000_000));
            let open = async || RedisStore::open(&url, true, clock.clone()).await.unwrap();
            let (store, other) = (open().await, open().await);
            let acker = if remembered { &store } else { &other };

            let messages = ["a", "b", "c"].map(grouped).to_vec();
            store.put(QUEUE, messages).await.unwrap();
            let (_, mut acks) = claim_as(&store, 1).await;
            meanwhile.happen(&other, &clock, acks[1].clone()).await;
            // A step may mix a claim from before a change with one from after it.
            let (_, later_acks) = claim_as(&store, 2).await;
            acks.extend(later_acks.into_iter().filter(|ack| ack.id.0 <= 3));
            let settled = acker.settle(QUEUE, acks).await.unwrap();
            outcomes.push((settled, contents(&server, &prefix)));
        }
        assert_eq!(outcomes[0], outcomes[1], "{meanwhile:?}");
    }
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn an_id_that_straddles_two_others_is_not_in_their_lease() {
    let server = Server::durable();
    let store = open(&server.url()).await;
    // The ids 1 and 2, joined, contain the six bytes of 256.
    for key in ["1", "2", "256"] {
        if key == "256" {
            server.run("HSET delay:{orders}:meta last-id 255");
        }
        put(&store, message(key)).await.unwrap();
    }
    let (_, acks) = claim(&store).await;
    assert_eq!(acks[2].id, Id(256));

    for (ack, expected) in [
        (2, Settled::Done),
        (2, Settled::Lost),
        (0, Settled::Done),
        (1, Settled::Done),
    ] {
        let settled = store.settle(QUEUE, vec![acks[ack].clone()]).await;
        assert_eq!(settled.unwrap(), [expected]);
    }
    assert_eq!(queue_keys(&server), ["delay:{orders}:meta"]);
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_count_of_marks_that_comes_round_again_after_a_failover_misleads_no_ack() {
    let mut primary = Server::durable();
    let replica = primary.replica();
    let (first, second) = (primary.url(), replica.port());
    let store = open(&format!(
        "{first},127.0.0.1:{second}?wait-for-replica=false"
    ))
    .await;
    store
        .put(QUEUE, vec![message("a"), message("b")])
        .await
        .unwrap();
    let one = Claim {
        limit: 1,
        lease: HOUR,
        token: 1,
    };
    let id = store.claim(QUEUE, one).await.unwrap().entries[0].id;
    wait_until("the replica has the claim", || {
        replica.query("EXISTS delay:{orders}:leased")
    });
    replica.run("REPLICAOF NO ONE");

    // Lost with the primary: one mark, and the claim of `b` that saw it.
    store
        .edit(QUEUE, vec![Edit::Cancel("a".into())])
        .await
        .unwrap();
    let (_, lost) = claim(&store).await;
    primary.kill();
    let newer = put(&store, message("a")).await.unwrap();

    assert_eq!(store.settle(QUEUE, lost).await.unwrap(), [Settled::Lost]);
    let ack = Settle {
        id,
        token: 1,
        action: Action::Ack { next: None },
    };
    assert_eq!(
        store.settle(QUEUE, vec![ack]).await.unwrap(),
        [Settled::Done]
    );
    let holder = store.find(QUEUE, "a".into()).await.unwrap().unwrap();
    assert_eq!(holder.id, newer.id);
    assert_eq!(drain(&store).await, ["b", "a"]);
}
