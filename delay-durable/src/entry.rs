//! Stored messages, their names and their states.

use std::fmt;
use std::num::ParseIntError;
use std::str::FromStr;
use std::time::Duration;

use serde::Deserialize;

use crate::{Error, Timestamp};

/// Names one message in its queue. Ids rise in the order of scheduling and are never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub u64);

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Id {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

/// A message, named by its key or its id. Strings and [`Id`] convert to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// The latest message scheduled with this key.
    Key(String),
    /// The message with this id.
    Id(Id),
}

impl From<Id> for Target {
    fn from(id: Id) -> Self {
        Self::Id(id)
    }
}

impl From<String> for Target {
    fn from(key: String) -> Self {
        Self::Key(key)
    }
}

impl From<&String> for Target {
    fn from(key: &String) -> Self {
        Self::Key(key.clone())
    }
}

impl From<&str> for Target {
    fn from(key: &str) -> Self {
        Self::Key(key.to_owned())
    }
}

/// Where a message is in its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum State {
    /// Waiting for its deadline or, once due, for a consumer.
    #[default]
    Waiting,
    /// Claimed by a consumer, under a lease.
    InFlight,
    /// In dead letters, until it is retried or purged.
    Dead,
}

/// A message as it is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Its id.
    pub id: Id,
    /// Its key, if it has one.
    pub key: Option<String>,
    /// Its group, if it has one.
    pub group: Option<String>,
    /// Its bytes.
    pub payload: Vec<u8>,
    /// Where it is in its life.
    pub state: State,
    /// When it is, or last became, due: the wanted time, or later if quiet hours hold it.
    pub deadline: Timestamp,
    /// The time that was asked for, by the producer or by the latest retry.
    pub wanted: Timestamp,
    /// The attempts used so far, counting the one in flight.
    pub attempts: u32,
    /// Why the latest attempt failed.
    pub error: Option<String>,
    /// Whether it was cancelled while in flight, so that it will not be retried.
    pub cancelled: bool,
    /// The encoded rule of a recurring message, which a store keeps and never reads.
    pub repeat: Option<Vec<u8>>,
}

impl Entry {
    /// Reads the payload as JSON.
    ///
    /// In a worker's handler, `entry.json()?` sends an unreadable message straight to dead letters.
    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Error> {
        serde_json::from_slice(&self.payload).map_err(|error| Error::Json(error.to_string()))
    }
}

/// What scheduling a message did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scheduled {
    /// The id of the message that now waits: the earlier one, if that was kept.
    pub id: Id,
    /// That message's deadline.
    pub deadline: Timestamp,
    /// What became of an earlier message with the same key.
    pub outcome: Outcome,
}

/// Whether a scheduled message met another that was waiting under its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// None was waiting.
    Created,
    /// One was waiting, and the new message took its place.
    Replaced,
    /// One was waiting and stays. The new message was not stored.
    Kept,
}

/// The counts of one queue at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// Messages that wait, due or not.
    pub waiting: u64,
    /// Those of the waiting messages whose deadline has come.
    pub due: u64,
    /// Messages under a lease.
    pub in_flight: u64,
    /// Dead letters.
    pub dead: u64,
    /// How long ago the earliest of the due messages became due.
    pub oldest_due: Option<Duration>,
    /// Whether delivery is paused.
    pub paused: bool,
}
