use std::sync::{Arc, Barrier};
use std::thread;
use std::time::Duration;

use crossbeam_channel::unbounded;

use super::backend::*;
use crate::support::*;

const KEEP_ALIVE: Duration = secs(5);

fn pool(min: usize, max: usize) -> (ManualClock, Executor) {
    let clock = ManualClock::new();
    let builder = Executor::builder().min_threads(min).max_threads(max);
    let executor = builder.keep_alive(KEEP_ALIVE).clock(&clock).build();
    (clock, executor)
}

/// Waits until nothing is running, and exactly `threads` are left and asleep.
#[track_caller]
fn settle(clock: &ManualClock, executor: &Executor, threads: usize) {
    eventually(|| {
        let stats = executor.stats();
        (stats.running, stats.threads, clock.sleepers()) == (0, threads, threads)
    });
}

/// Runs `count` tasks that can only finish together.
fn meet(clock: &ManualClock, executor: &Executor, count: usize) {
    let barrier = Arc::new(Barrier::new(count));
    let tasks = (0..count).map(|_| {
        let barrier = Arc::clone(&barrier);
        executor
            .schedule_with_result(secs(1), move || _ = barrier.wait())
            .unwrap()
    });
    let tasks: Vec<_> = tasks.collect();
    clock.advance(secs(1));
    for task in tasks {
        task.wait_timeout(PATIENCE)
            .expect("too few threads")
            .unwrap();
    }
}

#[test]
fn four_due_tasks_run_together_and_then_no_thread_is_left() {
    let (clock, executor) = pool(0, 4);
    assert_eq!(executor.stats(), ExecutorStats::default());
    for activation in 1..=3 {
        meet(&clock, &executor, 4);
        settle(&clock, &executor, 4);
        clock.advance(KEEP_ALIVE);
        settle(&clock, &executor, 0);
        assert_eq!(executor.stats().activations, activation);
    }
}

#[test]
fn a_hundred_tasks_from_ten_threads_are_one_activation() {
    let (clock, executor) = pool(0, 4);
    let (ran, runs) = unbounded();
    let schedule = || {
        let ran = ran.clone();
        executor
            .schedule(NOW, move || ran.send(()).unwrap())
            .unwrap();
    };
    thread::scope(|scope| {
        for _ in 0..10 {
            scope.spawn(|| (0..10).for_each(|_| schedule()));
        }
    });
    (0..100).for_each(|_| next(&runs));
    eventually(|| executor.stats().running == 0);
    clock.advance(KEEP_ALIVE);
    settle(&clock, &executor, 0);
    assert_eq!((executor.stats().activations, runs.len()), (1, 0));
    schedule();
    next(&runs);
    assert_eq!(executor.stats().activations, 2);
}

#[test]
fn spare_threads_retire_while_a_far_task_waits() {
    for (min, kept) in [(0, 1), (2, 2)] {
        let (clock, executor) = pool(min, 4);
        let far = executor.schedule_with_result(HOUR, || ()).unwrap();
        assert_eq!(executor.stats().threads, kept);
        meet(&clock, &executor, 4);
        settle(&clock, &executor, 4);
        clock.advance(KEEP_ALIVE);
        settle(&clock, &executor, kept);
        clock.advance(HOUR);
        far.wait_timeout(PATIENCE).unwrap().unwrap();
        eventually(|| executor.stats().running == 0);
        clock.advance(KEEP_ALIVE);
        settle(&clock, &executor, 0);
    }
}

#[test]
fn spare_threads_retire_under_a_steady_trickle() {
    let (clock, executor) = pool(0, 6);
    meet(&clock, &executor, 6);
    executor.schedule(HOUR, || ()).unwrap();
    // Were the six to take turns, none would ever be idle for a keep-alive.
    eventually(|| {
        let task = executor.schedule_with_result(millis(100), || ()).unwrap();
        clock.advance(millis(100));
        task.wait_timeout(PATIENCE).unwrap().unwrap();
        executor.stats().threads <= 2
    });
}

#[test]
fn withdrawing_the_last_task_frees_every_thread_after_the_keep_alive() {
    let withdrawals: [fn(&Executor, Handle) -> bool; 2] = [Executor::cancel, |executor, handle| {
        executor.reschedule(handle, NEVER)
    }];
    for withdraw in withdrawals {
        let (clock, executor) = pool(3, 4);
        let handle = executor.schedule(HOUR, || ()).unwrap();
        clock.advance(secs(60));
        settle(&clock, &executor, 3);
        assert!(withdraw(&executor, handle));
        clock.advance(KEEP_ALIVE - millis(1));
        settle(&clock, &executor, 3);
        clock.advance(millis(1));
        settle(&clock, &executor, 0);
    }
}

#[test]
fn a_task_for_never_holds_no_thread_until_it_is_rescheduled() {
    let executor = Executor::builder().min_threads(2).build();
    let task = executor.schedule_with_result(NEVER, || 1).unwrap();
    assert_eq!((executor.stats().pending, executor.stats().threads), (1, 0));
    assert!(executor.reschedule(task.handle(), NOW));
    assert_eq!(task.wait(), Ok(1));
}

#[test]
fn a_slow_task_delays_no_other_whichever_is_scheduled_first() {
    let (clock, executor) = pool(0, 3);
    let (_hold, released) = unbounded::<()>();
    let before = executor.schedule_with_result(secs(1), || ()).unwrap();
    executor.schedule(NOW, move || _ = released.recv()).unwrap();
    eventually(|| executor.stats().running == 1);
    clock.advance(secs(1));
    before.wait_timeout(PATIENCE).unwrap().unwrap();
    eventually(|| executor.stats().running == 1);
    clock.advance(KEEP_ALIVE);
    eventually(|| executor.stats().threads == 1);
    meet(&clock, &executor, 1);
}

#[test]
fn a_task_scheduled_as_the_last_thread_retires_still_runs() {
    let executor = Executor::builder().keep_alive(NOW).build();
    for _ in 0..500 {
        let task = executor.schedule_with_result(NOW, || ()).unwrap();
        task.wait_timeout(PATIENCE).expect("stranded").unwrap();
    }
    eventually(|| executor.stats().threads == 0);
}

#[cfg(target_pointer_width = "64")]
#[test]
fn a_refused_thread_hands_the_task_back() {
    let executor = Executor::builder().stack_size(1 << 60).build();
    let refused = executor.schedule_with_result(NOW, || 7).unwrap_err();
    assert!(matches!(refused, ExecutorError::NoThread(..)));
    assert_eq!(refused.into_inner()(), 7);
    assert_eq!(executor.stats(), ExecutorStats::default());

    let parked = executor.schedule(NEVER, || ()).unwrap();
    assert!(!executor.reschedule(parked, NOW) && executor.cancel(parked));
}

#[test]
#[should_panic = "max_threads (2) must be at least 1 and at least min_threads (3)"]
fn a_minimum_above_the_maximum_is_refused() {
    pool(3, 2);
}

#[test]
fn under_heavy_load_a_blocked_task_still_gets_help() {
    let executor = Executor::builder().max_threads(2).build();
    let (release, released) = unbounded::<()>();
    let start = std::time::Instant::now() + millis(100);
    let at = |step: u32| start + Duration::from_micros(2) * step;
    let blocked = executor
        .schedule_with_result(at(10_000), move || _ = released.recv())
        .unwrap();
    for step in 0..20_000 {
        executor.schedule(at(step), || ()).unwrap();
    }
    executor
        .schedule(at(20_000), move || drop(release))
        .unwrap();
    blocked
        .wait_timeout(PATIENCE)
        .expect("the second thread never joined in")
        .unwrap();
}

#[cfg(target_os = "linux")]
#[test]
fn light_load_costs_one_wakeup_a_task() {
    let sleeps = || {
        let executor = Executor::builder().keep_alive(NEVER).build();
        let report = || (thread::current().id(), sleeps_of_this_thread());
        let schedule = |step: u64| executor.schedule_with_result(millis(2 * step), report);
        let tasks: Vec<_> = (1..=40).map(schedule).collect();
        let last_reports: std::collections::HashMap<_, _> = tasks
            .into_iter()
            .map(|task| task.unwrap().wait().unwrap())
            .collect();
        last_reports.into_values().sum::<u64>()
    };
    // A page fault or a lock can also put a thread to sleep.
    assert!((0..5).any(|_| sleeps() < 55));
}

#[test]
fn a_slow_task_delays_no_other_whatever_the_free_thread_expected() {
    for (next_at, is_known) in [(3, true), (3, false), (2, true), (2, false)] {
        let (clock, executor) = pool(0, 2);
        let (start, (_hold, released)) = (clock.now(), unbounded::<()>());
        let schedule_next = || executor.schedule_with_result(start + secs(next_at), || ());
        executor
            .schedule(secs(2), move || _ = released.recv())
            .unwrap();
        executor.schedule(secs(4), || ()).unwrap();
        let known = is_known.then(schedule_next);
        meet(&clock, &executor, 2);
        settle(&clock, &executor, 2);
        let task = known.unwrap_or_else(schedule_next).unwrap();
        clock.advance(secs(1));
        eventually(|| executor.stats().running >= 1);
        clock.advance(secs(next_at - 2));
        task.wait_timeout(PATIENCE).expect("held up").unwrap();
    }
}
