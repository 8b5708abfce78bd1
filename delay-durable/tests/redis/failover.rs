//! Sentinel and Cluster.

use std::time::Duration;

use delay_durable::Error;
use delay_durable::store::Store;
use delay_redis_rig::{Cluster, Sentinel, wait_until};
use rstest::rstest;

use crate::support::*;
use crate::traffic::Traffic;

#[rstest]
#[case::killed(|group: &mut Sentinel| group.primary.kill())]
#[case::frozen(|group: &mut Sentinel| group.primary.freeze())]
// The old primary goes on accepting writes for some seconds, and then throws them away.
#[case::by_command(|group: &mut Sentinel| group.sentinel.run("SENTINEL FAILOVER main"))]
#[ignore = "needs a Redis server"]
fn a_sentinel_failover_loses_nothing(#[case] fail: fn(&mut Sentinel)) {
    let mut group = Sentinel::start();
    let traffic = Traffic::start(&format!("{}?timeout=4s", group.url()));
    fail(&mut group);
    group.wait_for_failover();
    traffic.finish();
    assert!(group.replica.query::<u32>("ZCARD delay:{orders}:waiting") > 0);
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_client_that_starts_during_a_failover_does_not_trust_the_old_primary() {
    let group = Sentinel::start();
    // The first act of a failover. The Sentinel still names the old primary.
    group.replica.run("REPLICAOF NO ONE");
    wait_until("the replica has left", || {
        group.primary.info("connected_slaves") == Some(0)
    });

    let store = open(&format!("{}?timeout=4s", group.url())).await;
    match put(&store, message("a")).await {
        // On a slow machine, the Sentinel has had the time to bring the replica back.
        Ok(_) => assert_eq!(
            group.replica.query::<u32>("ZCARD delay:{orders}:waiting"),
            1
        ),
        Err(error) => assert!(matches!(error, Error::Unconfirmed(_)), "{error}"),
    }
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn sentinels_are_tried_in_turn_with_their_own_password() {
    let (mut dead, group) = (delay_redis_rig::Server::start(&[]), Sentinel::start());
    let port = group.sentinel.port();
    assert!(
        refusal(&group.sentinel.url())
            .await
            .contains("redis+sentinel://")
    );
    assert!(
        refusal(&format!("{}-typo", group.url()))
            .await
            .contains("no primary named")
    );

    group.sentinel.run("ACL SETUSER default resetpass >secret");
    assert!(refusal(&group.url()).await.contains("sentinel-password"));
    dead.kill();
    let hosts = format!("127.0.0.1:{},127.0.0.1:{port}", dead.port());
    assert_works(
        &open(&format!(
            "redis+sentinel://{hosts}/main/1?sentinel-password=secret"
        ))
        .await,
    )
    .await;
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn queues_spread_over_a_cluster_whatever_their_names() {
    let cluster = Cluster::start();
    let store = open(&cluster.nodes[0].url()).await;
    let mut names: Vec<String> = (0..20).map(|number| format!("queue {number}")).collect();
    names.extend(["{x}", "%7Bx%7D", "}", "{}", "订单"].map(String::from));
    names.sort();
    for name in &names {
        store.put(name, vec![message("a")]).await.unwrap();
    }
    for name in &names {
        assert_eq!(store.stats(name).await.unwrap().waiting, 1, "{name}");
    }
    assert_eq!(store.queues().await.unwrap(), names);
    assert!(
        cluster
            .nodes
            .iter()
            .all(|node| node.query::<u32>("DBSIZE") > 1)
    );

    cluster.nodes[2].run("CONFIG SET appendonly no");
    assert!(
        refusal(&cluster.url())
            .await
            .contains(&cluster.nodes[2].port().to_string())
    );
}

#[test]
#[ignore = "needs a Redis server"]
fn a_queue_outlives_the_move_of_its_slot() {
    let cluster = Cluster::start();
    let (slot, mut shard) = cluster.locate(QUEUE);
    let traffic = Traffic::start(&cluster.url());
    for _ in 0..2 {
        let target = (shard + 1) % 3;
        // Gives calls the time to meet each state of the move.
        let linger = || std::thread::sleep(Duration::from_millis(150));
        cluster.move_slot(slot, shard, target, linger);
        shard = target;
        traffic.wait_for_progress();
        wait_until("the consumer subscribes on the new shard", || {
            cluster.nodes[shard]
                .query::<Vec<String>>("PUBSUB SHARDCHANNELS")
                .len()
                == 1
        });
    }
    traffic.finish();
}

#[test]
#[ignore = "needs a Redis server"]
fn a_cluster_failover_loses_nothing_even_if_it_takes_the_node_in_the_url() {
    let mut cluster = Cluster::start();
    let (_, shard) = cluster.locate(QUEUE);
    cluster.add_replica(shard);
    let traffic = Traffic::start(&cluster.nodes[shard].url());
    cluster.nodes[shard].kill();
    traffic.finish();
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_shard_that_is_down_at_opening_is_checked_on_its_return() {
    let mut cluster = Cluster::start();
    let (_, catalog) = cluster.locate("delay:store");
    let (_, up) = cluster.locate(QUEUE);
    let down = (0..3).find(|shard| ![catalog, up].contains(shard)).unwrap();
    let mut names = (0..).map(|number| format!("queue{number}"));
    let stranded = names.find(|name| cluster.locate(name).1 == down).unwrap();
    for node in &cluster.nodes {
        node.run("CONFIG SET cluster-require-full-coverage no");
    }
    // For when it comes back.
    cluster.nodes[down].run("CONFIG SET maxmemory 1gb maxmemory-policy allkeys-lru");
    cluster.nodes[down].run("CONFIG REWRITE");
    cluster.nodes[down].kill();

    let store = open(&cluster.nodes[up].url()).await;
    assert_works(&store).await;

    cluster.nodes[down].restart();
    let error = store.put(&stranded, vec![message("a")]).await.unwrap_err();
    assert!(
        matches!(&error, Error::Refused(text) if text.contains("noeviction")),
        "{error}"
    );
    cluster.nodes[down].run("CONFIG SET maxmemory-policy noeviction");
    store.put(&stranded, vec![message("a")]).await.unwrap();
}
