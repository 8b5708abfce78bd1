//! Which server has a queue: the one server, the primary that the Sentinels name, or a shard.
//!
//! There is no map of a Cluster's slots. Any node says where a queue lives, and that is remembered.

use std::collections::HashMap;
use std::sync::Mutex;

use redis::{Value, cmd};

use super::link::Dialer;
use super::survey::Survey;
use super::{Failure, Link};
use crate::redis::url::Address;
use crate::{Error, lock};

pub(super) struct Topology {
    known: Mutex<Known>,
}

struct Known {
    /// Whom to ask for `entry`, the likeliest to answer first.
    contacts: Vec<Address>,
    /// The primary or, in a Cluster, any node.
    entry: Option<Address>,
    /// Where a Cluster has redirected each queue.
    homes: HashMap<String, Address>,
}

/// The node to start from, and the primaries behind it.
pub(super) struct Found {
    pub entry: Address,
    pub primaries: Vec<Address>,
}

impl Topology {
    pub fn new(contacts: Vec<Address>) -> Self {
        Self {
            known: Mutex::new(Known {
                contacts,
                entry: None,
                homes: HashMap::new(),
            }),
        }
    }

    /// Where the queue is thought to be.
    pub fn home(&self, queue: &str) -> Option<Address> {
        let known = lock(&self.known);
        known.homes.get(queue).or(known.entry.as_ref()).cloned()
    }

    pub fn moved(&self, queue: &str, node: Address) {
        lock(&self.known).homes.insert(queue.into(), node);
    }

    /// Stops relying on a node until a lookup or a redirect leads there again.
    pub fn distrust(&self, node: &Address) {
        let mut known = lock(&self.known);
        known.entry.take_if(|entry| entry == node);
        known.homes.retain(|_, home| home != node);
        known.contacts.sort_by_key(|contact| contact == node);
    }

    /// Asks each contact in turn.
    pub async fn discover(&self, dialer: &Dialer) -> Result<Found, Failure> {
        let contacts = lock(&self.known).contacts.clone();
        let mut failure = None;
        for contact in &contacts {
            match self.ask(dialer, contact).await {
                Ok(found) => {
                    lock(&self.known).entry = Some(found.entry.clone());
                    return Ok(found);
                }
                // A refusal says more than another contact being down.
                Err(_) if matches!(failure, Some(Failure::Fatal(_))) => {}
                Err(latest) => failure = Some(latest),
            }
            lock(&self.known)
                .contacts
                .sort_by_key(|other| other == contact);
        }
        Err(failure.expect("a URL has at least one host"))
    }

    async fn ask(&self, dialer: &Dialer, contact: &Address) -> Result<Found, Failure> {
        let entry = match &dialer.url.service {
            Some(service) => primary_of(&mut dialer.sentinel(contact).await?, service).await?,
            None => contact.clone(),
        };
        let mut link = dialer.data_node(&entry, None).await?;
        let primaries = match Survey::take(&mut link).await? {
            Some(survey) if survey.cluster => self.learn_shards(&mut link).await?,
            Some(survey) if !survey.primary => {
                return Err(Failure::WrongNode(format!(
                    "{entry} is a replica, not the primary"
                )));
            }
            _ => vec![entry.clone()],
        };
        Ok(Found { entry, primaries })
    }

    /// Makes every node a contact, so that the ones in the URL may go. Returns the primaries.
    async fn learn_shards(&self, link: &mut Link) -> Result<Vec<Address>, Failure> {
        let ranges: Vec<Vec<Value>> = link.query(cmd("CLUSTER").arg("SLOTS")).await?;
        let mut known = lock(&self.known);
        let mut primaries = Vec::new();
        for range in ranges {
            // Two slot numbers, the primary, then its replicas. A node starts with host and port.
            for (rank, node) in range.into_iter().skip(2).enumerate() {
                let mut fields: Vec<Value> = link.read(node)?;
                fields.truncate(2);
                let (host, port): (Option<String>, u16) = link.read(Value::Array(fields))?;
                let node = link.node.neighbour(&host.unwrap_or_default(), port);
                if rank == 0 && !primaries.contains(&node) {
                    primaries.push(node.clone());
                }
                if !known.contacts.contains(&node) {
                    known.contacts.push(node);
                }
            }
        }
        Ok(primaries)
    }

    /// Whether a Sentinel still counts on a replica that the primary no longer sees. That is how a
    /// failover starts, and what the old primary accepts from then on is thrown away.
    pub async fn sentinel_expects_replica(&self, dialer: &Dialer) -> Result<bool, Failure> {
        let Some(service) = &dialer.url.service else {
            return Ok(false);
        };
        let contact = lock(&self.known).contacts[0].clone();
        let ask = async {
            let mut link = dialer.sentinel(&contact).await?;
            link.query(cmd("SENTINEL").arg("REPLICAS").arg(service))
                .await
        };
        let replicas: Vec<HashMap<String, String>> =
            ask.await.inspect_err(|_| self.distrust(&contact))?;
        Ok(replicas.iter().any(|replica| {
            let has = |field, word| replica.get(field).is_some_and(|it| it.contains(word));
            !has("flags", "s_down") && (has("flags", "promoted") || has("master-link-status", "ok"))
        }))
    }
}

async fn primary_of(sentinel: &mut Link, service: &str) -> Result<Address, Failure> {
    let node = sentinel.node.clone();
    let refused =
        |problem: &str| Failure::Fatal(Error::Refused(format!("the Sentinel {node} {problem}")));
    match sentinel
        .query(cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(service))
        .await
    {
        Ok(Some((host, port))) => Ok(Address { host, port }),
        Ok(None) => Err(refused(&format!("knows no primary named {service:?}"))),
        Err(Failure::Fatal(Error::Refused(_))) => Err(refused(
            "denies access; add sentinel-password, and sentinel-user, to the URL",
        )),
        Err(Failure::Fatal(Error::Unavailable(text))) if text.contains("unknown command") => {
            Err(Failure::Fatal(Error::Refused(format!(
                "{node} is not a Sentinel; name the Sentinels, or leave out +sentinel"
            ))))
        }
        Err(failure) => Err(failure),
    }
}
