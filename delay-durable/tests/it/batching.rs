use delay_durable::{Error, Message};
use futures_util::FutureExt;
use futures_util::future::{join_all, try_join_all};

use crate::support::*;

#[tokio::test]
async fn concurrent_calls_share_steps() {
    let place = Place::new();
    let (queue, store) = place.open_watched().await;
    let tasks = numbered(300).map(|message| {
        let queue = queue.clone();
        tokio::spawn(async move { queue.schedule(message).await.unwrap() })
    });
    try_join_all(tasks).await.unwrap();
    assert_eq!(counts(&queue).await, [300, 0, 0]);
    assert!(store.writes() < 150, "{} steps", store.writes());
}

#[tokio::test]
async fn a_caller_that_gives_up_leaves_no_other_waiting() {
    let place = Place::new();
    let queue = place.open().await;
    let mut first = Box::pin(queue.schedule(Message::new("first")));
    let mut second = Box::pin(queue.schedule(Message::new("second")));
    let _ = (&mut first).now_or_never();
    let at_once = (&mut second).now_or_never();
    drop(first);
    match at_once {
        Some(result) => result.unwrap(),
        None => tokio::time::timeout(PATIENCE, second)
            .await
            .unwrap()
            .unwrap(),
    };
    assert_eq!(counts(&queue).await, [2, 0, 0]);
}

#[tokio::test]
async fn every_caller_in_a_failed_step_is_told() {
    let place = Place::new();
    let (queue, store) = place.open_watched().await;
    store.fail_after(1, Error::Full("disk".into()));
    let results = join_all(numbered(10).map(|message| queue.schedule(message))).await;
    assert!(
        results[0].is_ok()
            && results[1..]
                .iter()
                .all(|result| *result == Err(Error::Full("disk".into())))
    );
    store.recover();
    queue.schedule(Message::new("")).await.unwrap();
}

#[tokio::test]
async fn a_bulk_call_that_fails_midway_says_how_far_it_got() {
    let place = Place::new();
    let (queue, store) = place.open_watched().await;
    store.fail_after(2, Error::Full("disk".into()));
    let error = queue.schedule_many(numbered(350)).await.unwrap_err();
    assert_eq!(
        error,
        Error::Partial {
            stored: 200,
            cause: Box::new(Error::Full("disk".into()))
        }
    );
    assert_eq!(counts(&queue).await, [200, 0, 0]);
}
