use std::{fmt, io};

use thiserror::Error;

/// Why an executor refused a closure, with the closure.
#[derive(Error)]
pub enum ExecutorError<F> {
    /// The executor has been shut down.
    #[error("the executor is shut down")]
    ShutDown(F),
    /// The executor has no thread, and the system refused to start one. It may be tried again.
    #[error("the system refused to start a thread for the task")]
    NoThread(F, #[source] io::Error),
    /// A periodic task was given a period of zero.
    #[error("a periodic task needs a period above zero")]
    ZeroPeriod(F),
}

impl<F> ExecutorError<F> {
    /// The refused closure.
    pub fn into_inner(self) -> F {
        match self {
            Self::ShutDown(closure) | Self::NoThread(closure, _) | Self::ZeroPeriod(closure) => {
                closure
            }
        }
    }
}

impl<F> fmt::Debug for ExecutorError<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ShutDown(_) => f.write_str("ShutDown(..)"),
            Self::NoThread(_, cause) => write!(f, "NoThread(.., {cause:?})"),
            Self::ZeroPeriod(_) => f.write_str("ZeroPeriod(..)"),
        }
    }
}

/// Why a task has no result.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
pub enum TaskError {
    /// It was cancelled, or dropped without being run.
    #[error("the task was cancelled")]
    Cancelled,
    /// It panicked, with this message.
    #[error("the task panicked: {0}")]
    Panicked(String),
}
