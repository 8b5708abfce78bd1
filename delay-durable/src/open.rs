//! From a file name or a URL to a store.

use std::ffi::OsStr;
use std::sync::Arc;

use crate::store::Store;
use crate::{Client, Clock, Error, Result};

/// Opens the store at `location`: the path of an SQLite file, which is created if it is missing,
/// or a Redis URL.
pub async fn open(location: impl AsRef<OsStr>) -> Result<Client> {
    OpenOptions::new().open(location).await
}

/// Other ways to [`open`] a store.
#[derive(Clone, Debug)]
#[must_use]
pub struct OpenOptions {
    pub(crate) create: bool,
    pub(crate) clock: Clock,
}

impl OpenOptions {
    /// The options that [`open`] uses.
    pub fn new() -> Self {
        Self {
            create: true,
            clock: Clock::default(),
        }
    }

    /// Whether a missing store is created. If not, opening one fails with [`Error::NoStore`].
    pub fn create(mut self, create: bool) -> Self {
        self.create = create;
        self
    }

    /// Replaces the store's clock, for tests.
    pub fn clock(mut self, clock: Clock) -> Self {
        self.clock = clock;
        self
    }

    /// Opens the store at `location`.
    pub async fn open(&self, location: impl AsRef<OsStr>) -> Result<Client> {
        Ok(Client::new(
            self.open_store(location).await?,
            self.clock.clone(),
        ))
    }

    /// Opens the bare store at `location`, to wrap it or to test it.
    pub async fn open_store(&self, location: impl AsRef<OsStr>) -> Result<Arc<dyn Store>> {
        let location = location.as_ref();
        let text = location.to_string_lossy();
        // Errors name only the scheme, because the rest of a URL may hold a password.
        match text.split_once("://").map(|(scheme, _)| scheme) {
            #[cfg(feature = "sqlite")]
            None => Ok(Arc::new(
                crate::sqlite::SqliteStore::open(location.as_ref(), self).await?,
            )),
            #[cfg(not(feature = "sqlite"))]
            None => Err(Error::Invalid(
                "a store in a file needs the `sqlite` feature of delay-durable".into(),
            )),
            #[cfg(feature = "redis")]
            Some(scheme) if crate::redis::takes_scheme(scheme) => Ok(Arc::new(
                crate::redis::RedisStore::open(&text, self.create, self.clock.clone()).await?,
            )),
            Some(scheme) => Err(Error::Invalid(format!(
                "cannot open a {scheme:?} URL: give a file's path, or a redis:// URL with the `redis` feature on"
            ))),
        }
    }
}

impl Default for OpenOptions {
    fn default() -> Self {
        Self::new()
    }
}
