//! What can go wrong.

/// The result of a call on a queue or a store.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Calls that shared a commit get clones of one error.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input is over a limit. Nothing was stored.
    #[error("the {what} is {size} bytes, over the limit of {limit} bytes")]
    TooLarge {
        /// Which input: the payload, the key, the group or the queue name.
        what: &'static str,
        /// Its size in bytes.
        size: usize,
        /// The most that is allowed, in bytes.
        limit: usize,
    },
    /// An argument, a setting or the store's address cannot be used. Nothing was stored.
    #[error("{0}")]
    Invalid(String),
    /// A value could not be written as JSON, or a payload could not be read as the JSON expected.
    #[error("the payload is not the expected JSON: {0}")]
    Json(String),
    /// The lease ended and the message was taken back, so the call changed nothing.
    #[error("the lease on the message was lost; it may be delivered again")]
    LeaseLost,
    /// There is no store at that place, and the caller asked not to create one.
    #[error("there is no store at {0}")]
    NoStore(String),
    /// The store was left untouched: it is foreign or newer, would lose messages, or denies access.
    #[error("{0}")]
    Refused(String),
    /// The stored data is damaged.
    #[error("the store is damaged: {0}")]
    Corrupt(String),
    /// The disk or the server's memory is full. The write was not applied, and nothing was lost.
    #[error("the store is full: {0}")]
    Full(String),
    /// The store could not be reached or did not answer. A write may or may not have been applied.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    /// The write was applied, but no replica confirmed it, so a failover could undo it.
    #[error("the write was not confirmed: {0}")]
    Unconfirmed(String),
    /// Scheduling many messages failed after the first `stored` of them were safely stored.
    #[error("{cause} (the first {stored} messages were stored)")]
    Partial {
        /// How many messages, from the start of the input, were stored.
        stored: usize,
        /// Why the next batch failed. If it leaves the outcome open, that batch may be stored too.
        cause: Box<Error>,
    },
}

impl Error {
    pub(crate) fn no_thread(cause: std::io::Error) -> Self {
        Self::Unavailable(format!("cannot start a thread: {cause}"))
    }

    /// Whether the same call may succeed later with no change by the caller.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Full(_) | Self::Unavailable(_) | Self::Unconfirmed(_) => true,
            Self::Partial { cause, .. } => cause.is_transient(),
            _ => false,
        }
    }
}
