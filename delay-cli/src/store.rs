//! Opening and closing the store. Only a command that has something to keep creates one.

use std::ffi::OsString;
use std::sync::mpsc;
use std::time::Duration;

use delay_durable::{Client, OpenOptions, Queue, Result};
use tokio::sync::OnceCell;

/// A file's path or a URL. It may hold a password, so it has no way to be printed.
pub struct Location {
    address: OsString,
    /// Outlives the command, so that closing is not part of it.
    client: OnceCell<Client>,
}

impl Location {
    pub fn new(address: OsString) -> Self {
        Self {
            address,
            client: OnceCell::new(),
        }
    }

    pub async fn existing(&self) -> Result<&Client> {
        self.open(OpenOptions::new().create(false)).await
    }

    pub async fn existing_queue(&self, name: &str) -> Result<Queue> {
        self.existing().await?.queue(name)
    }

    pub async fn queue(&self, name: &str) -> Result<Queue> {
        self.open(OpenOptions::new()).await?.queue(name)
    }

    async fn open(&self, options: OpenOptions) -> Result<&Client> {
        self.client
            .get_or_try_init(|| options.open(&self.address))
            .await
    }

    /// Closing waits for an abandoned step, which may itself be waiting for another process's lock.
    /// Exiting without it loses nothing.
    pub fn close_within(self, patience: Duration) {
        let (closed, has_closed) = mpsc::channel();
        let _ = std::thread::Builder::new().spawn(move || {
            drop(self);
            closed.send(())
        });
        let _ = has_closed.recv_timeout(patience);
    }
}
