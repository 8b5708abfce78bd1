//! Delayed messages that survive a crash, in an SQLite file or on Redis.
//!
//! ```no_run
//! use delay_durable::{Entry, Message};
//! use std::time::Duration;
//!
//! # async fn shop() -> delay_durable::Result<()> {
//! let timeouts = delay_durable::open("orders.db").await?.queue("timeouts")?;
//!
//! // An order is placed, and later perhaps paid.
//! timeouts.schedule(Message::json(&17)?.key("order:17").after(Duration::from_mins(30))).await?;
//! timeouts.cancel("order:17").await?;
//!
//! // In this process or another.
//! let expire = |entry: Entry| async move {
//!     println!("order {} was not paid", entry.json::<u64>()?);
//!     Ok(())
//! };
//! timeouts.worker().concurrency(8).run(expire).await
//! # }
//! ```
//!
//! A message is delivered at least once and never early, in order of deadline and then of
//! scheduling. Start with [`Queue`] and [`Worker`]; [`blocking`] has both without async.
//!
//! The stores are the features `sqlite` and `redis`, both on by default. The feature `conformance`
//! adds the test suite for a [`store`] of your own.

#![forbid(unsafe_code)]

pub mod blocking;
mod client;
mod clock;
#[cfg(feature = "conformance")]
pub mod conformance;
mod entry;
mod error;
mod message;
mod open;
mod queue;
#[cfg(feature = "redis")]
pub mod redis;
mod retry;
#[cfg(feature = "sqlite")]
mod sqlite;
pub mod store;
mod time;
mod worker;

use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use client::Client;
pub use clock::Clock;
pub use delay_calendar::{self as calendar, QuietHours, Recurrence};
pub use entry::{Entry, Id, Outcome, Scheduled, State, Stats, Target};
pub use error::{Error, Result};
pub use message::{MAX_NAME_BYTES, MAX_PAYLOAD_BYTES, Message};
pub use open::{OpenOptions, open};
pub use queue::{
    CancelOutcome, Delivery, GroupCancelled, Queue, Quiet, Recurring, RescheduleOutcome, Retried,
    RetryOutcome,
};
pub use retry::Retry;
pub use store::{Cursor, List, Page};
pub use time::{Timestamp, When};
pub use worker::{Failure, Worker};

/// No lock in this crate is held across a user's code, so a poisoned one guards nothing half done.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For names that no other process may have. It is seeded by the system, where `fastrand` can be
/// given the same seed by every copy of a program.
fn unique_bits() -> u64 {
    RandomState::new().hash_one(std::process::id())
}
