//! The contract of [`crate::store`] for one queue, written as plainly as possible.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use crate::store::{
    Action, Claim, Cleared, Conflict, Edit, Edited, LEASE_EXPIRED, Put, Rules, SUPERSEDED, Scope,
    Settle, Settled, Stale, Timing,
};
use crate::{Entry, Id, Outcome, Scheduled, State, Stats, Target, Timestamp};

#[derive(Clone)]
struct Stored {
    entry: Entry,
    token: u64,
    lease_end: Timestamp,
    holds_key: bool,
    superseded: bool,
}

impl Stored {
    fn is_marked(&self) -> bool {
        self.entry.cancelled || self.superseded
    }

    fn wait(&mut self, timing: &Timing, now: Duration) -> Timestamp {
        (self.entry.wanted, self.entry.deadline) = timing.resolve(now);
        self.entry.state = State::Waiting;
        self.entry.deadline
    }

    fn bury(&mut self, error: &str) {
        (self.entry.state, self.entry.repeat, self.entry.error) =
            (State::Dead, None, Some(error.to_owned()));
        (self.holds_key, self.superseded) = (false, false);
    }
}

/// The store picks ids, so each step that makes a message is told which it picked.
#[derive(Default)]
pub(super) struct Model {
    messages: BTreeMap<Id, Stored>,
    pub(super) rules: HashMap<String, Rules>,
    pub(super) paused: bool,
    pub(super) now: Duration,
    highest_id: Option<Id>,
}

impl Model {
    fn time(&self) -> Timestamp {
        Timestamp::floor(self.now)
    }

    fn message(&mut self, id: Id) -> &mut Stored {
        self.messages.get_mut(&id).unwrap()
    }

    fn ids(&self, wanted: impl Fn(&Stored) -> bool) -> Vec<Id> {
        self.messages
            .values()
            .filter(|stored| wanted(stored))
            .map(|stored| stored.entry.id)
            .collect()
    }

    pub(super) fn find(&self, target: &Target) -> Option<Entry> {
        let found = self.messages.values().find(|stored| match target {
            Target::Key(key) => stored.holds_key && stored.entry.key.as_ref() == Some(key),
            Target::Id(id) => stored.entry.id == *id,
        });
        found.map(|stored| stored.entry.clone())
    }

    pub(super) fn list(&self, state: State, group: Option<&str>) -> Vec<Entry> {
        let entries = self.messages.values().map(|stored| stored.entry.clone());
        let in_scope = |entry: &Entry| {
            entry.state == state && group.is_none_or(|group| entry.group.as_deref() == Some(group))
        };
        let mut entries: Vec<_> = entries.filter(in_scope).collect();
        if state == State::Waiting {
            entries.sort_by_key(|entry| entry.deadline);
        }
        entries
    }

    pub(super) fn staleness(&self, group: Option<&String>, timing: &Timing) -> Option<Stale> {
        let rules = group.and_then(|group| self.rules.get(group)).cloned();
        (timing.version != rules.as_ref().map_or(0, |rules| rules.version)).then_some(Stale {
            now: self.now,
            rules,
        })
    }

    pub(super) fn take_back_lapsed(&mut self) {
        for id in self
            .ids(|stored| stored.entry.state == State::InFlight && stored.lease_end <= self.time())
        {
            if !self.retire_if_marked(id) {
                let entry = &mut self.message(id).entry;
                (entry.state, entry.error) = (State::Waiting, Some(LEASE_EXPIRED.to_owned()));
            }
        }
    }

    fn retire_if_marked(&mut self, id: Id) -> bool {
        match self.message(id) {
            stored if stored.entry.cancelled => drop(self.messages.remove(&id)),
            stored if stored.superseded => stored.bury(SUPERSEDED),
            _ => return false,
        }
        true
    }

    pub(super) fn put(&mut self, put: Put, id: Id) -> Scheduled {
        let mut outcome = Outcome::Created;
        if let Some(holder) = put.key.as_ref().and_then(|key| self.find(&key.into())) {
            let is_waiting = holder.state == State::Waiting;
            let is_unexpected = matches!(put.conflict, Conflict::ReplaceOnly(expected) if expected != Some(holder.id));
            if is_unexpected || (put.conflict == Conflict::Keep && is_waiting) {
                return Scheduled {
                    id: holder.id,
                    deadline: holder.deadline,
                    outcome: Outcome::Kept,
                };
            } else if is_waiting {
                self.messages.remove(&holder.id);
                outcome = Outcome::Replaced;
            } else {
                let stored = self.message(holder.id);
                (stored.holds_key, stored.superseded) = (false, !holder.cancelled);
            }
        }
        assert!(self.highest_id.replace(id) < Some(id), "ids rise");
        let (wanted, deadline) = put.timing.resolve(self.now);
        let Put {
            key,
            group,
            payload,
            repeat,
            ..
        } = put;
        let state = State::Waiting;
        let entry = Entry {
            id,
            key,
            group,
            payload,
            state,
            deadline,
            wanted,
            attempts: 0,
            error: None,
            cancelled: false,
            repeat,
        };
        self.messages.insert(
            id,
            Stored {
                entry,
                token: 0,
                lease_end: Timestamp::EPOCH,
                holds_key: true,
                superseded: false,
            },
        );
        Scheduled {
            id,
            deadline,
            outcome,
        }
    }

    pub(super) fn edit(&mut self, edit: &Edit) -> Edited {
        let (found, timing) = match edit {
            Edit::Cancel(target) => (self.find(target), None),
            Edit::Revive(Target::Key(key), timing) => (
                self.list(State::Dead, None)
                    .into_iter()
                    .rfind(|dead| dead.key.as_ref() == Some(key)),
                Some(timing),
            ),
            Edit::Reschedule(target, timing) | Edit::Revive(target, timing) => {
                (self.find(target), Some(timing))
            }
        };
        let is_revival = matches!(edit, Edit::Revive(..));
        let Some(entry) = found.filter(|entry| (entry.state == State::Dead) == is_revival) else {
            return Edited::NotFound;
        };
        let now = self.now;
        match (entry.state, timing) {
            (State::InFlight, _) => {
                let stored = self.message(entry.id);
                stored.entry.cancelled |= timing.is_none() && !stored.superseded;
                Edited::InFlight
            }
            (_, None) => Edited::Done(self.messages.remove(&entry.id).unwrap().entry.deadline),
            _ if is_revival
                && entry
                    .key
                    .as_ref()
                    .is_some_and(|key| self.find(&key.into()).is_some()) =>
            {
                Edited::KeyTaken
            }
            (_, Some(timing)) => self
                .staleness(entry.group.as_ref(), timing)
                .map(Edited::Stale)
                .unwrap_or_else(|| {
                    let stored = self.message(entry.id);
                    if is_revival {
                        (stored.entry.attempts, stored.entry.error, stored.holds_key) =
                            (0, None, true);
                    }
                    Edited::Done(stored.wait(timing, now))
                }),
        }
    }

    /// The entries and the next time.
    pub(super) fn claim(&mut self, claim: Claim) -> (Vec<Entry>, Option<Timestamp>) {
        if self.paused {
            return (Vec::new(), None);
        }
        let now = self.time();
        let due = self
            .list(State::Waiting, None)
            .into_iter()
            .filter(|entry| entry.deadline <= now);
        let lease = |entry: Entry| {
            let stored = self.message(entry.id);
            (stored.token, stored.lease_end) = (claim.token, now + claim.lease);
            (stored.entry.state, stored.entry.attempts) = (State::InFlight, entry.attempts + 1);
            stored.entry.clone()
        };
        let entries = due.take(claim.limit).map(lease).collect();
        let times = self
            .messages
            .values()
            .filter_map(|stored| match stored.entry.state {
                State::Waiting => Some(stored.entry.deadline),
                State::InFlight => Some(stored.lease_end),
                State::Dead => None,
            });
        (entries, times.min())
    }

    /// Also returns the successor, for the caller to put once it knows its id.
    pub(super) fn settle(
        &mut self,
        Settle { id, token, action }: Settle,
    ) -> (Settled, Option<Put>) {
        let leased = self
            .messages
            .get(&id)
            .filter(|stored| stored.entry.state == State::InFlight && stored.token == token);
        let Some(before) = leased.cloned() else {
            return (Settled::Lost, None);
        };
        let (timing, next) = match &action {
            _ if before.is_marked() => (None, None),
            Action::Ack { next } | Action::Bury { next, .. } => {
                (next.as_ref().map(|next| next.timing), next.clone())
            }
            Action::Requeue { timing, .. } => (Some(*timing), None),
            Action::Extend(_) => (None, None),
        };
        if let Some(stale) =
            timing.and_then(|timing| self.staleness(before.entry.group.as_ref(), &timing))
        {
            return (Settled::Stale(stale), None);
        }
        if let Action::Requeue { refund: true, .. } | Action::Bury { refund: true, .. } = action {
            self.message(id).entry.attempts -= 1;
        }
        let now = self.now;
        match action {
            Action::Ack { .. } => drop(self.messages.remove(&id)),
            Action::Extend(lease) => self.message(id).lease_end = self.time() + lease,
            _ if self.retire_if_marked(id) => {}
            Action::Bury { error, .. } => self.message(id).bury(&error),
            Action::Requeue { timing, error, .. } => {
                self.message(id).wait(&timing, now);
                self.message(id).entry.error = error.or(before.entry.error);
            }
        }
        let Entry {
            key,
            group,
            payload,
            ..
        } = before.entry;
        let successor = next.map(|next| Put {
            key,
            group,
            payload,
            repeat: Some(next.repeat),
            timing: next.timing,
            conflict: Conflict::Replace,
        });
        (Settled::Done, successor)
    }

    pub(super) fn clear(&mut self, scope: &Scope) -> Cleared {
        let mut cleared = Cleared::default();
        let in_scope = |stored: &Stored| match scope {
            Scope::Group(group) => {
                stored.entry.group.as_ref() == Some(group)
                    && stored.entry.state != State::Dead
                    && !stored.is_marked()
            }
            Scope::Dead => stored.entry.state == State::Dead,
            Scope::All => true,
        };
        for id in self.ids(in_scope) {
            if matches!(scope, Scope::Group(_)) && self.message(id).entry.state == State::InFlight {
                self.message(id).entry.cancelled = true;
                cleared.in_flight += 1;
            } else {
                self.messages.remove(&id);
                cleared.removed += 1;
            }
        }
        cleared
    }

    pub(super) fn stats(&self) -> Stats {
        let waiting = self.list(State::Waiting, None);
        let due = waiting.partition_point(|entry| entry.deadline <= self.time());
        Stats {
            waiting: waiting.len() as u64,
            due: due as u64,
            in_flight: self.list(State::InFlight, None).len() as u64,
            dead: self.list(State::Dead, None).len() as u64,
            oldest_due: waiting[..due]
                .first()
                .map(|oldest| self.time().saturating_duration_since(oldest.deadline)),
            paused: self.paused,
        }
    }
}
