//! How a command ends when it has not done its job.

use std::fmt::Display;
use std::io;

pub type Result<T = (), E = Failure> = std::result::Result<T, E>;

/// The exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Done = 0,
    Failed = 1,
    Usage = 2,
    NotFound = 3,
    WrongState = 4,
    Interrupted = 130,
    Terminated = 143,
}

#[derive(Debug)]
pub struct Failure {
    pub status: Status,
    /// Empty if there is nothing to say.
    pub message: String,
}

impl Failure {
    pub fn new(status: Status, message: impl Display) -> Self {
        Self {
            status,
            message: message.to_string(),
        }
    }

    pub fn silent(status: Status) -> Self {
        Self::new(status, "")
    }
}

impl From<delay_durable::Error> for Failure {
    fn from(error: delay_durable::Error) -> Self {
        Self::new(Status::Failed, error)
    }
}

impl From<delay_calendar::Error> for Failure {
    fn from(error: delay_calendar::Error) -> Self {
        Self::new(Status::Usage, error)
    }
}

/// For errors on standard output. A reader that has left, as `head` does, is no fault.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::silent(Status::Done),
            _ => Self::new(Status::Failed, format!("cannot write the output: {error}")),
        }
    }
}
