//! Executors: one thread schedules a tiny task for every item.

use std::time::Duration;

use anyhow::Result;
use scheduled_thread_pool::ScheduledThreadPool;

use super::probe::Probe;

/// With its default settings.
pub(super) fn ours(probe: &'static Probe, _capacity: usize) -> Result<()> {
    let executor = delay_wheel::Executor::new();
    for item in 0..probe.items() {
        let scheduled = executor.schedule(probe.start(item), move || probe.deliver(item));
        anyhow::ensure!(scheduled.is_ok(), "a task was refused");
    }
    probe.wait()?;
    executor.shutdown().join();
    Ok(())
}

/// With one thread, which takes the least CPU.
pub(super) fn scheduled_thread_pool(probe: &'static Probe, _capacity: usize) -> Result<()> {
    let pool = ScheduledThreadPool::new(1);
    for item in 0..probe.items() {
        pool.execute_after(probe.start(item), move || probe.deliver(item));
    }
    probe.wait()
}

/// A task with a sleep for each item, on the single-threaded runtime, which takes the least CPU.
pub(super) fn tokio(probe: &'static Probe, _capacity: usize) -> Result<()> {
    /// Fewer than the runtime polls in one turn, so that no backlog of new tasks builds up.
    const SPAWNS_PER_TURN: usize = 16;

    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()?
        .block_on(async {
            for item in 0..probe.items() {
                tokio::spawn(async move {
                    tokio::time::sleep(probe.start(item)).await;
                    probe.deliver(item);
                });
                if item % SPAWNS_PER_TURN == 0 {
                    tokio::task::yield_now().await;
                }
            }
            while tokio::runtime::Handle::current()
                .metrics()
                .num_alive_tasks()
                > 0
            {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        });
    Ok(())
}
