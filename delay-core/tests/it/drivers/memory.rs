use std::hint::black_box;

use super::backend::*;
use crate::allocations::Meter;
use crate::support::*;

/// Far fewer than one allocation an operation, once `step` has warmed up.
#[track_caller]
fn assert_steady(mut step: impl FnMut(u64)) {
    (0..5_000).for_each(&mut step);
    let meter = Meter::start();
    (5_000..10_000).for_each(&mut step);
    assert!(meter.calls() < 10, "{} allocations", meter.calls());
}

#[test]
fn a_map_in_steady_state_does_not_allocate() {
    let mut map = DelayMap::new();
    assert_steady(|step| {
        let now = Time::ZERO + millis(step);
        map.schedule(step, now, millis(500), ());
        map.refresh(&(step / 2 * 2), now);
        while map.pop_due(now).is_some() {}
    });
}

#[test]
fn a_queue_in_steady_state_does_not_allocate() {
    let clock = ManualClock::new();
    let queue = DelayQueue::with_clock(&clock, None);
    assert_steady(|step| {
        queue.schedule(millis(500), step).unwrap();
        clock.advance(millis(1));
        assert!(step < 500 || queue.recv().is_ok());
    });
}

#[test]
fn scheduling_a_small_closure_does_not_allocate() {
    let executor = Executor::new();
    assert_steady(|step| {
        let (word, reference) = (step as usize, &HOUR);
        let (two, three) = ([word; 2], (word, word, reference));
        let handles = [
            executor.schedule(HOUR, move || _ = black_box(two)).unwrap(),
            executor
                .schedule(HOUR, move || _ = black_box(three))
                .unwrap(),
        ];
        assert!(handles.into_iter().all(|handle| executor.cancel(handle)));
    });
}

#[test]
fn an_executor_gives_its_buffers_back_when_it_goes_idle() {
    let clock = ManualClock::new();
    let executor = Executor::builder().max_threads(1).clock(&clock).build();
    let meter = Meter::start();
    for _ in 0..20_000 {
        executor
            .schedule(secs(1), || meter.include_this_thread())
            .unwrap();
    }
    assert!(meter.bytes_held() > 500_000);
    eventually(|| {
        clock.advance(secs(1));
        executor.stats().threads == 0
    });
    assert!(meter.bytes_held() < 4096, "{} bytes", meter.bytes_held());
}

#[test]
fn an_executor_with_no_thread_gives_its_buffers_back_too() {
    let executor = Executor::new();
    let meter = Meter::start();
    let schedule = |_| executor.schedule(NEVER, || ()).unwrap();
    let handles: Vec<_> = (0..20_000).map(schedule).collect();
    assert!(handles.into_iter().all(|handle| executor.cancel(handle)));
    assert!(meter.bytes_held() < 4096, "{} bytes", meter.bytes_held());
}

#[test]
fn a_map_that_has_reserved_does_not_grow_as_keys_come_and_go() {
    const KEYS: u64 = 7_000;
    let mut map = DelayMap::new();
    map.reserve(KEYS as usize);
    let mut churn = |keys: std::ops::Range<u64>| {
        for key in keys {
            map.cancel(&key.wrapping_sub(KEYS));
            map.schedule(key, Time::ZERO, HOUR, ());
        }
    };
    churn(0..KEYS);
    let meter = Meter::start();
    churn(KEYS..10 * KEYS);
    assert!(meter.bytes_held() < 50_000, "{} bytes", meter.bytes_held());
}

#[test]
fn emptying_a_queue_gives_its_memory_back_and_its_handles_stay_stale() {
    let ways: [fn(&DelayQueue<u32>); 2] = [DelayQueue::clear, |queue| drop(queue.drain())];
    for empty in ways {
        let (queue, meter) = (DelayQueue::new(), Meter::start());
        let first = queue.schedule_batch([(HOUR, 1); 5_000]).unwrap()[0];
        empty(&queue);
        assert!(meter.bytes_held() < 4096, "{} bytes", meter.bytes_held());
        queue.schedule(NOW, 2).unwrap();
        assert_eq!((queue.cancel(first), queue.recv().unwrap().item), (None, 2));
    }
}
