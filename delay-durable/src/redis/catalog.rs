//! The store's format version and the names of its queues, in one hash.

use redis::{Cmd, FromRedisValue, cmd};

use super::keys::{self, QueueKeys};
use super::net::{Call, Network};
use super::wire::convert;
use crate::{Error, Result};

/// `lua/lib/call.lua` checks each queue for the same version.
const FORMAT: &str = "1";
const QUEUE_FIELD: &str = "queue:";

pub(super) fn unknown_format(found: &str) -> Error {
    Error::Refused(format!(
        "the store has format {found:?}, and this release reads format {FORMAT}; upgrade to open it"
    ))
}

pub(super) fn foreign() -> Error {
    Error::Refused(
        "another program's data is under this key prefix; choose another with ?prefix=NAME".into(),
    )
}

/// Checks the format, and returns whether the store exists.
pub(super) async fn check(network: &Network) -> Result<bool> {
    let key = keys::catalog(network.url());
    // The count comes first: a store that is created in between has its format by then.
    let fields: u64 = ask(network, &key, cmd("HLEN").arg(&key)).await?;
    match ask::<Option<Vec<u8>>>(network, &key, cmd("HGET").arg(&key).arg("format")).await? {
        Some(format) if format == FORMAT.as_bytes() => Ok(true),
        Some(format) => Err(unknown_format(&String::from_utf8_lossy(&format))),
        None if fields > 0 => Err(foreign()),
        None => Ok(false),
    }
}

pub(super) async fn create_store(network: &Network) -> Result<()> {
    let key = keys::catalog(network.url());
    ask(
        network,
        &key,
        cmd("HSETNX").arg(&key).arg("format").arg(FORMAT),
    )
    .await
}

/// The name is listed first, so a crash in between leaves no queue that cannot be found.
pub(super) async fn create_queue(network: &Network, queue: &str) -> Result<()> {
    // The server may have been emptied since the store was opened.
    create_store(network).await?;
    let key = keys::catalog(network.url());
    let field = format!("{QUEUE_FIELD}{queue}");
    ask::<()>(network, &key, cmd("HSET").arg(&key).arg(field).arg("")).await?;
    let meta = QueueKeys::new(network.url(), queue).meta();
    ask(
        network,
        queue,
        cmd("HSETNX").arg(meta).arg("format").arg(FORMAT),
    )
    .await
}

pub(super) async fn queues(network: &Network) -> Result<Vec<String>> {
    let key = keys::catalog(network.url());
    let (mut names, mut cursor) = (Vec::new(), 0_u64);
    loop {
        let mut scan = cmd("HSCAN");
        scan.arg(&key).arg(cursor).arg("COUNT").arg(1000);
        let (next, fields): (u64, Vec<(String, String)>) = ask(network, &key, &scan).await?;
        let found = fields
            .iter()
            .filter_map(|(field, _)| field.strip_prefix(QUEUE_FIELD));
        names.extend(found.map(str::to_owned));
        cursor = next;
        if cursor == 0 {
            names.sort_unstable();
            names.dedup();
            return Ok(names);
        }
    }
}

async fn ask<T: FromRedisValue>(network: &Network, route: &str, command: &Cmd) -> Result<T> {
    let reply = network
        .call(Call {
            route,
            command,
            script: "",
            confirm: false,
            announce_repeats: false,
        })
        .await?;
    convert(reply)
}
