use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Waker};
use std::time::Duration;

use futures_core::Stream;
use tokio::time::{Instant, advance, timeout};

use super::backend::*;
use crate::support::*;

#[tokio::test(start_paused = true)]
async fn items_come_in_order_at_their_deadlines() {
    let (start, mut stream) = (Instant::now(), DelayStream::new());
    for item in 0..1000 {
        stream.schedule(millis(item * 7919 % 1000 * 37), ());
    }
    for step in 0..1000 {
        let (handle, deadline) = stream.peek().unwrap();
        let due = poll_fn(|cx| Pin::new(&mut stream).poll_next(cx)).await;
        assert_eq!(
            due,
            Some(Delivery {
                item: (),
                deadline,
                handle
            })
        );
        assert_eq!(
            (start.elapsed(), Instant::now().into_std()),
            (millis(step * 37), deadline)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_deadline_between_ticks_is_not_met_early() {
    let mut stream = DelayStream::new();
    stream.schedule(Duration::from_micros(1500), ());
    advance(millis(1)).await;
    assert_eq!(stream.try_recv(), None);
    assert!(stream.recv().await.deadline <= Instant::now().into_std());
}

#[tokio::test(start_paused = true)]
async fn an_empty_stream_waits_and_so_does_never() {
    let mut stream = DelayStream::new();
    assert!(timeout(HOUR, stream.recv()).await.is_err());
    let handle = stream.schedule(NEVER, 1);
    assert!(timeout(HOUR * 24 * 400, stream.recv()).await.is_err());
    assert!(stream.reschedule(handle, secs(1)));
    assert_eq!(stream.recv().await.item, 1);
}

#[tokio::test(start_paused = true)]
async fn a_delay_beyond_the_span_of_tokios_wheel_is_met() {
    let (start, mut stream) = (Instant::now(), DelayStream::new());
    let decade = HOUR * 24 * 3650;
    stream.schedule(decade, ());
    stream.recv().await;
    assert_eq!(start.elapsed(), decade);
}

#[tokio::test(start_paused = true)]
async fn a_change_after_a_pending_poll_wakes_the_task_only_if_it_is_earlier() {
    let changes: [fn(&mut DelayStream<()>, Handle); 2] = [
        |stream, _| _ = stream.schedule(millis(600), ()),
        |stream, handle| assert!(stream.reschedule(handle, NOW)),
    ];
    for change in changes {
        let (task, mut stream) = (FakeTask::new(), DelayStream::new());
        let handle = stream.schedule(HOUR, ());
        assert!(
            FakeTask::new()
                .poll(&mut poll_fn(|cx| stream.poll_due(cx)))
                .is_pending()
        );
        assert!(
            task.poll(&mut poll_fn(|cx| stream.poll_due(cx)))
                .is_pending()
        );
        for _ in 0..1000 {
            advance(millis(10)).await;
            stream.schedule(HOUR, ());
        }
        assert_eq!(task.wakeups(), 0);
        change(&mut stream, handle);
        assert_eq!(task.wakeups(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn the_timer_follows_a_cancelled_head_and_a_clear() {
    let (start, mut stream) = (Instant::now(), DelayStream::new());
    let head = stream.schedule(secs(2), 1);
    stream.schedule(secs(3), 2);
    assert!(timeout(secs(1), stream.recv()).await.is_err());
    assert_eq!(stream.cancel(head), Some(1));
    assert_eq!((stream.recv().await.item, start.elapsed()), (2, secs(3)));

    let cleared = stream.schedule(secs(2), 3);
    assert!(timeout(secs(1), stream.recv()).await.is_err());
    stream.clear();
    stream.schedule(secs(5), 4);
    assert_eq!(
        (stream.cancel(cleared), stream.reschedule(head, NOW)),
        (None, false)
    );
    assert_eq!((stream.recv().await.item, start.elapsed()), (4, secs(9)));
}

#[tokio::test]
async fn a_backlog_does_not_starve_other_tasks() {
    let mut stream = DelayStream::new();
    for _ in 0..1000 {
        stream.schedule(NOW, ());
    }
    let other = tokio::spawn(async {});
    while !other.is_finished() {
        assert!(!stream.is_empty(), "the consumer never yielded");
        stream.recv().await;
    }
}

#[test]
fn only_waiting_for_a_deadline_needs_a_runtime() {
    let past = std::time::Instant::now() - secs(1);
    let (mut stream, mut cx) = (DelayStream::new(), Context::from_waker(Waker::noop()));
    assert!(stream.poll_due(&mut cx).is_pending());
    let later = stream.schedule(HOUR, 1);
    stream.schedule(past, 2);
    assert_eq!(
        stream.poll_due(&mut cx).map(|due| due.deadline),
        past.into()
    );
    *stream.get_mut(later).unwrap() += 2;
    assert!(
        stream
            .iter()
            .eq([(later, stream.deadline(later).unwrap(), &3)])
    );
    assert_eq!(stream.drain()[0].item, 3);
}

#[tokio::test(start_paused = true)]
async fn a_refreshed_key_fires_once_after_the_last_refresh() {
    let (start, mut stream) = (Instant::now(), KeyedDelayStream::new());
    assert_eq!(stream.schedule("a".to_owned(), HOUR, 1), Scheduled::New);
    assert_eq!(
        stream.schedule("a".to_owned(), secs(5), 2),
        Scheduled::Replaced(1)
    );
    assert_eq!(
        stream.schedule_if_absent("a".to_owned(), NOW, 3),
        Scheduled::Kept(3)
    );
    for _ in 0..5 {
        assert!(timeout(secs(1), stream.recv()).await.is_err());
        assert!(stream.refresh("a"));
    }
    assert_eq!(
        (stream.recv().await.item, start.elapsed()),
        (("a".to_owned(), 2), secs(10))
    );
    assert_eq!((stream.cancel("a"), stream.len()), (None, 0));
}

#[test]
fn every_way_of_bringing_a_key_forward_wakes_the_task() {
    type Change = fn(&mut KeyedDelayStream<char, ()>) -> bool;
    let changes: [Change; 3] = [
        |stream| stream.schedule('a', secs(1), ()) == Scheduled::Replaced(()),
        |stream| stream.reschedule(&'a', secs(1)),
        |stream| stream.refresh(&'a'),
    ];
    for change in changes {
        let (task, mut stream) = (
            FakeTask::new(),
            KeyedDelayStream::with_clock(&ManualClock::new()),
        );
        stream.schedule('a', secs(1), ());
        stream.reschedule(&'a', HOUR);
        assert!(
            task.poll(&mut poll_fn(|cx| stream.poll_due(cx)))
                .is_pending()
        );
        assert!(change(&mut stream));
        assert_eq!(task.wakeups(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn an_item_is_ready_at_its_deadline_without_waiting_for_a_tick() {
    let (step, mut stream) = (Duration::from_micros(300), DelayStream::new());
    let mut cx = Context::from_waker(Waker::noop());
    for item in 1..10 {
        stream.schedule(step * item, item);
    }
    for item in 1..10 {
        // Both after a delivery and after a poll that had to wait.
        assert!(item % 2 == 0 || stream.poll_due(&mut cx).is_pending());
        advance(step).await;
        assert_eq!(stream.poll_due(&mut cx).map(|due| due.item), item.into());
    }
}

#[test]
fn a_stream_can_move_from_a_runtime_that_is_idle_or_gone() {
    let runtime = || {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        builder.enable_time().start_paused(true).build().unwrap()
    };
    for keep_the_first in [true, false] {
        let (first, mut stream) = (runtime(), DelayStream::new());
        stream.schedule(HOUR, ());
        assert!(first.block_on(async { timeout(secs(1), stream.recv()).await.is_err() }));
        let _idle = keep_the_first.then_some(first);
        let waited = runtime().block_on(async {
            let start = Instant::now();
            timeout(HOUR * 3, stream.recv()).await.unwrap();
            start.elapsed()
        });
        assert!(waited < HOUR * 2);
    }
}
