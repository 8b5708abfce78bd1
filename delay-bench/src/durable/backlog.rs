//! What is measured with many messages waiting. A backlog is slow to build, so these share one.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use delay_durable::{List, Queue, QuietHours, State};
use tokio::runtime::Runtime;

use super::job::{LATER, Shape, since_epoch};
use super::subjects::Site;
use super::subjects::ours::{self, GROUP_SIZE, SCATTERED_GROUPS};
use super::{Suite, operations, rates};
use crate::report::format;
use crate::stats::Summary;

pub fn workloads() -> impl Iterator<Item = &'static str> {
    (rates::backlog_workloads().into_iter()).chain(["retime", "operations", "footprint", "purge"])
}

/// A larger backlog takes so long to purge that it is done only when asked for by name.
const MOST_PURGED: u64 = 100_000;

impl Suite<'_> {
    pub(super) fn backlog(&mut self, size: u64) -> Result<()> {
        (self.progress).begin(format!("{} waiting", format::size(size as usize)));
        let wants = |name| self.wants(name);
        let in_depth = size == self.largest_size;
        let compare = in_depth && rates::backlog_workloads().into_iter().any(wants);
        let footprint = in_depth && wants("footprint");
        let purge = wants("purge") && (size <= MOST_PURGED || !self.options.workloads.is_empty());
        let alone = footprint || purge || wants("retime") || wants("operations");

        let mut sites = Vec::new();
        for subject in self.subjects.clone() {
            if compare || (alone && subject.is_ours()) {
                let site = Site::new(subject, self.folder)?;
                (self.runtime.block_on(subject.fill(&site, size))).context(subject.name())?;
                sites.push((subject, site));
            }
        }
        let our_site = sites.iter().find(|(subject, _)| subject.is_ours());
        let our_site = our_site.map(|(_, site)| site);

        if let Some(site) = our_site {
            if self.wants("retime") {
                self.retime(site, size)?;
            }
            if self.wants("operations") {
                operations::measure(self.runtime, site, size, &mut self.operations)?;
            }
            if footprint {
                self.footprint(site, size)?;
            }
        }
        if compare {
            self.rates_on_backlog(&sites, size)?;
        }
        if let Some(site) = our_site
            && purge
        {
            self.purge(site, size)?;
        }
        Ok(())
    }

    fn retime(&mut self, site: &Site, size: u64) -> Result<()> {
        let times =
            (self.runtime).block_on(async { retime(&ours::open(site.location()).await?).await })?;
        let row = with_waiting(&format!("re-time a group of {GROUP_SIZE}"), size);
        let median = Summary::of(times).median;
        self.at_most(&row, self.ours, (median, 10e6), format::nanos);
        Ok(())
    }

    fn purge(&mut self, site: &Site, size: u64) -> Result<()> {
        let nanos = self.runtime.block_on(async {
            let queue = ours::open(site.location()).await?;
            let start = Instant::now();
            let purged = queue.purge_all().await?;
            ensure!(purged >= size, "only {purged} were purged");
            Ok(start.elapsed().as_nanos() as f64 / purged as f64)
        })?;
        let column = format::size(size as usize);
        (self.operations).set("purge_all, per message", &column, [nanos], format::nanos);
        Ok(())
    }

    fn footprint(&mut self, site: &Site, size: u64) -> Result<()> {
        let output = Command::new(std::env::current_exe()?)
            .arg("durable-footprint")
            .arg(site.file())
            .output()?;
        let (open, peak): (f64, Option<f64>) = serde_json::from_slice(&output.stdout)
            .with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())?;
        let row = with_waiting("open, to the first answer", size);
        self.at_most(&row, self.ours, (open, 50e6), format::nanos);
        if let Some(peak) = peak {
            let row = with_waiting("peak memory of the process", size);
            let show = |mebibytes| format!("{} MiB", format::number(mebibytes));
            self.at_most(&row, self.ours, (peak, 128.0), show);
        }
        Ok(())
    }
}

fn with_waiting(what: &str, size: u64) -> String {
    format!("{what}, {} waiting", format::size(size as usize))
}

/// Sets and clears quiet hours that hold each scattered group. Returns each call's nanoseconds.
async fn retime(queue: &Queue) -> Result<Vec<f64>> {
    let hour = since_epoch(SystemTime::now() + LATER).as_secs() / 3600;
    let window = format!("{:02}:00-{:02}:00", (hour - 1) % 24, (hour + 2) % 24);
    let quiet = QuietHours::new("UTC", [window])?;
    let mut times = Vec::new();
    for group in (0..SCATTERED_GROUPS).map(ours::group_name) {
        for expected in [GROUP_SIZE, 0] {
            let start = Instant::now();
            match expected {
                0 => queue.clear_quiet_hours(&group).await?,
                _ => queue.set_quiet_hours(&group, quiet.clone()).await?,
            }
            times.push(start.elapsed().as_nanos() as f64);
            let list = List::new(State::Waiting).group(&group).limit(usize::MAX);
            let entries = queue.list(list).await?.entries;
            let held = entries.iter().filter(|entry| entry.deadline > entry.wanted);
            let held = held.count() as u64;
            ensure!(held == expected, "{held} are held, not {expected}");
        }
    }
    Ok(times)
}

/// The body of a process that does nothing but open the store in `file` and work it hard.
/// Prints the nanoseconds to the first answer and, on Linux, the peak resident mebibytes.
pub fn footprint(file: &Path) -> Result<()> {
    const EXTRA: u64 = 20_000;
    let opened = Runtime::new()?.block_on(async {
        let start = Instant::now();
        let queue = ours::open(file).await?;
        let mut page = queue.list(List::new(State::Waiting).limit(1)).await?;
        let opened = start.elapsed();
        while let Some(cursor) = page.next {
            let list = List::new(State::Waiting).limit(usize::MAX);
            page = queue.list(list.after(cursor)).await?;
        }
        let jobs = (u64::MAX - EXTRA..u64::MAX).map(|number| Shape::RANDOM.job(number, None));
        queue.schedule_many(jobs.map(ours::message)).await?;
        loop {
            let deliveries = queue.receive_many(usize::MAX, Duration::ZERO).await?;
            if deliveries.is_empty() {
                return anyhow::Ok(opened);
            }
            queue.ack_many(&deliveries).await?;
        }
    })?;
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.lines().find_map(|line| {
        let kibibytes = line.strip_prefix("VmHWM:")?.strip_suffix("kB")?;
        Some(kibibytes.trim().parse::<f64>().ok()? / 1024.0)
    });
    println!("{}", serde_json::json!([opened.as_nanos() as f64, peak]));
    Ok(())
}
