//! A queue: everything that is written once above the stores.

mod batch;
mod edit;
mod inspect;
mod quiet;
mod receive;
mod repeat;
mod schedule;
mod settle;

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::watch;

use self::batch::Line;
use crate::store::{Edit, Put, Stale, Step, Store};
use crate::{Clock, Result, Retry};
pub use edit::{CancelOutcome, GroupCancelled, RescheduleOutcome, Retried, RetryOutcome};
pub use quiet::Quiet;
pub(crate) use receive::{Batch, Hints, MAX_SLEEP};
pub use repeat::Recurring;
pub use settle::Delivery;
pub(crate) use settle::{Lease, Settlement, Verdict};

/// A named queue in a store. Clones are cheap, and concurrent calls share commits.
///
/// The lease and the retry policy belong to the handle, not to the stored queue. They apply to the
/// messages that are received through it.
#[derive(Clone)]
pub struct Queue {
    pub(crate) shared: Arc<Shared>,
    pub(crate) lease: Duration,
    pub(crate) retry: Retry,
}

impl Queue {
    /// How long a consumer has to settle a message, unless [`with_lease`](Self::with_lease) says otherwise.
    pub const DEFAULT_LEASE: Duration = Duration::from_secs(30);

    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self {
            shared,
            lease: Self::DEFAULT_LEASE,
            retry: Retry::default(),
        }
    }

    /// The queue's name.
    pub fn name(&self) -> &str {
        &self.shared.name
    }

    /// Sets how long a received message stays hidden from other consumers. It must be above zero.
    #[must_use]
    pub fn with_lease(mut self, lease: Duration) -> Self {
        self.lease = lease;
        self
    }

    /// Sets how often, and how soon, a failed message is tried again.
    #[must_use]
    pub fn with_retry(mut self, retry: Retry) -> Self {
        self.retry = retry;
        self
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue")
            .field("name", &self.name())
            .field("lease", &self.lease)
            .field("retry", &self.retry)
            .finish()
    }
}

/// What all handles on one queue share.
pub(crate) struct Shared {
    pub(crate) store: Arc<dyn Store>,
    name: String,
    clock: Clock,
    planner: quiet::Planner,
    hints: OnceLock<watch::Receiver<()>>,
    puts: Line<Put>,
    edits: Line<Edit>,
    settlements: Line<Settlement>,
}

impl Shared {
    pub(crate) fn new(store: Arc<dyn Store>, name: &str, clock: Clock) -> Self {
        Self {
            store,
            name: name.to_owned(),
            clock,
            planner: quiet::Planner::default(),
            hints: OnceLock::new(),
            puts: Line::default(),
            edits: Line::default(),
            settlements: Line::default(),
        }
    }
}

/// Runs a step on `items`, then again on those refused as stale, with what each refusal revealed.
///
/// The first try assumes that no group has rules, so that a queue without any never reads them.
async fn until_fresh<'a, Item, Request, Answer>(
    items: &[Item],
    request: impl Fn(&Item, Option<&Stale>) -> Request,
    step: impl Fn(Vec<Request>) -> Step<'a, Vec<Answer>>,
    refusal: impl Fn(&Answer) -> Option<&Stale>,
) -> Result<Vec<Answer>> {
    let mut answers = step(items.iter().map(|item| request(item, None)).collect()).await?;
    loop {
        let (places, requests): (Vec<_>, Vec<_>) = (answers.iter().zip(items).enumerate())
            .filter_map(|(place, (answer, item))| {
                Some((place, request(item, Some(refusal(answer)?))))
            })
            .unzip();
        if places.is_empty() {
            return Ok(answers);
        }
        for (place, answer) in places.into_iter().zip(step(requests).await?) {
            answers[place] = answer;
        }
    }
}
