//! Lets concurrent calls share one step, and so one commit or round trip.
//!
//! A caller that finds the store idle runs its step itself, with no task and no wait. Callers that
//! arrive meanwhile line up, and a task serves the line in batches until it is empty. They never
//! wait for that first caller, whose future may lie unpolled in a `select!` or a buffered stream.

use std::collections::VecDeque;
use std::marker::PhantomData;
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
    /// The tasks that serve the line. Never zero while a call waits.
    servers: usize,
    /// Whether a caller is running a step of its own.
    has_lone_caller: bool,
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
            servers: 0,
            has_lone_caller: false,
        }))
    }
}

/// Runs `items`, which must fit in one step, in a step that other calls may share.
pub(crate) async fn submit<O: Operation>(
    queue: &Arc<Shared>,
    items: Vec<O>,
) -> Result<Vec<O::Answer>> {
    let line = O::line(queue);
    if let Some(_alone) = LoneCaller::if_idle(line) {
        return O::run(queue, items).await;
    }
    let (reply, answer) = oneshot::channel();
    let bytes = items.iter().map(O::payload_bytes).sum();
    let needs_server = {
        let mut waiting = lock(&line.0);
        waiting.calls.push_back(Call {
            items,
            bytes,
            reply,
        });
        let needs_server = waiting.servers < queue.store.max_parallel();
        waiting.servers += usize::from(needs_server);
        needs_server
    };
    if needs_server {
        tokio::spawn(
            Server::<O> {
                queue: Some(queue.clone()),
                kind: PhantomData,
            }
            .serve(),
        );
    }
    let runtime_gone = |_| {
        Err(Error::Unavailable(
            "the runtime that served this call has shut down".into(),
        ))
    };
    answer.await.unwrap_or_else(runtime_gone)
}

/// [`submit`] for one item.
pub(crate) async fn submit_one<O: Operation>(queue: &Arc<Shared>, item: O) -> Result<O::Answer> {
    Ok(submit(queue, vec![item])
        .await?
        .pop()
        .expect("a store answers each item"))
}

struct LoneCaller<'a, O: Operation>(&'a Line<O>);

impl<'a, O: Operation> LoneCaller<'a, O> {
    fn if_idle(line: &'a Line<O>) -> Option<Self> {
        let mut waiting = lock(&line.0);
        let is_idle = waiting.servers == 0 && !waiting.has_lone_caller;
        waiting.has_lone_caller |= is_idle;
        is_idle.then(|| Self(line))
    }
}

impl<O: Operation> Drop for LoneCaller<'_, O> {
    fn drop(&mut self) {
        lock(&self.0.0).has_lone_caller = false;
    }
}

/// A task that serves a line.
struct Server<O: Operation> {
    /// `None` once it has been counted out.
    queue: Option<Arc<Shared>>,
    kind: PhantomData<fn(O)>,
}

impl<O: Operation> Server<O> {
    async fn serve(mut self) {
        while let Some(calls) = self.next_batch() {
            let queue = self.queue.as_ref().expect("still serving");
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

    /// As many waiting calls as fit in a step. With none waiting, counts this task out.
    fn next_batch(&mut self) -> Option<Vec<Call<O>>> {
        let queue = self.queue.take()?;
        let mut waiting = lock(&O::line(&queue).0);
        if waiting.calls.is_empty() {
            waiting.servers -= 1;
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

/// If its runtime shuts down, the calls that nobody is left to serve fail and do not hang.
impl<O: Operation> Drop for Server<O> {
    fn drop(&mut self) {
        let Some(queue) = self.queue.take() else {
            return;
        };
        let mut waiting = lock(&O::line(&queue).0);
        waiting.servers -= 1;
        if waiting.servers == 0 {
            waiting.calls.clear();
        }
    }
}
