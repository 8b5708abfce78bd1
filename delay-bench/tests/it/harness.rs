//! Correct subjects pass the delivery check, and wrong ones do not.

use delay_bench::timers::cell::check;
use delay_bench::timers::replay::{Mode, replay};
use delay_bench::timers::script::{Call, Nanos};
use delay_bench::timers::subjects::{BTree, Promise, Setup, Subject, maps, schedulers, streams};
use delay_bench::timers::workloads::{STANDARD, Workload};
use rstest::rstest;

fn workload(name: &str) -> Workload {
    *STANDARD
        .iter()
        .find(|workload| workload.name == name)
        .unwrap()
}

#[rstest]
fn every_subject_delivers_every_workload(
    #[values(1, 300)] size: usize,
    #[values(false, true)] grow: bool,
) {
    for workload in STANDARD {
        let script = workload.script_of_length(size, 3_000);
        assert_eq!(script.peak, size, "{}", workload.name);
        for contender in [
            schedulers::<u64>(),
            streams::contenders::<u64>(),
            maps::contenders::<u64>(),
        ]
        .concat()
        {
            let run = (contender.replay)(&script, Mode { grow, log: false });
            check(contender.promise, &script, &run)
                .unwrap_or_else(|error| panic!("{} on {}: {error}", contender.name, workload.name));
        }
    }
}

#[test]
fn every_workload_ends_with_nothing_pending() {
    for workload in STANDARD {
        let script = workload.script_of_length(300, 3_000);
        let sets = script
            .calls
            .iter()
            .filter(|call| matches!(call, Call::Set(..)))
            .count();
        let counts = script.expected.counts;
        assert_eq!(
            sets as u64,
            counts.fired + counts.cancelled + counts.rescheduled
        );
    }
}

#[test]
fn most_timeouts_are_cancelled() {
    let counts = workload("timeouts")
        .script_of_length(1_000, 50_000)
        .expected
        .counts;
    let share = counts.cancelled as f64 / (counts.cancelled + counts.fired) as f64;
    assert!((0.93..0.97).contains(&share), "{share}");
}

const EARLY: u8 = 0;
const LOSES: u8 = 1;
const SWAPS: u8 = 2;
const UNFAIR: u8 = 3;

/// A correct scheduler with one fault added.
struct Faulty<const FAULT: u8>(BTree<u64>);

impl<const FAULT: u8> Subject for Faulty<FAULT> {
    type Item = u64;
    type Handle = <BTree<u64> as Subject>::Handle;

    fn new(setup: Setup) -> Self {
        Self(Subject::new(setup))
    }

    fn schedule(&mut self, deadline: Nanos, item: u64) -> Self::Handle {
        match FAULT {
            EARLY if item == 7 => self.0.schedule(0, item),
            LOSES if item == 7 => self.0.schedule(Nanos::MAX, item),
            SWAPS if item == 7 => self.0.schedule(deadline, 8),
            UNFAIR => self.0.schedule(deadline - item, item),
            _ => self.0.schedule(deadline, item),
        }
    }

    fn cancel(&mut self, handle: Self::Handle) -> Option<u64> {
        self.0.cancel(handle)
    }

    fn reschedule(&mut self, handle: Self::Handle, deadline: Nanos) -> Self::Handle {
        self.0.reschedule(handle, deadline)
    }

    fn pop_due(&mut self, now: Nanos) -> Option<u64> {
        self.0.pop_due(now)
    }

    fn peek(&mut self) -> Option<Nanos> {
        self.0.peek()
    }
}

fn verdict<const FAULT: u8>(name: &str) -> String {
    let script = workload(name).script_of_length(100, 0);
    let run = replay::<Faulty<FAULT>>(&script, Mode::default());
    check(Promise::Order, &script, &run)
        .unwrap_err()
        .to_string()
}

#[test]
fn a_wrong_scheduler_fails_the_check() {
    assert_eq!(verdict::<EARLY>("fill-drain"), "timers fired early or late");
    assert!(verdict::<LOSES>("fill-drain").contains("got Counts { fired: 99,"));
    assert_eq!(verdict::<SWAPS>("fill-drain"), "the wrong items fired");
    assert_eq!(verdict::<UNFAIR>("burst"), "items fired out of order");
}
