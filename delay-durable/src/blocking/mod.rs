//! The same queues for programs without an async runtime.
//!
//! Each call blocks its thread, and calls from several threads share commits. None may be made from
//! inside an async task.
//!
//! ```no_run
//! use delay_durable::{Message, blocking};
//! use std::time::Duration;
//!
//! let queue = blocking::open("orders.db")?.queue("timeouts")?;
//! queue.schedule(Message::new("order 17").after(Duration::from_secs(1)))?;
//! if let Some(delivery) = queue.receive(Duration::from_secs(5))? {
//!     println!("{:?}", delivery.payload);
//!     delivery.ack()?;
//! }
//! # Ok::<(), delay_durable::Error>(())
//! ```

mod worker;

use std::ffi::OsStr;
use std::fmt::Display;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use crate::{
    CancelOutcome, Entry, Error, GroupCancelled, Id, List, Message, OpenOptions, Page, Quiet,
    Recurring, RescheduleOutcome, Result, Retried, Retry, RetryOutcome, Scheduled, Stats, Target,
    Timestamp, When,
};
pub use worker::Worker;

/// The blocking form of [`open`](crate::open).
pub fn open(location: impl AsRef<OsStr>) -> Result<Client> {
    open_with(location, &OpenOptions::new())
}

/// The blocking form of [`OpenOptions::open`].
pub fn open_with(location: impl AsRef<OsStr>, options: &OpenOptions) -> Result<Client> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        // Workers bound their own handlers, and a full pool would hold up the store's use of it.
        .max_blocking_threads(1 << 20)
        .thread_name("delay-durable")
        .enable_all()
        .build()
        .map_err(Error::no_thread)?;
    let runtime = Arc::new(Runtime(Some(runtime)));
    Ok(Client {
        inner: runtime.block_on(options.open(location))?,
        runtime,
    })
}

/// A runtime that may be dropped anywhere, even inside another.
#[derive(Debug)]
struct Runtime(Option<tokio::runtime::Runtime>);

impl Runtime {
    fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.0
            .as_ref()
            .expect("present until dropped")
            .block_on(future)
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        if tokio::runtime::Handle::try_current().is_ok() {
            self.0.take().expect("dropped once").shutdown_background();
        }
    }
}

/// Defines methods that block on the async ones of the same name.
macro_rules! forward {
    ($owner:ident: $(fn $name:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {$(
        #[doc = concat!("The blocking form of [`crate::", stringify!($owner), "::", stringify!($name), "`].")]
        pub fn $name(&self, $($argument: $type),*) -> Result<$output> {
            self.runtime.block_on(self.inner.$name($($argument),*))
        }
    )*};
}

/// The blocking form of [`crate::Client`].
#[derive(Clone, Debug)]
pub struct Client {
    inner: crate::Client,
    runtime: Arc<Runtime>,
}

impl Client {
    /// See [`crate::Client::queue`].
    pub fn queue(&self, name: &str) -> Result<Queue> {
        Ok(Queue {
            inner: self.inner.queue(name)?,
            runtime: self.runtime.clone(),
        })
    }

    forward! { Client: fn queues() -> Vec<String>; }
}

/// The blocking form of [`crate::Queue`].
#[derive(Clone, Debug)]
pub struct Queue {
    inner: crate::Queue,
    runtime: Arc<Runtime>,
}

impl Queue {
    /// The queue's name.
    pub fn name(&self) -> &str {
        self.inner.name()
    }

    /// See [`crate::Queue::with_lease`].
    #[must_use]
    pub fn with_lease(self, lease: Duration) -> Self {
        Self {
            inner: self.inner.with_lease(lease),
            ..self
        }
    }

    /// See [`crate::Queue::with_retry`].
    #[must_use]
    pub fn with_retry(self, retry: Retry) -> Self {
        Self {
            inner: self.inner.with_retry(retry),
            ..self
        }
    }

    /// The blocking form of [`crate::Queue::try_receive`].
    pub fn try_receive(&self) -> Result<Option<Delivery>> {
        self.receive(Duration::ZERO)
    }

    /// The blocking form of [`crate::Queue::receive`].
    pub fn receive(&self, timeout: Duration) -> Result<Option<Delivery>> {
        Ok(self.receive_many(1, timeout)?.pop())
    }

    /// The blocking form of [`crate::Queue::receive_many`].
    pub fn receive_many(&self, limit: usize, timeout: Duration) -> Result<Vec<Delivery>> {
        let deliveries = self
            .runtime
            .block_on(self.inner.receive_many(limit, timeout))?;
        Ok(deliveries
            .into_iter()
            .map(|inner| Delivery {
                inner,
                runtime: self.runtime.clone(),
            })
            .collect())
    }

    /// The blocking form of [`crate::Queue::ack_many`].
    pub fn ack_many(&self, deliveries: &[Delivery]) -> Result<Vec<Id>> {
        self.runtime.block_on(
            self.inner
                .ack_many(deliveries.iter().map(|delivery| &delivery.inner)),
        )
    }

    /// The blocking form of [`crate::Queue::release_many`].
    pub fn release_many(&self, deliveries: &[Delivery]) -> Result<Vec<Id>> {
        self.runtime.block_on(
            self.inner
                .release_many(deliveries.iter().map(|delivery| &delivery.inner)),
        )
    }

    forward! { Queue:
        fn schedule(message: Message) -> Scheduled;
        fn schedule_many(messages: impl IntoIterator<Item = Message>) -> Vec<Scheduled>;
        fn repeat(recurring: Recurring) -> Scheduled;
        fn cancel(target: impl Into<Target>) -> CancelOutcome;
        fn cancel_group(group: &str) -> GroupCancelled;
        fn reschedule(target: impl Into<Target>, when: impl Into<When>) -> RescheduleOutcome;
        fn retry_dead(target: impl Into<Target>) -> RetryOutcome;
        fn retry_all_dead() -> Retried;
        fn purge_dead() -> u64;
        fn purge_all() -> u64;
        fn pause() -> ();
        fn resume() -> ();
        fn get(target: impl Into<Target>) -> Option<Entry>;
        fn list(list: List) -> Page;
        fn stats() -> Stats;
        fn now() -> Timestamp;
        fn set_quiet_hours(group: &str, quiet: impl Into<Quiet>) -> ();
        fn clear_quiet_hours(group: &str) -> ();
        fn quiet_hours(group: &str) -> Option<Quiet>;
    }
}

/// The blocking form of [`crate::Delivery`].
#[derive(Debug)]
#[must_use = "a message that is not acked is delivered again"]
pub struct Delivery {
    inner: crate::Delivery,
    runtime: Arc<Runtime>,
}

impl Delivery {
    forward! { Delivery:
        fn ack() -> ();
        fn nack(error: impl Display) -> ();
        fn nack_after(delay: Duration, error: impl Display) -> ();
        fn reject(error: impl Display) -> ();
        fn release() -> ();
        fn extend(lease: Duration) -> ();
    }
}

impl Deref for Delivery {
    type Target = Entry;

    fn deref(&self) -> &Entry {
        &self.inner
    }
}
