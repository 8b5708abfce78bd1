//! Changing messages without holding their lease: cancel, reschedule, retry, purge, pause.

use super::batch::{Line, Operation, submit, submit_one};
use super::{Queue, Shared, until_fresh};
use crate::message::check_name;
use crate::store::{Cleared, Edit, Edited, Scope, Stale};
use crate::{List, Result, State, Target, Timestamp, When};

/// What [`Queue::cancel`] found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CancelOutcome {
    /// The message was waiting, and will never be delivered.
    Cancelled,
    /// A consumer has the message. It will not be retried, and will not recur.
    InFlight,
    /// No such message waits or is in flight.
    NotFound,
}

/// What [`Queue::cancel_group`] found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GroupCancelled {
    /// Waiting messages, which will never be delivered.
    pub cancelled: u64,
    /// Messages that consumers have, which will not be retried.
    pub in_flight: u64,
}

/// What [`Queue::reschedule`] found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RescheduleOutcome {
    /// The message now waits for this deadline.
    Rescheduled(Timestamp),
    /// A consumer has the message. Nothing was changed.
    InFlight,
    /// No such message waits or is in flight.
    NotFound,
}

/// What [`Queue::retry_dead`] found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RetryOutcome {
    /// The message waits again, with all its attempts.
    Retried,
    /// Another message waits or is in flight under its key, so it stays in dead letters.
    KeyTaken,
    /// There is no such dead letter.
    NotFound,
}

/// What [`Queue::retry_all_dead`] did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Retried {
    /// Dead letters that wait again.
    pub retried: u64,
    /// Dead letters that stay, because another message has their key.
    pub key_taken: u64,
}

impl Queue {
    /// Cancels a message by key or id. For a recurring message, this ends the schedule.
    pub async fn cancel(&self, target: impl Into<Target>) -> Result<CancelOutcome> {
        Ok(
            match submit_one(&self.shared, Edit::Cancel(checked(target)?)).await? {
                Edited::Done(_) => CancelOutcome::Cancelled,
                Edited::InFlight => CancelOutcome::InFlight,
                _ => CancelOutcome::NotFound,
            },
        )
    }

    /// Cancels every message of a group, at a cost that follows the group and not the queue.
    pub async fn cancel_group(&self, group: &str) -> Result<GroupCancelled> {
        check_name("group", group)?;
        let cleared = self.clear(Scope::Group(group.to_owned())).await?;
        Ok(GroupCancelled {
            cancelled: cleared.removed,
            in_flight: cleared.in_flight,
        })
    }

    /// Moves a waiting message, by key or id, to an earlier or later time.
    pub async fn reschedule(
        &self,
        target: impl Into<Target>,
        when: impl Into<When>,
    ) -> Result<RescheduleOutcome> {
        let edit = Edit::Reschedule(checked(target)?, when.into().into());
        Ok(match submit_one(&self.shared, edit).await? {
            Edited::Done(deadline) => RescheduleOutcome::Rescheduled(deadline),
            Edited::InFlight => RescheduleOutcome::InFlight,
            _ => RescheduleOutcome::NotFound,
        })
    }

    /// Makes a dead letter due now, with its attempts starting again. A key names its newest dead letter.
    pub async fn retry_dead(&self, target: impl Into<Target>) -> Result<RetryOutcome> {
        Ok(
            match submit_one(
                &self.shared,
                Edit::Revive(checked(target)?, When::NOW.into()),
            )
            .await?
            {
                Edited::Done(_) => RetryOutcome::Retried,
                Edited::KeyTaken => RetryOutcome::KeyTaken,
                _ => RetryOutcome::NotFound,
            },
        )
    }

    /// Retries every dead letter. Of several with one key, the newest is retried.
    pub async fn retry_all_dead(&self) -> Result<Retried> {
        let first_page = List::new(State::Dead).limit(usize::MAX);
        // An older dead letter stands in for its key's newest, so the answers do not say how many
        // stayed. Counting afterwards would include those that were retried and have failed again.
        let (mut keyed, mut newest) = (0u64, None);
        let mut next = Some(first_page.clone());
        while let Some(list) = next {
            let page = self.list(list.clone()).await?;
            next = page.next.map(|cursor| list.after(cursor));
            for dead in page.entries {
                keyed += u64::from(dead.key.is_some());
                newest = Some(dead.id);
            }
        }

        let mut retried = 0;
        next = Some(first_page);
        while let Some(list) = next {
            let page = self.list(list.clone()).await?;
            // Stopping at `newest` ends the call even while new messages keep failing.
            let targets: Vec<_> = (page.entries.into_iter())
                .take_while(|dead| Some(dead.id) <= newest)
                .map(|dead| dead.key.map_or(Target::Id(dead.id), Target::Key))
                .collect();
            if targets.is_empty() {
                break;
            }
            next = page.next.map(|cursor| list.after(cursor));
            let revive = |target: &Target| Edit::Revive(target.clone(), When::NOW.into());
            let answers = submit(&self.shared, targets.iter().map(revive).collect()).await?;
            for (target, answer) in targets.iter().zip(answers) {
                if let Edited::Done(_) = answer {
                    retried += 1;
                    keyed = keyed.saturating_sub(matches!(target, Target::Key(_)).into());
                }
            }
        }
        Ok(Retried {
            retried,
            key_taken: keyed,
        })
    }

    /// Removes the dead letters, and returns how many there were.
    pub async fn purge_dead(&self) -> Result<u64> {
        Ok(self.clear(Scope::Dead).await?.removed)
    }

    /// Removes every message, waiting, in flight or dead, and returns how many there were.
    /// Quiet hours and a pause stay.
    pub async fn purge_all(&self) -> Result<u64> {
        Ok(self.clear(Scope::All).await?.removed)
    }

    /// Stops delivery to every consumer until [`resume`](Self::resume). All else goes on working.
    pub async fn pause(&self) -> Result<()> {
        self.shared.store.set_paused(self.name(), true).await
    }

    /// Starts delivery again.
    pub async fn resume(&self) -> Result<()> {
        self.shared.store.set_paused(self.name(), false).await
    }

    pub(crate) async fn clear(&self, scope: Scope) -> Result<Cleared> {
        let mut total = Cleared::default();
        loop {
            let step = self.shared.store.clear(self.name(), scope.clone()).await?;
            total.removed += step.removed;
            total.in_flight += step.in_flight;
            if !step.more {
                return Ok(total);
            }
        }
    }
}

pub(super) fn checked(target: impl Into<Target>) -> Result<Target> {
    let target = target.into();
    if let Target::Key(key) = &target {
        check_name("key", key)?;
    }
    Ok(target)
}

impl Operation for Edit {
    type Answer = Edited;

    fn line(queue: &Shared) -> &Line<Self> {
        &queue.edits
    }

    async fn run(queue: &Shared, batch: Vec<Self>) -> Result<Vec<Edited>> {
        let request = |edit: &Edit, stale: Option<&Stale>| {
            let mut edit = edit.clone();
            if let (Edit::Reschedule(_, timing) | Edit::Revive(_, timing), Some(stale)) =
                (&mut edit, stale)
            {
                *timing = queue.planner.timing(
                    timing.wanted,
                    stale.now,
                    stale.rules.as_ref(),
                    fastrand::u64(..),
                );
            }
            edit
        };
        let step = |edits| queue.store.edit(&queue.name, edits);
        until_fresh(&batch, request, step, |answer| match answer {
            Edited::Stale(stale) => Some(stale),
            _ => None,
        })
        .await
    }
}
