//! Looking at a queue without taking from it.

use super::Queue;
use super::edit::checked;
use crate::message::check_name;
use crate::{Entry, List, Page, Result, Stats, Target, Timestamp};

impl Queue {
    /// The message that waits or is in flight under a key, or the one with an id, even if dead.
    pub async fn get(&self, target: impl Into<Target>) -> Result<Option<Entry>> {
        self.shared.store.find(self.name(), checked(target)?).await
    }

    /// One page of messages. Waiting ones come in order of delivery.
    ///
    /// A page may hold fewer than the limit, but is empty only at the end.
    ///
    /// ```no_run
    /// # async fn show(queue: delay_durable::Queue) -> delay_durable::Result<()> {
    /// use delay_durable::{List, State};
    ///
    /// let mut list = List::new(State::Waiting).group("user:7");
    /// loop {
    ///     let page = queue.list(list.clone()).await?;
    ///     for entry in page.entries {
    ///         println!("{} {:?}", entry.deadline, entry.key);
    ///     }
    ///     let Some(cursor) = page.next else { break };
    ///     list = list.after(cursor);
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn list(&self, mut list: List) -> Result<Page> {
        list.group
            .iter()
            .try_for_each(|group| check_name("group", group))?;
        list.limit = list.limit.clamp(1, self.shared.store.max_batch());
        loop {
            let page = self.shared.store.list(self.name(), list.clone()).await?;
            match page.next {
                Some(cursor) if page.entries.is_empty() => list = list.after(cursor),
                _ => return Ok(page),
            }
        }
    }

    /// Counts the queue's messages.
    pub async fn stats(&self) -> Result<Stats> {
        self.shared.store.stats(self.name()).await
    }

    /// The time by the store's clock, which is the one that deadlines follow.
    pub async fn now(&self) -> Result<Timestamp> {
        self.shared
            .store
            .now(self.name())
            .await
            .map(Timestamp::floor)
    }
}
