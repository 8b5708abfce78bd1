//! Readings of what must level off, and the judgement of whether it has.

use std::collections::BTreeMap;
use std::{fmt, fs};

use anyhow::{Result, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gauge {
    Memory,
    Threads,
    OpenFiles,
    FileSize,
    RedisMemory,
}

impl Gauge {
    /// Its name, its unit, and the rise that is put down to chance.
    fn describe(self) -> (&'static str, &'static str, u64) {
        match self {
            Self::Memory => ("memory", " KiB", 1024),
            Self::Threads => ("threads", "", 6),
            Self::OpenFiles => ("open files", "", 8),
            Self::FileSize => ("file size", " KiB", 1024),
            Self::RedisMemory => ("Redis memory", " KiB", 256),
        }
    }
}

#[derive(Debug, Default)]
pub struct Gauges(BTreeMap<Gauge, Vec<u64>>);

impl Gauges {
    pub fn record(&mut self, gauge: Gauge, reading: u64) {
        self.0.entry(gauge).or_default().push(reading);
    }

    /// Reads this process's gauges. Only Linux has them.
    pub fn read_process(&mut self) {
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        for (gauge, label) in [(Gauge::Memory, "RssAnon:"), (Gauge::Threads, "Threads:")] {
            let field = status.lines().find_map(|line| line.strip_prefix(label));
            if let Some(reading) =
                field.and_then(|text| text.split_whitespace().next()?.parse().ok())
            {
                self.record(gauge, reading);
            }
        }
        if let Ok(files) = fs::read_dir("/proc/self/fd") {
            self.record(Gauge::OpenFiles, files.count() as u64);
        }
    }

    pub fn check_level(&self) -> Result<()> {
        let rising: Vec<_> = (self.0.iter())
            .map(|(gauge, readings)| (gauge.describe(), trend(readings)))
            .filter(|&((_, _, chance), (middle, last))| last > middle + chance)
            .map(|((name, ..), _)| name)
            .collect();
        ensure!(
            rising.is_empty(),
            "still growing: {} ({self})",
            rising.join(", ")
        );
        Ok(())
    }
}

/// The medians of the middle and of the last third. The first third is for warming up.
fn trend(readings: &[u64]) -> (u64, u64) {
    let median = |third: usize| {
        let start = readings.len() * third / 3;
        let end = (readings.len() * (third + 1) / 3).max(start + 1);
        let mut sorted = readings[start..end].to_vec();
        sorted.sort_unstable();
        sorted[sorted.len() / 2]
    };
    (median(1), median(2))
}

impl fmt::Display for Gauges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |(gauge, readings): (&Gauge, &Vec<u64>)| {
            let ((name, unit, _), (middle, last)) = (gauge.describe(), trend(readings));
            format!("{name} {middle} → {last}{unit}")
        };
        f.write_str(&self.0.iter().map(show).collect::<Vec<_>>().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn levels_off(memory: impl Fn(u64) -> u64) -> bool {
        let mut gauges = Gauges::default();
        (0..90).for_each(|round| gauges.record(Gauge::Memory, memory(round)));
        gauges.check_level().is_ok()
    }

    #[test]
    fn warming_up_and_spikes_pass_but_a_steady_rise_fails() {
        assert!(levels_off(|round| round.min(30) * 1000));
        assert!(levels_off(|round| if round > 85 { 90_000 } else { 5000 }));
        assert!(!levels_off(|round| 500_000 + round * 50));
    }
}
