use rstest::rstest;

use crate::harness::Shell;

#[test]
fn a_table_lines_up_wide_characters_and_cuts_long_payloads() {
    let shell = Shell::new();
    shell.ok("put q short --key 订单 --at 2999-01-01T00:00Z");
    shell.ok(&format!(
        "put q {} --key abcd --at 2999-01-01T00:00Z",
        "x".repeat(500)
    ));
    shell.ok(&format!(
        "put q {} --at 2999-01-01T00:00Z",
        "字".repeat(500)
    ));
    let table = shell.ok("list q").replace("订单", "wide");
    let lines: Vec<_> = table.lines().collect();
    let column = lines[0].find("PAYLOAD").unwrap();
    assert_eq!(&lines[1][column..], "short");
    assert_eq!(lines[2][column..], format!("{}…", "x".repeat(59)));
    assert_eq!(lines[3][column..], format!("{}…", "字".repeat(29)));
}

#[test]
fn stored_text_never_acts_on_the_terminal() {
    const ACTIVE: &str = "\u{1b}[2J\r\u{7}\u{7f}\u{9b}\u{202e}";
    let shell = Shell::new();
    let lines = [
        "put 'X' 'X' --key 'X' --group 'X'",
        "list 'X'",
        "list 'X' --json",
        "stats",
        "stats --json",
        "reschedule 'X' 'X' --after 0s",
        "retry 'X' 'X'",
        "pause 'X'",
        "quiet 'X' 'X' --zone UTC sat",
        "repeat 'X' 'X.' 'X' --every 1h",
        "put q x --after 'X'",
        "put q --file 'X'",
    ];
    for line in lines {
        let ended = shell.run(&line.replace('X', ACTIVE));
        let printed = ended.stdout + &ended.stderr;
        assert!(
            !printed.is_empty()
                && !printed.contains(|c| "\u{1b}\r\u{7}\u{7f}\u{9b}\u{202e}".contains(c)),
            "{line}: {printed:?}"
        );
    }
    assert_eq!(
        shell.field(&format!("list '{ACTIVE}' --json"), "payload"),
        [ACTIVE, ACTIVE]
    );
}

#[rstest]
fn a_closed_pipe_ends_a_command_quietly_and_consumes_nothing(
    #[values(
        "list q",
        "list q --json",
        "stats",
        "take q --count 3",
        "completions bash"
    )]
    line: &str,
) {
    let shell = Shell::new();
    shell.fill(3);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = shell.command(line).stdout(writer).output().unwrap();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{output:?}"
    );
    let attempts: Vec<_> = shell
        .json("list q --json")
        .iter()
        .map(|message| message["attempt"].clone())
        .collect();
    assert_eq!(attempts, [0, 0, 0]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_fails_take_and_consumes_nothing() {
    let shell = Shell::new();
    shell.fill(3);
    let full = std::fs::File::options()
        .write(true)
        .open("/dev/full")
        .unwrap();
    let mut take = shell.command("take q --count 3");
    crate::harness::Running::start(take.stdout(full))
        .wait()
        .failed(1, &["cannot write the output"]);
    assert_eq!(shell.count("due"), 3);
}

#[test]
fn help_and_completions_know_the_commands() {
    let shell = Shell::new();
    let help = shell.ok("take --help");
    assert!(
        help.contains("printed line is consumed") && help.contains("delayq work"),
        "{help}"
    );
    for name in ["bash", "zsh", "fish"] {
        assert!(
            shell
                .ok(&format!("completions {name}"))
                .contains("max-attempts")
        );
    }
}
