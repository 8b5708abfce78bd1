//! What a server says of itself, and whether messages are safe on it.

use redis::InfoDict;

use super::{Failure, Link};
use crate::Error;
use crate::redis::url::Address;

const ACCEPT: &str = "To accept the risk instead, add ?accept-data-loss=true to the URL";

/// The facts from `INFO` that matter to a queue.
#[derive(Debug)]
pub(super) struct Survey {
    pub cluster: bool,
    pub primary: bool,
    pub append_only: bool,
    /// Whether a replica is past its first sync, and so can confirm writes.
    pub has_replica: bool,
    /// The `maxmemory-policy`, if it can evict keys that have no expiry, as ours.
    evicting_policy: Option<String>,
}

impl Survey {
    /// `None` if the user may not run `INFO`.
    pub async fn take(link: &mut Link) -> Result<Option<Self>, Failure> {
        let mut replies = link.pipeline(redis::pipe().cmd("INFO")).await?;
        match replies.remove(0) {
            redis::Value::ServerError(error) if error.code() == "NOPERM" => Ok(None),
            reply => Self::parse(&link.node, &link.read(reply)?)
                .map(Some)
                .map_err(Failure::Fatal),
        }
    }

    fn parse(node: &Address, info: &InfoDict) -> Result<Self, Error> {
        let field = |name: &str| info.get::<String>(name).unwrap_or_default();
        if field("redis_mode") == "sentinel" || field("server_mode") == "sentinel" {
            return Err(Error::Refused(format!(
                "{node} is a Sentinel; use redis+sentinel://{node}/NAME with the primary's name"
            )));
        }
        let version = field("redis_version");
        if version
            .split('.')
            .next()
            .and_then(|major| major.parse().ok())
            .unwrap_or(0)
            < 7
        {
            return Err(Error::Refused(format!(
                "{node} runs Redis {version}; queues need Redis 7.0 or later, or Valkey"
            )));
        }

        let replicas = info.get("connected_slaves").unwrap_or(0);
        let policy = field("maxmemory_policy");
        Ok(Self {
            cluster: field("cluster_enabled") == "1",
            primary: field("role") == "master",
            append_only: field("aof_enabled") == "1",
            has_replica: (0..replicas).any(|n| field(&format!("slave{n}")).contains("=online")),
            evicting_policy: (policy.starts_with("allkeys") && field("maxmemory") != "0")
                .then_some(policy),
        })
    }

    pub fn is_evicting_primary(&self) -> bool {
        self.primary && self.evicting_policy.is_some()
    }

    /// Refuses a primary that would lose messages, and names every fix that it needs.
    pub fn require_safe(survey: Option<&Self>, node: &Address) -> Result<(), Error> {
        let Some(survey) = survey else {
            return Err(Error::Refused(format!(
                "cannot tell whether {node} keeps messages, as this user may not run INFO. \
                 Run `ACL SETUSER <user> +info`. {ACCEPT}"
            )));
        };
        let mut risks = Vec::new();
        if let Some(policy) = &survey.evicting_policy {
            risks.push(format!(
                "Its maxmemory-policy {policy} can evict a whole queue: \
                 run `CONFIG SET maxmemory-policy noeviction`."
            ));
        }
        if !survey.append_only && !survey.has_replica {
            risks.push(
                "It has neither an append-only file nor a replica, so a crash loses recent \
                 writes: run `CONFIG SET appendonly yes`, or add a replica."
                    .into(),
            );
        }
        match risks.is_empty() {
            true => Ok(()),
            false => Err(Error::Refused(format!(
                "{node} could lose messages. {} Make the same change in its redis.conf. {ACCEPT}",
                risks.join(" ")
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(info: &str) -> Result<Survey, Error> {
        Survey::parse(
            &Address {
                host: "db".into(),
                port: 1,
            },
            &InfoDict::new(info),
        )
    }

    #[test]
    fn an_old_server_is_refused() {
        let error = parse("redis_version:6.2.14").unwrap_err();
        assert!(error.to_string().contains("runs Redis 6.2.14"), "{error}");
        assert!(parse("redis_version:10.0.0").is_ok());
    }

    #[test]
    fn a_replica_counts_once_it_has_synced() {
        let syncing = "redis_version:7.0.0\nconnected_slaves:2\nslave0:port=2,state=wait_bgsave\n";
        assert!(!parse(syncing).unwrap().has_replica);
        assert!(
            parse(&format!("{syncing}slave1:port=3,state=online"))
                .unwrap()
                .has_replica
        );
    }
}
