//! Throwaway Redis servers for tests and benchmarks.
//!
//! Each one listens on a free loopback port, keeps its files in a temporary folder and is killed
//! when dropped. The program is `$DELAY_REDIS_SERVER`, or else `redis-server` or `valkey-server`
//! from `PATH`. Everything here blocks, and panics when it cannot do its job.

mod cluster;
mod proxy;
mod sentinel;
mod server;
mod tls;

use std::thread::sleep;
use std::time::{Duration, Instant};

pub use cluster::Cluster;
pub use proxy::{Cut, Proxy};
pub use sentinel::Sentinel;
pub use server::{Server, program};
pub use tls::TlsServer;

/// Waits until `condition` holds. The limit is generous, because it only has to catch a hang.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let give_up = Instant::now() + Duration::from_secs(90);
    while !condition() {
        assert!(Instant::now() < give_up, "timed out waiting until {what}");
        sleep(Duration::from_millis(10));
    }
}
