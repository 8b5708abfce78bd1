//! Many tasks on one queue, some of which keep their futures without polling them.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use tokio::runtime::{Builder, Handle as Runtime};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::backend::*;
use crate::support::*;

/// Polls `count` futures once each, and never again.
fn hold<F: Future>(count: usize, make: impl Fn() -> F) -> Vec<Pin<Box<F>>> {
    let mut held: Vec<_> = (0..count).map(|_| Box::pin(make())).collect();
    let task = FakeTask::new();
    assert!(held.iter_mut().all(|future| task.poll(future).is_pending()));
    held
}

/// Under paused time, returns once every other task is idle.
async fn settle() {
    sleep(millis(1)).await;
}

#[tokio::test(start_paused = true)]
async fn held_receives_delay_no_item() {
    for (count, delay) in [1, 4, 5, 100]
        .into_iter()
        .flat_map(|count| [(count, NOW), (count, HOUR)])
    {
        let queue = DelayQueue::new();
        let _held = hold(count, || queue.recv_async());
        let consumer = tokio::spawn({
            let queue = queue.clone();
            async move { queue.recv_async().await }
        });
        settle().await;
        let start = Instant::now();
        queue.schedule(delay, ()).unwrap();
        let received = timeout(HOUR * 2, consumer).await.expect("stalled");
        assert!(received.unwrap().is_ok() && start.elapsed() == delay);
    }
}

#[tokio::test(start_paused = true)]
async fn held_schedules_keep_no_producer_from_room() {
    let queue = DelayQueue::bounded(1);
    queue.schedule(NOW, 0).unwrap();
    let _held = hold(100, || queue.schedule_async(NOW, 1));
    let producer = tokio::spawn({
        let queue = queue.clone();
        async move { queue.schedule_async(NOW, 2).await }
    });
    settle().await;
    queue.try_recv().unwrap();
    assert!(timeout(HOUR, producer).await.expect("stalled").is_ok());
    assert_eq!(queue.try_recv().unwrap().item, 2);
}

#[test]
fn held_receives_stall_nobody_outside_a_runtime() {
    let queue = DelayQueue::new();
    let _held = hold(100, || queue.recv_async());
    let (task, mut recv) = (FakeTask::new(), Box::pin(queue.recv_async()));
    assert!(task.poll(&mut recv).is_pending());
    queue.schedule(NOW, ()).unwrap();
    assert_eq!(task.wakeups(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_item_wakes_few_of_many_tasks_and_closing_leaves_none() {
    let (queue, polls) = (DelayQueue::new(), Arc::new(AtomicUsize::new(0)));
    for _ in 0..500 {
        let (queue, polls) = (queue.clone(), Arc::clone(&polls));
        let mut consume = Box::pin(async move { while queue.recv_async().await.is_ok() {} });
        tokio::spawn(poll_fn(move |cx| {
            polls.fetch_add(1, SeqCst);
            consume.as_mut().poll(cx)
        }));
    }
    settle().await;
    polls.store(0, SeqCst);
    for item in 0..100 {
        queue.schedule(secs(item % 2), item).unwrap();
        sleep(secs(2)).await;
        assert!(queue.is_empty());
    }
    assert!(polls.load(SeqCst) < 300, "{polls:?} polls");
    queue.close();
    settle().await;
    assert_eq!(Runtime::current().metrics().num_alive_tasks(), 0);
}

#[tokio::test(start_paused = true)]
async fn waiting_producers_get_room_in_turn() {
    let queue = DelayQueue::bounded(1);
    for item in 0..50 {
        let queue = queue.clone();
        tokio::spawn(async move { queue.schedule_async(NOW, item).await });
    }
    for item in 0..50 {
        settle().await;
        assert_eq!(queue.try_recv().unwrap().item, item);
    }
}

#[test]
fn a_receive_can_move_from_a_runtime_that_is_idle_or_gone() {
    let runtime = || {
        let mut builder = Builder::new_current_thread();
        builder.enable_time().start_paused(true).build().unwrap()
    };
    for is_gone in [false, true] {
        let (queue, first) = (DelayQueue::new(), runtime());
        let mut held = first.block_on(async { hold(20, || queue.recv_async()) });
        let _idle = (!is_gone).then_some(first);
        runtime().block_on(async {
            let (task, mut recv) = (FakeTask::new(), held.pop().unwrap());
            assert!(task.poll(&mut recv).is_pending());
            queue.schedule(HOUR, ()).unwrap();
            sleep(HOUR).await;
            assert!(task.wakeups() > 0 && task.poll(&mut recv).is_ready());
        });
    }
}

#[test]
fn the_end_of_their_runtime_wakes_the_tasks_that_relied_on_it() {
    let (queue, runtime) = (
        DelayQueue::new(),
        Builder::new_current_thread().build().unwrap(),
    );
    let (task, mut recv) = (FakeTask::new(), Box::pin(queue.recv_async()));
    let _held = runtime.block_on(async {
        let held = hold(20, || queue.recv_async());
        assert!(task.poll(&mut recv).is_pending());
        held
    });
    drop(runtime);
    queue.schedule(NOW, ()).unwrap();
    assert_eq!(task.wakeups(), 1);
}

#[test]
fn a_receive_does_not_spin_on_a_runtime_that_has_shut_down() {
    let gone = Builder::new_current_thread()
        .build()
        .unwrap()
        .handle()
        .clone();
    let (_entered, queue) = (gone.enter(), DelayQueue::new());
    let _held = hold(20, || queue.recv_async());
    let (task, mut recv) = (FakeTask::new(), Box::pin(queue.recv_async()));
    assert!((0..10).all(|_| task.poll(&mut recv).is_pending()));
    assert_eq!(task.wakeups(), 1);
    queue.schedule(NOW, ()).unwrap();
    assert_eq!(task.wakeups(), 2);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn dropped_and_held_receives_lose_nothing_across_threads() {
    let queue = DelayQueue::bounded(2);
    let (mut producers, mut consumers) = (JoinSet::new(), JoinSet::new());
    for id in 0..20 {
        let own = queue.clone();
        producers.spawn(async move {
            for step in 0..50 {
                own.schedule_async(millis(step / 49), 1).await.unwrap();
            }
        });
        let own = queue.clone();
        consumers.spawn(async move {
            let (mut given_up, mut sum) = (Vec::new(), 0);
            loop {
                let mut recv = Box::pin(own.recv_async());
                tokio::select! {
                    biased;
                    due = &mut recv => match due {
                        Ok(due) => sum += due.item,
                        Err(RecvError) => return sum,
                    },
                    () = tokio::task::yield_now(), if given_up.len() < id * 5 => {
                        given_up.push((id % 2 == 0).then_some(recv));
                    }
                }
            }
        });
    }
    let patiently = timeout(PATIENCE, async {
        producers.join_all().await;
        queue.close();
        consumers.join_all().await.into_iter().sum::<u32>()
    });
    assert_eq!(patiently.await, Ok(1000));
}
