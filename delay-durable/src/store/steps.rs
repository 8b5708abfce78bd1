//! What goes into each step of a store, and what comes out.

use std::collections::HashMap;
use std::time::Duration;

use crate::{Entry, Id, Scheduled, State, Target, Timestamp, When};

/// A group's rules.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rules {
    /// Above zero, and never used twice in a queue, not even for different groups.
    pub version: u64,
    /// What the rules say. The store never reads it.
    pub bytes: Vec<u8>,
}

/// The two times of a waiting message, and the rules that they were computed from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    /// The wanted time, which the store resolves as [`When::resolve`] does.
    pub wanted: When,
    /// The deadline is the later of this and the wanted time.
    pub held_until: Timestamp,
    /// The version of the group's rules; zero for no rules or no group.
    pub version: u64,
}

impl From<When> for Timing {
    /// The timing of a message that no rules apply to.
    fn from(wanted: When) -> Self {
        Self {
            wanted,
            held_until: Timestamp::EPOCH,
            version: 0,
        }
    }
}

impl Timing {
    /// The wanted time and the deadline, when the store's clock reads `since_epoch`.
    pub fn resolve(&self, since_epoch: Duration) -> (Timestamp, Timestamp) {
        let wanted = self.wanted.resolve(since_epoch);
        (wanted, wanted.max(self.held_until))
    }
}

/// The refusal of one [`Timing`], with what is needed to compute it again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stale {
    /// The store's clock, as the exact time since the Unix epoch.
    pub now: Duration,
    /// The rules that the message's group has now.
    pub rules: Option<Rules>,
}

/// A new message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Put {
    /// Its key. The new message becomes the holder, and a holder in flight is marked superseded.
    pub key: Option<String>,
    /// Its group.
    pub group: Option<String>,
    /// Its bytes.
    pub payload: Vec<u8>,
    /// Its [`Entry::repeat`].
    pub repeat: Option<Vec<u8>>,
    /// Its times.
    pub timing: Timing,
    /// What to do about the key's holder.
    pub conflict: Conflict,
}

/// What a [`Put`] does when its key has a holder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conflict {
    /// A waiting holder is removed: `Replaced`. Otherwise `Created`.
    Replace,
    /// A waiting holder stays and nothing is stored: `Kept`. Otherwise `Created`.
    Keep,
    /// As `Replace` if there is no holder or it has this id. Any other holder, waiting or in
    /// flight, stays and nothing is stored: `Kept`.
    ReplaceOnly(Option<Id>),
}

/// The answer to [`Store::put`](super::Store::put).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PutReply {
    /// One answer for each put.
    Stored(Vec<Scheduled>),
    /// At least one timing was stale, and nothing was stored.
    Stale {
        /// The puts, handed back.
        puts: Vec<Put>,
        /// The store's clock, as the exact time since the Unix epoch.
        now: Duration,
        /// The rules of every group among the puts that has any.
        rules: HashMap<String, Rules>,
    },
}

/// A change to a message by someone who holds no lease on it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    /// Removes a waiting message (`Done`), or marks one in flight as cancelled (`InFlight`).
    /// A dead letter is `NotFound`.
    Cancel(Target),
    /// Gives a waiting message new times and keeps the rest, its id included. One in flight is
    /// left alone (`InFlight`), and a dead letter is `NotFound`.
    Reschedule(Target, Timing),
    /// Makes a dead letter wait again under its id, with no attempts and no error. A key means
    /// that key's dead letter with the highest id. Anything but a dead letter is `NotFound`.
    Revive(Target, Timing),
}

/// The answer to one [`Edit`]. Staleness is checked last.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edited {
    /// It was done. This is the message's deadline: the new one, or the one it had when cancelled.
    Done(Timestamp),
    /// The message is in flight.
    InFlight,
    /// There is no such message.
    NotFound,
    /// The dead letter stays, because its key has a holder.
    KeyTaken,
    /// Nothing was changed.
    Stale(Stale),
}

/// A request for due messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Claim {
    /// The most messages to lease; at least one.
    pub limit: usize,
    /// How long the leases last from now; above zero. The end rounds as [`When::resolve`] does.
    pub lease: Duration,
    /// The token of these leases: random, above zero and below 2^53, and new for each claim.
    pub token: u64,
}

/// The answer to a [`Claim`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Claimed {
    /// The store's clock, as the exact time since the Unix epoch.
    pub now: Duration,
    /// The leased messages as they are after the claim, in order of delivery.
    pub entries: Vec<Entry>,
    /// The rules of every group among the entries that has any.
    pub rules: HashMap<String, Rules>,
    /// The earliest deadline or lease end that is left, past or not. `None` if paused or empty.
    pub next: Option<Timestamp>,
    /// Any one group with an unfinished pass.
    pub retiming: Option<String>,
}

/// What the holder of a lease does with it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settle {
    /// The message.
    pub id: Id,
    /// The token of the claim that leased it.
    pub token: u64,
    /// What to do.
    pub action: Action,
}

/// The ways to end or extend a lease.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Removes the message.
    Ack {
        /// The next occurrence of a recurring message.
        next: Option<Box<Successor>>,
    },
    /// Makes the lease end this long from now, under the same token.
    Extend(Duration),
    /// Makes the message wait again, under its id.
    Requeue {
        /// Its new times.
        timing: Timing,
        /// Takes back the attempt that the claim added, even if the message is marked.
        refund: bool,
        /// Its new error. `None` keeps the one it has.
        error: Option<String>,
    },
    /// Moves the message to dead letters.
    Bury {
        /// Takes back the attempt that the claim added, even if the message is marked.
        refund: bool,
        /// Its new error.
        error: String,
        /// The next occurrence of a recurring message.
        next: Option<Box<Successor>>,
    },
}

/// A new waiting message with a new id, and the key, group and payload of the one that is settled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Successor {
    /// Its times.
    pub timing: Timing,
    /// Its [`Entry::repeat`].
    pub repeat: Vec<u8>,
}

/// The answer to one [`Settle`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Settled {
    /// It was done, or the message's mark decided otherwise.
    Done,
    /// The message is not in flight under that token. Nothing was changed.
    Lost,
    /// Nothing was changed, and the lease goes on.
    Stale(Stale),
}

/// A place in a listing or a pass. Only the store that made it knows what it means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cursor {
    /// The time part of the last position covered.
    pub time: Timestamp,
    /// The id part.
    pub id: Id,
}

/// A request for a page of messages.
///
/// Waiting messages come in order of (deadline, id), dead letters in order of id, and messages in
/// flight in an order of the store's choice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct List {
    /// Which messages.
    pub state: State,
    /// Only this group's, found without reading the waiting or dead messages of others.
    pub group: Option<String>,
    /// The [`Page::next`] of the page before.
    pub after: Option<Cursor>,
    /// The most messages to return; at least one.
    pub limit: usize,
}

impl List {
    /// The first hundred messages in `state`.
    pub fn new(state: State) -> Self {
        Self {
            state,
            group: None,
            after: None,
            limit: 100,
        }
    }

    /// Only the messages of this group.
    #[must_use]
    pub fn group(mut self, group: impl Into<String>) -> Self {
        self.group = Some(group.into());
        self
    }

    /// At most this many messages in a page.
    #[must_use]
    pub fn limit(mut self, limit: usize) -> Self {
        self.limit = limit;
        self
    }

    /// The page after the one that gave this cursor.
    #[must_use]
    pub fn after(mut self, cursor: Cursor) -> Self {
        self.after = Some(cursor);
        self
    }
}

/// A page of messages. It may be short, or even empty, and still not be the last.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Page {
    /// The messages.
    pub entries: Vec<Entry>,
    /// Where the next page starts, or `None` after the last.
    pub next: Option<Cursor>,
}

/// What [`Store::clear`](super::Store::clear) removes. Rules and a pause always stay.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    /// A group's waiting messages. Its unmarked messages in flight are marked cancelled.
    Group(String),
    /// Dead letters.
    Dead,
    /// Every message. The leases of those in flight are lost.
    All,
}

/// The answer to [`Store::clear`](super::Store::clear).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cleared {
    /// Messages removed.
    pub removed: u64,
    /// Messages in flight that this step marked cancelled.
    pub in_flight: u64,
    /// Whether another step may find more.
    pub more: bool,
}

/// One page of a pass. It may be empty and still not be the last.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Retime {
    /// Names the pass. Never used twice in a queue.
    pub pass: u64,
    /// The store's clock, as the exact time since the Unix epoch.
    pub now: Duration,
    /// The group's rules.
    pub rules: Option<Rules>,
    /// Waiting messages, with the times that they have.
    pub messages: Vec<Times>,
    /// The last position that this page covers.
    pub through: Cursor,
}

/// The work done on one page of a pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Retimed {
    /// The page's [`Retime::pass`].
    pub pass: u64,
    /// New deadlines. Each applies only if its message still waits with that wanted time.
    pub moves: Vec<Times>,
    /// The page's [`Retime::through`].
    pub through: Cursor,
}

/// A waiting message's times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Times {
    /// The message.
    pub id: Id,
    /// Its wanted time.
    pub wanted: Timestamp,
    /// Its deadline.
    pub deadline: Timestamp,
}
