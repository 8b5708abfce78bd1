//! The file: reopening it, sharing it, its size, and files that are not what they should be.

use std::fs;
use std::path::Path;
use std::time::Duration;

use delay_durable::store::Claim;
use delay_durable::{Error, Message, OpenOptions, QuietHours, open};
use futures_util::future::try_join_all;

use crate::support::*;

fn sql(path: &Path, statements: &str) {
    rusqlite::Connection::open(path)
        .unwrap()
        .execute_batch(statements)
        .unwrap();
}

async fn refusal(path: &Path) -> Error {
    let before = fs::read(path).unwrap();
    let error = open(path).await.unwrap_err();
    assert!(fs::read(path).unwrap() == before, "the file was changed");
    assert!(error.to_string().contains("store.db"), "{error}");
    error
}

#[tokio::test]
async fn a_restart_changes_nothing() {
    let place = Place::new();
    let queue = place.open().await;
    let hours = QuietHours::new("Asia/Shanghai", ["22:00-07:00"]).unwrap();
    queue.set_quiet_hours("user", hours.clone()).await.unwrap();
    queue
        .schedule_many(["leased", "waiting", "cancelled"].map(|key| Message::new(key).key(key)))
        .await
        .unwrap();
    let last = queue.get("cancelled").await.unwrap().unwrap().id;
    queue.cancel(last).await.unwrap();
    drop(queue.try_receive().await.unwrap());
    drop(queue);
    assert_eq!(
        fs::read_dir(place.path.parent().unwrap()).unwrap().count(),
        1,
        "a closed store is one file"
    );

    let queue = place.open().await;
    assert_eq!(counts(&queue).await, [1, 1, 0]);
    assert_eq!(queue.quiet_hours("user").await.unwrap(), Some(hours.into()));
    assert!(queue.schedule(Message::new("")).await.unwrap().id > last);
}

#[tokio::test]
async fn many_can_create_one_file_at_once() {
    let place = Place::new();
    let clients = try_join_all((0..8).map(|_| open(&place.path)))
        .await
        .unwrap();
    let queues: Vec<_> = clients
        .iter()
        .map(|client| client.queue("jobs").unwrap())
        .collect();
    try_join_all(queues.iter().map(|queue| queue.schedule(Message::new(""))))
        .await
        .unwrap();
    assert_eq!(counts(&queues[0]).await, [8, 0, 0]);
}

#[tokio::test]
async fn a_commit_through_another_connection_hints_to_consumers() {
    let place = Place::new();
    let producer = place.open().await;
    let store = place.options().open_store(&place.path).await.unwrap();
    let mut hints = store.watch("jobs");
    for token in 1..=3 {
        hints.mark_unchanged();
        producer.schedule(Message::new("")).await.unwrap();
        tokio::time::timeout(PATIENCE, hints.changed())
            .await
            .unwrap()
            .unwrap();
        assert_eq!(
            store
                .claim(
                    "jobs",
                    Claim {
                        limit: 9,
                        lease: HOUR,
                        token
                    }
                )
                .await
                .unwrap()
                .entries
                .len(),
            1
        );
    }
}

#[tokio::test]
async fn a_lock_held_elsewhere_delays_the_call_and_not_the_runtime() {
    let place = Place::new();
    let queue = place.open().await;
    let other = rusqlite::Connection::open(&place.path).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    let unlock = async {
        tokio::time::sleep(Duration::from_millis(50)).await;
        other.execute_batch("COMMIT").unwrap();
    };
    tokio::join!(queue.schedule(Message::new("")), unlock)
        .0
        .unwrap();
}

#[tokio::test]
async fn the_size_levels_off_behind_a_message_that_waits() {
    let place = Place::new();
    let year = 365 * 24 * HOUR;
    place
        .open()
        .await
        .schedule(Message::new("next year").after(year))
        .await
        .unwrap();
    let mut sizes = Vec::new();
    for round in 0..20 {
        let queue = place.open().await;
        let message = |n: usize| {
            Message::new(vec![0; if n.is_multiple_of(100) { 5000 } else { 100 }])
                .key(format!("{round:02}:{n}"))
        };
        queue.schedule_many((0..1000).map(message)).await.unwrap();
        let batch = queue.receive_many(1000, Duration::ZERO).await.unwrap();
        assert_eq!(
            (batch.len(), queue.ack_many(&batch).await.unwrap()),
            (1000, vec![])
        );
        drop((batch, queue));
        sizes.push(fs::metadata(&place.path).unwrap().len());
    }
    assert!(sizes[19] <= sizes[1] * 11 / 10, "{sizes:?}");
}

#[tokio::test]
async fn a_store_is_not_created_unless_wanted() {
    let place = Place::new();
    let open_existing = async || OpenOptions::new().create(false).open(&place.path).await;
    assert!(matches!(open_existing().await, Err(Error::NoStore(_))));
    assert!(!place.path.exists());
    fs::write(&place.path, "").unwrap();
    assert!(matches!(open_existing().await, Err(Error::NoStore(_))));
    open(&place.path).await.unwrap();
    open_existing().await.unwrap();
}

#[tokio::test]
async fn a_place_that_cannot_hold_a_store_is_explained() {
    let place = Place::new();
    let directory = place.path.parent().unwrap();
    let cases = [
        (directory.to_owned(), "is a directory"),
        (directory.join("missing/store.db"), "its directory exists"),
        (":memory:".into(), "would not survive"),
        ("".into(), "empty"),
        (
            "postgres://user:secret@127.0.0.1/db".into(),
            "\"postgres\" URL",
        ),
    ];
    for (location, reason) in cases {
        let error = open(location).await.unwrap_err().to_string();
        assert!(
            error.contains(reason) && !error.contains("secret"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_foreign_file_is_refused_untouched() {
    let place = Place::new();
    for contents in ["\n", "id,total\n", &"a long line of text\n".repeat(1000)] {
        fs::write(&place.path, contents).unwrap();
        assert!(matches!(refusal(&place.path).await, Error::Refused(_)));
    }
    for database in [
        "CREATE TABLE messages (body)",
        "PRAGMA application_id = 7",
        "PRAGMA journal_mode = WAL; CREATE TABLE t (x)",
    ] {
        fs::remove_file(&place.path).unwrap();
        sql(&place.path, database);
        assert!(matches!(refusal(&place.path).await, Error::Refused(_)));
    }
}

#[tokio::test]
async fn a_newer_format_is_refused_untouched() {
    let place = Place::new();
    drop(place.open().await);
    sql(&place.path, "PRAGMA user_version = 2");
    assert!(
        matches!(refusal(&place.path).await, Error::Refused(reason) if reason.contains("format 2"))
    );
}

#[tokio::test]
async fn damage_is_reported_and_not_made_worse() {
    let place = Place::new();
    place
        .open()
        .await
        .schedule_many(numbered(5000))
        .await
        .unwrap();
    let whole = fs::read(&place.path).unwrap();

    fs::write(&place.path, &whole[..whole.len() / 2]).unwrap();
    assert!(matches!(refusal(&place.path).await, Error::Corrupt(_)));

    let mut overwritten = whole.clone();
    overwritten[whole.len() / 2..].fill(0xa5);
    fs::write(&place.path, &overwritten).unwrap();
    let queue = place.open().await;
    assert!(matches!(
        queue.schedule(Message::new("")).await,
        Err(Error::Corrupt(_))
    ));
    assert!(matches!(queue.stats().await, Err(Error::Corrupt(_))));
    drop(queue);
    assert!(fs::read(&place.path).unwrap() == overwritten);
}

#[tokio::test]
async fn a_backup_of_a_store_in_use_opens() {
    let (place, backup) = (Place::new(), Place::new());
    let queue = place.open().await;
    queue.schedule_many(numbered(10)).await.unwrap();
    sql(
        &place.path,
        &format!("VACUUM INTO '{}'", backup.path.display()),
    );
    assert_eq!(counts(&backup.open().await).await, [10, 0, 0]);
}
