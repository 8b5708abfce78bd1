use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;

use super::backend::*;
use crate::support::*;

fn queue<T>() -> (ManualClock, DelayQueue<T>) {
    let clock = ManualClock::new();
    let queue = DelayQueue::with_clock(&clock, None);
    (clock, queue)
}

/// Starts consumers that each receive once, and returns when all are asleep.
fn consumers(
    clock: &ManualClock,
    queue: &DelayQueue<u32>,
    count: usize,
) -> Vec<Receiver<Option<u32>>> {
    let start = |queue: DelayQueue<u32>| background(move || queue.recv().ok().map(|due| due.item));
    let consumers = (0..count).map(|_| start(queue.clone())).collect();
    wait_for_sleepers(clock, count);
    consumers
}

fn results(consumers: &[Receiver<Option<u32>>]) -> Vec<Option<u32>> {
    let mut results: Vec<_> = consumers.iter().map(next).collect();
    results.sort();
    results
}

#[test]
fn an_item_is_due_at_its_nanosecond() {
    let (clock, queue) = queue();
    let deadline = clock.now() + secs(1);
    let handle = queue.schedule(secs(1), 'a').unwrap();
    assert_eq!(
        (queue.peek(), queue.deadline(handle)),
        (Some((handle, deadline)), Some(deadline))
    );
    clock.advance(secs(1) - Duration::from_nanos(1));
    assert_eq!(queue.try_recv(), Err(TryRecvError::Empty));
    clock.advance(Duration::from_nanos(1));
    assert_eq!(
        queue.try_recv(),
        Ok(Delivery {
            item: 'a',
            deadline,
            handle
        })
    );
    assert_eq!(
        (queue.cancel(handle), queue.reschedule(handle, NOW)),
        (None, false)
    );
}

#[test]
fn instants_from_before_the_queue_are_due_at_once_and_in_order() {
    let (earlier, later) = (Instant::now() - secs(2), Instant::now() - secs(1));
    let queue = DelayQueue::new();
    queue.schedule(later, ()).unwrap();
    queue.schedule(earlier, ()).unwrap();
    assert_eq!(queue.try_recv().unwrap().deadline, earlier);
    assert_eq!(queue.try_recv().unwrap().deadline, later);
}

#[test]
fn never_does_not_come() {
    let (clock, queue) = queue();
    let handle = queue.schedule(NEVER, ()).unwrap();
    assert!(queue.reschedule(handle, queue.deadline(handle).unwrap()));
    clock.advance(Duration::MAX);
    assert_eq!(queue.try_recv(), Err(TryRecvError::Empty));
}

#[test]
fn an_earlier_item_wakes_a_sleeping_consumer() {
    let (clock, queue) = queue();
    queue.schedule(secs(10), 10).unwrap();
    let consumers = consumers(&clock, &queue, 1);
    queue.schedule(millis(600), 600).unwrap();
    clock.advance(millis(600));
    assert_eq!(results(&consumers), [Some(600)]);
}

#[test]
fn rescheduling_into_the_past_wakes_a_consumer_for_each_item() {
    let (clock, queue) = queue();
    let handles = queue
        .schedule_batch([(HOUR, 1), (HOUR, 2), (NEVER, 3)])
        .unwrap();
    let consumers = consumers(&clock, &queue, 3);
    for handle in handles {
        assert!(queue.reschedule(handle, clock.now() - secs(1)));
    }
    assert_eq!(results(&consumers), [Some(1), Some(2), Some(3)]);
}

#[test]
fn the_next_item_arrives_after_the_head_is_cancelled() {
    let (clock, queue) = queue();
    let handles = queue.schedule_batch([(secs(1), 1), (secs(2), 2)]).unwrap();
    let consumers = consumers(&clock, &queue, 1);
    assert_eq!(queue.cancel(handles[0]), Some(1));
    clock.advance(secs(2));
    assert_eq!(results(&consumers), [Some(2)]);
}

#[test]
fn an_emptied_queue_keeps_its_consumers_waiting() {
    let (clock, queue) = queue();
    queue.schedule(secs(1), 1).unwrap();
    let consumers = consumers(&clock, &queue, 1);
    queue.clear();
    clock.advance(secs(1));
    wait_for_sleepers(&clock, 1);
    queue.schedule(NOW, 2).unwrap();
    assert_eq!(results(&consumers), [Some(2)]);
}

#[test]
fn closing_delivers_what_is_pending_and_then_wakes_everyone() {
    let (clock, queue) = queue();
    queue.schedule_batch([(secs(1), 1), (NEVER, 2)]).unwrap();
    let consumers = consumers(&clock, &queue, 3);
    queue.close();
    assert_eq!(queue.schedule(NOW, 3), Err(ScheduleError::Closed(3)));
    assert_eq!(queue.try_recv(), Err(TryRecvError::Empty));
    clock.advance(secs(1));
    assert_eq!(results(&consumers), [None, None, Some(1)]);
    assert_eq!(queue.try_recv(), Err(TryRecvError::Closed));
    assert_eq!(queue.recv_timeout(HOUR), Err(RecvTimeoutError::Closed));
    assert_eq!(queue.drain()[0].item, 2);
}

#[test]
fn losing_its_last_deadline_ends_a_closed_queue_for_everyone() {
    let removals: [fn(&DelayQueue<u32>, Handle); 4] = [
        |queue, handle| assert_eq!(queue.cancel(handle), Some(1)),
        |queue, handle| assert!(queue.reschedule(handle, NEVER)),
        |queue, _| assert_eq!(queue.drain().len(), 1),
        |queue, _| queue.clear(),
    ];
    for remove in removals {
        let (clock, queue) = queue();
        let handle = queue.schedule(HOUR, 1).unwrap();
        queue.close();
        let consumers = consumers(&clock, &queue, 2);
        remove(&queue, handle);
        assert_eq!(results(&consumers), [None, None]);
    }
}

#[test]
fn a_consumer_that_times_out_passes_the_watch_on() {
    let (clock, queue) = queue();
    queue.schedule(secs(10), 1).unwrap();
    let [first, second] = [secs(1), NEVER].map(|timeout| {
        let (queue, asleep) = (queue.clone(), clock.sleepers());
        let consumer = background(move || queue.recv_timeout(timeout).map(|due| due.item));
        wait_for_sleepers(&clock, asleep + 1);
        consumer
    });
    clock.advance(secs(1));
    assert_eq!(next(&first), Err(RecvTimeoutError::Timeout));
    clock.advance(secs(9));
    assert_eq!(next(&second), Ok(1));
}

#[test]
fn a_batch_takes_what_is_due_up_to_its_limit() {
    let (clock, queue) = queue();
    queue
        .schedule_batch((1..=5).map(|item| (secs(item), item)))
        .unwrap();
    let mut batch = Vec::new();
    assert_eq!(
        queue.try_recv_batch(&mut batch, 9),
        Err(TryRecvError::Empty)
    );
    assert_eq!(queue.recv_batch(&mut batch, 0), Ok(0));
    clock.advance(secs(3));
    assert_eq!(queue.recv_batch(&mut batch, 2), Ok(2));
    assert_eq!(queue.recv_batch(&mut batch, 9), Ok(1));
    queue.close();
    clock.advance(secs(3));
    assert_eq!(queue.try_recv_batch(&mut batch, 9), Ok(2));
    assert_eq!(queue.recv_batch(&mut batch, 9), Err(RecvError));
    assert!(batch.iter().map(|due| due.item).eq(1..=5));
}

#[test]
fn user_code_may_use_the_queue_from_a_batch_iterator_or_a_drop() {
    let queue = DelayQueue::new();
    let item = || {
        let queue: DelayQueue<Box<dyn Send>> = queue.clone();
        assert!(queue.is_empty());
        (
            HOUR,
            Box::new(OnDrop(move || queue.close())) as Box<dyn Send>,
        )
    };
    queue.schedule_batch(std::iter::once_with(item)).unwrap();
    queue.clear();
    assert!(queue.is_closed());
}

#[test]
fn on_the_real_clock_each_item_is_cancelled_or_delivered_once_and_never_early() {
    const EACH: u64 = 5_000;
    let queue = DelayQueue::new();
    let consume = |queue: DelayQueue<(u64, Instant)>| {
        let check = |due: Delivery<(u64, Instant)>| {
            assert!(due.item.1 <= due.deadline && due.deadline <= Instant::now());
            due.item.0
        };
        background(move || queue.iter().map(check).collect::<Vec<_>>())
    };
    let produce = |queue: DelayQueue<(u64, Instant)>, first: u64| {
        let cancelled = move |id| {
            let delay = Duration::from_micros(id % 2_000);
            let handle = queue.schedule(delay, (id, Instant::now() + delay)).unwrap();
            (id % 3 == 0)
                .then(|| queue.cancel(handle))?
                .map(|(id, _)| id)
        };
        background(move || {
            (first..first + EACH)
                .filter_map(cancelled)
                .collect::<Vec<_>>()
        })
    };
    let consumers = [(); 3].map(|()| consume(queue.clone()));
    let producers = [0, 1, 2, 3].map(|index| produce(queue.clone(), index * EACH));
    let mut ids: Vec<u64> = producers.iter().flat_map(next).collect();
    queue.close();
    ids.extend(consumers.iter().flat_map(next));
    ids.sort();
    assert!(ids.into_iter().eq(0..4 * EACH));
}

#[cfg(target_os = "linux")]
#[test]
fn a_waiting_thread_does_not_poll() {
    let queue = DelayQueue::new();
    queue.schedule(HOUR, ()).unwrap();
    // The least of a few tries, as a page fault or the allocator's lock can also put it to sleep.
    let sleeps = (0..3).map(|_| {
        let before = sleeps_of_this_thread();
        assert_eq!(
            queue.recv_timeout(millis(60)),
            Err(RecvTimeoutError::Timeout)
        );
        sleeps_of_this_thread() - before
    });
    assert!(sleeps.min() <= Some(2));
}

#[test]
fn errors_are_debug_whatever_the_item() {
    struct Opaque;
    let queue = DelayQueue::new();
    queue.close();
    let error = queue.schedule(NOW, Opaque).unwrap_err();
    assert_eq!(
        format!("{error:?}: {error}"),
        "Closed(..): the queue is closed"
    );
}
