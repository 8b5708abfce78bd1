//! The real binary on a Redis server of its own. `cargo xtask test` runs it.

#![cfg(unix)]

#[expect(dead_code, reason = "the other test binary uses the rest")]
#[path = "it/harness.rs"]
mod harness;

use delay_redis_rig::Server;
use rustix::process::Signal;

use harness::{Shell, eventually, numbered_lines};

#[test]
#[ignore = "needs a Redis server"]
fn every_command_works_on_redis_and_makes_no_file() {
    let (shell, server) = (Shell::new(), Server::durable());
    let on_redis = |line: &str| format!("--store {} {line}", server.url());
    let ok = |line: &str| shell.ok(&on_redis(line));
    let payloads = |line: &str| shell.field(&on_redis(line), "payload");

    shell.run(&on_redis("list q")).failed(1, &["no store"]);
    let mut import = shell.start(&on_redis("put q --file -"));
    import.feed(numbered_lines(2));
    assert_eq!(import.wait().stdout, "stored 2 messages\n");
    ok("put q paid --after 1h --key {x}");
    ok("put q unpaid --after 1h --key '订单 7' --group g");
    ok("repeat q tick x --every 2h");
    assert_eq!(payloads("list q --json"), ["1", "2", "paid", "unpaid", "x"]);

    ok("cancel q {x}");
    ok("quiet q g --zone UTC '2000-01-01 to 2999-12-31'");
    ok("reschedule q '订单 7' --after 0s");
    ok("pause q");
    assert_eq!(ok("take q"), "");
    ok("resume q");
    assert_eq!(payloads("take q --count 9"), ["1", "2"]);

    ok("quiet q g --clear");
    let mut work = shell.start(&on_redis("work q --max-attempts 1 -- false"));
    eventually("the dead letter", || {
        shell.json(&on_redis("stats q --json"))[0]["dead"] == 1
    });
    work.signal(Signal::TERM);
    assert_eq!(work.wait().code, Some(0));
    ok("retry q --all");
    assert_eq!(payloads("take q --wait 60s"), ["unpaid"]);
    assert_eq!(ok("purge q --all"), "purged 1 message\n");
    assert!(shell.is_empty());
}
