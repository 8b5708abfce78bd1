//! beanstalkd with its log synced on every write. It has no keys, so they are left out.

use std::io::Write;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use futures_util::future::try_join_all;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::{BATCH, CONCURRENCY, Producer, Queue};
use crate::durable::job::{Job, Receipts, Shape};

pub fn is_installed() -> bool {
    Command::new("beanstalkd").arg("-v").output().is_ok()
}

/// Fills the log in `folder` without syncing, for a later server to replay.
pub async fn fill(folder: &Path, count: u64) -> Result<()> {
    let daemon = Daemon::start(folder, "-F").await?;
    let mut connection = daemon.connect().await?;
    for first in (0..count).step_by(BATCH) {
        let numbers = first..count.min(first + BATCH as u64);
        let jobs = numbers.map(|number| Shape::RANDOM.waiting_job(number));
        connection.put_many(jobs.collect()).await?;
    }
    Ok(())
}

pub struct Daemon {
    child: Child,
    port: u16,
}

impl Daemon {
    pub async fn synced(folder: &Path) -> Result<Self> {
        Self::start(folder, "-f0").await
    }

    async fn start(folder: &Path, syncing: &str) -> Result<Self> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let child = Command::new("beanstalkd")
            .args(["-l", "127.0.0.1", "-p", &port.to_string()])
            .args(["-z", "2000000", syncing, "-b"])
            .arg(folder)
            .spawn()
            .context("cannot start beanstalkd")?;
        let mut daemon = Self { child, port };
        while daemon.unfinished().await.is_err() {
            ensure!(daemon.child.try_wait()?.is_none(), "beanstalkd exited");
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        Ok(daemon)
    }

    async fn connect(&self) -> Result<Connection> {
        let stream = TcpStream::connect(("127.0.0.1", self.port)).await?;
        stream.set_nodelay(true)?;
        Ok(Connection(BufReader::new(stream)))
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // Both fail only if the process is already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

struct Connection(BufReader<TcpStream>);

impl Connection {
    /// Reads a reply that must start with `word`, and returns the numbers after it.
    async fn reply(&mut self, word: &str) -> Result<Vec<usize>> {
        let mut line = String::new();
        self.0.read_line(&mut line).await?;
        let rest =
            (line.strip_prefix(word)).with_context(|| format!("beanstalkd answered {line:?}"))?;
        (rest.split_whitespace().map(|number| Ok(number.parse()?))).collect()
    }

    async fn body(&mut self, bytes: usize) -> Result<Vec<u8>> {
        let mut body = vec![0; bytes + "\r\n".len()];
        self.0.read_exact(&mut body).await?;
        body.truncate(bytes);
        Ok(body)
    }

    /// Each delete travels with the next reserve.
    async fn work(mut self, receipts: &Receipts) -> Result<()> {
        self.0.write_all(b"reserve\r\n").await?;
        loop {
            let reserved = tokio::select! {
                reserved = self.reply("RESERVED") => reserved?,
                () = receipts.finished() => return Ok(()),
            };
            receipts.record(&self.body(reserved[1]).await?);
            let commands = format!("delete {}\r\nreserve\r\n", reserved[0]);
            self.0.write_all(commands.as_bytes()).await?;
            self.reply("DELETED").await?;
        }
    }
}

#[async_trait]
impl Producer for Connection {
    async fn put_many(&mut self, jobs: Vec<Job>) -> Result<()> {
        let now = SystemTime::now();
        let mut pipeline = Vec::new();
        for job in &jobs {
            let delay = job.deadline.and_then(|at| at.duration_since(now).ok());
            let (seconds, payload) = (delay.unwrap_or_default().as_secs(), &job.payload);
            let bytes = payload.len();
            write!(pipeline, "put 0 {seconds} 60 {bytes}\r\n{payload}\r\n")?;
        }
        self.0.write_all(&pipeline).await?;
        for _ in jobs {
            self.reply("INSERTED").await?;
        }
        Ok(())
    }
}

#[async_trait]
impl Queue for Daemon {
    async fn producer(&self) -> Result<Box<dyn Producer>> {
        Ok(Box::new(self.connect().await?))
    }

    async fn consume(&self, receipts: Arc<Receipts>) -> Result<Duration> {
        let connections = try_join_all((0..CONCURRENCY).map(|_| self.connect())).await?;
        let start = Instant::now();
        try_join_all(connections.into_iter().map(|each| each.work(&receipts))).await?;
        Ok(start.elapsed())
    }

    async fn unfinished(&self) -> Result<u64> {
        let mut connection = self.connect().await?;
        connection.0.write_all(b"stats\r\n").await?;
        let bytes = connection.reply("OK").await?[0];
        let stats = String::from_utf8(connection.body(bytes).await?)?;
        (stats.lines())
            .filter_map(|line| line.strip_prefix("current-jobs-")?.split_once(": "))
            .filter(|&(state, _)| state != "urgent")
            .map(|(_, count)| Ok(count.trim().parse::<u64>()?))
            .sum()
    }
}
