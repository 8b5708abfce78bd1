use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use std::task::Poll;
use std::time::{Duration, Instant};

use crossbeam_channel::unbounded;

use super::backend::*;
use crate::support::*;

#[test]
fn an_earlier_task_wakes_the_sleeping_worker() {
    let clock = ManualClock::new();
    let (start, executor) = (clock.now(), Executor::builder().clock(&clock).build());
    let (ran, runs) = unbounded();
    let [late, _] = [secs(10), millis(600)].map(|delay| {
        let (ran, seen) = (ran.clone(), clock.clone());
        let handle = executor.schedule(delay, move || ran.send(seen.now() - start).unwrap());
        wait_for_sleepers(&clock, 1);
        handle.unwrap()
    });
    clock.advance(millis(600));
    assert_eq!(next(&runs), millis(600));
    assert!(executor.reschedule(late, start));
    assert_eq!(next(&runs), millis(600));
    assert!(!executor.cancel(late) && !executor.reschedule(late, NOW));
}

#[test]
fn each_task_is_either_cancelled_or_run_and_never_early() {
    const TASKS: usize = 100_000;
    let outcomes: Arc<[AtomicU8]> = (0..TASKS).map(|_| AtomicU8::new(0)).collect();
    let executor = Executor::builder().max_threads(3).build();
    let mut handles = Vec::new();
    for id in 0..TASKS {
        let (outcome, deadline) = (
            Arc::clone(&outcomes),
            Instant::now() + Duration::from_micros(id as u64 % 200),
        );
        let task = move || {
            assert!(Instant::now() >= deadline);
            if id % 1000 == 1 {
                std::thread::sleep(millis(2));
            }
            outcome[id].fetch_add(1, SeqCst);
        };
        handles.push(executor.schedule(deadline, task).unwrap());
        let rival = id - id % 64 / 2;
        if id % 2 == 0 && executor.cancel(handles[rival]) {
            outcomes[rival].fetch_add(1, SeqCst);
        }
    }
    assert!(executor.shutdown().join_timeout(PATIENCE));
    assert!(outcomes.iter().all(|outcome| outcome.load(SeqCst) == 1));
}

#[test]
fn a_due_task_that_waits_for_a_thread_can_be_cancelled() {
    let executor = Executor::builder().max_threads(1).build();
    let (release, released) = unbounded::<()>();
    executor.schedule(NOW, move || _ = released.recv()).unwrap();
    let waiting = executor.schedule_with_result(NOW, || ()).unwrap();
    eventually(|| executor.stats().running == 1);
    assert_eq!(executor.stats().pending, 1);
    assert!(executor.cancel(waiting.handle()));
    drop(release);
    assert_eq!(waiting.wait(), Err(TaskError::Cancelled));
}

#[test]
fn a_panic_is_counted_and_the_only_worker_goes_on() {
    let executor = Executor::builder().max_threads(1).keep_alive(NEVER).build();
    executor.schedule(NOW, || panic!("expected")).unwrap();
    executor
        .schedule(NOW, || std::panic::panic_any(OnDrop(|| panic!("expected"))))
        .unwrap();
    let reported = executor
        .schedule_with_result(NOW, || panic!("order {}", std::hint::black_box(7)))
        .unwrap();
    assert_eq!(
        reported.wait(),
        Err::<(), _>(TaskError::Panicked("order 7".into()))
    );
    assert_eq!(
        (executor.stats().panics, executor.stats().activations),
        (3, 1)
    );
}

#[test]
fn a_result_can_be_timed_out_and_awaited() {
    let executor = Executor::new();
    let result = executor.schedule_with_result(HOUR, || 42).unwrap();
    let (task, mut result) = (FakeTask::new(), result.wait_timeout(millis(1)).unwrap_err());
    assert!(task.poll(&mut result).is_pending());
    assert!(executor.reschedule(result.handle(), NOW));
    eventually(|| task.wakeups() == 1);
    assert_eq!(task.poll(&mut result), Poll::Ready(Ok(42)));
}

#[test]
fn closures_of_any_size_and_alignment_run_and_are_dropped_once() {
    #[repr(align(64))]
    struct Aligned(u8);
    let (executor, witness) = (Executor::new(), Arc::new(()));
    let (ran, runs) = unbounded();
    for delay in [NOW, NEVER] {
        let (ran, held, aligned, large) =
            (ran.clone(), Arc::clone(&witness), Aligned(1), [1u8; 200]);
        let task = move || {
            ran.send((held, { aligned }.0 + large.iter().sum::<u8>()))
                .unwrap()
        };
        executor.schedule(delay, task).unwrap();
    }
    assert_eq!(next(&runs).1, 201);
    executor.shutdown().join();
    drop(executor);
    assert_eq!(Arc::strong_count(&witness), 1);
}

#[test]
fn a_task_and_its_drop_may_use_the_executor() {
    let executor = Executor::builder().max_threads(1).build();
    let (ran, runs) = unbounded();
    let schedule_another = {
        let executor = executor.clone();
        move || {
            let ran = ran.clone();
            executor
                .schedule(NOW, move || ran.send(()).unwrap())
                .unwrap();
        }
    };
    executor.schedule(NOW, schedule_another.clone()).unwrap();
    next(&runs);
    let guard = OnDrop(schedule_another);
    assert!(executor.cancel(executor.schedule(HOUR, move || drop(guard)).unwrap()));
    next(&runs);
}

#[cfg(target_os = "linux")]
#[test]
fn a_waiting_worker_does_not_poll() {
    let executor = Executor::builder().max_threads(1).build();
    executor.schedule(HOUR, || ()).unwrap();
    let sleeps_after = |delay| {
        executor
            .schedule_with_result(delay, sleeps_of_this_thread)
            .unwrap()
    };
    // The least of a few tries, as a page fault or a lock can also put it to sleep.
    let sleeps = (0..3).map(|_| {
        let (first, second) = (sleeps_after(millis(5)), sleeps_after(millis(65)));
        second.wait().unwrap() - first.wait().unwrap()
    });
    assert!(sleeps.min() <= Some(2));
    executor.shutdown().take_pending();
}
