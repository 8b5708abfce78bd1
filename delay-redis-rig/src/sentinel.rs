//! A primary and its replica, watched by a Sentinel.

use std::collections::HashMap;

use crate::{Server, wait_until};

/// A primary and a replica that sync every write, and one Sentinel that calls them `main`.
#[derive(Debug)]
pub struct Sentinel {
    /// The server that starts as the primary.
    pub primary: Server,
    /// The server that starts as the replica.
    pub replica: Server,
    /// The Sentinel itself.
    pub sentinel: Server,
}

impl Sentinel {
    /// Starts all three, and waits until a failover is possible.
    pub fn start() -> Self {
        let primary = Server::durable();
        let replica = primary.replica();
        let sentinel = Server::start_with(&["--sentinel"], |_| {
            format!(
                "sentinel monitor main 127.0.0.1 {} 1\n\
                 sentinel down-after-milliseconds main 3000\n\
                 sentinel failover-timeout main 5000",
                primary.port()
            )
        });
        wait_until("the Sentinel knows the replica", || {
            let replicas: Vec<HashMap<String, String>> = sentinel.query("SENTINEL REPLICAS main");
            replicas
                .iter()
                .any(|it| it["flags"] == "slave" && it["master-link-status"] == "ok")
        });
        Self {
            primary,
            replica,
            sentinel,
        }
    }

    /// `redis+sentinel://127.0.0.1:PORT/main`
    pub fn url(&self) -> String {
        format!("redis+sentinel://127.0.0.1:{}/main", self.sentinel.port())
    }

    /// Waits until the Sentinel names the former replica as the primary.
    pub fn wait_for_failover(&self) {
        wait_until("the replica is promoted", || {
            let (_, port): (String, u16) =
                self.sentinel.query("SENTINEL GET-MASTER-ADDR-BY-NAME main");
            port == self.replica.port()
        });
    }
}
