use std::time::{Duration, Instant};

use rstest::rstest;
use rustix::process::Signal;

use crate::harness::{Shell, eventually, json_lines, numbered_lines};

#[rstest]
#[case(Signal::INT, 130)]
#[case(Signal::TERM, 143)]
fn an_import_that_waits_for_input_says_what_it_stored(#[case] signal: Signal, #[case] code: i32) {
    let shell = Shell::new();
    let mut import = shell.start("put q --file -");
    import.feed(numbered_lines(3));
    eventually("the lines", || shell.count("waiting") == 3);
    import.signal(signal);
    import
        .wait_stalled()
        .failed(code, &["lines 1 to 3 were stored", "--from-line 4"]);
}

#[test]
fn a_busy_import_says_exactly_what_it_stored() {
    let shell = Shell::new();
    let mut import = shell.start("put q --file -");
    import.feed(numbered_lines(50_000));
    eventually("some lines", || shell.count("waiting") > 0);
    import.signal(Signal::INT);
    let ended = import.wait_stalled();
    ended.failed(
        130,
        &[&format!(
            "lines 1 to {} were stored",
            shell.count("waiting")
        )],
    );
}

#[test]
fn take_acks_before_it_waits_again() {
    let shell = Shell::new();
    shell.fill(1);
    let mut take = shell.start("take q --count 2 --wait 1h");
    eventually("the ack", || {
        shell.count("waiting") == 0 && shell.count("in_flight") == 0
    });
    take.signal(Signal::TERM);
    let ended = take.wait();
    assert_eq!(
        (ended.code, json_lines(&ended.stdout).len()),
        (Some(143), 1)
    );
}

#[test]
fn take_with_a_stalled_reader_gives_back_all_that_it_did_not_print() {
    const TOTAL: usize = 20_000;
    let shell = Shell::new();
    shell.fill(TOTAL);
    let mut take = shell.start(&format!("take q --count {TOTAL}"));
    eventually("a claim", || shell.count("in_flight") > 0);
    take.signal(Signal::INT);
    let printed = json_lines(&take.wait_stalled().stdout);
    assert!(printed.len() < TOTAL);

    let all = printed.into_iter().chain(shell.json("list q --json"));
    assert!(
        all.map(|message| message["id"].as_u64().unwrap())
            .eq(1..=TOTAL as u64)
    );
}

#[rstest]
#[case("take q --count 2 --wait 1h", "")]
#[case("work q -- true", "signal again")]
#[case("put other --file -", "lines 2 to 2 may or may not have been stored")]
fn signals_end_a_command_whose_store_is_locked(#[case] line: &str, #[case] says: &str) {
    let shell = Shell::new();
    shell.fill(1);
    let mut command = shell.start(line);
    command.feed(numbered_lines(1));
    eventually("the first message", || {
        let queues = shell.json("stats --json");
        queues.len() == 2 || (queues[0]["waiting"] == 0 && queues[0]["in_flight"] == 0)
    });
    let other_program = rusqlite::Connection::open(shell.path("delayq.db")).unwrap();
    other_program.execute_batch("BEGIN IMMEDIATE").unwrap();
    command.feed(numbered_lines(1));
    // Nothing shows that it has met the lock, but a consumer looks once a second.
    std::thread::sleep(Duration::from_secs(2));

    let start = Instant::now();
    eventually("the exit", || {
        command.signal(Signal::INT);
        command.child().try_wait().unwrap().is_some()
    });
    // The store itself gives up after about 30 s.
    assert!(start.elapsed() < Duration::from_secs(20));
    command.wait().failed(130, &[says]);
}
