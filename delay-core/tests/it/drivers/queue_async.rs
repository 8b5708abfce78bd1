use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use tokio::time::Instant;

use super::backend::*;
use crate::support::*;

fn queue(capacity: Option<usize>) -> (ManualClock, DelayQueue<usize>) {
    let clock = ManualClock::new();
    let queue = DelayQueue::with_clock(&clock, capacity);
    (clock, queue)
}

#[tokio::test(start_paused = true)]
async fn an_earlier_item_wakes_a_task_under_paused_time() {
    let (start, queue) = (Instant::now(), DelayQueue::new());
    queue.schedule(secs(10), 10).unwrap();
    let consumer = tokio::spawn({
        let queue = queue.clone();
        async move { queue.recv_async().await.unwrap().item }
    });
    tokio::task::yield_now().await;
    queue.schedule(start + millis(600), 600).unwrap();
    assert_eq!(
        (consumer.await.unwrap(), start.elapsed()),
        (600, millis(600))
    );
}

#[test]
fn a_dropped_consumer_passes_its_wakeup_on() {
    for count in [2, 30] {
        let (_, queue) = queue(None);
        let mut waiting: Vec<_> = (0..count)
            .map(|_| (FakeTask::new(), Box::pin(queue.recv_async())))
            .collect();
        assert!(
            waiting
                .iter_mut()
                .all(|(task, recv)| task.poll(recv).is_pending())
        );
        queue.schedule(NOW, 7).unwrap();
        while waiting.len() > 1 {
            let woken = waiting.iter().position(|(task, _)| task.wakeups() > 0);
            drop(waiting.remove(woken.expect("the wake-up was lost")));
        }
        let (task, recv) = &mut waiting[0];
        assert_eq!(task.wakeups(), 1);
        assert_eq!(task.poll(recv).map_ok(|due| due.item), Poll::Ready(Ok(7)));
    }
}

#[test]
fn a_dropped_producer_passes_its_wakeup_on() {
    let (_, queue) = queue(Some(1));
    queue.schedule(NOW, 0).unwrap();
    let mut waiting: Vec<_> = (0..30)
        .map(|item| (FakeTask::new(), Box::pin(queue.schedule_async(NOW, item))))
        .collect();
    assert!(
        waiting
            .iter_mut()
            .all(|(task, schedule)| task.poll(schedule).is_pending())
    );
    queue.recv().unwrap();
    while waiting.len() > 1 {
        let woken = waiting.iter().position(|(task, _)| task.wakeups() > 0);
        drop(waiting.remove(woken.expect("the wake-up was lost")));
    }
    let (task, schedule) = &mut waiting[0];
    assert_eq!(task.wakeups(), 1);
    assert!(matches!(task.poll(schedule), Poll::Ready(Ok(_))));
}

#[test]
fn a_future_that_is_held_but_not_polled_stalls_nobody() {
    let (clock, queue) = queue(None);
    queue.schedule_batch([(secs(1), 1), (secs(1), 1)]).unwrap();
    let (mut held, mut polled, task) = (
        Box::pin(queue.recv_async()),
        Box::pin(queue.recv_async()),
        FakeTask::new(),
    );
    assert!(FakeTask::new().poll(&mut held).is_pending() && task.poll(&mut polled).is_pending());
    let thread = background({
        let queue = queue.clone();
        move || queue.recv().unwrap().item
    });
    wait_for_sleepers(&clock, 3);
    clock.advance(secs(1));
    assert_eq!((next(&thread), task.wakeups()), (1, 1));
}

#[test]
fn only_a_change_that_matters_wakes_a_consumer_and_does_so_before_it_returns() {
    let (clock, queue) = queue(None);
    let handle = queue.schedule(HOUR, 1).unwrap();
    let (task, mut recv) = (FakeTask::new(), Box::pin(queue.recv_async()));
    assert!(task.poll(&mut recv).is_pending());
    for item in 0..1000 {
        clock.advance(millis(10));
        queue.schedule(HOUR, item).unwrap();
    }
    assert_eq!(task.wakeups(), 0);
    queue.reschedule(handle, NOW);
    assert_eq!(task.wakeups(), 1);
}

#[tokio::test(start_paused = true)]
async fn losing_a_select_loses_no_item() {
    let queue = DelayQueue::new();
    queue
        .schedule_batch((0..100).map(|item| (millis(item * 3), item)))
        .unwrap();
    queue.close();
    let mut batch = Vec::new();
    loop {
        tokio::select! {
            received = queue.recv_batch_async(&mut batch, 4) => if received.is_err() { break },
            () = tokio::time::sleep(millis(1)) => {}
        }
    }
    assert!(batch.iter().map(|due| due.item).eq(0..100));
}

#[tokio::test]
async fn a_backlog_does_not_starve_other_tasks() {
    let queue = DelayQueue::new();
    queue.schedule_batch([(NOW, ()); 1000]).unwrap();
    let other = tokio::spawn(async {});
    while !other.is_finished() {
        assert!(!queue.is_empty(), "the consumer never yielded");
        queue.recv_async().await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn threads_and_tasks_share_one_bounded_queue() {
    let queue = KeyedDelayQueue::bounded(16);
    let thread = background({
        let queue = queue.clone();
        move || queue.iter().map(|due| due.item.0).collect::<Vec<u64>>()
    });
    let tasks = [(); 20].map(|()| {
        let queue = queue.clone();
        tokio::spawn(async move {
            let mut keys = Vec::new();
            while let Ok(due) = queue.recv_async().await {
                assert!(due.deadline <= std::time::Instant::now());
                keys.push(due.item.0);
            }
            keys
        })
    });
    for key in 0..1000 {
        queue
            .schedule_async(key, millis(key % 2), ())
            .await
            .unwrap();
    }
    queue.close();
    let mut keys = next(&thread);
    for task in tasks {
        keys.extend(task.await.unwrap());
    }
    keys.sort();
    assert!(keys.into_iter().eq(0..1000));
}

#[test]
fn a_future_that_was_woken_but_not_polled_stalls_nobody() {
    let (_, queue) = queue(None);
    let (mut held, mut polled) = (Box::pin(queue.recv_async()), Box::pin(queue.recv_async()));
    assert!(FakeTask::new().poll(&mut held).is_pending());
    queue.cancel(queue.schedule(NOW, 1).unwrap());
    let task = FakeTask::new();
    assert!(task.poll(&mut polled).is_pending());
    queue.schedule(NOW, 2).unwrap();
    assert_eq!(task.wakeups(), 1);
}

#[test]
fn the_drop_of_a_waker_may_use_the_queue() {
    struct Task(DelayQueue<usize>, crossbeam_channel::Sender<usize>);
    impl Wake for Task {
        fn wake(self: Arc<Self>) {
            panic!("nothing is due");
        }
    }
    impl Drop for Task {
        fn drop(&mut self) {
            self.1.send(self.0.len()).unwrap();
        }
    }

    let (dropped, drops) = crossbeam_channel::unbounded();
    background(move || {
        let queue = DelayQueue::new();
        let mut recv = Box::pin(queue.recv_async());
        // The first waker is replaced, and the second leaves with the future.
        for _ in 0..2 {
            let waker = Waker::from(Arc::new(Task(queue.clone(), dropped.clone())));
            assert!(
                recv.as_mut()
                    .poll(&mut Context::from_waker(&waker))
                    .is_pending()
            );
        }
    });
    assert_eq!([next(&drops), next(&drops)], [0, 0]);
}
