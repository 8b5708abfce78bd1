use std::net::TcpListener;

use rstest::rstest;

use crate::harness::{Running, Shell};

#[test]
fn the_option_comes_before_the_variable_and_that_before_the_default() {
    let shell = Shell::new();
    for line in ["put q variable", "put q option --store option.db"] {
        assert!(
            shell
                .command(line)
                .env("DELAYQ_STORE", "variable.db")
                .output()
                .unwrap()
                .status
                .success()
        );
    }
    shell.ok("put q delayq");
    for name in ["option", "variable", "delayq"] {
        assert_eq!(
            shell.field(&format!("--store {name}.db list q --json"), "payload"),
            [name]
        );
    }
}

#[rstest]
#[case("list q", 1)]
#[case("stats", 1)]
#[case("quiet q g", 1)]
#[case("cancel q k", 1)]
#[case("reschedule q k --after 1s", 1)]
#[case("retry q --all", 1)]
#[case("purge q --all", 1)]
#[case("resume q", 1)]
#[case("take q", 0)]
fn a_command_with_nothing_to_keep_creates_no_store(#[case] line: &str, #[case] code: i32) {
    let shell = Shell::new();
    shell.run(line).failed(code, &["no store at", "delayq.db"]);
    assert!(shell.is_empty());
}

#[rstest]
fn a_bad_name_is_refused_before_a_store_is_created(
    #[values(
        "put NAME x",
        "put q x --key NAME",
        "put q --file - --group NAME",
        "take NAME --wait 1s",
        "pause NAME",
        "quiet q NAME --zone UTC 22:00-07:00",
        "repeat q NAME x --every 1h",
        "repeat q k x --every 1h --group NAME"
    )]
    line: &str,
) {
    let shell = Shell::new();
    for (name, cause) in [("''".to_owned(), "empty"), ("n".repeat(1025), "1024")] {
        shell.run(&line.replace("NAME", &name)).failed(2, &[cause]);
    }
    assert!(shell.is_empty());
}

#[rstest]
fn an_import_that_is_refused_from_its_first_line_creates_no_store(
    #[values("-", "bad.jsonl")] file: &str,
) {
    const BAD: &str = "\n{\"paylod\": 1}\n";
    let shell = Shell::new();
    shell.write("bad.jsonl", BAD);
    let mut import = shell.start(&format!("put q --file {file}"));
    if file == "-" {
        import.feed(BAD);
    }
    import.wait().failed(1, &["line 2", "nothing was stored"]);
    assert!(!shell.path("delayq.db").exists());
}

#[test]
fn a_foreign_file_is_refused_and_left_as_it_was() {
    let shell = Shell::new();
    shell.write("notes.txt", "my notes");
    shell
        .run("--store notes.txt put q x")
        .failed(1, &["notes.txt", "not a delay-durable store"]);
    assert_eq!(shell.read("notes.txt"), "my notes");
}

#[rstest]
fn a_password_is_never_printed(
    #[values(
        "redis://me:hunter2@HOST",
        "redis://:hun/ter2@hunter2@HOST",
        "redsi://HOST/?pass=hunter2",
        "redis:/:hunter2@HOST"
    )]
    url: &str,
) {
    // A server that hangs up on everyone.
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = url.replace("HOST", &server.local_addr().unwrap().to_string());
    std::thread::spawn(move || server.incoming().for_each(drop));

    let shell = Shell::new();
    for line in [
        "--help",
        "stats",
        &format!("{url} stats"),
        &format!("stats --stor={url}"),
        &format!("stats q {url}"),
    ] {
        let ended = Running::start(shell.command(line).env("DELAYQ_STORE", &url)).wait();
        let printed = ended.stdout + &ended.stderr;
        assert!(
            !printed.is_empty() && !printed.contains("ter2"),
            "{line}: {printed}"
        );
    }
}
