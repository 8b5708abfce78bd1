//! Scheduling new messages.

use super::batch::{Line, Operation, submit, submit_one};
use super::{Queue, Shared};
use crate::store::{MAX_STEP_BYTES, Put, PutReply};
use crate::{Error, Message, Result, Scheduled};

impl Queue {
    /// Stores a message. When this returns, the message survives a crash.
    pub async fn schedule(&self, message: Message) -> Result<Scheduled> {
        message.validate()?;
        submit_one(&self.shared, message.0).await
    }

    /// Stores messages in order, with one answer for each.
    ///
    /// If any message is over a limit, none is stored. Otherwise they go in batches, each whole or
    /// not at all, and a failure after the first batch is an [`Error::Partial`] that says how many
    /// were stored.
    pub async fn schedule_many(
        &self,
        messages: impl IntoIterator<Item = Message>,
    ) -> Result<Vec<Scheduled>> {
        let messages: Vec<Message> = messages.into_iter().collect();
        messages.iter().try_for_each(Message::validate)?;
        let mut scheduled = Vec::with_capacity(messages.len());
        let mut rest = messages.into_iter();
        while rest.len() > 0 {
            let count = fitting_one_step(rest.as_slice(), self.shared.store.max_batch());
            let puts: Vec<Put> = rest.by_ref().take(count).map(|message| message.0).collect();
            match submit(&self.shared, puts).await {
                Ok(answers) => scheduled.extend(answers),
                Err(error) if scheduled.is_empty() => return Err(error),
                Err(error) => {
                    return Err(Error::Partial {
                        stored: scheduled.len(),
                        cause: Box::new(error),
                    });
                }
            }
        }
        Ok(scheduled)
    }
}

fn fitting_one_step(messages: &[Message], max_batch: usize) -> usize {
    let mut bytes = 0;
    let fitting = messages.iter().take(max_batch).take_while(|message| {
        bytes += message.0.payload_bytes();
        bytes <= MAX_STEP_BYTES
    });
    fitting.count().max(1)
}

impl Operation for Put {
    type Answer = Scheduled;

    fn line(queue: &Shared) -> &Line<Self> {
        &queue.puts
    }

    async fn run(queue: &Shared, mut batch: Vec<Self>) -> Result<Vec<Scheduled>> {
        loop {
            match queue.store.put(&queue.name, batch).await? {
                PutReply::Stored(scheduled) => return Ok(scheduled),
                PutReply::Stale { puts, now, rules } => {
                    batch = puts;
                    for put in &mut batch {
                        let rules = put.group.as_ref().and_then(|group| rules.get(group));
                        put.timing =
                            queue
                                .planner
                                .timing(put.timing.wanted, now, rules, fastrand::u64(..));
                    }
                }
            }
        }
    }

    fn payload_bytes(&self) -> usize {
        self.payload.len()
    }
}
