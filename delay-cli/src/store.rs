//! Opening the store. Only a command that has something to keep creates one.

use std::ffi::OsString;

use delay_durable::{Client, OpenOptions, Queue, Result};

/// A file's path or a URL. It may hold a password, so it has no way to be printed.
pub struct Location(pub OsString);

impl Location {
    pub async fn existing(&self) -> Result<Client> {
        OpenOptions::new().create(false).open(&self.0).await
    }

    pub async fn existing_queue(&self, name: &str) -> Result<Queue> {
        self.existing().await?.queue(name)
    }

    pub async fn queue(&self, name: &str) -> Result<Queue> {
        delay_durable::open(&self.0).await?.queue(name)
    }
}
