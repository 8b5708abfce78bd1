//! How a handler says that it failed.

use std::any::Any;
use std::fmt::{self, Display};
use std::time::Duration;

use crate::queue::Verdict;
use crate::{Error, Retry};

/// A handler's failure. Any error or string converts to it with `?` or `into`, and is then retried.
///
/// The exception is the error of [`Entry::json`](crate::Entry::json), which no retry can cure.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    error: String,
    remedy: Remedy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Remedy {
    Backoff,
    Delay(Duration),
    None,
}

impl Failure {
    /// Moves the message to dead letters now, whatever attempts it has left.
    pub fn permanent(error: impl Display) -> Self {
        Self {
            error: error.to_string(),
            remedy: Remedy::None,
        }
    }

    /// Retries the message after `delay` in place of the backoff, if it has attempts left.
    pub fn retry_after(delay: Duration, error: impl Display) -> Self {
        Self {
            error: error.to_string(),
            remedy: Remedy::Delay(delay),
        }
    }

    pub(super) fn from_panic(panic: &(dyn Any + Send)) -> Self {
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or_else(|| panic.downcast_ref::<&str>().copied());
        format!("the handler panicked: {}", text.unwrap_or("no message")).into()
    }

    pub(super) fn verdict(&self, retry: &Retry, attempt: u32) -> Verdict {
        match self.remedy {
            Remedy::Backoff => Verdict::failed(retry, attempt, None, self),
            Remedy::Delay(delay) => Verdict::failed(retry, attempt, Some(delay), self),
            Remedy::None => Verdict::rejected(self),
        }
    }
}

/// Keeps the text of the error and of its sources.
impl<E: Into<Box<dyn std::error::Error>>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        let chain = std::iter::successors(Some(&*error), |error| error.source());
        let remedy = match error.downcast_ref() {
            Some(Error::Json(_)) => Remedy::None,
            _ => Remedy::Backoff,
        };
        Self {
            error: chain
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join(": "),
            remedy,
        }
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.error)
    }
}
