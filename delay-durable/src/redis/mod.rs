//! Queues on Redis or Valkey: one server, a primary under Sentinel, or a Cluster.
//!
//! Each step of the store is one Lua script, which reads the server's clock and uses only its
//! queue's keys. In the repository, `docs/redis.md` describes the URL, and `docs/redis-format.md`
//! the keys.

mod acks;
mod catalog;
mod hints;
mod keys;
mod net;
mod put;
mod record;
mod runner;
mod scripts;
mod steps;
mod url;
#[cfg(test)]
mod url_fuzz;
mod wire;

use std::fmt;
use std::sync::Arc;

use crate::{Clock, Error, Result};
use acks::RecentClaims;
use hints::Hints;
use net::Network;
use runner::Runner;
use url::Url;

/// A [`Store`](crate::store::Store) on Redis 7.0 or later, or on Valkey.
pub struct RedisStore {
    runner: Runner,
    hints: Hints,
    claims: RecentClaims,
}

impl RedisStore {
    /// Opens the store at `url`, and creates it if it is missing and `create` is set.
    ///
    /// # Errors
    /// [`Error::Refused`] if the server could lose messages or denies access, or the key prefix
    /// holds foreign or newer data; [`Error::Unavailable`] if no server answers.
    pub async fn open(url: &str, create: bool, clock: Clock) -> Result<Self> {
        let url = Url::parse(url)
            .map_err(|problem| Error::Invalid(format!("the Redis URL is not valid: {problem}")))?;
        let network = Arc::new(Network::open(url).await?);
        if !catalog::check(&network).await? {
            if !create {
                return Err(Error::NoStore(network.url().to_string()));
            }
            catalog::create_store(&network).await?;
        }
        Ok(Self {
            hints: Hints::new(network.clone()),
            claims: RecentClaims::default(),
            runner: Runner::new(network, clock),
        })
    }
}

/// Whether a URL is meant for this store, which has the best words for any mistake in the rest.
pub(crate) fn takes_scheme(scheme: &str) -> bool {
    let scheme = scheme.trim_start().to_ascii_lowercase();
    scheme.starts_with("redis") || scheme.starts_with("valkey")
}

impl fmt::Debug for RedisStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RedisStore({})", self.runner.network.url())
    }
}
