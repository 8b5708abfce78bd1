//! Delayed messages that survive a crash.

mod clock;
mod error;
mod message;
#[cfg(feature = "redis")]
pub mod redis;
pub mod store;
mod time;

pub use clock::Clock;
pub use error::{Error, Result};
pub use message::{
    Entry, Id, MAX_NAME_BYTES, MAX_PAYLOAD_BYTES, Outcome, Scheduled, State, Stats, Target,
};
pub use time::{Timestamp, When};
