//! Lets concurrent calls share one step, and so one commit or round trip.
//!
//! A caller that finds the store idle runs its step itself, with no task and no wait. Callers that
//! arrive meanwhile line up, and a task serves the line in batches until it is empty.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;

use super::Shared;
use crate::store::MAX_STEP_BYTES;
use crate::{Error, Result, lock};

/// An item of a step that can be batched.
pub(crate) trait Operation: Send + Sized + 'static {
    type Answer: Send + 'static;

    fn line(queue: &Shared) -> &Line<Self>;

    /// Runs one step, with one answer for each item.
    fn run(
        queue: &Shared,
        batch: Vec<Self>,
    ) -> impl Future<Output = Result<Vec<Self::Answer>>> + Send;

    fn payload_bytes(&self) -> usize {
        0
    }
}

/// The calls of one kind that wait for a step.
pub(crate) struct Line<O: Operation>(Mutex<Waiting<O>>);

struct Waiting<O: Operation> {
    calls: VecDeque<Call<O>>,
    /// Never zero while a call waits.
    turns_taken: usize,
}

struct Call<O: Operation> {
    items: Vec<O>,
    bytes: usize,
    reply: oneshot::Sender<Result<Vec<O::Answer>>>,
}

impl<O: Operation> Default for Line<O> {
    fn default() -> Self {
        Self(Mutex::new(Waiting {
            calls: VecDeque::new(),
            turns_taken: 0,
        }))
    }
}

/// Runs `items`, which must fit in one step, in a step that other calls may share.
pub(crate) async fn submit<O: Operation>(
    queue: &Arc<Shared>,
    items: Vec<O>,
) -> Result<Vec<O::Answer>> {
    let turn_or_reply = {
        let mut waiting = lock(&O::line(queue).0);
        if waiting.turns_taken < queue.store.max_parallel() {
            waiting.turns_taken += 1;
            Ok((Turn::<O>::new(queue.clone(), true), items))
        } else {
            let (reply, answer) = oneshot::channel();
            let bytes = items.iter().map(O::payload_bytes).sum();
            waiting.calls.push_back(Call {
                items,
                bytes,
                reply,
            });
            Err(answer)
        }
    };
    match turn_or_reply {
        Ok((_turn, items)) => O::run(queue, items).await,
        Err(answer) => answer.await.unwrap_or_else(|_| {
            Err(Error::Unavailable(
                "the runtime that served this call has shut down".into(),
            ))
        }),
    }
}

/// [`submit`] for one item.
pub(crate) async fn submit_one<O: Operation>(queue: &Arc<Shared>, item: O) -> Result<O::Answer> {
    Ok(submit(queue, vec![item])
        .await?
        .pop()
        .expect("a store answers each item"))
}

/// The right to run steps. However its holder ends, no call is left waiting for nobody.
struct Turn<O: Operation> {
    /// `None` once the turn has been given up.
    queue: Option<Arc<Shared>>,
    /// A caller passes its turn to a task. A task that is dropped has no runtime to pass it to.
    held_by_caller: bool,
    kind: std::marker::PhantomData<fn(O)>,
}

impl<O: Operation> Turn<O> {
    fn new(queue: Arc<Shared>, held_by_caller: bool) -> Self {
        Self {
            queue: Some(queue),
            held_by_caller,
            kind: std::marker::PhantomData,
        }
    }

    async fn serve(mut self) {
        while let Some(calls) = self.next_batch() {
            let queue = self.queue.as_ref().expect("the turn is held");
            let mut items = Vec::with_capacity(calls.iter().map(|call| call.items.len()).sum());
            let mut replies = Vec::with_capacity(calls.len());
            for call in calls {
                replies.push((call.items.len(), call.reply));
                items.extend(call.items);
            }
            let mut answers = O::run(queue, items).await.map(Vec::into_iter);
            for (count, reply) in replies {
                let _ = reply.send(match &mut answers {
                    Ok(answers) => Ok(answers.take(count).collect()),
                    Err(error) => Err(error.clone()),
                });
            }
            // Lets the callers just answered join the next batch, which halves the commits.
            tokio::task::yield_now().await;
        }
    }

    /// As many waiting calls as fit in a step. With none waiting, gives up the turn.
    fn next_batch(&mut self) -> Option<Vec<Call<O>>> {
        let queue = self.queue.take()?;
        let mut waiting = lock(&O::line(&queue).0);
        if waiting.calls.is_empty() {
            waiting.turns_taken -= 1;
            return None;
        }
        let (mut items, mut bytes) = (0, 0);
        let fitting = waiting.calls.iter().take_while(|call| {
            items += call.items.len();
            bytes += call.bytes;
            items <= queue.store.max_batch() && bytes <= MAX_STEP_BYTES
        });
        let count = fitting.count().max(1);
        let calls = waiting.calls.drain(..count).collect();
        drop(waiting);
        self.queue = Some(queue);
        Some(calls)
    }
}

impl<O: Operation> Drop for Turn<O> {
    fn drop(&mut self) {
        let Some(queue) = self.queue.take() else {
            return;
        };
        let mut waiting = lock(&O::line(&queue).0);
        if self.held_by_caller
            && !waiting.calls.is_empty()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            drop(waiting);
            runtime.spawn(Self::new(queue, false).serve());
            return;
        }
        waiting.turns_taken -= 1;
        if waiting.turns_taken == 0 {
            waiting.calls.clear();
        }
    }
}
