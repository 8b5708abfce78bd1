use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use rustix::process::{Pid, Signal, kill_process_group};

use crate::harness::{Ended, Running, Shell, eventually};

/// Runs until the file `go` exists, or the test's directory is gone.
const WAITS: &str =
    "sh -c 'echo $DELAYQ_ID >> started; while [ -e started -a ! -e go ]; do sleep 0.02; done'";

fn stop(mut worker: Running) -> Ended {
    worker.signal(Signal::TERM);
    let ended = worker.wait();
    assert_eq!(ended.code, Some(0), "{ended:?}");
    ended
}

fn started(shell: &Shell, count: usize) {
    eventually("commands to start", || {
        shell.read("started").lines().count() == count
    });
}

#[test]
fn the_command_gets_the_payload_as_data_and_success_acks() {
    let shell = Shell::new();
    let payload = "$(touch pwned); `touch pwned`";
    shell.ok(&format!(
        "put q '{payload}' --key k --group g --at 2020-01-01T00:00Z"
    ));
    let script = "cat; echo; echo $DELAYQ_QUEUE $DELAYQ_ID $DELAYQ_KEY $DELAYQ_GROUP $DELAYQ_ATTEMPT $DELAYQ_DEADLINE";
    let worker = shell.start(&format!("work q -- sh -c '{script}'"));
    eventually("the ack", || {
        shell.count("waiting") == 0 && shell.count("in_flight") == 0
    });
    assert_eq!(
        stop(worker).stdout,
        format!("{payload}\nq 1 k g 1 2020-01-01T00:00:00Z\n")
    );
    assert!(!shell.path("pwned").exists());
}

#[test]
fn a_command_may_ignore_a_large_payload() {
    let shell = Shell::new();
    shell.write(
        "in",
        format!(
            "{{\"payload\":\"{}\",\"key\":\"\\u0000\"}}",
            "x".repeat(1 << 20)
        ),
    );
    shell.ok("put q --file in");
    let worker = shell.start("work q --max-attempts 1 -- true");
    eventually("the ack", || {
        shell.count("waiting") == 0 && shell.count("in_flight") == 0
    });
    stop(worker);
    assert_eq!(shell.count("dead"), 0);
}

#[test]
fn failures_end_in_dead_letters_which_can_be_retried() {
    let shell = Shell::new();
    shell.ok("put q a --key a");
    shell.ok("put q b --key b");
    let worker = shell.start(
        "work q --max-attempts 3 --backoff 1ms -- sh -c 'echo $DELAYQ_KEY$DELAYQ_ATTEMPT; exit 7'",
    );
    eventually("dead letters", || shell.count("dead") == 2);
    let ended = stop(worker);
    let mut runs: Vec<_> = ended.stdout.lines().collect();
    runs.sort_unstable();
    assert_eq!(runs, ["a1", "a2", "a3", "b1", "b2", "b3"]);
    assert!(ended.stderr.contains("dead letters"), "{ended:?}");
    assert!(shell.ok("list q --dead").contains("exit status: 7"));

    shell.ok("put q newer --key b");
    shell.run("retry q b").failed(4, &["under its key"]);
    shell.run("retry q c").failed(3, &["not found"]);
    assert_eq!(
        shell.ok("retry q --all"),
        "retried 1 dead letter; left 1 whose key another message has\n"
    );
    assert_eq!(shell.ok("purge q --dead"), "purged 1 dead letter\n");
    assert_eq!(shell.count("due"), 2);
}

#[test]
fn ctrl_c_lets_running_commands_finish_and_starts_no_more() {
    let shell = Shell::new();
    shell.fill(5);
    let mut worker = Running::start(
        shell
            .command(&format!("work q --concurrency 2 -- {WAITS}"))
            .process_group(0),
    );
    started(&shell, 2);
    assert_eq!(
        shell.field("list q --in-flight --json", "payload"),
        ["1", "2"]
    );
    shell
        .run("reschedule q --id 1 --after 1h")
        .failed(4, &["in flight"]);
    shell.run("cancel q --id 1").failed(4, &["in flight"]);

    // A terminal signals the whole group.
    kill_process_group(Pid::from_child(worker.child()), Signal::INT).unwrap();
    await_notice(&mut worker);
    shell.write("go", "");
    assert_eq!(worker.wait().code, Some(0));
    assert_eq!(shell.field("list q --json", "payload"), ["3", "4", "5"]);
    assert!(
        shell
            .json("list q --json")
            .iter()
            .all(|message| message["attempt"] == 0)
    );
}

fn await_notice(worker: &mut Running) {
    let stderr = worker.child().stderr.as_mut().unwrap();
    let mut notice = String::new();
    std::io::BufRead::read_line(&mut std::io::BufReader::new(stderr), &mut notice).unwrap();
    assert!(notice.contains("signal again"), "{notice}");
}

#[test]
fn a_second_signal_kills_running_commands_and_loses_nothing() {
    let shell = Shell::new();
    shell.fill(1);
    let mut worker = shell.start(&format!("work q -- {WAITS}"));
    started(&shell, 1);
    worker.signal(Signal::TERM);
    await_notice(&mut worker);
    worker.signal(Signal::TERM);
    assert_eq!(worker.wait().code, Some(143));
    assert_eq!(
        shell.field("list q --json", "error"),
        ["the command was killed at shutdown"]
    );
}

#[test]
fn a_timeout_kills_the_command_and_its_children() {
    let shell = Shell::new();
    shell.fill(1);
    let worker = shell.start(
        "work q --max-attempts 1 --timeout 300ms -- sh -c '(sleep 90; echo survived) & wait'",
    );
    eventually("the dead letter", || shell.count("dead") == 1);
    assert_eq!(stop(worker).stdout, "");
    assert_eq!(
        shell.field("list q --dead --json", "error"),
        ["the command was killed after 300ms"]
    );
}

#[test]
fn a_killed_worker_s_message_is_delivered_again() {
    let shell = Shell::new();
    shell.fill(1);
    let worker = shell.start(&format!("work q --lease 1s -- {WAITS}"));
    started(&shell, 1);
    drop(worker);
    assert!(
        shell.json("take q --wait 60s")[0]["attempt"]
            .as_u64()
            .unwrap()
            >= 2
    );
}

#[test]
fn a_command_that_cannot_start_does_not_burn_through_the_queue() {
    let shell = Shell::new();
    shell.fill(3);
    shell
        .run("work q --max-attempts 1 -- ./missing")
        .failed(1, &["./missing", "not found"]);
    assert_eq!(shell.count("due"), 3);

    shell.write("script", "#!/no/such/interpreter\n");
    std::fs::set_permissions(shell.path("script"), PermissionsExt::from_mode(0o755)).unwrap();
    shell
        .run("work q --max-attempts 1 -- ./script")
        .failed(1, &["cannot run", "#! line"]);
    assert_eq!((shell.count("due"), shell.count("dead")), (2, 1));
}

#[test]
fn a_closed_output_does_not_burn_through_the_queue() {
    let shell = Shell::new();
    shell.fill(3);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = shell.command("work q --max-attempts 1 -- cat");
    // A child of another test may hold the reader for a moment, between its fork and its exec.
    eventually("the pipe to close", || (&writer).write(b"x").is_err());
    Running::start(command.stdout(writer))
        .wait_stalled()
        .failed(0, &["output has been closed"]);
    assert_eq!((shell.count("due"), shell.count("dead")), (2, 1));
}

#[test]
fn a_command_that_outlives_its_worker_has_the_whole_payload() {
    let shell = Shell::new();
    shell.write("in", format!("{{\"payload\":\"{}\"}}", "x".repeat(1 << 20)));
    shell.ok("put q --file in");
    let waits_then_reads = WAITS.replace("done'", "done; wc -c > size'");
    let worker = shell.start(&format!("work q -- {waits_then_reads}"));
    started(&shell, 1);
    drop(worker);
    shell.write("go", "");
    eventually("the size", || shell.read("size").ends_with('\n'));
    assert_eq!(shell.read("size").trim(), (1 << 20).to_string());
}
