//! A message before it is scheduled, and the limits on it.

use std::time::Duration;

use serde::Serialize;

use crate::store::{Conflict, Put};
use crate::{Error, Result, Timestamp, When};

/// The largest payload: 16 MiB.
pub const MAX_PAYLOAD_BYTES: usize = 16 << 20;
/// The longest queue name, key or group: 1 KiB.
pub const MAX_NAME_BYTES: usize = 1 << 10;

/// A message to schedule. Unless it is given a time, it is due at once.
///
/// ```
/// use delay_durable::Message;
/// use std::time::Duration;
///
/// let timeout = Message::new("order 17").key("order:17").after(Duration::from_mins(30));
/// assert!(timeout.validate().is_ok());
/// assert!(timeout.key("").validate().is_err());
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "a message does nothing until it is scheduled"]
pub struct Message(pub(crate) Put);

impl Message {
    /// A message with these bytes.
    pub fn new(payload: impl Into<Vec<u8>>) -> Self {
        Self(Put {
            key: None,
            group: None,
            payload: payload.into(),
            repeat: None,
            timing: When::NOW.into(),
            conflict: Conflict::Replace,
        })
    }

    /// A message with `value` as JSON, for [`Entry::json`](crate::Entry::json) to read.
    pub fn json<T: Serialize + ?Sized>(value: &T) -> Result<Self> {
        serde_json::to_vec(value)
            .map(Self::new)
            .map_err(|error| Error::Json(error.to_string()))
    }

    /// Due after this delay, by the store's clock. `Duration::MAX` means never.
    pub fn after(self, delay: Duration) -> Self {
        self.when(delay)
    }

    /// Due at this time. A time in the past is due at once.
    pub fn at(self, time: impl Into<Timestamp>) -> Self {
        self.when(time.into())
    }

    /// Due after a delay or at a time.
    pub fn when(mut self, when: impl Into<When>) -> Self {
        self.0.timing.wanted = when.into();
        self
    }

    /// Names the message. It replaces one that is waiting under the same key.
    pub fn key(mut self, key: impl Into<String>) -> Self {
        self.0.key = Some(key.into());
        self
    }

    /// Puts the message in a group, such as a user or a tenant.
    pub fn group(mut self, group: impl Into<String>) -> Self {
        self.0.group = Some(group.into());
        self
    }

    /// If a message is waiting under the same key, keeps that one and drops this one.
    pub fn keep_existing(mut self) -> Self {
        self.0.conflict = Conflict::Keep;
        self
    }

    /// Checks the limits that scheduling checks.
    pub fn validate(&self) -> Result<()> {
        let Put {
            key,
            group,
            payload,
            ..
        } = &self.0;
        check_size("payload", payload.len(), MAX_PAYLOAD_BYTES)?;
        key.iter().try_for_each(|key| check_name("key", key))?;
        group
            .iter()
            .try_for_each(|group| check_name("group", group))
    }
}

pub(crate) fn check_name(what: &'static str, name: &str) -> Result<()> {
    if name.is_empty() {
        return Err(Error::Invalid(format!("the {what} is empty")));
    }
    check_size(what, name.len(), MAX_NAME_BYTES)
}

fn check_size(what: &'static str, size: usize, limit: usize) -> Result<()> {
    if size > limit {
        return Err(Error::TooLarge { what, size, limit });
    }
    Ok(())
}
