//! One server process.

use std::env;
use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use redis::{Connection, FromRedisValue, InfoDict};
use tempfile::TempDir;

use crate::wait_until;

/// The server program to run, if there is one.
pub fn program() -> Option<PathBuf> {
    if let Some(chosen) = env::var_os("DELAY_REDIS_SERVER") {
        return Some(chosen.into());
    }
    let path = env::var_os("PATH")?;
    ["redis-server", "valkey-server"]
        .iter()
        .flat_map(|name| env::split_paths(&path).map(move |folder| folder.join(name)))
        .find(|candidate| candidate.is_file())
}

/// A port that is free now. It lies below the ephemeral range, so no outgoing connection takes it
/// while its server restarts.
pub(crate) fn free_port() -> u16 {
    loop {
        let port = fastrand::u16(12_000..32_000);
        if TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}

/// A running server.
#[derive(Debug)]
pub struct Server {
    child: Child,
    port: u16,
    flags: &'static [&'static str],
    folder: TempDir,
}

impl Server {
    /// Starts a server that syncs every write before it replies.
    pub fn durable() -> Self {
        Self::start(&["appendonly yes", "appendfsync always"])
    }

    /// Starts a server with these lines of `redis.conf`. Snapshots are off.
    pub fn start(settings: &[&str]) -> Self {
        Self::start_with(&[], |_| {
            format!(
                "save \"\"\nrepl-diskless-sync-delay 0\n{}",
                settings.join("\n")
            )
        })
    }

    /// `settings` gets the port, and is called again if another process takes that port first.
    pub(crate) fn start_with(
        flags: &'static [&'static str],
        mut settings: impl FnMut(u16) -> String,
    ) -> Self {
        loop {
            let folder = TempDir::new().expect("create a folder for the server");
            let port = free_port();
            let config = format!("bind 127.0.0.1\nport {port}\n{}\n", settings(port));
            fs::write(folder.path().join("redis.conf"), config).expect("write redis.conf");
            match spawn(folder.path(), flags) {
                Ok(child) => {
                    return Self {
                        child,
                        port,
                        flags,
                        folder,
                    };
                }
                Err(log) => assert!(log.contains("already in use"), "the server exited:\n{log}"),
            }
        }
    }

    /// Starts a replica that syncs every write, and waits until it confirms writes.
    pub fn replica(&self) -> Self {
        let follow = format!("replicaof 127.0.0.1 {}", self.port);
        let replica = Self::start(&["appendonly yes", "appendfsync always", &follow]);
        self.wait_for_replica();
        replica
    }

    pub(crate) fn wait_for_replica(&self) {
        wait_until("a replica is online", || {
            self.info::<String>("slave0")
                .is_some_and(|line| line.contains("state=online"))
        });
    }

    /// The port it listens on, at 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// `redis://127.0.0.1:PORT`
    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// A new connection as the default user.
    pub fn connect(&self) -> Connection {
        let connection = redis::Client::open(self.url())
            .and_then(|client| client.get_connection())
            .expect("connect to the server");
        connection
            .set_read_timeout(Some(Duration::from_secs(60)))
            .expect("set a timeout");
        connection
    }

    /// Runs a command whose words are separated by spaces.
    #[track_caller]
    pub fn query<T: FromRedisValue>(&self, command: &str) -> T {
        let words: Vec<&str> = command.split(' ').collect();
        match redis::Cmd::new().arg(words).query(&mut self.connect()) {
            Ok(reply) => reply,
            Err(error) => panic!("{command}: {error}"),
        }
    }

    /// Runs a command for its effect.
    #[track_caller]
    pub fn run(&self, command: &str) {
        self.query(command)
    }

    /// One field of `INFO`.
    pub fn info<T: FromRedisValue>(&self, field: &str) -> Option<T> {
        self.query::<InfoDict>("INFO").get(field)
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        // Both fail only if the process is already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// Kills the server if it runs, and starts it again on the same port and files.
    pub fn restart(&mut self) {
        self.kill();
        self.child = spawn(self.folder.path(), self.flags)
            .unwrap_or_else(|log| panic!("the server did not restart:\n{log}"));
    }

    /// Stops the process in its tracks. Its connections stay open.
    pub fn freeze(&self) {
        self.signal("STOP");
    }

    /// Undoes [`freeze`](Self::freeze).
    pub fn thaw(&self) {
        self.signal("CONT");
    }

    fn signal(&self, name: &str) {
        // The shell's own `kill`, because a minimal system has no such program.
        let command = format!("kill -{name} {}", self.child.id());
        let status = Command::new("sh").args(["-c", &command]).status();
        assert!(
            status.is_ok_and(|status| status.success()),
            "{command} failed"
        );
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Runs the server in `folder` until it is ready, or returns its log if it exits first.
///
/// Readiness is read from the log: whatever answers on the port might be another process.
fn spawn(folder: &Path, flags: &[&str]) -> Result<Child, String> {
    let program = program()
        .expect("no redis-server or valkey-server on PATH; `cargo xtask test` installs one");
    let log_path = folder.join("log");
    let log = File::create(&log_path).expect("create the server's log");
    let mut child = Command::new(&program)
        .arg(folder.join("redis.conf"))
        .args(flags)
        .current_dir(folder)
        .stdin(Stdio::null())
        .stderr(log.try_clone().expect("share the server's log"))
        .stdout(log)
        .spawn()
        .unwrap_or_else(|error| panic!("cannot run {}: {error}", program.display()));

    let read_log = || fs::read_to_string(&log_path).unwrap_or_default();
    let mut exited = false;
    wait_until("the server is ready", || {
        exited = child.try_wait().expect("poll the server").is_some();
        let log = read_log();
        exited || log.contains("Ready to accept connections") || log.contains("+monitor")
    });
    if exited { Err(read_log()) } else { Ok(child) }
}
