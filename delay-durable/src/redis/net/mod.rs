//! Gets a command to a queue's primary and its reply back, through faults and failovers.
//!
//! A command is sent again until it is answered or the URL's `timeout` has passed, so every
//! command must be safe to run twice.

mod failure;
mod link;
mod survey;
mod tls;
mod topology;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use redis::{Cmd, PushInfo, Value, cmd};
use tokio::sync::Semaphore;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::{sleep, timeout};

use super::url::{Address, Url};
use crate::{Error, Result, lock};
pub(super) use failure::Failure;
use link::Dialer;
pub(super) use link::Link;
use survey::Survey;
use topology::Topology;

/// The most calls under way on one server, and so the most connections to it.
const MAX_CALLS: usize = 32;
/// How long a writer trusts what it knows of a primary's replicas.
const SURVEY_AGE: Duration = Duration::from_secs(1);
/// How long a replica that has left is still waited for: it may have left to be promoted.
const REPLICA_GRACE: Duration = Duration::from_secs(15);
const MAX_PAUSE: Duration = Duration::from_millis(250);

/// One command, and how to see it through.
pub(super) struct Call<'a> {
    /// Calls with the same route go to the same shard.
    pub route: &'a str,
    pub command: &'a Cmd,
    /// The source of the script that the command names, if it does.
    pub script: &'a str,
    /// Whether a replica must confirm it.
    pub confirm: bool,
    /// Whether it gets the further argument `again` once an earlier copy may be on its way.
    pub announce_repeats: bool,
}

pub(super) struct Network {
    dialer: Dialer,
    topology: Topology,
    nodes: Mutex<HashMap<Address, Node>>,
}

struct Node {
    idle: Vec<Link>,
    /// Each node has its own, so that a silent shard does not hold up the others.
    calls: Arc<Semaphore>,
    /// Whether writes need a replica's confirmation, and when that was found.
    needs_replica: Option<(bool, Instant)>,
    replica_seen: Option<Instant>,
    /// A shard that was down at opening, and has yet to show that it keeps messages.
    unchecked: bool,
}

impl Node {
    fn new() -> Self {
        Self {
            idle: Vec::new(),
            calls: Semaphore::new(MAX_CALLS).into(),
            needs_replica: None,
            replica_seen: None,
            unchecked: false,
        }
    }

    /// Notes whether it has a replica `now`, and tells whether it has had one within the grace.
    fn had_replica_lately(&mut self, has_replica: bool, now: Instant) -> bool {
        if has_replica {
            self.replica_seen = Some(now);
        }
        self.replica_seen
            .is_some_and(|seen| now - seen < REPLICA_GRACE)
    }

    fn take_link(&mut self) -> Option<Link> {
        self.idle.retain(|link| !link.is_stale());
        self.idle.pop()
    }
}

impl Network {
    /// Fails at once if no server answers, or if one of the primaries could lose messages.
    pub async fn open(url: Url) -> Result<Self> {
        let network = Self {
            topology: Topology::new(url.hosts.clone()),
            dialer: Dialer::new(url)?,
            nodes: Mutex::default(),
        };
        let found = network.topology.discover(&network.dialer).await;
        let found = found.map_err(|failure| network.dialer.with_tls_advice(failure))?;
        if !network.url().accept_data_loss {
            for node in &found.primaries {
                network.with_node(node, |node| node.unchecked = true);
                match network.connect(node).await {
                    Ok(link) => network.with_node(node, |node| node.idle.push(link)),
                    Err(Failure::Fatal(error)) => return Err(error),
                    Err(failure) if *node == found.entry => return Err(failure.into()),
                    // The queues of the other shards need not wait for this one.
                    Err(_) => {}
                }
            }
        }
        Ok(network)
    }

    async fn connect(&self, node: &Address) -> Result<Link, Failure> {
        let mut link = self.dialer.data_node(node, None).await?;
        if self.with_node(node, |node| node.unchecked) {
            let survey = Survey::take(&mut link).await?;
            // A shard that has come back as a replica only redirects.
            if survey.as_ref().is_none_or(|survey| survey.primary) {
                Survey::require_safe(survey.as_ref(), node).map_err(Failure::Fatal)?;
                self.with_node(node, |node| node.unchecked = false);
            }
        }
        Ok(link)
    }

    pub fn url(&self) -> &Url {
        &self.dialer.url
    }

    /// Fails with [`Failure::NoQueue`] or [`Failure::Fatal`] at once, and otherwise at the timeout.
    pub async fn call(&self, call: Call<'_>) -> Result<Value, Failure> {
        let mut reason = None;
        let mut may_have_run = false;
        let attempts = async {
            let mut pause = Duration::ZERO;
            loop {
                let repeat = (may_have_run && call.announce_repeats).then(|| {
                    let mut repeat = call.command.clone();
                    repeat.arg("again");
                    repeat
                });
                let command = repeat.as_ref().unwrap_or(call.command);
                match self.attempt(&Call { command, ..call }).await {
                    Ok(reply) => return Ok(reply),
                    // `Full` promises that nothing was applied.
                    Err(Failure::Fatal(Error::Full(text))) if may_have_run => {
                        return Err(Failure::Fatal(Error::Unavailable(text)));
                    }
                    Err(failure @ (Failure::NoQueue | Failure::Fatal(_))) => return Err(failure),
                    Err(failure) => {
                        tracing::debug!(?failure, "trying a Redis call again");
                        may_have_run |=
                            matches!(failure, Failure::Broken(_) | Failure::Unconfirmed);
                        if !matches!(reason, Some(Failure::Unconfirmed)) {
                            reason = Some(failure);
                        }
                    }
                }
                // The first retry is at once: a redirect or a closed idle connection is routine.
                if !pause.is_zero() {
                    sleep(pause.mul_f32(0.5 + fastrand::f32())).await;
                }
                pause = (pause * 2).clamp(Duration::from_millis(2), MAX_PAUSE);
            }
        };
        let limit = self.url().timeout;
        timeout(limit, attempts).await.unwrap_or_else(|_| {
            Err(reason.unwrap_or_else(|| Failure::Busy(format!("no answer within {limit:?}"))))
        })
    }

    async fn attempt(&self, call: &Call<'_>) -> Result<Value, Failure> {
        let home = self.home(call.route).await?;
        let calls = self.with_node(&home, |node| node.calls.clone());
        let _permit = calls.acquire().await;
        let outcome = async {
            let mut link = match self.with_node(&home, Node::take_link) {
                Some(link) => link,
                None => Box::pin(self.connect(&home)).await?,
            };
            let outcome = self.exchange(&mut link, call).await;
            if !matches!(outcome, Err(Failure::Broken(_))) {
                self.with_node(&home, |node| node.idle.push(link));
            }
            outcome
        };
        outcome
            .await
            .inspect_err(|failure| self.learn(call.route, &home, failure))
    }

    async fn home(&self, route: &str) -> Result<Address, Failure> {
        match self.topology.home(route) {
            Some(home) => Ok(home),
            None => Ok(Box::pin(self.topology.discover(&self.dialer)).await?.entry),
        }
    }

    fn learn(&self, route: &str, home: &Address, failure: &Failure) {
        match failure {
            Failure::Moved(node) => self.topology.moved(route, node.clone()),
            Failure::Broken(_) | Failure::WrongNode(_) | Failure::Unconfirmed => {
                self.topology.distrust(home);
                self.with_node(home, |node| {
                    node.idle.clear();
                    node.needs_replica = None;
                });
            }
            _ => {}
        }
    }

    async fn exchange(&self, link: &mut Link, call: &Call<'_>) -> Result<Value, Failure> {
        let confirm =
            call.confirm && self.url().wait_for_replica && self.needs_replica(link).await?;
        match self.send(link, call.command, confirm).await {
            Err(Failure::NoScript) => {
                link.query::<()>(cmd("SCRIPT").arg("LOAD").arg(call.script))
                    .await?;
                self.send(link, call.command, confirm).await
            }
            outcome => outcome,
        }
    }

    async fn send(&self, link: &mut Link, command: &Cmd, confirm: bool) -> Result<Value, Failure> {
        if !confirm {
            return link.query(command).await;
        }
        // Zero would mean forever.
        let millis = (self.dialer.patience() / 2).as_millis().max(1) as u64;
        let mut both = redis::pipe();
        both.add_command(command.clone())
            .cmd("WAIT")
            .arg(1)
            .arg(millis);
        let mut replies = link.pipeline(&both).await?;
        let reply = link.read(replies.remove(0))?;
        match link.read(replies.remove(0)) {
            Ok(1_u32..) => Ok(reply),
            Err(Failure::Fatal(Error::Refused(denial))) => {
                Err(Failure::Fatal(Error::Unconfirmed(denial)))
            }
            _ => Err(Failure::Unconfirmed),
        }
    }

    async fn needs_replica(&self, link: &mut Link) -> Result<bool, Failure> {
        match self.with_node(&link.node, |node| node.needs_replica) {
            Some((needed, found)) if found.elapsed() < SURVEY_AGE => Ok(needed),
            _ => Box::pin(self.survey_replicas(link)).await,
        }
    }

    async fn survey_replicas(&self, link: &mut Link) -> Result<bool, Failure> {
        let survey = Survey::take(link).await?;
        // Opening did not see a replica that has since been promoted, a new shard or a new policy.
        if survey.as_ref().is_some_and(Survey::is_evicting_primary) && !self.url().accept_data_loss
        {
            Survey::require_safe(survey.as_ref(), &link.node).map_err(Failure::Fatal)?;
        }
        let has_replica = survey.as_ref().is_some_and(|survey| survey.has_replica);
        let seen_lately = self.with_node(&link.node, |node| {
            node.had_replica_lately(has_replica, Instant::now())
        });
        let only_in_memory = survey.is_some_and(|survey| !survey.append_only);
        let needed = seen_lately
            || only_in_memory && !self.url().accept_data_loss
            || self.topology.sentinel_expects_replica(&self.dialer).await?;
        self.with_node(&link.node, |node| {
            node.needs_replica = Some((needed, Instant::now()))
        });
        Ok(needed)
    }

    /// A connection of its own to the route's primary, subscribed to `channel`.
    pub async fn subscribe(
        &self,
        route: &str,
        channel: &str,
        pushes: UnboundedSender<PushInfo>,
    ) -> Result<Link, Failure> {
        let home = self.home(route).await?;
        let subscribed = async {
            let mut link = self.dialer.data_node(&home, Some(pushes)).await?;
            link.query::<()>(cmd("SSUBSCRIBE").arg(channel)).await?;
            Ok(link)
        };
        subscribed
            .await
            .inspect_err(|failure| self.learn(route, &home, failure))
    }

    /// Whether calls on `route` have since gone to a node other than this link's.
    pub fn has_left(&self, route: &str, link: &Link) -> bool {
        self.topology
            .home(route)
            .is_some_and(|home| home != link.node)
    }

    fn with_node<T>(&self, address: &Address, work: impl FnOnce(&mut Node) -> T) -> T {
        let mut nodes = lock(&self.nodes);
        if let Some(node) = nodes.get_mut(address) {
            return work(node);
        }
        work(nodes.entry(address.clone()).or_insert_with(Node::new))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replica_that_has_left_is_waited_for_during_15_seconds() {
        let (mut node, start) = (Node::new(), Instant::now());
        let mut survey = |has_replica, seconds| {
            node.had_replica_lately(has_replica, start + Duration::from_secs(seconds))
        };
        assert!(!survey(false, 0));
        assert!(survey(true, 1) && survey(true, 10));
        assert!(survey(false, 24));
        assert!(!survey(false, 25));
    }
}
