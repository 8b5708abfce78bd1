//! Tests that need the writer's own connection.

use std::sync::Arc;

use super::*;
use crate::{Client, Message, Queue};

async fn open() -> (Queue, Arc<SqliteStore>, tempfile::TempDir) {
    let directory = tempfile::tempdir().unwrap();
    let store = Arc::new(
        SqliteStore::open(&directory.path().join("store.db"), &OpenOptions::new())
            .await
            .unwrap(),
    );
    (
        Client::new(store.clone(), Clock::default())
            .queue("jobs")
            .unwrap(),
        store,
        directory,
    )
}

#[tokio::test]
async fn a_full_file_refuses_only_what_does_not_fit_and_still_drains() {
    let (queue, store, _directory) = open().await;
    store
        .submit(Written, |transaction| {
            transaction.db.pragma_update(None, "max_page_count", 100)
        })
        .await
        .unwrap();

    // Holding the writer makes the next two steps share a transaction.
    let (let_go, held) = mpsc::channel::<()>();
    let (is_held, wait_until_held) = mpsc::channel();
    drop(store.submit(Written, move |_| Ok((is_held.send(()), held.recv()))));
    wait_until_held.recv().unwrap();
    let large = store.put("jobs", vec![Message::new(vec![0; 1 << 20]).0]);
    let small = store.put("jobs", vec![Message::new("small").0]);
    drop(let_go);
    assert!(matches!(large.await, Err(Error::Full(_))));
    small.await.unwrap();

    let mut stored = 1;
    let error = loop {
        match queue.schedule(Message::new(vec![0; 20_000])).await {
            Ok(_) => stored += 1,
            Err(error) => break error,
        }
    };
    assert!(matches!(error, Error::Full(_)), "{error}");
    let batch = queue.receive_many(1000, Duration::ZERO).await.unwrap();
    assert_eq!(
        (batch.len(), queue.ack_many(&batch).await.unwrap()),
        (stored, vec![])
    );
    queue.schedule(Message::new(vec![0; 20_000])).await.unwrap();
}

#[tokio::test]
async fn a_synced_step_is_synced_whatever_came_before_it() {
    const NORMAL: i64 = 1;
    const FULL: i64 = 2;
    let (_, store, _directory) = open().await;
    for (durability, expected) in [
        (Synced, FULL),
        (Written, NORMAL),
        (Synced, FULL),
        (Written, NORMAL),
    ] {
        let level = store.submit(durability, |transaction| {
            transaction
                .db
                .pragma_query_value(None, "synchronous", |row| row.get(0))
        });
        assert_eq!(level.await, Ok(expected));
    }
}

#[tokio::test]
async fn a_group_is_found_whole_whether_or_not_its_rows_are_filed() {
    let (queue, store, _directory) = open().await;
    let other = Client::new(store.clone(), Clock::default())
        .queue("other")
        .unwrap();
    for queue in [&queue, &other] {
        queue
            .schedule_many((0..6000).map(|n| Message::new("").group((n % 3).to_string())))
            .await
            .unwrap();
    }
    let unfiled = "SELECT count(*) FROM messages WHERE NOT filed";
    let unfiled = store.submit(Written, |transaction| {
        transaction.db.query_row(unfiled, [], |row| row.get(0))
    });
    assert!((1..6000).contains(&unfiled.await.unwrap()));
    for queue in [&queue, &other] {
        assert_eq!(queue.cancel_group("1").await.unwrap().cancelled, 2000);
    }
}

#[tokio::test]
async fn small_commits_keep_the_log_short() {
    let (queue, store, _directory) = open().await;
    for _ in 0..1000 {
        queue.schedule(Message::new("")).await.unwrap();
    }
    let log_bytes = store
        .path
        .with_extension("db-wal")
        .metadata()
        .unwrap()
        .len();
    assert!(
        log_bytes < 1000 * 2048,
        "each commit has at least two pages, and the log has {log_bytes} bytes"
    );
}
