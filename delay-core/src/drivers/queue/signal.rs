use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{fmt, io, thread};

use crossbeam_channel::Receiver;

use super::Queue;
use super::state::Locked;
use super::wait::Want;
use crate::drivers::timetable::Timetable;

/// A crossbeam-channel receiver that is ready when its queue has a due item.
///
/// The item stays in the queue, where it can still be cancelled, until someone takes it with
/// [`Queue::try_recv`]. So that call may find nothing. The receiver disconnects when the queue is
/// closed and has nothing more to deliver.
///
/// ```
/// use crossbeam_channel::{never, select};
/// use delay_heap::DelayQueue;
/// use std::time::Duration;
///
/// let queue = DelayQueue::new();
/// queue.schedule(Duration::from_millis(1), "retry")?;
/// queue.close();
///
/// let (due, commands) = (queue.due_signal()?, never::<()>());
/// let mut delivered = Vec::new();
/// loop {
///     select! {
///         recv(due) -> signal => match signal {
///             Ok(()) => while let Ok(due) = queue.try_recv() { delivered.push(due.item) },
///             Err(_closed) => break,
///         },
///         recv(commands) -> _ => {}
///     }
/// }
/// assert_eq!(delivered, ["retry"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct DueSignal {
    receiver: Receiver<()>,
    stop_thread: Box<dyn Fn() + Send + Sync>,
}

impl<S: Timetable + Send + 'static> Queue<S> {
    /// A receiver for crossbeam-channel's `select!`. It holds a thread until it is dropped.
    ///
    /// # Errors
    ///
    /// If the system refuses the thread.
    pub fn due_signal(&self) -> io::Result<DueSignal> {
        let (sender, receiver) = crossbeam_channel::bounded(0);
        // Written and read under the queue's lock.
        let stopped = Arc::new(AtomicBool::new(false));
        let (queue, stop) = (self.clone(), Arc::clone(&stopped));
        thread::Builder::new()
            .name("delay-signal".into())
            .spawn(
                move || {
                    while queue.wait_until_due(&stop) && sender.send(()).is_ok() {}
                },
            )?;
        let queue = self.clone();
        let stop_thread = Box::new(move || {
            let mut locked = queue.shared.lock();
            stopped.store(true, Relaxed);
            locked.state.consumers.wake_all(&mut locked.wakes);
        });
        Ok(DueSignal {
            receiver,
            stop_thread,
        })
    }

    /// Returns `false` if there will be nothing more to signal.
    fn wait_until_due(&self, stopped: &AtomicBool) -> bool {
        let look = |locked: &mut Locked<'_, S>| {
            if stopped.load(Relaxed) || locked.is_finished() {
                return Some(false);
            }
            let state = &mut *locked.state;
            state.last_read = self.shared.clock.now();
            (state.timers.first_deadline() <= state.last_read).then_some(true)
        };
        self.shared.block_on(Want::Signal, Duration::MAX, look) == Some(true)
    }
}

impl Deref for DueSignal {
    type Target = Receiver<()>;

    fn deref(&self) -> &Receiver<()> {
        &self.receiver
    }
}

impl Drop for DueSignal {
    fn drop(&mut self) {
        (self.stop_thread)();
    }
}

impl fmt::Debug for DueSignal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DueSignal").finish_non_exhaustive()
    }
}
