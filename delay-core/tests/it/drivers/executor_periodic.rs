use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, unbounded};

use super::backend::*;
use crate::support::*;

/// A periodic task that reports the second at which each run starts, and ends it when told to.
struct Probe {
    clock: ManualClock,
    executor: Executor,
    handle: Handle,
    starts: Receiver<u64>,
    finish: Sender<()>,
}

impl Probe {
    fn new(repeat: impl Into<Repeat>) -> Probe {
        let clock = ManualClock::new();
        let executor = Executor::builder().clock(&clock).build();
        let ((started, starts), (finish, finished)) = (unbounded(), unbounded());
        let (origin, seen) = (clock.now(), clock.clone());
        let run = move || {
            started.send((seen.now() - origin).as_secs()).unwrap();
            _ = finished.recv();
        };
        let handle = executor.schedule_every(repeat, run).unwrap();
        Probe {
            clock,
            executor,
            handle,
            starts,
            finish,
        }
    }

    fn start_after(&self, wait: Duration) -> u64 {
        self.clock.advance(wait);
        next(&self.starts)
    }

    /// Ends the run, then steps through `seconds` with runs that take no time. Returns their starts.
    fn finish_and_watch(&self, seconds: u64) -> Vec<u64> {
        // This fails if the task was cancelled and has been dropped.
        _ = self.finish.send(());
        let mut starts = Vec::new();
        for second in 0..=seconds {
            self.clock.advance(secs(second.min(1)));
            eventually(|| {
                starts.extend(
                    self.starts
                        .try_iter()
                        .inspect(|_| self.finish.send(()).unwrap()),
                );
                let stats = self.executor.stats();
                stats.running == 0 && stats.threads == self.clock.sleepers()
            });
        }
        starts
    }
}

const PERIOD: Duration = secs(30);

#[test]
fn after_a_stall_each_policy_makes_its_own_runs() {
    let policies: [(Repeat, &[u64]); 4] = [
        (PERIOD.into(), &[150, 180]),
        (
            Repeat::fixed_rate_with(PERIOD, Missed::RunAll),
            &[125, 125, 150, 180],
        ),
        (
            Repeat::fixed_rate_with(PERIOD, Missed::Restart),
            &[155, 185],
        ),
        (Repeat::fixed_delay(PERIOD), &[155, 185]),
    ];
    for (repeat, later_runs) in policies {
        let probe = Probe::new(repeat);
        assert_eq!(probe.start_after(secs(30)), 30);
        assert_eq!(probe.finish_and_watch(1), []);
        assert_eq!(probe.start_after(secs(94)), 125);
        assert_eq!(probe.finish_and_watch(60), later_runs, "{repeat:?}");
    }
}

#[test]
fn a_run_that_overruns_is_not_overlapped() {
    let probe = Probe::new(PERIOD);
    assert_eq!(probe.start_after(secs(30)), 30);
    probe.clock.advance(secs(95));
    assert_eq!(
        (
            probe.executor.stats().running,
            probe.executor.stats().pending
        ),
        (1, 0)
    );
    assert_eq!(probe.finish_and_watch(30), [125, 150]);
}

#[test]
fn a_fixed_rate_ignores_the_length_of_a_run_and_a_fixed_delay_adds_it() {
    let fixed_rate = (Repeat::fixed_rate_with(PERIOD, Missed::Restart), 30);
    for (repeat, second_run) in [fixed_rate, (Repeat::fixed_delay(PERIOD), 37)] {
        let probe = Probe::new(repeat.starting(NOW));
        assert_eq!(probe.start_after(NOW), 0);
        probe.clock.advance(secs(7));
        assert_eq!(probe.finish_and_watch(30), [second_run]);
    }
}

#[test]
fn cancelling_stops_it_between_runs_or_during_one() {
    for during_run in [false, true] {
        let probe = Probe::new(PERIOD);
        probe.start_after(PERIOD);
        if !during_run {
            probe.finish_and_watch(0);
        }
        assert!(probe.executor.cancel(probe.handle));
        assert!(!probe.executor.cancel(probe.handle));
        assert_eq!(probe.finish_and_watch(31), []);
        assert_eq!(probe.executor.stats().pending, 0);
        eventually(|| probe.executor.stats().threads == 0);
    }
}

#[test]
fn rescheduling_moves_the_next_run_between_runs_or_during_one() {
    let probe = Probe::new(PERIOD);
    assert!(probe.executor.reschedule(probe.handle, secs(5)));
    assert_eq!(probe.start_after(secs(5)), 5);
    assert!(probe.executor.reschedule(probe.handle, secs(2)));
    assert_eq!(probe.finish_and_watch(35), [7, 37]);
}

#[test]
fn shutdown_stops_it_between_runs_or_during_one() {
    for during_run in [false, true] {
        let probe = Probe::new(PERIOD);
        probe.start_after(PERIOD);
        if !during_run {
            probe.finish_and_watch(0);
        }
        let shutdown = probe.executor.shutdown();
        drop(probe.finish);
        assert!(next(&background(move || shutdown.join_timeout(NEVER))));
        assert_eq!(probe.starts.recv().ok(), None);
    }
}

#[test]
fn it_and_other_tasks_go_on_after_it_panics_on_the_only_worker() {
    let executor = Executor::builder().max_threads(1).build();
    let (ran, runs) = unbounded();
    let mut count = 0;
    let run = move || {
        count += 1;
        assert_ne!(count, 2, "expected");
        _ = ran.send(count);
    };
    executor.schedule_every(millis(1), run).unwrap();
    assert_eq!([next(&runs), next(&runs), next(&runs)], [1, 3, 4]);
    assert_eq!(
        executor.schedule_with_result(NOW, || ()).unwrap().wait(),
        Ok(())
    );
    assert_eq!(executor.stats().panics, 1);
}

#[test]
fn a_period_of_zero_is_refused_and_one_of_never_holds_no_thread() {
    let executor = Executor::new();
    assert!(matches!(
        executor.schedule_every(NOW, || ()),
        Err(ExecutorError::ZeroPeriod(_))
    ));
    executor.schedule_every(NEVER, || ()).unwrap();
    assert_eq!((executor.stats().pending, executor.stats().threads), (1, 0));
}
