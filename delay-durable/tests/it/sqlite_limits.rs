//! Memory and disk limits, which belong to a process, so each test runs itself again in a child.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use delay_durable::{List, Message, Queue, State};

use crate::support::*;

const CHILD_STORE: &str = "DELAY_TEST_CHILD_STORE";

/// The queue that the parent prepared, if this is the child.
async fn in_child() -> Option<Queue> {
    let path = PathBuf::from(std::env::var_os(CHILD_STORE)?);
    Some(
        delay_durable::open(path)
            .await
            .unwrap()
            .queue("jobs")
            .unwrap(),
    )
}

/// Runs the current test in a child, after the shell commands `setup`, and returns what it printed.
fn run_child(place: &Place, setup: &str) -> String {
    let output = Command::new("sh")
        .args(["-c", &format!("{setup} exec \"$@\""), "sh"])
        .arg(std::env::current_exe().unwrap())
        .args([
            "--exact",
            std::thread::current().name().unwrap(),
            "--include-ignored",
            "--nocapture",
        ])
        .env(CHILD_STORE, &place.path)
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(
        output.status.success() && printed.contains("1 passed"),
        "{output:?}"
    );
    printed
}

async fn one_due_behind_a_backlog_of(count: usize) {
    if let Some(queue) = in_child().await {
        queue.schedule(Message::new("now")).await.unwrap();
        let due = queue
            .receive_many(usize::MAX, Duration::ZERO)
            .await
            .unwrap();
        assert!(due.len() == 1 && due[0].payload == b"now");
        queue.stats().await.unwrap();
        queue
            .list(List::new(State::Waiting).limit(usize::MAX))
            .await
            .unwrap();
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))
            .unwrap();
        let peak_kib: usize = peak.trim_end_matches("kB").trim().parse().unwrap();
        return assert!(peak_kib < 64 << 10, "{peak}");
    }
    let place = Place::on(Default::default());
    let queue = place.open().await;
    for _ in 0..count / 1000 {
        queue
            .schedule_many(vec![Message::new(vec![1; 10 << 10]).after(24 * HOUR); 1000])
            .await
            .unwrap();
    }
    drop(queue);
    run_child(&place, "");
}

#[tokio::test]
async fn memory_does_not_follow_the_backlog() {
    one_due_behind_a_backlog_of(10_000).await;
}

#[tokio::test]
#[ignore = "writes 2 GiB"]
async fn long_run_memory_does_not_follow_a_backlog_of_two_gibibytes() {
    one_due_behind_a_backlog_of(200_000).await;
}

#[tokio::test]
async fn running_out_of_disk_fails_clearly_and_loses_nothing() {
    if let Some(queue) = in_child().await {
        for _ in 0..200 {
            match queue.schedule(Message::new(vec![1; 50_000])).await {
                Ok(_) => println!("stored"),
                Err(error) => println!("refused: {error}"),
            }
        }
        return;
    }
    let place = Place::on(Default::default());
    let printed = run_child(&place, "trap '' XFSZ; ulimit -f 2048;");
    let (stored, refused) = (
        printed.matches("stored\n").count(),
        printed.matches("disk may be full").count(),
    );
    assert!(
        stored > 0 && refused > 0 && stored + refused == 200,
        "{printed}"
    );
    assert_eq!(counts(&place.open().await).await, [stored as u64, 0, 0]);
}
