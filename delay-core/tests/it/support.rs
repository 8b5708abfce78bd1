use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};
use std::{pin::Pin, thread};

use crossbeam_channel::Receiver;
use delay_core::ManualClock;

pub const NOW: Duration = Duration::ZERO;
pub const NEVER: Duration = Duration::MAX;
pub const HOUR: Duration = secs(3600);
/// Only a failing test waits this long.
pub const PATIENCE: Duration = secs(60);

pub const fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Waits for other threads to make `condition` true.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(
            start.elapsed() < PATIENCE,
            "the condition never became true"
        );
        thread::sleep(Duration::from_micros(200));
    }
}

#[track_caller]
pub fn wait_for_sleepers(clock: &ManualClock, count: usize) {
    eventually(|| clock.sleepers() == count);
}

/// Runs `work` on a thread. Read the result with [`next`], which fails instead of hanging.
pub fn background<R: Send + 'static>(work: impl FnOnce() -> R + Send + 'static) -> Receiver<R> {
    let (sender, receiver) = crossbeam_channel::bounded(1);
    thread::spawn(move || sender.send(work()).ok());
    receiver
}

#[track_caller]
pub fn next<T>(receiver: &Receiver<T>) -> T {
    receiver.recv_timeout(PATIENCE).expect("nothing arrived")
}

/// How often this thread has gone to sleep.
#[cfg(target_os = "linux")]
pub fn sleeps_of_this_thread() -> u64 {
    let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
    let count = status
        .lines()
        .find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
    count.unwrap().trim().parse().unwrap()
}

/// Stands in for an async task: it polls on request and counts its wake-ups.
#[derive(Default)]
pub struct FakeTask(AtomicUsize);

impl FakeTask {
    pub fn new() -> Arc<FakeTask> {
        Arc::default()
    }

    pub fn poll<F: Future + Unpin>(self: &Arc<Self>, future: &mut F) -> Poll<F::Output> {
        Pin::new(future).poll(&mut Context::from_waker(&Waker::from(Arc::clone(self))))
    }

    pub fn wakeups(&self) -> usize {
        self.0.load(SeqCst)
    }
}

impl Wake for FakeTask {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

/// Calls its closure when dropped.
pub struct OnDrop<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}
