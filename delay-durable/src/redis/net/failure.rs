//! What a failed attempt means, and what to do next.

use redis::{ErrorKind, RedisError, ServerError};

use crate::Error;
use crate::redis::url::Address;

/// Why one attempt at a call failed.
#[derive(Debug)]
pub(in crate::redis) enum Failure {
    /// The connection broke or stayed silent, so the command may have run.
    Broken(String),
    /// The node cannot be reached or will not do; the queue's primary must be looked up again.
    WrongNode(String),
    /// Another node of the Cluster has the queue.
    Moved(Address),
    /// The node cannot serve just now.
    Busy(String),
    /// The write was applied, and no replica confirmed it.
    Unconfirmed,
    /// The node has not got the script.
    NoScript,
    /// The script found no queue to write to.
    NoQueue,
    /// Trying again will not help.
    Fatal(Error),
}

impl Failure {
    pub fn from_reply(node: &Address, error: &ServerError) -> Self {
        let detail = error.details().unwrap_or_default();
        let text = without_user(format!("{node} answered {} {detail}", error.code()));
        match error.code() {
            "NOSCRIPT" => Self::NoScript,
            "NOQUEUE" => Self::NoQueue,
            "MOVED" => moved_to(node, detail).map_or(Self::WrongNode(text), Self::Moved),
            "READONLY" | "MASTERDOWN" | "CLUSTERDOWN" => Self::WrongNode(text),
            // Following ASK would not help: no script runs until the whole slot has moved.
            "ASK" | "TRYAGAIN" | "LOADING" | "BUSY" | "NOREPLICAS" => Self::Busy(text),
            "OOM" => Self::Fatal(Error::Full(format!(
                "{node} has reached maxmemory; raise it, or let consumers drain the queue"
            ))),
            "MISCONF" if detail.contains("No space left") => Self::Fatal(Error::Full(text)),
            "NOAUTH" => refused(format!(
                "{node} needs a password: in the URL, put :PASSWORD@ or USER:PASSWORD@ before the host"
            )),
            "NOPERM" => refused(text),
            "FORMAT" => Self::Fatal(crate::redis::catalog::unknown_format(detail)),
            "WRONGTYPE" => Self::Fatal(crate::redis::catalog::foreign()),
            _ if detail.contains("max number of clients") => Self::Broken(text),
            _ if detail.contains("ACL") || detail.contains("The user executing") => refused(text),
            _ if detail.contains("user_script") => Self::Fatal(Error::Corrupt(text)),
            _ => Self::Fatal(Error::Unavailable(text)),
        }
    }

    /// A failure to log in or to select the database.
    pub fn from_handshake(node: &Address, error: &RedisError, password: Option<&str>) -> Self {
        let text = without_user(error.to_string());
        let passing = [
            "max number of clients",
            "is busy",
            "is loading",
            "peer certificate",
        ];
        if passing.iter().any(|words| text.contains(words)) {
            Self::WrongNode(format!("cannot connect to {node}: {text}"))
        } else if error.is_io_error() {
            Self::Broken(format!("cannot connect to {node}: {text}"))
        } else if error.kind() == ErrorKind::AuthenticationFailed
            // A server that does not know a command quotes its arguments.
            || password.is_some_and(|password| text.contains(password))
        {
            refused(format!("{node} did not accept the user name and password"))
        } else {
            refused(format!("{node} refused the connection: {text}"))
        }
    }
}

fn refused(text: String) -> Failure {
    Failure::Fatal(Error::Refused(text))
}

/// A denial from Redis 7.2 on names the user, which is half of a login.
fn without_user(mut text: String) -> String {
    if let Some(start) = text.find("User ")
        && let Some(length) = text[start..].rfind(" has no ")
    {
        text.replace_range(start..start + length, "this user");
    }
    text
}

/// Reads `SLOT HOST:PORT`.
fn moved_to(node: &Address, detail: &str) -> Option<Address> {
    let (host, port) = detail.split_once(' ')?.1.rsplit_once(':')?;
    Some(node.neighbour(host, port.parse().ok()?))
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Broken(text) | Failure::WrongNode(text) | Failure::Busy(text) => {
                Self::Unavailable(text)
            }
            Failure::Moved(node) => Self::Unavailable(format!("the queue has moved to {node}")),
            Failure::Unconfirmed => Self::Unconfirmed(
                "Redis has applied it, but no replica has it yet, so a failover could undo it"
                    .into(),
            ),
            Failure::NoScript => Self::Unavailable("the server keeps forgetting scripts".into()),
            Failure::NoQueue => Self::Unavailable("the queue's keys keep vanishing".into()),
            Failure::Fatal(error) => error,
        }
    }
}
