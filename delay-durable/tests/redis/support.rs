//! Short ways to open a store and take single steps on it.

use std::time::Duration;

use delay_durable::redis::RedisStore;
use delay_durable::store::{Action, Claim, Conflict, Put, PutReply, Settle, Settled, Store};
use delay_durable::{Clock, Entry, Error, Result, Scheduled, When};

pub const QUEUE: &str = "orders";
pub const HOUR: Duration = Duration::from_secs(3600);
/// Only a hang takes this long, however loaded the machine.
pub const PATIENCE: Duration = Duration::from_secs(90);

pub async fn try_open(url: &str) -> Result<RedisStore> {
    RedisStore::open(url, true, Clock::default()).await
}

pub async fn open(url: &str) -> RedisStore {
    try_open(url).await.unwrap()
}

/// Why the store at `url` is refused.
pub async fn refusal(url: &str) -> String {
    match try_open(url).await {
        Err(Error::Refused(reason)) => reason,
        other => panic!("expected a refusal, got {other:?}"),
    }
}

/// A message that is due at once, with its key as its payload.
pub fn message(key: &str) -> Put {
    Put {
        key: Some(key.into()),
        group: None,
        payload: key.into(),
        repeat: None,
        timing: When::NOW.into(),
        conflict: Conflict::Replace,
    }
}

pub async fn put(store: &RedisStore, message: Put) -> Result<Scheduled> {
    match store.put(QUEUE, vec![message]).await? {
        PutReply::Stored(stored) => Ok(stored[0]),
        stale => panic!("{stale:?}"),
    }
}

/// Claims what is due, and returns it with the settlements that would ack it.
pub async fn claim(store: &RedisStore) -> (Vec<Entry>, Vec<Settle>) {
    claim_as(store, fastrand::u64(1..1 << 53)).await
}

pub async fn claim_as(store: &RedisStore, token: u64) -> (Vec<Entry>, Vec<Settle>) {
    let claim = Claim {
        limit: store.max_batch(),
        lease: HOUR,
        token,
    };
    let entries = store.claim(QUEUE, claim).await.unwrap().entries;
    let acks = entries.iter().map(|entry| Settle {
        id: entry.id,
        token,
        action: Action::Ack { next: None },
    });
    let acks = acks.collect();
    (entries, acks)
}

/// Claims and acks until nothing is due, and returns the keys.
pub async fn drain(store: &RedisStore) -> Vec<String> {
    let mut keys = Vec::new();
    loop {
        let (entries, acks) = claim(store).await;
        if entries.is_empty() {
            return keys;
        }
        let settled = store.settle(QUEUE, acks).await.unwrap();
        assert_eq!(settled, vec![Settled::Done; entries.len()]);
        keys.extend(entries.into_iter().map(|entry| entry.key.unwrap()));
    }
}

/// Checks that a message goes in and comes out.
pub async fn assert_works(store: &RedisStore) {
    put(store, message("probe")).await.unwrap();
    assert_eq!(drain(store).await, ["probe"]);
}
