//! Where a peer is ahead of us.

use itertools::Itertools;

use super::cell::Cell;
use super::grid::{Grid, fastest};
use crate::report::{Table, format};

/// One of our cells beside a peer's.
#[derive(Debug)]
pub struct Gap {
    /// How many times as fast as the peer we are.
    speed: f64,
    row: [String; 5],
}

impl Gap {
    /// Compares two cells of one case.
    pub fn between<D>(ours: &Cell<D>, peer: &Cell<D>) -> Self {
        let [our_time, peer_time] = [ours, peer].map(|cell| format::nanos(cell.time()));
        Self {
            speed: peer.time() / ours.time(),
            row: [
                ours.case(),
                ours.subject.into(),
                peer.subject.into(),
                our_time,
                peer_time,
            ],
        }
    }
}

impl<D: Clone> Grid<D> {
    /// In each case, our fastest subject beside the fastest peer.
    pub fn gaps_of_our_best(&self) -> impl Iterator<Item = Gap> {
        self.cases().filter_map(|case| {
            let best = |ours| fastest(case.iter().filter(|cell| cell.ours == ours));
            Some(Gap::between(best(true)?, best(false)?))
        })
    }
}

/// The gaps in which the peer is ahead, worst first.
pub fn gap_table(title: &str, gaps: impl Iterator<Item = Gap>) -> Table {
    let mut table = Table::new(
        title,
        3,
        [
            "case",
            "ours",
            "peer",
            "our time",
            "peer's time",
            "our speed",
        ],
    );
    for gap in gaps
        .filter(|gap| gap.speed < 1.0)
        .sorted_by(|a, b| a.speed.total_cmp(&b.speed))
    {
        table.row(gap.row.into_iter().chain([format::ratio(gap.speed)]));
    }
    table.conclusion()
}
