//! Workloads that stress one thing each.

use crate::timers::script::{Key, Nanos};
use crate::timers::workloads::{
    DAY, Load, MICROSECOND, MILLISECOND, SECOND, Workload, fill_and_drain, keep_alive, steady,
    timeouts, timeouts_of,
};

const fn workload(name: &'static str, play: fn(&mut Load)) -> Workload {
    Workload { name, play }
}

pub(super) const PATTERNS: [Workload; 7] = [
    workload("far-timer", far_timer),
    workload("cancel-head", cancel_head),
    workload("move-anywhere", move_anywhere),
    workload("descending", descending),
    workload("one-tick", one_tick),
    workload("overdue", overdue),
    workload("suspend", suspend),
];
pub(super) const PEEK: Workload = workload("peek", peek);
pub(super) const ONE_TIMEOUT: Workload =
    workload("one-timeout", |load| timeouts_of(load, |_| 3 * SECOND));
pub(super) const GROWING: Workload = workload("growing", steady);
pub(super) const EMPTY_ITEMS: Workload = workload("empty-items", steady);
pub(super) const LARGE_ITEMS: [Workload; 2] = [
    workload("large-steady", steady),
    workload("large-timeouts", timeouts),
];
pub(super) const HUGE: Workload = workload("huge", fill_and_drain);
pub(super) const ON_TOKIO: [Workload; 3] = [
    workload("tokio-steady", steady),
    workload("tokio-cancel-head", cancel_head),
    workload("tokio-move-anywhere", move_anywhere),
];
pub(super) const STRING_KEYS: [Workload; 2] = [
    workload("string-timeouts", timeouts),
    workload("string-keep-alive", keep_alive),
];

/// One timer is 30 days away. The others keep draining, so it is often alone when the caller asks
/// how long to sleep.
fn far_timer(load: &mut Load) {
    const FAR: Nanos = 30 * DAY;
    load.rounds(|load| {
        load.recorder.set(0, load.recorder.now() + FAR);
        load.recorder.next_wakeup();
        (1..load.size).for_each(|key| load.set_soon(key));
        while load.recorder.head().is_some_and(|(key, _)| key != 0) {
            load.step();
            load.recorder.next_wakeup();
        }
    });
}

/// The timer that would fire next is cancelled and replaced, so none fires until the end.
fn cancel_head(load: &mut Load) {
    load.fill();
    load.churn(|load| {
        let (key, deadline) = load.recorder.head().expect("every cancel is replaced");
        load.recorder.cancel(key);
        let delay = load.between(MILLISECOND, 10 * SECOND);
        load.recorder.set(key, deadline + delay);
    });
    load.drain();
}

/// Random timers move, as often earlier as later.
fn move_anywhere(load: &mut Load) {
    load.fill();
    let mut clock = 0;
    load.churn(|load| {
        load.next_event(&mut clock, SECOND);
        let key = load.any_key();
        load.set_soon(key);
    });
    load.drain();
}

/// Every change is followed by a `peek`.
fn peek(load: &mut Load) {
    load.fill();
    let mut clock = 0;
    load.churn(|load| {
        load.next_event(&mut clock, 2 * SECOND);
        let key = load.any_key();
        load.recorder.cancel(key);
        load.recorder.peek();
        load.set_soon(key);
        load.recorder.peek();
    });
    while load.step().is_some() {
        load.recorder.peek();
    }
}

/// Each timer is due before all the earlier ones.
fn descending(load: &mut Load) {
    fill_and_drain_at(load, |load, key| {
        SECOND + Nanos::from(load.size - key) * 50 * MICROSECOND
    });
}

/// The deadlines differ, but all lie within one millisecond.
fn one_tick(load: &mut Load) {
    fill_and_drain_at(load, |load, _| {
        load.between(SECOND + MICROSECOND, SECOND + MILLISECOND)
    });
}

fn fill_and_drain_at(load: &mut Load, delay: fn(&mut Load, Key) -> Nanos) {
    load.rounds(|load| {
        for key in 0..load.size {
            let deadline = load.recorder.now() + delay(load, key);
            load.recorder.set(key, deadline);
        }
        load.drain();
    });
}

/// Every deadline has already passed, as when a service restores its timers after a restart.
fn overdue(load: &mut Load) {
    load.rounds(|load| {
        let now = load.recorder.now() + 10 * SECOND;
        load.recorder.poll(now);
        for key in 0..load.size {
            let deadline = now - load.between(MILLISECOND, 9 * SECOND);
            load.recorder.set(key, deadline);
        }
        load.recorder.poll(now + MILLISECOND);
    });
}

/// The clock jumps past every deadline, as when a laptop wakes.
fn suspend(load: &mut Load) {
    load.rounds(|load| {
        load.fill();
        load.recorder.poll(load.recorder.now() + 600 * SECOND);
    });
}
