//! A Cluster of three shards.

use crate::server::free_port;
use crate::{Server, wait_until};

const SHARDS: usize = 3;
const SLOTS: usize = 16_384;

/// Three primaries that sync every write and share the slots evenly.
#[derive(Debug)]
pub struct Cluster {
    /// The primaries in the order of their slots, then any replicas.
    pub nodes: Vec<Server>,
}

impl Cluster {
    /// Starts the shards, and waits until all of them serve.
    pub fn start() -> Self {
        let mut cluster = Self { nodes: Vec::new() };
        for shard in 0..SHARDS {
            let (first, last) = (shard * SLOTS / SHARDS, (shard + 1) * SLOTS / SHARDS - 1);
            cluster.add_node(&[
                format!("CLUSTER SET-CONFIG-EPOCH {}", shard + 1),
                format!("CLUSTER ADDSLOTSRANGE {first} {last}"),
            ]);
        }
        cluster.wait_until_all_serve();
        cluster
    }

    /// Gives a shard a replica, which becomes the last of [`nodes`](Self::nodes).
    pub fn add_replica(&mut self, shard: usize) {
        self.add_node(&[]);
        self.wait_until_all_serve();
        let (replica, primary) = (&self.nodes[self.nodes.len() - 1], &self.nodes[shard]);
        replica.run(&format!("CLUSTER REPLICATE {}", node_id(primary)));
        primary.wait_for_replica();
        wait_until("every node knows the replica", || {
            self.nodes
                .iter()
                .all(|it| it.query::<String>("CLUSTER NODES").contains("slave"))
        });
    }

    fn add_node(&mut self, commands: &[String]) {
        let mut bus_port = 0;
        let node = Server::start_with(&[], |_| {
            bus_port = free_port();
            format!(
                "save \"\"\nappendonly yes\nappendfsync always\nrepl-diskless-sync-delay 0\n\
                 cluster-enabled yes\ncluster-port {bus_port}\ncluster-node-timeout 3000\n\
                 cluster-replica-validity-factor 0"
            )
        });
        commands.iter().for_each(|command| node.run(command));
        for other in &self.nodes {
            other.run(&format!(
                "CLUSTER MEET 127.0.0.1 {} {bus_port}",
                node.port()
            ));
        }
        self.nodes.push(node);
    }

    fn wait_until_all_serve(&self) {
        wait_until("the cluster is up", || {
            self.nodes.iter().all(|node| {
                node.query::<String>("CLUSTER INFO")
                    .contains("cluster_state:ok")
                    && !node.query::<String>("CLUSTER NODES").contains("handshake")
            })
        });
    }

    /// `redis+cluster://` and the address of the first node alone.
    pub fn url(&self) -> String {
        format!("redis+cluster://127.0.0.1:{}", self.nodes[0].port())
    }

    /// The slot of `key`, and the shard that had that slot at the start.
    pub fn locate(&self, key: &str) -> (usize, usize) {
        let slot: usize = self.nodes[0].query(&format!("CLUSTER KEYSLOT {key}"));
        (
            slot,
            (1..SHARDS)
                .filter(|shard| shard * SLOTS / SHARDS <= slot)
                .count(),
        )
    }

    /// Moves a slot key by key, as `redis-cli --cluster reshard` does, calling `midway` after each.
    pub fn move_slot(&self, slot: usize, from: usize, to: usize, mut midway: impl FnMut()) {
        let (source, target) = (&self.nodes[from], &self.nodes[to]);
        let (source_id, target_id) = (node_id(source), node_id(target));
        target.run(&format!("CLUSTER SETSLOT {slot} IMPORTING {source_id}"));
        source.run(&format!("CLUSTER SETSLOT {slot} MIGRATING {target_id}"));
        let next_key = format!("CLUSTER GETKEYSINSLOT {slot} 1");
        while let Some(key) = source.query::<Vec<String>>(&next_key).pop() {
            source.run(&format!(
                "MIGRATE 127.0.0.1 {} {key} 0 60000",
                target.port()
            ));
            midway();
        }
        for node in [target, source] {
            node.run(&format!("CLUSTER SETSLOT {slot} NODE {target_id}"));
        }
    }
}

fn node_id(node: &Server) -> String {
    node.query("CLUSTER MYID")
}
