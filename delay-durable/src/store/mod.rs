//! The contract between queues and the place that keeps their messages.
//!
//! Only someone who writes a store needs this module. A store does small atomic steps. Batching,
//! validation, retries, quiet hours and recurrence are written once, above it.
//!
//! # Steps
//!
//! Each method of [`Store`] is one step on one queue. A step is atomic, reads the store's clock
//! once, applies its items in order, and is durable when it returns; only a claim may be forgotten
//! in a power cut. A step touches at most about [`Store::max_batch`] messages and carries at most
//! [`MAX_STEP_BYTES`] of payload, but always at least one message. A queue needs no creating: an
//! unknown one is empty. Names, keys and groups are any UTF-8 of 1 to 1,024 bytes.
//!
//! One call takes effect once. A store that sends a step again after a lost reply must recognise
//! the repeat, for example by a receipt under a token of its own, and give the first answer.
//!
//! # A message's life
//!
//! ```text
//!  put ──▶ waiting ── claim ──▶ in flight ── Ack ──▶ gone
//!           ▲  ▲                 │     │
//!           │  └─ Requeue, lapse ┘     └─ Bury ──▶ dead
//!           └────────────────── Revive ────────────┘
//! ```
//!
//! The store gives each new message an [`Id`](crate::Id) above every id that the queue has ever
//! had. Waiting messages are delivered in order of (deadline, id). A message is due when its
//! deadline is at or before the clock.
//!
//! A key has at most one *holder*: the latest message put or revived under it, while that message
//! waits or is in flight. A message in flight can get one of two marks, which decide what happens
//! when it does not end in an `Ack`:
//!
//! | Mark | Set when | On `Requeue`, `Bury` or a lapse |
//! |---|---|---|
//! | cancelled | it is cancelled; it stays its key's holder | it is removed |
//! | superseded | a put takes its key | it is dead, with the error [`SUPERSEDED`] |
//!
//! The first mark stays, though a cancelled message loses its key to a put like any other. A marked
//! message gets no successor, and its settlement is never stale. A dead letter holds no key and
//! loses its `repeat` rule.
//!
//! # Lapses
//!
//! A lease has lapsed when its end is at or before the clock. `put`, `edit`, `claim`, `find`,
//! `list`, `clear` and `stats` first take back lapsed messages, up to a batch of them. An unmarked
//! one waits again with its deadline and attempts unchanged and the error [`LEASE_EXPIRED`].
//! `settle` takes none back, so a late answer still counts if nobody has looked in between.
//!
//! # Rules
//!
//! A group may have [`Rules`]: bytes that the store never reads, under a version. Every write of a
//! deadline carries a [`Timing`] with the version it was computed from, and is refused as stale if
//! the message's group has another. Changing the rules starts a *pass* over the group's waiting
//! messages. The store keeps the pass and its position, so that anyone can finish it after a crash.

mod steps;

use std::fmt::Debug;
use std::pin::Pin;
use std::time::Duration;

use tokio::sync::watch;

use crate::{Entry, Result, Stats, Target};
pub use steps::*;

/// The most payload that one step carries in or out, unless a single message is larger.
pub const MAX_STEP_BYTES: usize = 4 << 20;
/// The error of a message whose lease lapsed.
pub const LEASE_EXPIRED: &str = "the lease expired";
/// The error of a message that did not succeed after a newer one took its key.
pub const SUPERSEDED: &str = "superseded by a newer message with the same key";

/// A step under way. If it is dropped, the step happens either whole or not at all.
pub type Step<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + Send + 'a>>;

/// A place that keeps queues. The [module's page](self) has the rules that all steps follow.
pub trait Store: Debug + Send + Sync + 'static {
    /// The most items that callers put in one step, or ask of one. At least 64.
    fn max_batch(&self) -> usize;

    /// How many batches of one kind, on one queue, are worth having under way at once. Calls that
    /// arrive beyond that wait, and share the next batch.
    fn max_parallel(&self) -> usize {
        1
    }

    /// Stores new messages: all of them or, if any timing is stale, none.
    fn put<'a>(&'a self, queue: &'a str, puts: Vec<Put>) -> Step<'a, PutReply>;

    /// Cancels, reschedules or revives messages, with one answer for each edit.
    fn edit<'a>(&'a self, queue: &'a str, edits: Vec<Edit>) -> Step<'a, Vec<Edited>>;

    /// Leases the first due messages, adding one to the attempts of each. A paused queue gives none.
    fn claim<'a>(&'a self, queue: &'a str, claim: Claim) -> Step<'a, Claimed>;

    /// Ends or extends leases, with one answer for each settlement.
    fn settle<'a>(&'a self, queue: &'a str, settles: Vec<Settle>) -> Step<'a, Vec<Settled>>;

    /// The holder of a key, or the message with an id in any state.
    fn find<'a>(&'a self, queue: &'a str, target: Target) -> Step<'a, Option<Entry>>;

    /// One page of messages.
    fn list<'a>(&'a self, queue: &'a str, list: List) -> Step<'a, Page>;

    /// Removes up to a batch of the messages in `scope`.
    fn clear<'a>(&'a self, queue: &'a str, scope: Scope) -> Step<'a, Cleared>;

    /// Counts the queue's messages. This step alone may take longer for a longer queue, provided
    /// that it holds up no other.
    fn stats<'a>(&'a self, queue: &'a str) -> Step<'a, Stats>;

    /// Stops or restarts claims. Every other step works on a paused queue.
    fn set_paused<'a>(&'a self, queue: &'a str, paused: bool) -> Step<'a, ()>;

    /// A group's rules.
    fn rules<'a>(&'a self, queue: &'a str, group: &'a str) -> Step<'a, Option<Rules>>;

    /// Replaces a group's rules under a new version, or removes them. Either way it starts a new
    /// pass at the group's first message, in place of any pass under way.
    fn set_rules<'a>(
        &'a self,
        queue: &'a str,
        group: &'a str,
        rules: Option<Vec<u8>>,
    ) -> Step<'a, ()>;

    /// Takes a group's pass forward, and returns its next page.
    ///
    /// If `done` belongs to the current pass, its moves are applied and the position becomes the
    /// later of itself and `done.through`; otherwise `done` is ignored. The page holds the group's
    /// next waiting messages after the position, in order of (deadline, id). When nothing is left
    /// after the position, the pass ends. The answer is `None` when there is no pass (any more).
    fn retime<'a>(
        &'a self,
        queue: &'a str,
        group: &'a str,
        done: Option<Retimed>,
    ) -> Step<'a, Option<Retime>>;

    /// The store's clock, as the exact time since the Unix epoch.
    fn now<'a>(&'a self, queue: &'a str) -> Step<'a, Duration>;

    /// The sorted names of the queues that have had a put, a pause or rules.
    fn queues(&self) -> Step<'_, Vec<String>>;

    /// Hints for waiting consumers, which call this before their first claim and keep the receiver.
    ///
    /// The store signals when any client may have brought forward the time of the next useful
    /// claim, compared with the [`Claimed::next`] it last gave: an earlier head, a resume, a new
    /// pass. A hint may be needless, and may be lost, as
    /// consumers also look once a second. Called within a tokio runtime; it must not block.
    fn watch(&self, queue: &str) -> watch::Receiver<()>;
}
