//! How a queue behaves apart from its rate: lateness, the server's memory, idling and a burst.

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use delay_redis_rig::{Proxy, Server};

use super::Suite;
use super::job::{LATER, Shape};
use super::sheet::per_second;
use super::subjects::{Subject, ours};
use crate::report::{Target, format};

pub const WORKLOADS: [&str; 4] = ["lateness", "burst", "memory", "idle"];

impl Suite<'_> {
    pub(super) fn conduct(&mut self) -> Result<()> {
        if self.begin("lateness") {
            self.lateness()?;
        }
        if self.begin("memory") {
            self.server_memory()?;
        }
        if self.begin("idle") {
            self.idle()?;
        }
        if self.begin("burst") {
            self.burst()?;
        }
        Ok(())
    }

    /// Enters a figure and, if it is ours, holds it to `limit`.
    pub(super) fn at_most(
        &mut self,
        row: &str,
        subject: Subject,
        (figure, limit): (f64, f64),
        show: fn(f64) -> String,
    ) {
        self.figures.set(row, subject.name(), [figure], show);
        if subject.is_ours() {
            self.targets.push(Target::at_most(row, figure, limit, show));
        }
    }

    fn lateness(&mut self) -> Result<()> {
        for subject in self.subjects.clone() {
            if !subject.keeps_milliseconds() {
                continue;
            }
            let late = self.on_empty(subject, async |loaded, _| loaded.lateness().await)?;
            let percentile = |percent: usize| late[(late.len() - 1) * percent / 100];
            let row = "median lateness at 200/s";
            (self.figures).set(row, subject.name(), [percentile(50)], format::nanos);
            let p99 = (percentile(99), 5e6);
            self.at_most("p99 lateness at 200/s", subject, p99, format::nanos);
            let early = late.partition_point(|&nanos| nanos < 0.0) as f64;
            self.at_most("delivered early", subject, (early, 0.0), format::number);
        }
        Ok(())
    }

    fn server_memory(&mut self) -> Result<()> {
        const COUNT: u64 = 50_000;
        for subject in self.subjects.clone() {
            let bytes = self.on_empty(subject, async |loaded, site| {
                let before = data_bytes(site.server())?;
                let deadline = SystemTime::now() + LATER;
                loaded.store(Shape::RANDOM, COUNT, Some(deadline)).await?;
                loaded.check_unfinished().await?;
                Ok((data_bytes(site.server())? - before) / COUNT as f64)
            })?;
            let row = "server memory per waiting message";
            self.at_most(row, subject, (bytes, 400.0), format::bytes);
        }
        Ok(())
    }

    fn idle(&mut self) -> Result<()> {
        const SETTLE: Duration = Duration::from_millis(500);
        const WATCH: Duration = Duration::from_secs(4);
        let trips = self.on_empty(self.ours, async |_, site| {
            let proxy = Proxy::start(site.server());
            let queue = ours::open(proxy.url()).await?;
            let mut trips = 0;
            let watch = async {
                tokio::time::sleep(SETTLE).await;
                let before = proxy.requests();
                tokio::time::sleep(WATCH).await;
                trips = proxy.requests() - before;
            };
            queue
                .worker()
                .run_until(watch, |_| async { Ok(()) })
                .await?;
            Ok(trips as f64 / WATCH.as_secs_f64())
        })?;
        let row = "round trips a second of an idle worker";
        self.at_most(row, self.ours, (trips, 1.0), format::number);
        Ok(())
    }

    /// The largest backlog, all due at one instant, is counted and drained.
    fn burst(&mut self) -> Result<()> {
        let (count, on_redis) = (self.largest_size, self.ours == Subject::Redis);
        let (stats, drained, longest) = self.on_empty(self.ours, async |loaded, site| {
            if on_redis {
                (site.server())
                    .run("CONFIG SET slowlog-log-slower-than 500 slowlog-max-len 100000");
            }
            let deadline = Some(SystemTime::now());
            let numbers = loaded.store(Shape::PLAIN, count, deadline).await?;
            let queue = ours::open(site.location()).await?;
            let start = Instant::now();
            ensure!(queue.stats().await?.due == count, "not all are due");
            let stats = start.elapsed().as_nanos() as f64;
            drop(queue);
            let drained = loaded.consume(Shape::PLAIN, numbers).await?;
            let longest = on_redis.then(|| longest_command(site.server()));
            Ok((stats, drained, longest.transpose()?))
        })?;
        let row = |what| format!("{what}, {} due at once", format::size(count as usize));
        let ours = self.ours;
        (self.figures).set(&row("stats"), ours.name(), [stats], format::nanos);
        (self.figures).set(&row("drained a second"), ours.name(), [drained], per_second);
        if let Some(longest) = longest {
            self.at_most(&row("longest script"), ours, (longest, 10e6), format::nanos);
        }
        Ok(())
    }
}

/// The server's memory, less its buffers for clients and for the append-only file.
fn data_bytes(server: &Server) -> Result<f64> {
    let info: redis::InfoDict = server.query("INFO memory");
    let field = |name| (info.get::<f64>(name)).with_context(|| format!("INFO has no {name}"));
    Ok(field("used_memory")? - field("mem_clients_normal")? - field("mem_aof_buffer")?)
}

/// In nanoseconds, and no less than the slow log's threshold.
fn longest_command(server: &Server) -> Result<f64> {
    let log: Vec<Vec<redis::Value>> = server.query("SLOWLOG GET -1");
    let mut longest = 500.0;
    for entry in log {
        longest = redis::from_redis_value_ref::<f64>(&entry[2])?.max(longest);
    }
    Ok(longest * 1e3)
}
