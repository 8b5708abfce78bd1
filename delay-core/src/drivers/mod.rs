//! Turns any backend into a map, a queue, a stream or an executor.

#[cfg(feature = "tokio")]
mod alarm;
mod backoff;
mod clock;
mod executor;
mod export;
mod key_index;
mod manual_clock;
mod map;
mod pace;
mod queue;
mod sleepers;
#[cfg(feature = "tokio")]
mod stream;
mod sync;
mod timetable;
mod when;

pub use executor::{
    Executor, ExecutorBackend, ExecutorBuilder, ExecutorError, ExecutorStats, Missed, Repeat,
    Shutdown, Task, TaskError, TaskResult,
};
pub use manual_clock::ManualClock;
pub use map::{DelayMap, Scheduled};
pub use queue::{
    DelayQueue, DueSignal, KeyedDelayQueue, Queue, RecvError, RecvTimeoutError, ScheduleError,
    TryRecvError,
};
#[cfg(feature = "tokio")]
pub use stream::{DelayStream, KeyedDelayStream, TimerStream};
pub use timetable::ByHandle;
pub use when::{Delivery, When};
