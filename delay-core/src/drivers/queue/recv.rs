use std::time::Duration;

use super::state::Locked;
use super::wait::Want;
use super::{Queue, RecvError, RecvTimeoutError, TryRecvError};
use crate::Delivery;
use crate::drivers::timetable::Timetable;

impl<S: Timetable> Queue<S> {
    /// Blocks until an item is due.
    ///
    /// # Errors
    ///
    /// When the queue is closed and nothing with a deadline is left.
    #[inline]
    pub fn recv(&self) -> Result<Delivery<S::Item>, RecvError> {
        self.recv_timeout(Duration::MAX).map_err(|_| RecvError)
    }

    /// Blocks until an item is due, for at most `timeout`.
    #[inline]
    pub fn recv_timeout(&self, timeout: Duration) -> Result<Delivery<S::Item>, RecvTimeoutError> {
        match self
            .shared
            .block_on(Want::Item, timeout, |locked| locked.take())
        {
            Some(Ok(due)) => Ok(self.shared.clock.deliver(due)),
            Some(Err(RecvError)) => Err(RecvTimeoutError::Closed),
            None => Err(RecvTimeoutError::Timeout),
        }
    }

    /// Takes the first item if it is due.
    #[inline]
    pub fn try_recv(&self) -> Result<Delivery<S::Item>, TryRecvError> {
        let taken = self.shared.lock().take();
        without_waiting(taken).map(|due| self.shared.clock.deliver(due))
    }

    /// Like [`recv`](Self::recv), in a task. Dropping the future, as `select!` does, loses nothing.
    ///
    /// # Panics
    ///
    /// If it must wait for a deadline outside a tokio runtime that has timers enabled.
    #[cfg(feature = "tokio")]
    #[inline]
    pub async fn recv_async(&self) -> Result<Delivery<S::Item>, RecvError> {
        // Most calls under load need not wait, and are spared the cost of preparing to.
        {
            let budget = std::future::poll_fn(tokio::task::coop::poll_proceed).await;
            if let Ok(delivery) = self.try_recv() {
                budget.made_progress();
                return Ok(delivery);
            }
        }
        let due = self
            .shared
            .wait_for(Want::Item, |locked| locked.take())
            .await?;
        Ok(self.shared.clock.deliver(due))
    }

    /// Blocks until an item is due, then appends up to `limit` due items to `batch` under one lock.
    /// Returns how many, which is zero only if `limit` is.
    pub fn recv_batch(
        &self,
        batch: &mut Vec<Delivery<S::Item>>,
        limit: usize,
    ) -> Result<usize, RecvError> {
        let take = |locked: &mut Locked<'_, S>| take_batch(locked, batch, limit);
        self.shared
            .block_on(Want::Item, Duration::MAX, take)
            .unwrap_or(Err(RecvError))
    }

    /// Like [`recv_batch`](Self::recv_batch), but does not wait.
    pub fn try_recv_batch(
        &self,
        batch: &mut Vec<Delivery<S::Item>>,
        limit: usize,
    ) -> Result<usize, TryRecvError> {
        without_waiting(take_batch(&mut self.shared.lock(), batch, limit))
    }

    /// Like [`recv_batch`](Self::recv_batch), in a task. Dropping the future loses nothing.
    ///
    /// # Panics
    ///
    /// As [`recv_async`](Self::recv_async).
    #[cfg(feature = "tokio")]
    pub async fn recv_batch_async(
        &self,
        batch: &mut Vec<Delivery<S::Item>>,
        limit: usize,
    ) -> Result<usize, RecvError> {
        self.shared
            .wait_for(Want::Item, |locked| take_batch(locked, batch, limit))
            .await
    }

    /// Blocks for each item in turn, and ends when [`recv`](Self::recv) fails.
    pub fn iter(&self) -> impl Iterator<Item = Delivery<S::Item>> {
        std::iter::from_fn(|| self.recv().ok())
    }
}

#[inline]
fn without_waiting<T>(taken: Option<Result<T, RecvError>>) -> Result<T, TryRecvError> {
    taken
        .ok_or(TryRecvError::Empty)?
        .map_err(|RecvError| TryRecvError::Closed)
}

fn take_batch<S: Timetable>(
    locked: &mut Locked<'_, S>,
    batch: &mut Vec<Delivery<S::Item>>,
    limit: usize,
) -> Option<Result<usize, RecvError>> {
    for count in 0..limit {
        match locked.take() {
            Some(Ok(due)) => batch.push(locked.shared.clock.deliver(due)),
            _ if count > 0 => return Some(Ok(count)),
            Some(Err(closed)) => return Some(Err(closed)),
            None => return None,
        }
    }
    Some(Ok(limit))
}
