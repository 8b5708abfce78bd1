//! Which backend to pick, worked out from the run.

use itertools::Itertools;

use crate::report::{Table, format};
use crate::timers::cell::Cell;
use crate::timers::grid::Grid;

/// Runs differ by about this much, so a smaller lead picks no winner.
const TIE: f64 = 1.05;

/// One row for each thing that a user may care about most.
pub(super) fn table(grid: &Grid) -> Table {
    let mut table = Table::new("Which backend for what", 3, ["for", "pick", "geometric means"]).conclusion()
        .note("For ordered access (range, rank, count before a time) pick skiplist: the others have none.");
    let ours = grid.only(|cell| cell.ours);
    if ours.subjects().count() < 2 {
        return table;
    }
    let mut advise =
        |need: String, cells: Grid, figure: fn(&Cell) -> f64, show: fn(f64) -> String| {
            let ranking = (cells.subjects())
                .filter_map(|cell| Some((cell.subject, cells.mean(cell.subject, figure)?)))
                .sorted_by(|a, b| a.1.total_cmp(&b.1))
                .collect_vec();
            let figures = ranking
                .iter()
                .map(|&(subject, mean)| format!("{subject} {}", show(mean)))
                .join(", ");
            let picks = (ranking.iter())
                .take_while(|(_, mean)| *mean <= ranking[0].1 * TIE)
                .map(|(subject, _)| subject)
                .join(" or ");
            table.row([need, picks, figures]);
        };
    for size in ours.sizes() {
        let need = format!("speed with {} timers", format::size(size));
        advise(
            need,
            ours.only(|cell| cell.size == size),
            Cell::time,
            format::nanos,
        );
    }
    for workload in ours.0.iter().map(|cell| cell.workload).unique() {
        let need = format!("speed on {workload}");
        advise(
            need,
            ours.only(|cell| cell.workload == workload),
            Cell::time,
            format::nanos,
        );
    }
    let largest = ours.sizes().max().unwrap_or_default();
    let at_largest = || ours.only(|cell| cell.size == largest);
    let timers = format::size(largest);
    advise(
        format!("least memory with {timers} timers"),
        at_largest(),
        Cell::bytes,
        format::bytes,
    );
    advise(
        format!("shortest pauses with {timers} timers"),
        at_largest(),
        Cell::worst_step,
        format::nanos,
    );
    table
}
