use super::backend::*;
use crate::support::*;

fn full_queue(capacity: u32) -> (ManualClock, DelayQueue<u32>, Vec<Handle>) {
    let clock = ManualClock::new();
    let queue = DelayQueue::with_clock(&clock, Some(capacity as usize));
    let handles = queue
        .schedule_batch((0..capacity).map(|item| (NOW, item)))
        .unwrap();
    (clock, queue, handles)
}

#[test]
fn taking_and_cancelling_both_make_room() {
    let (_, queue, handles) = full_queue(11);
    assert_eq!(queue.recv().unwrap().item, 0);
    assert_eq!(
        handles
            .iter()
            .filter_map(|&handle| queue.cancel(handle))
            .count(),
        10
    );
    for item in 1..=11 {
        queue.schedule(HOUR, item).unwrap();
    }
    assert_eq!(queue.schedule(HOUR, 12), Err(ScheduleError::Full(12)));
}

#[test]
fn a_batch_that_does_not_fit_is_handed_back_whole() {
    let (_, queue, _) = full_queue(2);
    queue.recv().unwrap();
    let batch = vec![(HOUR, 7), (HOUR, 8)];
    assert_eq!(
        queue.schedule_batch(batch.clone()),
        Err(ScheduleError::Full(batch))
    );
    assert_eq!(queue.len(), 1);
}

#[test]
fn every_way_of_making_room_wakes_the_waiting_producers() {
    type Removal = fn(&DelayQueue<u32>, &[Handle]);
    let removals: [Removal; 4] = [
        |queue, handles| assert!(handles.iter().all(|&handle| queue.cancel(handle).is_some())),
        |queue, _| assert_eq!(queue.iter().take(3).count(), 3),
        |queue, _| assert_eq!(queue.recv_batch(&mut Vec::new(), 3), Ok(3)),
        |queue, _| queue.clear(),
    ];
    for remove in removals {
        let (clock, queue, handles) = full_queue(3);
        let producers = [(); 3].map(|()| {
            let queue = queue.clone();
            background(move || queue.schedule_wait(HOUR, 9))
        });
        wait_for_sleepers(&clock, 3);
        remove(&queue, &handles);
        assert!(producers.iter().all(|producer| next(producer).is_ok()));
        assert_eq!(queue.len(), 3);
    }
}

#[test]
fn a_waiting_producer_gets_its_item_back_on_timeout_or_close() {
    let (clock, queue, _) = full_queue(1);
    let [impatient, patient] = [secs(1), NEVER].map(|timeout| {
        let queue = queue.clone();
        background(move || queue.schedule_timeout(NOW, 9, timeout))
    });
    wait_for_sleepers(&clock, 2);
    clock.advance(secs(1));
    assert_eq!(next(&impatient), Err(ScheduleError::Full(9)));
    queue.close();
    assert_eq!(next(&patient), Err(ScheduleError::Closed(9)));
}

#[test]
fn many_producers_pass_through_one_place() {
    let queue = DelayQueue::bounded(1);
    for _ in 0..4 {
        let queue = queue.clone();
        background(move || (1..=250).try_for_each(|item| queue.schedule_wait(NOW, item).map(drop)));
    }
    let sum: u32 = (0..1000)
        .map(|_| queue.recv_timeout(PATIENCE).unwrap().item)
        .sum();
    assert_eq!(sum, 4 * 125 * 251);
}

#[test]
#[should_panic = "capacity must be at least 1"]
fn a_capacity_of_zero_is_refused() {
    DelayQueue::<()>::bounded(0);
}
