use crossbeam_channel::{RecvTimeoutError::Disconnected, select};

use super::backend::*;
use crate::support::*;

#[test]
fn the_signal_is_ready_when_an_item_is_due_and_leaves_it_in_the_queue() {
    let clock = ManualClock::new();
    let queue = DelayQueue::with_clock(&clock, None);
    // Enough that a wheel keeps them in buckets.
    let handles = queue
        .schedule_batch((0..1000).map(|item| (secs(5) + millis(item), item)))
        .unwrap();
    let due = queue.due_signal().unwrap();
    clock.advance(millis(4999));
    wait_for_sleepers(&clock, 1);
    assert!(due.try_recv().is_err());
    clock.advance(millis(1));
    select! {
        recv(due) -> signal => signal.unwrap(),
        default(PATIENCE) => panic!("no signal"),
    }
    assert_eq!(queue.cancel(handles[0]), Some(0));
}

#[test]
fn the_signal_disconnects_when_a_closed_queue_is_done() {
    let queue = DelayQueue::new();
    queue.schedule(millis(1), 1).unwrap();
    queue.close();
    let due = queue.due_signal().unwrap();
    let mut items = Vec::new();
    while due.recv_timeout(PATIENCE) != Err(Disconnected) {
        items.extend(queue.try_recv().map(|due| due.item));
    }
    assert_eq!(items, [1]);
}

#[test]
fn dropping_the_signal_ends_its_thread_and_frees_the_queue() {
    for delay in [NOW, HOUR] {
        let (item, freed) = crossbeam_channel::bounded::<()>(0);
        let queue = DelayQueue::new();
        queue.schedule(delay, item).unwrap();
        drop((queue.due_signal().unwrap(), queue));
        assert_eq!(freed.recv_timeout(PATIENCE), Err(Disconnected));
    }
}

#[test]
fn an_unread_signal_does_not_hold_up_a_consumer() {
    let clock = ManualClock::new();
    let queue = DelayQueue::with_clock(&clock, None);
    queue.schedule(secs(1), 1).unwrap();
    let _unread = queue.due_signal().unwrap();
    wait_for_sleepers(&clock, 1);
    let consumer = background(move || queue.recv().unwrap().item);
    wait_for_sleepers(&clock, 2);
    clock.advance(secs(1));
    assert_eq!(next(&consumer), 1);
}
