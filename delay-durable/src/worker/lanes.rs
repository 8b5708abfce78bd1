//! The tasks that run handlers.
//!
//! A lane takes ready messages one after another and ends when there is none, so quick handlers
//! cost a task per batch and not per message.

use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};

use delay_heap::Handle;
use futures_util::FutureExt;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tracing::Instrument;

use super::Failure;
use crate::{Entry, lock};

/// A claimed message that no handler has started.
pub(super) struct Ready {
    pub(super) entry: Entry,
    /// Names its lease among those that the worker holds.
    pub(super) handle: Handle,
    /// From then on it is given back and not started.
    pub(super) start_by: Instant,
}

pub(super) type Finished = (Handle, Result<(), Failure>);

/// How much work waits for a lane.
pub(super) struct Backlog {
    pub(super) messages: usize,
    pub(super) bytes: usize,
    pub(super) first_start_by: Option<Instant>,
}

pub(super) struct Lanes<H> {
    shared: Arc<Shared<H>>,
    /// Dropping the worker aborts them.
    tasks: JoinSet<()>,
}

struct Shared<H> {
    handler: H,
    board: Mutex<Board>,
    first_finished: Notify,
}

#[derive(Default)]
struct Board {
    ready: VecDeque<Ready>,
    ready_bytes: usize,
    finished: Vec<Finished>,
    lanes: usize,
}

impl<H, F> Lanes<H>
where
    H: Fn(Entry) -> F + Send + Sync + 'static,
    F: Future<Output = Result<(), Failure>> + Send + 'static,
{
    pub(super) fn new(handler: H) -> Self {
        let shared = Shared {
            handler,
            board: Mutex::default(),
            first_finished: Notify::new(),
        };
        Self {
            shared: Arc::new(shared),
            tasks: JoinSet::new(),
        }
    }

    pub(super) fn push(&mut self, messages: Vec<Ready>) {
        let mut board = lock(&self.shared.board);
        board.ready_bytes += messages
            .iter()
            .map(|ready| ready.entry.payload.len())
            .sum::<usize>();
        board.ready.extend(messages);
    }

    /// Starts lanes for the ready messages, up to `concurrency` in all, and reports what is ready.
    pub(super) fn staff(&mut self, concurrency: usize) -> Backlog {
        let mut board = lock(&self.shared.board);
        let wanted = board.ready.len().min(concurrency - board.lanes);
        board.lanes += wanted;
        let backlog = Backlog {
            messages: board.ready.len(),
            bytes: board.ready_bytes,
            first_start_by: board.ready.front().map(|ready| ready.start_by),
        };
        drop(board);
        while self.tasks.try_join_next().is_some() {}
        for _ in 0..wanted {
            self.tasks
                .spawn(lane(self.shared.clone()).in_current_span());
        }
        backlog
    }

    /// Takes back every ready message if the first is unwanted, so that none overtakes it.
    pub(super) fn take_back_if(&self, is_unwanted: impl FnOnce(&Ready) -> bool) -> VecDeque<Ready> {
        let mut board = lock(&self.shared.board);
        if !board.ready.front().is_some_and(is_unwanted) {
            return VecDeque::new();
        }
        board.ready_bytes = 0;
        std::mem::take(&mut board.ready)
    }

    pub(super) fn take_finished(&self) -> Vec<Finished> {
        std::mem::take(&mut lock(&self.shared.board).finished)
    }

    /// Waits until there may be something for [`take_finished`](Self::take_finished).
    pub(super) async fn finished(&self) {
        self.shared.first_finished.notified().await;
    }

    /// Drops the running handlers, without waiting for one that blocks its thread.
    pub(super) fn abort(&mut self) {
        self.tasks.abort_all();
    }
}

async fn lane<H, F>(shared: Arc<Shared<H>>)
where
    H: Fn(Entry) -> F,
    F: Future<Output = Result<(), Failure>>,
{
    let mut finished = None;
    while let Some(Ready { entry, handle, .. }) = shared.exchange(finished) {
        let span = tracing::info_span!("message", id = entry.id.0, attempt = entry.attempts);
        let run = AssertUnwindSafe(async { (shared.handler)(entry).await }).catch_unwind();
        let result = run
            .instrument(span)
            .await
            .unwrap_or_else(|panic| Err(Failure::from_panic(&*panic)));
        finished = Some((handle, result));
        // A handler that never waits must not keep the runtime's thread to itself.
        tokio::task::coop::consume_budget().await;
    }
}

impl<H> Shared<H> {
    /// Hands in a result and takes the next message. With none to take, the lane is counted out.
    fn exchange(&self, finished: Option<Finished>) -> Option<Ready> {
        let now = Instant::now();
        let mut board = lock(&self.board);
        let is_first = finished.is_some() && board.finished.is_empty();
        board.finished.extend(finished);
        let next = board.ready.pop_front_if(|ready| now < ready.start_by);
        board.ready_bytes -= next.as_ref().map_or(0, |ready| ready.entry.payload.len());
        board.lanes -= usize::from(next.is_none());
        drop(board);
        if is_first {
            self.first_finished.notify_one();
        }
        next
    }
}
