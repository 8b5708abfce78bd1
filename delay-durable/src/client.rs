//! An open store, and its queues by name.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, Weak};

use crate::message::check_name;
use crate::queue::Shared;
use crate::store::Store;
use crate::{Clock, Queue, Result, lock};

/// An open store. Clones are cheap and share it.
///
/// The store closes when the last client, queue and delivery are dropped. For SQLite, that last
/// drop waits while the write-ahead log is folded into the file.
#[derive(Clone)]
pub struct Client {
    store: Arc<dyn Store>,
    clock: Clock,
    /// Handles on one queue share their batches, however they were obtained.
    queues: Arc<Mutex<HashMap<String, Weak<Shared>>>>,
}

impl Client {
    /// A client for a store of your own, which reads `clock`. Most programs use [`open`](crate::open).
    pub fn new(store: Arc<dyn Store>, clock: Clock) -> Self {
        Self {
            store,
            clock,
            queues: Arc::default(),
        }
    }

    /// The queue with this name. It needs no creating, and nothing is written until it is used.
    pub fn queue(&self, name: &str) -> Result<Queue> {
        check_name("queue name", name)?;
        let mut queues = lock(&self.queues);
        if let Some(shared) = queues.get(name).and_then(Weak::upgrade) {
            return Ok(Queue::new(shared));
        }
        if queues.len() == queues.capacity() {
            queues.retain(|_, shared| shared.strong_count() > 0);
        }
        let shared = Arc::new(Shared::new(self.store.clone(), name, self.clock.clone()));
        queues.insert(name.to_owned(), Arc::downgrade(&shared));
        Ok(Queue::new(shared))
    }

    /// The sorted names of the queues that have been written to.
    pub async fn queues(&self) -> Result<Vec<String>> {
        self.store.queues().await
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Client").field(&self.store).finish()
    }
}
