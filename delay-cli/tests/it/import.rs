use rstest::rstest;

use crate::harness::{Shell, eventually, numbered_lines};

#[test]
fn every_kind_of_value_is_kept_as_written() {
    let shell = Shell::new();
    let lines = r#"{"payload": "é\n\u00e9", "key": 17, "group": null}
        {"payload": {"b": 1.10, "a": [12345678901234567890123]}, "after": "1h", "group": "own"}
        {"payload": "", "at": "2999-01-01 01:00:00+01:00"}"#;
    shell.write("in", lines);
    assert_eq!(
        shell.ok("put q --file in --group default --after 1m"),
        "stored 3 messages\n"
    );
    assert_eq!(
        shell.field("list q --json", "payload"),
        ["é\né", r#"{"b": 1.10, "a": [12345678901234567890123]}"#, ""]
    );
    assert_eq!(
        shell.field("list q --json", "group"),
        ["default", "own", "default"]
    );
    assert_eq!(shell.count("due"), 0);
    shell.ok("cancel q 17");
}

#[test]
fn a_listing_imports_as_the_same_messages() {
    let shell = Shell::new();
    shell.write("in", "{\"payload_base64\":\"/wD+\",\"key\":\"k\"}\n{\"payload\":\"x\",\"after\":\"1d\",\"group\":\"g\"}\n");
    shell.ok("put q --file in");
    let listing = shell.ok("list q --json");
    assert!(listing.contains(r#""payload_base64":"/wD+""#), "{listing}");
    shell.write("listing", &listing);
    shell.ok("--store copy.db put q --file listing");
    assert_eq!(shell.ok("--store copy.db list q --json"), listing);
    assert_eq!(
        shell.ok("--store copy.db put q --file listing --keep"),
        "stored 1 message; skipped 1 whose key was already waiting\n"
    );
}

#[rstest]
#[case::windows(|text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes())]
#[case::powershell(|text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect())]
#[case::blank_lines(|text: &str| format!("\n \t\n{}", text.replace('\n', "\n\n").trim_end()).into_bytes())]
fn a_file_reads_the_same_however_it_was_saved(#[case] save: fn(&str) -> Vec<u8>) {
    let shell = Shell::new();
    shell.write("in", save("{\"payload\":\"订单\"}\n{\"payload\":\"é\"}\n"));
    shell.ok("put q --file in");
    assert_eq!(shell.field("list q --json", "payload"), ["订单", "é"]);
}

#[rstest]
#[case(br#"{"payload": "x", "afer": "1h"}"#, "unknown field `afer`")]
#[case(br#"{"payload": "x", "after": 30}"#, "a number and a unit")]
#[case(br#"{"payload": "x", "at": "2030-01-01"}"#, "Z or an offset")]
#[case(
    br#"{"payload": "x", "at": "2030-01-01T00:00Z", "after": "1s"}"#,
    "both after and at"
)]
#[case(br#"{"payload": "x", "payload": "y"}"#, "duplicate field")]
#[case(br#"{"payload": "x", "key": ""}"#, "key is empty")]
#[case(br#"{"payload": "x", "key": 1.0}"#, "string or an integer")]
#[case(br#"{"payload": "\ud800"}"#, "half of a character")]
#[case(br#"{"payload": "x", "repeat": "every 1h"}"#, "delayq repeat")]
#[case(br#"{"payload_base64": "!"}"#, "not Base64")]
#[case(br#"{"key": "k"}"#, "no payload")]
#[case(br#"{"payload": "x""#, "cut short")]
#[case(br#"{"payload": "x"},"#, "column 17")]
#[case(br#"["x"]"#, "one JSON object")]
#[case(b"{\"payload\": \"\xe9\"}", "not UTF-8")]
fn a_bad_line_in_a_file_is_named_and_nothing_is_stored(#[case] line: &[u8], #[case] cause: &str) {
    let shell = Shell::new();
    shell.write(
        "in",
        [b"{\"payload\":\"good\"}\n\n", line, b"\nalso bad\n"].concat(),
    );
    shell
        .run("put q --file in")
        .failed(1, &["line 3: ", cause, "line 4: ", "nothing was stored"]);
    assert!(!shell.path("delayq.db").exists());
}

#[test]
fn the_largest_payload_is_stored_and_a_larger_one_is_refused() {
    let shell = Shell::new();
    let line = |bytes| format!("{{\"payload\":\"{}\"}}", "x".repeat(bytes));
    shell.write("in", line(16 << 20));
    shell.ok("put q --file in");
    shell.write("in", line((16 << 20) + 1));
    shell
        .run("put q --file in")
        .failed(1, &["line 1: ", "limit of 16777216 bytes"]);
    assert_eq!(shell.count("waiting"), 1);
}

#[test]
fn a_pipe_is_stored_up_to_its_bad_line_and_can_be_resumed() {
    let shell = Shell::new();
    let mut import = shell.start("put q --file -");
    import.feed(numbered_lines(5000) + "oops\n{\"payload\":\"5002\"}\n");
    import.wait().failed(
        1,
        &[
            "line 5001: ",
            "lines 1 to 5000 were stored",
            "--from-line 5001",
        ],
    );
    assert_eq!(shell.count("waiting"), 5000);

    shell.write("fixed", numbered_lines(5002));
    assert_eq!(
        shell.ok("put q --file fixed --from-line 5001"),
        "stored 2 messages\n"
    );
    assert_eq!(
        shell.field("list q --json", "payload")[4999..],
        ["5000", "5001", "5002"]
    );
}

#[test]
fn the_lines_of_a_slow_pipe_are_stored_as_they_come() {
    let shell = Shell::new();
    let mut import = shell.start("put q --file -");
    import.feed("{\"payload\":\"a\"}\n{\"payl");
    eventually("the first line", || shell.count("waiting") == 1);
    import.feed("oad\":\"b\"}\n");
    assert_eq!(import.wait().stdout, "stored 2 messages\n");
}
