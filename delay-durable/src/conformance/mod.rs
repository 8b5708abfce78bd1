//! The tests that every [`Store`] must pass, by topic.
//!
//! [`conformance_tests!`](crate::conformance_tests) makes a `#[test]` of each case. A case gets a
//! [`Fixture`] with an empty store on a manual clock, and panics if a promise is broken.

use std::sync::Arc;
use std::time::Duration;

use crate::store::Store;
use crate::{Client, Clock, Delivery, Entry, List, Message, Queue, Scheduled, State, Timestamp};

/// Defines a topic's cases, and a macro `$list` that names them, so that none can be left out.
macro_rules! cases {
    ($list:ident in $topic:ident; $($(#[$doc:meta])* async fn $name:ident($fixture:ident) $body:block)*) => {
        $($(#[$doc])* pub async fn $name($fixture: $crate::conformance::Fixture) $body)*

        #[doc(hidden)]
        #[macro_export]
        macro_rules! $list {
            ($each:path, $attributes:tt, $factory:expr) => {
                mod $topic {
                    #[allow(unused_imports)]
                    use super::*;
                    $($each! { $topic $name $attributes $factory })*
                }
            };
        }
    };
}

pub mod dead_letters;
pub mod delivery;
pub mod keys;
pub mod leases;
pub mod listing;
mod model;
pub mod quiet_hours;
pub mod random;
pub mod recurring;
pub mod scale;

/// Makes one `#[test]` for each case of the [conformance suite](crate::conformance).
///
/// The factory is called once for each case, with the clock that the store must read. It returns an
/// empty store, and anything that must live as long, such as a directory or a server. Attributes
/// before it go on every test.
///
/// ```text
/// delay_durable::conformance_tests!(#[ignore = "needs a server"] |clock| async move {
///     let server = Server::start();
///     (MyStore::connect(server.address(), clock).await, server)
/// });
/// ```
#[macro_export]
macro_rules! conformance_tests {
    ($(#[$attribute:meta])* |$clock:ident| $store:expr $(,)?) => {
        $crate::__each_topic!($crate::__case_test, [$(#[$attribute])*], |$clock: $crate::Clock| $store);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __each_topic {
    ($($arguments:tt)*) => {
        $crate::__delivery_cases!($($arguments)*);
        $crate::__keys_cases!($($arguments)*);
        $crate::__leases_cases!($($arguments)*);
        $crate::__dead_letters_cases!($($arguments)*);
        $crate::__listing_cases!($($arguments)*);
        $crate::__quiet_hours_cases!($($arguments)*);
        $crate::__recurring_cases!($($arguments)*);
        $crate::__scale_cases!($($arguments)*);
        $crate::__random_cases!($($arguments)*);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __case_test {
    ($topic:ident $name:ident [$(#[$attribute:meta])*] $factory:expr) => {
        #[test]
        $(#[$attribute])*
        fn $name() {
            $crate::conformance::run($factory, $crate::conformance::$topic::$name);
        }
    };
}

/// What a factory may return as its store: any [`Store`], or an `Arc<dyn Store>`.
pub trait IntoStore {
    /// Shares the store.
    fn into_store(self) -> Arc<dyn Store>;
}

impl<S: Store> IntoStore for S {
    fn into_store(self) -> Arc<dyn Store> {
        Arc::new(self)
    }
}

impl IntoStore for Arc<dyn Store> {
    fn into_store(self) -> Arc<dyn Store> {
        self
    }
}

/// Runs one case on a store from `factory`, in a runtime of its own.
pub fn run<S: IntoStore, Guard>(
    factory: impl AsyncFnOnce(Clock) -> (S, Guard),
    case: impl AsyncFnOnce(Fixture),
) {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    runtime.block_on(async {
        let clock = Clock::manual(time(START));
        let (store, _guard) = factory(clock.clone()).await;
        let store = store.into_store();
        let client = Client::new(store.clone(), clock.clone());
        let queue = client.queue(QUEUE).unwrap();
        let case = case(Fixture {
            store,
            client,
            queue,
            clock,
        });
        tokio::time::timeout(Duration::from_mins(5), case)
            .await
            .expect("the case hangs");
    });
}

/// A Friday.
const START: &str = "2025-01-03T10:00Z";
const QUEUE: &str = "jobs";
const MILLISECOND: Duration = Duration::from_millis(1);
const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_hours(1);
/// A real wait that ends only if something is broken.
const PATIENCE: Duration = Duration::from_mins(1);
const NOTHING: [&str; 0] = [];

/// An empty store, and the clock that it reads.
#[derive(Debug)]
pub struct Fixture {
    store: Arc<dyn Store>,
    client: Client,
    queue: Queue,
    clock: Clock,
}

impl Fixture {
    fn now(&self) -> Timestamp {
        self.clock.manual_now().unwrap()
    }

    /// The same queue through a client that shares nothing but the store, as after a restart.
    fn other_process(&self) -> Queue {
        Client::new(self.store.clone(), self.clock.clone())
            .queue(QUEUE)
            .unwrap()
    }

    async fn schedule(&self, message: Message) -> Scheduled {
        self.queue.schedule(message).await.unwrap()
    }

    async fn receive(&self) -> Delivery {
        self.queue
            .try_receive()
            .await
            .unwrap()
            .expect("a message is due")
    }

    /// Receives and acks everything that is due, and returns the payloads.
    async fn drain(&self) -> Vec<String> {
        let mut payloads = Vec::new();
        loop {
            let batch = self
                .queue
                .receive_many(usize::MAX, Duration::ZERO)
                .await
                .unwrap();
            if batch.is_empty() {
                return payloads;
            }
            assert_eq!(self.queue.ack_many(&batch).await.unwrap(), []);
            payloads.extend(batch.iter().map(|delivery| text(delivery)));
        }
    }

    /// Every page of a listing.
    async fn pages(&self, mut list: List) -> Vec<Entry> {
        let mut entries = Vec::new();
        loop {
            let page = self.queue.list(list.clone()).await.unwrap();
            assert!(page.entries.len() <= list.limit);
            entries.extend(page.entries);
            let Some(cursor) = page.next else {
                return entries;
            };
            list = list.after(cursor);
        }
    }

    async fn listed(&self, state: State) -> Vec<Entry> {
        self.pages(List::new(state).limit(usize::MAX)).await
    }

    async fn deadline(&self, key: &str) -> Timestamp {
        self.queue
            .get(key)
            .await
            .unwrap()
            .expect("the key has a message")
            .deadline
    }

    /// Waiting, in flight and dead.
    async fn counts(&self) -> [u64; 3] {
        let stats = self.queue.stats().await.unwrap();
        [stats.waiting, stats.in_flight, stats.dead]
    }
}

fn time(rfc3339: &str) -> Timestamp {
    rfc3339.parse::<jiff::Timestamp>().unwrap().into()
}

fn text(entry: &Entry) -> String {
    String::from_utf8_lossy(&entry.payload).into_owned()
}

fn texts(entries: &[Entry]) -> Vec<String> {
    entries.iter().map(text).collect()
}

/// A message whose payload is its key.
fn keyed(key: &str) -> Message {
    Message::new(key).key(key)
}

/// "0", "1" and so on.
fn numbers(count: usize) -> Vec<String> {
    (0..count).map(|number| number.to_string()).collect()
}
