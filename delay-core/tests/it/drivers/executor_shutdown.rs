use crossbeam_channel::unbounded;

use super::backend::*;
use crate::support::*;

#[test]
fn pending_tasks_run_at_their_deadlines_and_new_ones_are_refused() {
    let clock = ManualClock::new();
    let executor = Executor::builder()
        .clock(&clock)
        .keep_alive(NEVER)
        .min_threads(2)
        .build();
    let (start, seen) = (clock.now(), clock.clone());
    let task = executor
        .schedule_with_result(HOUR, move || seen.now() - start)
        .unwrap();
    executor.schedule(NEVER, || ()).unwrap();
    let shutdown = executor.shutdown();
    assert!(matches!(
        executor.schedule(NOW, || ()),
        Err(ExecutorError::ShutDown(_))
    ));
    assert!(!shutdown.join_timeout(NOW));

    let joiners =
        [shutdown, executor.shutdown()].map(|shutdown| background(move || shutdown.join()));
    wait_for_sleepers(&clock, 4);
    clock.advance(HOUR);
    joiners.iter().for_each(next);
    assert_eq!((task.wait(), executor.stats().threads), (Ok(HOUR), 0));
}

#[test]
fn pending_tasks_can_be_taken_back_in_order() {
    let executor = Executor::builder().keep_alive(NEVER).build();
    let dropped = executor.schedule_with_result(NEVER, || 1).unwrap();
    let run_by_hand = executor.schedule_with_result(HOUR, || 2).unwrap();
    executor.schedule_every(HOUR, || ()).unwrap();
    let shutdown = executor.shutdown();
    let mut tasks = shutdown.take_pending();
    assert!(
        tasks
            .iter()
            .map(|task| task.handle)
            .eq([run_by_hand.handle(), dropped.handle()])
    );
    assert!(shutdown.join_timeout(PATIENCE));
    tasks.remove(0).item.run();
    drop(tasks);
    assert_eq!(
        (run_by_hand.wait(), dropped.wait()),
        (Ok(2), Err(TaskError::Cancelled))
    );
}

#[test]
fn dropping_the_last_clone_keeps_one_shot_tasks_and_stops_periodic_ones() {
    let clock = ManualClock::new();
    let executor = Executor::builder().clock(&clock).build();
    let (ran, runs) = unbounded();
    let periodic = ran.clone();
    executor
        .schedule_every(secs(1), move || periodic.send("periodic").unwrap())
        .unwrap();
    drop(executor.clone());
    executor
        .schedule(secs(2), move || ran.send("once").unwrap())
        .unwrap();
    let never = executor.schedule_with_result(NEVER, || ()).unwrap();
    drop(executor);
    clock.advance(secs(2));
    assert_eq!(
        never.wait_timeout(PATIENCE).unwrap(),
        Err(TaskError::Cancelled)
    );
    assert!(runs.iter().eq(["once"]));
}

#[test]
fn a_task_may_shut_down_and_join_its_own_executor() {
    let executor = Executor::builder().max_threads(1).build();
    let later = executor.schedule_with_result(millis(20), || ()).unwrap();
    let own = executor.clone();
    let task = executor
        .schedule_with_result(NOW, move || own.shutdown().join())
        .unwrap();
    task.wait_timeout(PATIENCE).expect("deadlock").unwrap();
    later.wait_timeout(PATIENCE).unwrap().unwrap();
}

#[test]
fn a_task_may_hold_the_last_clone() {
    let executor = Executor::new();
    let (release, released) = unbounded::<()>();
    let own = executor.clone();
    let task = executor
        .schedule_with_result(NOW, move || drop((released.recv(), own)))
        .unwrap();
    drop((executor, release));
    task.wait_timeout(PATIENCE).expect("deadlock").unwrap();
}
