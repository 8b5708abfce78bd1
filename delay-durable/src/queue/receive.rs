//! Claiming due messages, checking that each may be delivered, and waiting for more.

use std::future::pending;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::Queue;
use super::repeat::Series;
use super::settle::{Delivery, Lease, Verdict, checked_lease};
use crate::store::{Claim, LEASE_EXPIRED, Rules, Step};
use crate::{Entry, Result, Timestamp};

/// The longest that a consumer sleeps, in case a hint was lost or the wall clock jumped.
pub(crate) const MAX_SLEEP: Duration = Duration::from_secs(1);
/// How soon an occurrence looks again for the end of a run that it must not overlap.
const OVERLAP_RECHECK: Duration = Duration::from_millis(250);
/// How long a message is put off when this host cannot read the rules that govern it.
const UNREADABLE_RECHECK: Duration = Duration::from_mins(1);

/// The result of one look at the queue.
pub(crate) struct Batch {
    pub(crate) messages: Vec<(Entry, Lease)>,
    /// How long until another look may find something, at most [`MAX_SLEEP`].
    pub(crate) sleep: Duration,
    /// Whether the look held, buried or moved messages, so that due ones may lie behind them.
    unfinished: bool,
}

impl Queue {
    /// The first due message, if there is one now.
    pub async fn try_receive(&self) -> Result<Option<Delivery>> {
        self.receive(Duration::ZERO).await
    }

    /// The first due message, waiting up to `timeout` for one. `Duration::MAX` waits for ever.
    ///
    /// It is safe to drop inside `select!`: a message that was being claimed is released.
    pub async fn receive(&self, timeout: Duration) -> Result<Option<Delivery>> {
        Ok(self.receive_many(1, timeout).await?.pop())
    }

    /// Up to `limit` due messages in order, waiting up to `timeout` for the first.
    ///
    /// It returns as soon as it has any, and with no more than the store hands out in one step.
    pub async fn receive_many(&self, limit: usize, timeout: Duration) -> Result<Vec<Delivery>> {
        if limit == 0 {
            return Ok(Vec::new());
        }
        let started = Instant::now();
        let mut hints = (!timeout.is_zero()).then(|| self.hints());
        let mut reach = limit;
        loop {
            hints.iter_mut().for_each(Hints::forget);
            let batch = Claiming::start(self, limit, reach).finish().await?;
            if !batch.messages.is_empty() {
                let deliver = |(entry, lease)| Delivery {
                    entry,
                    lease,
                    queue: self.clone(),
                };
                return Ok(batch.messages.into_iter().map(deliver).collect());
            }
            if batch.unfinished {
                // Clears a long run of held messages in few commits.
                reach = reach.saturating_mul(4);
                continue;
            }
            reach = limit;
            let left = timeout.saturating_sub(started.elapsed());
            match &mut hints {
                Some(hints) if !left.is_zero() => hints.wait(batch.sleep.min(left)).await,
                _ => return Ok(Vec::new()),
            }
        }
    }

    pub(crate) fn hints(&self) -> Hints {
        let store = self
            .shared
            .hints
            .get_or_init(|| self.shared.store.watch(self.name()));
        Hints {
            store: store.clone(),
            clock: self.shared.clock.moves(),
        }
    }

    /// Claims up to `reach` messages, keeps up to `limit` that may be delivered, and settles the rest.
    pub(crate) async fn claim(&self, limit: usize, reach: usize) -> Result<Batch> {
        let store = &self.shared.store;
        // Always 53 bits: exact in Lua, and of one width in an SQLite row.
        let token = (1 << 52) | (crate::unique_bits() >> 12);
        let claim = Claim {
            limit: reach.min(store.max_batch()),
            lease: checked_lease(self.lease)?,
            token,
        };
        let claimed = store.claim(self.name(), claim).await?;
        let now = Timestamp::floor(claimed.now);

        let mut messages = Vec::with_capacity(claimed.entries.len());
        let mut withheld = Vec::new();
        for entry in claimed.entries {
            let mut lease = Lease::new(&entry, token, now);
            let rules = entry
                .group
                .as_ref()
                .and_then(|group| claimed.rules.get(group));
            let objection = self.objection(&entry, &mut lease, rules, now).unwrap_or_else(|error| {
                tracing::error!(queue = self.name(), id = entry.id.0, %error, "cannot tell whether a message may be delivered");
                Some(Verdict::Postpone(UNREADABLE_RECHECK))
            });
            match (objection, &lease.series) {
                (Some(verdict), _) => withheld.push(lease.with(verdict)),
                (None, Some(series))
                    if self.still_in_flight(&series.after).await != Ok(Vec::new()) =>
                {
                    withheld.push(lease.with(Verdict::Postpone(OVERLAP_RECHECK)));
                }
                (None, _) if messages.len() == limit => withheld.push(lease.with(Verdict::Release)),
                (None, _) => messages.push((entry, lease)),
            }
        }

        let unfinished = !withheld.is_empty() || claimed.retiming.is_some();
        let tidied = async {
            if !withheld.is_empty() {
                self.shared.settle(&withheld).await?;
            }
            match &claimed.retiming {
                Some(group) => self.shared.retime(group, 1).await,
                None => Ok(()),
            }
        };
        match tidied.await {
            Ok(()) => {}
            Err(error) if messages.is_empty() => return Err(error),
            Err(error) => {
                tracing::warn!(queue = self.name(), %error, "could not put back or move held messages")
            }
        }

        let until =
            |next: Timestamp| Duration::from_millis(next.as_millis()).saturating_sub(claimed.now);
        let sleep = if unfinished {
            Duration::ZERO
        } else {
            claimed.next.map_or(MAX_SLEEP, until).min(MAX_SLEEP)
        };
        Ok(Batch {
            messages,
            sleep,
            unfinished,
        })
    }

    /// What to do with a claimed message in place of delivering it. Gives the lease its series.
    fn objection(
        &self,
        entry: &Entry,
        lease: &mut Lease,
        rules: Option<&Rules>,
        now: Timestamp,
    ) -> Result<Option<Verdict>> {
        lease.series = Series::of(entry)?.map(Box::new);
        if entry.attempts > self.retry.max_attempts && entry.error.as_deref() == Some(LEASE_EXPIRED)
        {
            tracing::error!(
                queue = self.name(),
                id = entry.id.0,
                "the lease on the last attempt expired; moving to dead letters"
            );
            return Ok(Some(Verdict::Bury {
                refund: true,
                error: LEASE_EXPIRED.to_owned(),
            }));
        }
        let quiet = rules
            .map(|rules| self.shared.planner.quiet(rules))
            .transpose()?;
        Ok(quiet
            .is_some_and(|quiet| quiet.hours.is_quiet(now.into()))
            .then_some(Verdict::Release))
    }
}

/// A claim under way. If it is dropped, a task finishes it and releases what it took.
struct Claiming<'a> {
    queue: &'a Queue,
    claim: Option<Step<'static, Batch>>,
}

impl<'a> Claiming<'a> {
    fn start(queue: &'a Queue, limit: usize, reach: usize) -> Self {
        let owned = queue.clone();
        Self {
            queue,
            claim: Some(Box::pin(async move { owned.claim(limit, reach).await })),
        }
    }

    async fn finish(mut self) -> Result<Batch> {
        let batch = self.claim.as_mut().expect("finished once").await;
        self.claim = None;
        batch
    }
}

impl Drop for Claiming<'_> {
    fn drop(&mut self) {
        let Some(claim) = self.claim.take().filter(|_| !std::thread::panicking()) else {
            return;
        };
        let Ok(runtime) = tokio::runtime::Handle::try_current() else {
            return;
        };
        let shared = self.queue.shared.clone();
        runtime.spawn(async move {
            let messages = claim.await?.messages.into_iter();
            let releases: Vec<_> = messages
                .map(|(_, lease)| lease.with(Verdict::Release))
                .collect();
            if !releases.is_empty() {
                shared.settle(&releases).await?;
            }
            Result::<()>::Ok(())
        });
    }
}

/// Signs that another look at the queue may be worthwhile.
pub(crate) struct Hints {
    store: watch::Receiver<()>,
    clock: Option<watch::Receiver<Timestamp>>,
}

impl Hints {
    /// Call just before a claim, which will see whatever the hints so far were about.
    pub(crate) fn forget(&mut self) {
        self.store.mark_unchanged();
        self.clock
            .iter_mut()
            .for_each(watch::Receiver::mark_unchanged);
    }

    pub(crate) async fn next(&mut self) {
        tokio::select! {
            () = changed(Some(&mut self.store)) => {}
            () = changed(self.clock.as_mut()) => {}
        }
    }

    async fn wait(&mut self, at_most: Duration) {
        let _ = timeout(at_most, self.next()).await;
    }
}

/// Waits for ever if there is no sender.
async fn changed<T>(receiver: Option<&mut watch::Receiver<T>>) {
    if let Some(receiver) = receiver
        && receiver.changed().await.is_ok()
    {
        return;
    }
    pending().await
}
