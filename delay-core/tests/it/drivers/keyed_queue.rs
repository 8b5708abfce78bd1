use std::hash::{Hash, Hasher};

use super::backend::*;
use crate::support::*;

#[test]
fn a_refreshed_key_is_delivered_once_after_the_last_refresh() {
    let clock = ManualClock::new();
    let (start, queue) = (clock.now(), KeyedDelayQueue::with_clock(&clock, None));
    queue.schedule("by delay".to_owned(), secs(5), 1).unwrap();
    queue
        .schedule("by instant".to_owned(), start + secs(5), 2)
        .unwrap();
    for _ in 0..5 {
        clock.advance(secs(1));
        assert!(queue.refresh("by delay") && queue.refresh("by instant"));
    }
    assert_eq!(queue.deadline("by instant"), Some(start + secs(10)));
    assert_eq!(queue.cancel("by instant"), Some(2));
    clock.advance(secs(5));
    let due = queue.try_recv().unwrap();
    assert_eq!(
        (due.item, due.deadline),
        (("by delay".to_owned(), 1), start + secs(10))
    );
    assert!(queue.is_empty() && !queue.refresh("by delay") && !queue.contains_key("by delay"));
}

#[test]
fn a_pending_key_needs_no_room() {
    let queue = KeyedDelayQueue::bounded(1);
    assert_eq!(queue.schedule('a', HOUR, 1), Ok(Scheduled::New));
    assert_eq!(
        queue.schedule_wait('a', HOUR, 2),
        Ok(Scheduled::Replaced(1))
    );
    assert_eq!(
        queue.schedule_if_absent('a', NOW, 3),
        Ok(Scheduled::Kept(3))
    );
    assert_eq!(
        queue.schedule_timeout('b', NOW, 4, NOW),
        Err(ScheduleError::Full(('b', 4)))
    );
    queue.close();
    assert_eq!(
        queue.schedule('a', NOW, 5),
        Err(ScheduleError::Closed(('a', 5)))
    );
    assert_eq!(
        (queue.get(&'a'), queue.try_recv()),
        (Some(2), Err(TryRecvError::Empty))
    );
}

#[test]
fn every_way_of_bringing_a_key_forward_wakes_a_consumer() {
    type Change = fn(&KeyedDelayQueue<char, ()>) -> bool;
    let changes: [Change; 3] = [
        |queue| queue.schedule('a', secs(1), ()).is_ok(),
        |queue| queue.reschedule(&'a', secs(1)),
        |queue| queue.refresh(&'a'),
    ];
    for change in changes {
        let clock = ManualClock::new();
        let queue = KeyedDelayQueue::with_clock(&clock, None);
        queue.schedule('a', secs(1), ()).unwrap();
        queue.reschedule(&'a', HOUR);
        let consumer = background({
            let queue = queue.clone();
            move || queue.recv().unwrap().item
        });
        wait_for_sleepers(&clock, 1);
        assert!(change(&queue));
        clock.advance(secs(1));
        assert_eq!(next(&consumer), ('a', ()));
    }
}

#[test]
fn cancelling_a_key_wakes_a_waiting_producer() {
    let clock = ManualClock::new();
    let queue = KeyedDelayQueue::with_clock(&clock, Some(1));
    queue.schedule('a', HOUR, ()).unwrap();
    let producer = background({
        let queue = queue.clone();
        move || queue.schedule_wait('b', HOUR, ())
    });
    wait_for_sleepers(&clock, 1);
    queue.cancel(&'a').unwrap();
    assert_eq!(next(&producer), Ok(Scheduled::New));
}

#[test]
fn a_key_that_panics_under_the_lock_leaves_the_queue_whole() {
    #[derive(Debug, PartialEq, Eq)]
    struct Key(bool);
    impl std::hash::Hash for Key {
        fn hash<H: std::hash::Hasher>(&self, _: &mut H) {
            assert!(self.0, "expected");
        }
    }
    let queue = KeyedDelayQueue::new();
    queue.schedule(Key(true), NOW, 1).unwrap();
    std::thread::scope(|scope| scope.spawn(|| queue.schedule(Key(false), NOW, 2)).join())
        .unwrap_err();
    let drained = background(move || queue.drain());
    assert!(
        next(&drained)
            .into_iter()
            .map(|due| due.item)
            .eq([(Key(true), 1)])
    );
}

#[test]
fn a_producer_stops_waiting_for_room_when_another_schedules_its_key() {
    let clock = ManualClock::new();
    let queue = KeyedDelayQueue::with_clock(&clock, Some(1));
    queue.schedule('a', HOUR, ()).unwrap();
    let mut sleepers = 0;
    let [first, other, second] = ['b', 'c', 'b'].map(|key| {
        let queue = queue.clone();
        let producer = background(move || queue.schedule_wait(key, HOUR, ()));
        sleepers += 1;
        wait_for_sleepers(&clock, sleepers);
        producer
    });
    queue.cancel(&'a');
    assert_eq!(next(&first), Ok(Scheduled::New));
    assert_eq!(next(&second), Ok(Scheduled::Replaced(())));
    queue.close();
    assert_eq!(next(&other), Err(ScheduleError::Closed(('c', ()))));
}

/// Equal to every other, and closes a queue when it is dropped.
struct ClosingKey(Option<KeyedDelayQueue<ClosingKey, ()>>);

impl PartialEq for ClosingKey {
    fn eq(&self, _: &ClosingKey) -> bool {
        true
    }
}

impl Eq for ClosingKey {}

impl Hash for ClosingKey {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl Drop for ClosingKey {
    fn drop(&mut self) {
        self.0.iter().for_each(|queue| queue.close());
    }
}

#[test]
fn the_drop_of_a_key_that_was_already_pending_may_use_the_queue() {
    type Offer = fn(&KeyedDelayQueue<ClosingKey, ()>, ClosingKey) -> bool;
    let offers: &[Offer] = &[
        |queue, key| queue.schedule(key, HOUR, ()).is_ok(),
        |queue, key| queue.schedule_if_absent(key, HOUR, ()).is_ok(),
        |queue, key| queue.schedule_wait(key, HOUR, ()).is_ok(),
        #[cfg(feature = "tokio")]
        |queue, key| {
            let mut schedule = Box::pin(queue.schedule_async(key, HOUR, ()));
            FakeTask::new().poll(&mut schedule).is_ready()
        },
    ];
    for &offer in offers {
        let queue = KeyedDelayQueue::new();
        queue.schedule(ClosingKey(None), HOUR, ()).unwrap();
        let closed =
            background(move || offer(&queue, ClosingKey(Some(queue.clone()))) && queue.is_closed());
        assert!(next(&closed));
    }
}

#[test]
fn the_producers_of_one_key_all_go_on_after_a_clear() {
    let clock = ManualClock::new();
    let queue = KeyedDelayQueue::with_clock(&clock, Some(1));
    queue.schedule("old", HOUR, ()).unwrap();
    let producers = [(); 3].map(|()| {
        let queue = queue.clone();
        background(move || queue.schedule_wait("new", HOUR, ()))
    });
    wait_for_sleepers(&clock, 3);
    queue.clear();
    assert!(producers.iter().all(|producer| next(producer).is_ok()));
}
