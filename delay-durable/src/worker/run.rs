//! The worker's loop. One claim and one settlement batch are under way while handlers run.

use std::collections::HashSet;
use std::future::pending;
use std::pin::{Pin, pin};
use std::time::Duration;

use delay_heap::{DelayScheduler, Heap, Time};
use futures_util::FutureExt;
use tokio::time::{Instant, sleep, sleep_until};
use tracing::{debug, error, info, warn};

use super::lanes::{Backlog, Lanes, Ready};
use super::prefetch::Prefetch;
use super::{Failure, Worker};
use crate::queue::{Batch, Hints, Lease, MAX_SLEEP, Settlement, Verdict};
use crate::store::{LEASE_EXPIRED, MAX_STEP_BYTES, Settled};
use crate::{Entry, Error, Id, Queue, Result, Retry};

/// How long a claimed message may wait for a handler. This bounds how stale the worker's view of a
/// pause, a cancel or quiet hours can be, and keeps it from hoarding when its handlers slow down.
const MAX_READY_WAIT: Duration = Duration::from_millis(250);
/// The waits between tries while the store is out.
const OUTAGE: Retry = Retry {
    max_attempts: u32::MAX,
    first_delay: Duration::from_millis(20),
    max_delay: MAX_SLEEP,
};

type Pending<T> = Option<Pin<Box<dyn Future<Output = T> + Send>>>;

struct Run<H> {
    queue: Queue,
    concurrency: usize,
    grace: Duration,
    lanes: Lanes<H>,
    origin: Instant,
    /// The leases of ready and running messages, by when each needs extending.
    held: Heap<Lease>,
    /// Leases whose extension has not been answered, by id and token.
    extending: HashSet<(Id, u64)>,
    outbox: Vec<Settlement>,
    /// Releases that have not been answered. Claiming waits for them, to keep the order of delivery.
    giving_back: usize,
    /// Whether messages were given back since the last claim started, so that it would overtake them.
    claim_is_out_of_turn: bool,
    prefetch: Prefetch,
    /// Set while a message that may be what kills workers is due. Messages then run one at a time.
    isolating: bool,
    claim_at: Instant,
    /// Tries that have failed in a row.
    claim_failures: u32,
    settle_failures: u32,
    stopping_since: Option<Instant>,
    result: Result<()>,
}

pub(super) async fn run<H, F>(worker: Worker, shutdown: impl Future, handler: H) -> Result<()>
where
    H: Fn(Entry) -> F + Send + Sync + 'static,
    F: Future<Output = Result<(), Failure>> + Send + 'static,
{
    let mut hints = worker.queue.hints();
    let mut run = Run::new(worker, handler);
    let mut shutdown = pin!(shutdown.map(drop));
    let mut timer = pin!(sleep_until(run.origin));
    let mut claiming: Pending<Result<Batch>> = None;
    let mut settling: Pending<(Vec<Settlement>, Result<Vec<Settled>>)> = None;
    info!(
        queue = run.queue.name(),
        concurrency = run.concurrency,
        "worker started"
    );
    loop {
        let now = Instant::now();
        run.collect(now);
        let backlog = run.lanes.staff(run.concurrency);
        let room = if claiming.is_none() {
            run.room(&backlog)
        } else {
            0
        };
        if room > 0 && run.claim_at <= now {
            claiming = run.claim(room, &mut hints);
        }
        if settling.is_none() {
            settling = run.settle();
        }
        let is_working = run.stopping_since.is_none();
        if !is_working && run.held.is_empty() && claiming.is_none() && settling.is_none() {
            info!(queue = run.queue.name(), "worker stopped");
            return run.result;
        }

        let is_idle = room > 0 && claiming.is_none();
        let wake_at = run.next_wakeup(now, &backlog, is_idle);
        // An early wake-up is harmless, so a busy worker seldom touches the timer.
        if wake_at < timer.deadline() || timer.is_elapsed() || timer.deadline() <= now {
            timer.as_mut().reset(wake_at);
        }
        tokio::select! {
            biased;
            () = &mut shutdown, if is_working => run.stop(Ok(())),
            batch = finish(&mut claiming) => run.on_claimed(batch),
            (batch, answers) = finish(&mut settling) => run.on_settled(batch, answers),
            () = run.lanes.finished() => {}
            () = hints.next(), if is_idle && run.claim_failures == 0 => run.claim_at = now,
            () = &mut timer => {}
        }
    }
}

async fn finish<T>(slot: &mut Pending<T>) -> T {
    let Some(future) = slot else {
        return pending().await;
    };
    let output = future.await;
    *slot = None;
    output
}

impl<H, F> Run<H>
where
    H: Fn(Entry) -> F + Send + Sync + 'static,
    F: Future<Output = Result<(), Failure>> + Send + 'static,
{
    fn new(
        Worker {
            queue,
            concurrency,
            grace,
        }: Worker,
        handler: H,
    ) -> Self {
        let origin = Instant::now();
        Self {
            queue,
            concurrency,
            grace,
            lanes: Lanes::new(handler),
            origin,
            held: Heap::new(),
            extending: HashSet::new(),
            outbox: Vec::new(),
            giving_back: 0,
            claim_is_out_of_turn: false,
            prefetch: Prefetch::new(origin),
            isolating: false,
            claim_at: origin,
            claim_failures: 0,
            settle_failures: 0,
            stopping_since: None,
            result: Ok(()),
        }
    }

    fn time(&self, instant: Instant) -> Time {
        Time::ZERO + (instant - self.origin)
    }

    /// A third of the lease, so that one extension can fail or be slow without losing it.
    fn renewal_period(&self) -> Duration {
        (self.queue.lease / 3).max(Duration::from_millis(1))
    }

    /// Moves to the outbox whatever has finished, waited too long, or needs its lease extended.
    fn collect(&mut self, now: Instant) {
        let finished = self.lanes.take_finished();
        self.prefetch.record(finished.len(), now);
        for (handle, result) in finished {
            if let Some(lease) = self.held.cancel(handle) {
                self.report(lease, result);
            }
        }

        for ready in self
            .lanes
            .take_back_if(|first| self.stopping_since.is_some() || first.start_by <= now)
        {
            if let Some(lease) = self.held.cancel(ready.handle) {
                self.give_back(lease);
            }
        }

        if self
            .stopping_since
            .is_some_and(|since| now - since >= self.grace)
        {
            self.lanes.abort();
            while let Some(due) = self.held.pop_due(Time::MAX) {
                self.report(
                    due.item,
                    Err("the worker shut down before the handler finished".into()),
                );
            }
        }

        let now = self.time(now);
        while let Some((handle, _)) = self.held.peek().filter(|&(_, at)| at <= now) {
            self.held.reschedule(handle, now + self.renewal_period());
            let lease = self.held.get(handle).expect("just peeked");
            if self.extending.insert((lease.id, lease.token)) {
                self.outbox
                    .push(lease.clone().with(Verdict::Extend(self.queue.lease)));
            }
        }
    }

    fn give_back(&mut self, lease: Lease) {
        self.outbox.push(lease.with(Verdict::Release));
        self.giving_back += 1;
        self.claim_is_out_of_turn = true;
    }

    fn report(&mut self, lease: Lease, result: Result<(), Failure>) {
        let (queue, id, attempt) = (self.queue.name(), lease.id.0, lease.attempt);
        let verdict = result.map_or_else(
            |failure| failure.verdict(&self.queue.retry, attempt),
            |()| Verdict::Ack,
        );
        match &verdict {
            Verdict::Retry { delay, error } => warn!(
                queue,
                id,
                attempt,
                ?delay,
                error,
                "message failed; will retry"
            ),
            Verdict::Bury { error, .. } => error!(
                queue,
                id, attempt, error, "message failed; moving to dead letters"
            ),
            _ => debug!(queue, id, attempt, "message handled"),
        }
        self.outbox.push(lease.with(verdict));
    }

    /// How many messages to claim now.
    fn room(&self, backlog: &Backlog) -> usize {
        let max_batch = self.queue.shared.store.max_batch();
        if self.stopping_since.is_some()
            || self.giving_back > 0
            || self.outbox.len() >= max_batch
            || backlog.bytes >= MAX_STEP_BYTES
        {
            return 0;
        }
        if self.isolating {
            return usize::from(self.held.is_empty() && self.outbox.is_empty());
        }
        // With a single attempt, a crash would bury messages that were claimed ahead and never tried.
        let most_ahead = if self.queue.retry.max_attempts > 1 {
            2 * max_batch
        } else {
            0
        };
        let ahead = self.prefetch.allowance(self.concurrency).min(most_ahead);
        let room = self
            .concurrency
            .saturating_add(ahead)
            .saturating_sub(self.held.len());
        // Small claims are wasteful, and can wait while the handlers have work.
        if backlog.messages > 0 && room < ahead / 2 {
            0
        } else {
            room
        }
    }

    fn claim(&mut self, limit: usize, hints: &mut Hints) -> Pending<Result<Batch>> {
        self.claim_is_out_of_turn = false;
        hints.forget();
        let queue = self.queue.clone();
        Some(Box::pin(async move { queue.claim(limit, limit).await }))
    }

    fn on_claimed(&mut self, batch: Result<Batch>) {
        let now = Instant::now();
        let mut batch = match batch {
            Ok(batch) => batch,
            Err(error) if error.is_transient() => {
                self.claim_failures += 1;
                warn!(queue = self.queue.name(), %error, "cannot claim messages; will try again");
                self.claim_at = now + OUTAGE.delay_after(self.claim_failures);
                return;
            }
            Err(error) => return self.stop(Err(error)),
        };
        self.claim_failures = 0;
        self.claim_at = now + batch.sleep;

        let has_suspect = batch
            .messages
            .iter()
            .any(|(entry, _)| self.is_suspect(entry));
        let is_alone = batch.messages.len() == 1 && self.held.is_empty();
        if self.claim_is_out_of_turn || (has_suspect && !is_alone) {
            batch
                .messages
                .drain(..)
                .for_each(|(_, lease)| self.give_back(lease));
        }
        self.isolating = has_suspect;

        let renew_at = self.time(now) + self.renewal_period();
        let start_by = now + MAX_READY_WAIT.min(self.renewal_period());
        let hold = |(entry, lease)| Ready {
            entry,
            handle: self.held.schedule(renew_at, lease),
            start_by,
        };
        let ready = batch.messages.into_iter().map(hold).collect();
        self.lanes.push(ready);
    }

    /// A message that kills its worker takes down the leases of all that were claimed with it. So
    /// that only the guilty one is buried, a last attempt after a lapse runs with nothing beside it.
    fn is_suspect(&self, entry: &Entry) -> bool {
        entry.attempts == self.queue.retry.max_attempts
            && entry.error.as_deref() == Some(LEASE_EXPIRED)
    }

    fn settle(&mut self) -> Pending<(Vec<Settlement>, Result<Vec<Settled>>)> {
        if self.outbox.is_empty() {
            return None;
        }
        let shared = self.queue.shared.clone();
        let mut batch: Vec<_> = self
            .outbox
            .drain(..self.outbox.len().min(shared.store.max_batch()))
            .collect();
        // Neighbouring ids are neighbours in the store. A stable sort keeps an extension before its ack.
        batch.sort_by_key(|settlement| settlement.lease.id);
        let backoff = (self.settle_failures > 0).then(|| OUTAGE.delay_after(self.settle_failures));
        Some(Box::pin(async move {
            if let Some(backoff) = backoff {
                sleep(backoff).await;
            }
            let answers = shared.settle(&batch).await;
            (batch, answers)
        }))
    }

    fn on_settled(&mut self, batch: Vec<Settlement>, answers: Result<Vec<Settled>>) {
        let answers = match answers {
            Ok(answers) => answers,
            Err(error) => return self.on_settle_failed(batch, error),
        };
        self.settle_failures = 0;
        for (Settlement { lease, verdict }, answer) in batch.into_iter().zip(answers) {
            match verdict {
                Verdict::Extend(_) => drop(self.extending.remove(&(lease.id, lease.token))),
                // These can make something due sooner than the last claim foresaw.
                Verdict::Release | Verdict::Retry { .. } => self.claim_at = self.origin,
                _ => {}
            }
            self.giving_back -= usize::from(matches!(verdict, Verdict::Release));
            if answer == Settled::Lost {
                warn!(
                    queue = self.queue.name(),
                    id = lease.id.0,
                    "lease lost; the message may be delivered again"
                );
            }
        }
    }

    fn on_settle_failed(&mut self, batch: Vec<Settlement>, error: Error) {
        // After a lease's length the messages are due for other workers anyway.
        let is_out_of_time = self.held.is_empty()
            && self
                .stopping_since
                .is_some_and(|since| since.elapsed() >= self.queue.lease.min(self.grace));
        if error.is_transient() && !is_out_of_time {
            self.settle_failures += 1;
            warn!(queue = self.queue.name(), %error, "cannot store results; will try again");
            self.outbox.splice(..0, batch);
        } else {
            self.outbox.clear();
            self.stop(Err(error));
        }
    }

    fn stop(&mut self, result: Result<()>) {
        self.stopping_since.get_or_insert_with(Instant::now);
        if let Err(error) = &result {
            error!(queue = self.queue.name(), %error, "worker is stopping on an error");
        }
        if self.result.is_ok() {
            self.result = result;
        }
    }

    fn next_wakeup(&mut self, now: Instant, backlog: &Backlog, is_idle: bool) -> Instant {
        let renewal = self
            .held
            .next_wakeup()
            .and_then(|at| self.origin.checked_add(Duration::from_nanos(at.as_nanos())));
        let grace_end = self
            .stopping_since
            .and_then(|since| since.checked_add(self.grace))
            .filter(|&end| end > now);
        let times = [
            renewal,
            grace_end,
            backlog.first_start_by,
            is_idle.then_some(self.claim_at),
        ];
        times
            .into_iter()
            .flatten()
            .fold(now + Duration::from_hours(1), Instant::min)
    }
}
