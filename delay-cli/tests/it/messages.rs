use jiff::Timestamp;
use rstest::rstest;
use serde_json::json;

use crate::harness::{Shell, json_lines};

#[test]
fn take_consumes_due_messages_in_order_and_leaves_the_rest() {
    let shell = Shell::new();
    shell.ok("put q second");
    shell.ok("put q third");
    shell.ok("put q later --after 1h");
    shell.ok("put q first --at 2020-01-01T01:00:00+01:00 --key k --group g");

    let first = json!({"id": 4, "key": "k", "group": "g", "deadline": "2020-01-01T00:00:00Z", "attempt": 1, "payload": "first"});
    assert_eq!(shell.json("take q"), [first]);
    assert_eq!(
        shell.field("take q --count 9", "payload"),
        ["second", "third"]
    );
    assert_eq!(shell.ok("take q --wait 20ms"), "");
    assert_eq!(shell.field("list q --json", "payload"), ["later"]);
    assert_eq!(shell.count("in_flight"), 0);
}

#[test]
fn a_waiting_take_gets_another_process_s_message_and_not_early() {
    let shell = Shell::new();
    let consumer = shell.start("take q --wait 60s");
    let deadline: Timestamp = shell.field("put q x --after 300ms --json", "deadline")[0]
        .parse()
        .unwrap();
    let taken = json_lines(&consumer.wait().stdout);
    assert!(Timestamp::now() >= deadline);
    assert_eq!(taken[0]["payload"], "x");
}

#[test]
fn put_says_when_the_message_is_due() {
    let shell = Shell::new();
    let at_once = shell.ok("put q x");
    assert!(!at_once.contains("(in "), "{at_once}");
    assert!(shell.ok("put q x --after 2d").ends_with("Z (in 2d)\n"));
}

#[test]
fn a_key_is_replaced_or_kept() {
    let shell = Shell::new();
    assert_eq!(
        shell.field("put q a --key k --json", "outcome"),
        ["created"]
    );
    assert!(shell.ok("put q b --key k").starts_with("replaced"));
    assert!(shell.ok("put q c --key k --keep").starts_with("kept"));
    shell.run("put q d --keep").failed(2, &["--key"]);
    assert_eq!(shell.field("list q --json", "payload"), ["b"]);
}

#[rstest]
fn a_message_is_moved_and_cancelled_by_its_key(
    #[values("12345", "order:1", "{x}", "订单 7")] key: &str,
) {
    let shell = Shell::new();
    shell.ok(&format!("put q x --key '{key}'"));
    shell.ok(&format!(
        "reschedule q '{key}' --at 2999-01-01T00:00:00.0001Z"
    ));
    assert_eq!(shell.field("list q --json", "key"), [key]);
    assert_eq!(
        shell.field("list q --json", "deadline"),
        ["2999-01-01T00:00:00.001Z"]
    );
    shell.ok(&format!("cancel q '{key}'"));
    shell
        .run(&format!("cancel q '{key}'"))
        .failed(3, &[key, "not found"]);
    shell
        .run(&format!("reschedule q '{key}' --after 1s"))
        .failed(3, &["not found"]);
}

#[test]
fn messages_are_picked_by_group_or_id() {
    let shell = Shell::new();
    for line in [
        "put q a --group g",
        "put q b",
        "put q c --group g",
        "put q d",
    ] {
        shell.ok(line);
    }
    assert_eq!(
        shell.field("list q --group g --json", "payload"),
        ["a", "c"]
    );
    assert_eq!(shell.ok("cancel q --group g"), "cancelled 2 messages\n");
    shell.ok("cancel q --id 2");
    assert_eq!(shell.field("list q --json", "payload"), ["d"]);
    assert_eq!(shell.ok("purge q --dead"), "purged 0 dead letters\n");
    assert_eq!(shell.ok("purge q --all"), "purged 1 message\n");
}

#[test]
fn a_paused_queue_delivers_nothing_until_it_is_resumed() {
    let shell = Shell::new();
    shell.ok("pause q");
    shell.ok("put q x");
    shell.ok("put other y --after 1h");
    assert_eq!(shell.ok("take q"), "");
    let stats = shell.json("stats --json");
    let other = json!({"queue": "other", "waiting": 1, "due": 0, "in_flight": 0, "dead": 0, "oldest_due_ms": null, "paused": false});
    assert_eq!((&stats[0], &stats[1]["paused"]), (&other, &json!(true)));
    shell.ok("resume q");
    assert_eq!(shell.field("take q", "payload"), ["x"]);
}

#[test]
fn a_long_queue_is_listed_and_taken_whole() {
    let shell = Shell::new();
    shell.fill(5000);
    let expected: Vec<_> = (1..=5000).map(|number| number.to_string()).collect();
    assert_eq!(shell.field("list q --json", "payload"), expected);
    assert_eq!(shell.ok("list q --limit 4500").lines().count(), 4501);
    assert_eq!(
        shell.field("take q --count 4999", "payload"),
        expected[..4999]
    );
    assert_eq!((shell.count("waiting"), shell.count("in_flight")), (1, 0));
}

#[rstest]
#[case("put q", "required")]
#[case("put q x --after 30", "a number and a unit")]
#[case("put q x --at 2030-01-01T09:00", "Z or an offset")]
#[case("put q x --at 2030-02-30T09:00Z", "real date")]
#[case("put q x --after 1s --at 2030-01-01T09:00Z", "cannot be used with")]
#[case("reschedule q k", "--after")]
#[case("cancel q", "required")]
#[case("purge q", "--dead")]
#[case("work q --lease 0s -- true", "above zero")]
fn bad_usage_names_its_cause(#[case] line: &str, #[case] cause: &str) {
    let shell = Shell::new();
    shell.run(line).failed(2, &[cause]);
    assert!(shell.is_empty());
}

#[test]
fn negative_numbers_are_names_and_payloads_but_not_delays() {
    let shell = Shell::new();
    shell.ok("put q -5 --key -1 --group -100123");
    assert_eq!(
        shell.field("list q --group -100123 --json", "payload"),
        ["-5"]
    );
    shell
        .run("reschedule q -1 --after -5m")
        .failed(2, &["negative"]);
    shell.ok("cancel q -1");
}

#[test]
fn the_last_second_of_9999_means_never() {
    let shell = Shell::new();
    shell.ok("put q x --at 9999-12-31T23:59:59Z");
    assert_eq!(
        shell.field("list q --json", "deadline"),
        [delay_durable::Timestamp::MAX.to_string()]
    );
}
