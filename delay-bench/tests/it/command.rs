//! The program, from its flags to its files.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;

fn bench(out: &Path, arguments: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_delay-bench"));
    command
        .args(arguments.split(' '))
        .arg("--out")
        .arg(out)
        .output()
        .unwrap()
}

fn results(path: &Path) -> Vec<Value> {
    let report: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    report["sections"][0]["results"].as_array().unwrap().clone()
}

#[test]
fn filters_choose_the_cells_and_every_file_is_written() {
    let out = tempfile::tempdir().unwrap();
    let output = bench(
        out.path(),
        "schedulers -s heap,binary -w wide -n 10,20 -r 1 --markdown",
    );
    let tables = String::from_utf8(output.stdout).unwrap();
    assert!(
        tables.contains("| workload | timers | heap | BinaryHeap |"),
        "{tables}"
    );
    assert!(
        tables.contains("| heap: speed over BinaryHeap, mean |"),
        "{tables}"
    );
    assert_eq!(results(&out.path().join("schedulers.json")).len(), 4);
    for file in ["schedulers.html", "schedulers.svg"] {
        assert!(
            fs::read_to_string(out.path().join(file))
                .unwrap()
                .contains("<svg")
        );
    }
}

#[test]
fn the_example_trace_gives_the_same_counts_on_every_backend() {
    let out = tempfile::tempdir().unwrap();
    let output = bench(out.path(), "--trace traces/shop.csv -r 1");
    assert!(
        String::from_utf8(output.stdout)
            .unwrap()
            .contains("Recommendation")
    );
    let mut outcomes = results(&out.path().join("trace.json"));
    outcomes.retain(|outcome| outcome["ours"] == true);
    assert_eq!(outcomes.len(), 3);
    for outcome in outcomes {
        let counts = ["fired", "cancelled", "rescheduled"].map(|name| outcome[name].clone());
        assert_eq!(counts, [298, 300, 593]);
        assert_eq!(outcome["fired_early"], 0);
    }
}

#[test]
fn a_missing_trace_is_named() {
    let out = tempfile::tempdir().unwrap();
    let output = bench(out.path(), "--trace nowhere.csv");
    assert!(!output.status.success());
    assert!(
        String::from_utf8(output.stderr)
            .unwrap()
            .contains("nowhere.csv")
    );
}

#[test]
fn every_driver_delivers_on_the_real_clock() {
    let out = tempfile::tempdir().unwrap();
    let output = bench(out.path(), "drivers -w four-producers,tasks -n 3 -r 1");
    assert!(output.status.success(), "{output:?}");
    let cells = results(&out.path().join("drivers.json"));
    assert_eq!(cells.len(), 5);
    assert!(
        cells
            .iter()
            .all(|cell| cell["lateness_median_ns"].as_f64() >= Some(0.0))
    );
}
