//! A received message, and the ways its lease ends.

use std::fmt::Display;
use std::ops::Deref;
use std::time::Duration;

use super::batch::{Line, Operation, submit, submit_one};
use super::repeat::Series;
use super::{Queue, Shared, until_fresh};
use crate::store::{Action, Settle, Settled, Stale, Successor, Timing};
use crate::{Entry, Error, Id, Result, Retry, Timestamp, When};

/// The most of an error's text that is stored.
const MAX_ERROR_BYTES: usize = 4 << 10;

/// A received message, under a lease. It dereferences to its [`Entry`].
///
/// Once the lease has ended, by a call here or by expiring and being taken back, every call fails
/// with [`Error::LeaseLost`] and changes nothing. Dropping a delivery leaves its lease to expire.
#[derive(Debug)]
#[must_use = "a message that is not acked is delivered again"]
pub struct Delivery {
    pub(super) entry: Entry,
    pub(super) lease: Lease,
    pub(super) queue: Queue,
}

impl Delivery {
    /// Reports success. The message is gone for good when this returns.
    pub async fn ack(&self) -> Result<()> {
        self.settle(Verdict::Ack).await
    }

    /// Reports failure. The message is retried after a backoff or, if this was its last attempt,
    /// moves to dead letters with `error`.
    pub async fn nack(&self, error: impl Display) -> Result<()> {
        let verdict = Verdict::failed(&self.queue.retry, self.attempts, None, error);
        self.settle(verdict).await
    }

    /// As [`nack`](Self::nack), with `delay` in place of the backoff.
    pub async fn nack_after(&self, delay: Duration, error: impl Display) -> Result<()> {
        let verdict = Verdict::failed(&self.queue.retry, self.attempts, Some(delay), error);
        self.settle(verdict).await
    }

    /// Moves the message to dead letters now, for a failure that no retry can cure.
    pub async fn reject(&self, error: impl Display) -> Result<()> {
        let verdict = Verdict::rejected(error);
        self.settle(verdict).await
    }

    /// Gives the message back untried. It keeps its place, and no attempt is used.
    pub async fn release(&self) -> Result<()> {
        self.settle(Verdict::Release).await
    }

    /// Makes the lease end `lease` from now.
    pub async fn extend(&self, lease: Duration) -> Result<()> {
        self.settle(Verdict::Extend(checked_lease(lease)?)).await
    }

    async fn settle(&self, verdict: Verdict) -> Result<()> {
        match submit_one(&self.queue.shared, self.lease.clone().with(verdict)).await? {
            Settled::Done => Ok(()),
            _ => Err(Error::LeaseLost),
        }
    }
}

impl Deref for Delivery {
    type Target = Entry;

    fn deref(&self) -> &Entry {
        &self.entry
    }
}

impl Queue {
    /// Acks deliveries of this queue together, and returns the ids of those whose lease was lost.
    pub async fn ack_many<'a>(
        &self,
        deliveries: impl IntoIterator<Item = &'a Delivery>,
    ) -> Result<Vec<Id>> {
        self.settle_many(deliveries.into_iter().collect(), Verdict::Ack)
            .await
    }

    /// Releases deliveries of this queue together, and returns the ids of those whose lease was lost.
    pub async fn release_many<'a>(
        &self,
        deliveries: impl IntoIterator<Item = &'a Delivery>,
    ) -> Result<Vec<Id>> {
        self.settle_many(deliveries.into_iter().collect(), Verdict::Release)
            .await
    }

    async fn settle_many(&self, deliveries: Vec<&Delivery>, verdict: Verdict) -> Result<Vec<Id>> {
        if let Some(other) = deliveries
            .iter()
            .find(|delivery| delivery.queue.name() != self.name())
        {
            let message = format!(
                "message {} came from the queue {:?}, not {:?}",
                other.id,
                other.queue.name(),
                self.name()
            );
            return Err(Error::Invalid(message));
        }
        let mut lost = Vec::new();
        for batch in deliveries.chunks(self.shared.store.max_batch()) {
            let settlements: Vec<_> = batch
                .iter()
                .map(|delivery| delivery.lease.clone().with(verdict.clone()))
                .collect();
            let answers = submit(&self.shared, settlements).await?;
            let refused = batch
                .iter()
                .zip(answers)
                .filter(|(_, answer)| *answer == Settled::Lost);
            lost.extend(refused.map(|(delivery, _)| delivery.id));
        }
        Ok(lost)
    }
}

pub(super) fn checked_lease(lease: Duration) -> Result<Duration> {
    if lease.is_zero() {
        return Err(Error::Invalid("the lease must be longer than zero".into()));
    }
    Ok(lease)
}

/// What it takes to settle a message, without its payload.
#[derive(Clone, Debug)]
pub(crate) struct Lease {
    pub(crate) id: Id,
    pub(crate) attempt: u32,
    pub(crate) token: u64,
    wanted: Timestamp,
    claimed: Timestamp,
    pub(super) series: Option<Box<Series>>,
}

impl Lease {
    pub(super) fn new(entry: &Entry, token: u64, claimed: Timestamp) -> Self {
        Self {
            id: entry.id,
            attempt: entry.attempts,
            token,
            wanted: entry.wanted,
            claimed,
            series: None,
        }
    }

    pub(crate) fn with(self, verdict: Verdict) -> Settlement {
        Settlement {
            lease: self,
            verdict,
        }
    }
}

/// A consumer's decision about a message, before quiet hours and recurrence are applied to it.
#[derive(Clone, Debug)]
pub(crate) enum Verdict {
    Ack,
    Extend(Duration),
    Retry {
        delay: Duration,
        error: String,
    },
    Bury {
        refund: bool,
        error: String,
    },
    /// Back to its place, or to the end of the quiet hours, with the attempt refunded.
    Release,
    /// As `Release`, but not due again for this long.
    Postpone(Duration),
}

impl Verdict {
    pub(crate) fn failed(
        retry: &Retry,
        attempt: u32,
        delay: Option<Duration>,
        error: impl Display,
    ) -> Self {
        if attempt >= retry.max_attempts {
            return Self::rejected(error);
        }
        Self::Retry {
            delay: delay.unwrap_or_else(|| retry.delay_after(attempt)),
            error: error_text(error),
        }
    }

    pub(crate) fn rejected(error: impl Display) -> Self {
        Self::Bury {
            refund: false,
            error: error_text(error),
        }
    }
}

fn error_text(error: impl Display) -> String {
    let mut text = error.to_string();
    text.truncate(text.floor_char_boundary(MAX_ERROR_BYTES));
    text
}

#[derive(Debug)]
pub(crate) struct Settlement {
    pub(crate) lease: Lease,
    pub(crate) verdict: Verdict,
}

impl Shared {
    /// Runs up to a batch of settlements at once. They stay with the caller, who may try again.
    pub(crate) async fn settle(&self, batch: &[Settlement]) -> Result<Vec<Settled>> {
        let request =
            |settlement: &Settlement, stale: Option<&Stale>| self.request(settlement, stale);
        let step = |settles| self.store.settle(&self.name, settles);
        until_fresh(batch, request, step, |answer| match answer {
            Settled::Stale(stale) => Some(stale),
            _ => None,
        })
        .await
    }

    fn request(&self, Settlement { lease, verdict }: &Settlement, stale: Option<&Stale>) -> Settle {
        let timing = |when: When| match stale {
            Some(stale) => self
                .planner
                .timing(when, stale.now, stale.rules.as_ref(), lease.id.0),
            None => Timing::from(when),
        };
        let next = || {
            let (time, series) = lease.series.as_ref()?.next(lease.claimed)?;
            Some(Box::new(Successor {
                timing: timing(time.into()),
                repeat: series.encode(),
            }))
        };
        let release = |not_before: Timestamp| {
            let mut timing = timing(lease.wanted.into());
            timing.held_until = timing.held_until.max(not_before);
            Action::Requeue {
                timing,
                refund: true,
                error: None,
            }
        };
        let action = match verdict {
            Verdict::Ack => Action::Ack { next: next() },
            Verdict::Extend(lease) => Action::Extend(*lease),
            Verdict::Retry { delay, error } => Action::Requeue {
                timing: timing((*delay).into()),
                refund: false,
                error: Some(error.clone()),
            },
            Verdict::Bury { refund, error } => Action::Bury {
                refund: *refund,
                error: error.clone(),
                next: next(),
            },
            Verdict::Release => release(Timestamp::EPOCH),
            Verdict::Postpone(delay) => release(lease.claimed + *delay),
        };
        Settle {
            id: lease.id,
            token: lease.token,
            action,
        }
    }
}

impl Operation for Settlement {
    type Answer = Settled;

    fn line(queue: &Shared) -> &Line<Self> {
        &queue.settlements
    }

    async fn run(queue: &Shared, batch: Vec<Self>) -> Result<Vec<Settled>> {
        queue.settle(&batch).await
    }
}
