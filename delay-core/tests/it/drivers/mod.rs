use super::backend;

mod executor;
mod executor_periodic;
mod executor_pool;
mod executor_shutdown;
mod keyed_queue;
mod map;
mod memory;
mod queue;
#[cfg(feature = "tokio")]
mod queue_async;
mod queue_bounded;
#[cfg(feature = "tokio")]
mod queue_crowd;
mod queue_signal;
#[cfg(feature = "tokio")]
mod stream;
