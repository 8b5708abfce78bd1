//! Blocking queues: some threads schedule every item, and one receives them one by one.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use delay_queue::Delay;

use super::probe::Probe;

pub(super) fn ours<const PRODUCERS: usize>(probe: &'static Probe, capacity: usize) -> Result<()> {
    let queue = delay_wheel::DelayQueue::new();
    queue.reserve(capacity);
    exchange(
        probe,
        PRODUCERS,
        queue,
        |queue, delay, item| {
            _ = queue
                .schedule(delay, item)
                .expect("the queue is open and unbounded")
        },
        |queue| queue.recv().expect("the queue is open").item,
    )
}

pub(super) fn delay_queue<const PRODUCERS: usize>(
    probe: &'static Probe,
    capacity: usize,
) -> Result<()> {
    exchange(
        probe,
        PRODUCERS,
        delay_queue::DelayQueue::with_capacity(capacity),
        |queue, delay, item| queue.push(Delay::for_duration(item, delay)),
        |queue| queue.pop().value,
    )
}

fn exchange<Q: Clone + Send + 'static>(
    probe: &'static Probe,
    producers: usize,
    queue: Q,
    schedule: impl Fn(&mut Q, Duration, usize) + Copy + Send,
    receive: impl Fn(&mut Q) -> usize + Send + 'static,
) -> Result<()> {
    // Not scoped: if an item is lost, this thread never ends.
    let mut receiver = queue.clone();
    let consumer = thread::spawn(move || {
        (0..probe.items()).for_each(|_| probe.deliver(receive(&mut receiver)))
    });
    thread::scope(|scope| {
        for producer in 0..producers {
            let mut queue = queue.clone();
            let share = |producer| probe.items() * producer / producers;
            let items = share(producer)..share(producer + 1);
            scope.spawn(move || {
                items.for_each(|item| schedule(&mut queue, probe.start(item), item))
            });
        }
    });
    probe.wait()?;
    consumer
        .join()
        .expect("the consumer has received everything");
    Ok(())
}
