use std::sync::{Arc, Barrier, mpsc};
use std::time::Duration;

use delay_durable::{CancelOutcome, Error, List, Message, State, blocking};

use crate::support::*;

fn open(place: &Place) -> blocking::Queue {
    let client = blocking::open_with(&place.path, &place.options()).unwrap();
    client.queue("jobs").unwrap()
}

#[test]
fn the_blocking_form_serves_many_threads() {
    let place = Place::new();
    let queue = open(&place);
    std::thread::scope(|scope| {
        let consumer = scope.spawn(|| queue.receive(PATIENCE).unwrap().unwrap());
        let produce = |group: usize| {
            for message in numbered(20) {
                queue
                    .schedule(message.group(group.to_string()).after(HOUR))
                    .unwrap();
            }
        };
        std::thread::scope(|producers| {
            for group in 0..8 {
                producers.spawn(move || produce(group));
            }
        });
        queue.schedule(Message::new("now").key("k")).unwrap();
        let delivery = consumer.join().unwrap();
        assert_eq!(
            (&*delivery.payload, queue.cancel("k").unwrap()),
            (&b"now"[..], CancelOutcome::InFlight)
        );
        delivery.ack().unwrap();
    });
    assert_eq!(queue.cancel_group("3").unwrap().cancelled, 20);
    place.clock.advance(HOUR);
    let rest = queue.receive_many(1000, Duration::ZERO).unwrap();
    assert_eq!((rest.len(), queue.ack_many(&rest).unwrap()), (140, vec![]));
}

#[test]
fn handlers_block_together_and_shutdown_stores_their_results() {
    const HANDLERS: usize = 4;
    let place = Place::new();
    let queue = open(&place);
    queue.schedule_many(numbered(HANDLERS)).unwrap();
    let all_running = Arc::new(Barrier::new(HANDLERS + 1));
    let shutdown = {
        let all_running = all_running.clone();
        move || all_running.wait()
    };
    let inside = queue.clone();
    let worker = queue.worker().concurrency(HANDLERS).max_attempts(1);
    let handler = move |entry: delay_durable::Entry| {
        all_running.wait();
        match entry.json()? {
            0 => panic!("oh no"),
            1 => Err("declined".into()),
            _ => Ok(inside
                .schedule(Message::new("next").after(HOUR))
                .map(drop)?),
        }
    };
    worker.run_until(shutdown, handler).unwrap();

    let dead = queue.list(List::new(State::Dead)).unwrap().entries;
    let errors: Vec<_> = dead.into_iter().filter_map(|dead| dead.error).collect();
    assert_eq!(errors, ["the handler panicked: oh no", "declined"]);
    let stats = queue.stats().unwrap();
    assert_eq!((stats.waiting, stats.due, stats.in_flight), (2, 0, 0));
}

#[test]
fn a_worker_that_fails_does_not_wait_for_its_shutdown() {
    let place = Place::new();
    let (_stop, stopped) = mpsc::channel::<()>();
    let worker = open(&place).worker().lease(Duration::ZERO);
    let result = worker.run_until(move || stopped.recv(), |_| Ok(()));
    assert!(matches!(result, Err(Error::Invalid(_))), "{result:?}");
}
