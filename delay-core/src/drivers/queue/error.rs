use std::fmt;

use thiserror::Error;

/// Why a queue refused an item, with the item.
#[derive(Clone, Copy, PartialEq, Eq, Error)]
pub enum ScheduleError<T> {
    /// The queue is at its capacity.
    #[error("the queue is full")]
    Full(T),
    /// The queue is closed.
    #[error("the queue is closed")]
    Closed(T),
}

impl<T> ScheduleError<T> {
    /// The refused item.
    pub fn into_inner(self) -> T {
        match self {
            ScheduleError::Full(item) | ScheduleError::Closed(item) => item,
        }
    }
}

impl<T> fmt::Debug for ScheduleError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            ScheduleError::Full(_) => "Full(..)",
            ScheduleError::Closed(_) => "Closed(..)",
        })
    }
}

/// The queue is closed, and has delivered everything that had a deadline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Error)]
#[error("the queue is closed and has nothing more to deliver")]
pub struct RecvError;

/// Why a receive that does not wait has no item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Error)]
pub enum TryRecvError {
    /// Nothing is due yet.
    #[error("nothing is due yet")]
    Empty,
    /// The queue is closed, and has delivered everything that had a deadline.
    #[error("{}", RecvError)]
    Closed,
}

/// Why a receive with a timeout has no item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Error)]
pub enum RecvTimeoutError {
    /// Nothing came due in time.
    #[error("nothing came due before the timeout")]
    Timeout,
    /// The queue is closed, and has delivered everything that had a deadline.
    #[error("{}", RecvError)]
    Closed,
}
