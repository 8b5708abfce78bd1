//! Where a store lives, what can go wrong there, and how much room it takes.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use delay_redis_rig::{Cut, Proxy, Server};
use tempfile::TempDir;

use crate::gauges::{Gauge, Gauges};

/// The log grows to its checkpoint at 64 MiB and starts again, so it has a limit and not a trend.
const MOST_LOG_BYTES: u64 = 96 << 20;

pub enum Site {
    File(TempDir),
    Redis { proxy: Proxy, server: Server },
}

fn database(folder: &TempDir) -> PathBuf {
    folder.path().join("soak.db")
}

impl Site {
    pub fn redis() -> Result<Self> {
        (delay_redis_rig::program())
            .context("there is no redis-server or valkey-server on PATH")?;
        // Frequent rewrites keep restarts quick, and are one more thing to be killed in.
        let server = Server::start(&[
            "appendonly yes",
            "appendfsync always",
            "auto-aof-rewrite-min-size 2mb",
        ]);
        let proxy = Proxy::start(&server);
        Ok(Self::Redis { proxy, server })
    }

    pub fn location(&self) -> String {
        match self {
            Self::File(folder) => database(folder).display().to_string(),
            Self::Redis { proxy, .. } => proxy.url(),
        }
    }

    /// On SQLite, the only fault is the kill of the second process, which every round has.
    pub fn inject_fault(&mut self, round: u64) {
        if let Self::Redis { proxy, server } = self {
            match round % 6 {
                0 => server.restart(),
                1 => server.run("SCRIPT FLUSH"),
                2 | 3 => proxy.lose_next_reply(Cut::Close),
                4 => proxy.lose_next_reply(Cut::Silence),
                _ => drop(proxy.cut_subscribers(Cut::Close)),
            }
        }
    }

    pub fn read_gauges(&self, gauges: &mut Gauges) -> Result<()> {
        match self {
            Self::File(folder) => {
                let file = database(folder);
                gauges.record(Gauge::FileSize, fs::metadata(&file)?.len() / 1024);
                let log = fs::metadata(file.with_extension("db-wal"))?.len();
                ensure!(log <= MOST_LOG_BYTES, "the log has grown to {log} bytes");
            }
            Self::Redis { server, .. } => {
                let bytes = |field| server.info::<u64>(field).context(field);
                let used = bytes("used_memory")?.saturating_sub(bytes("mem_clients_normal")?);
                gauges.record(Gauge::RedisMemory, used / 1024);
            }
        }
        Ok(())
    }
}
