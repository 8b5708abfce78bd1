use rstest::rstest;

use crate::harness::Shell;

#[test]
fn quiet_hours_move_a_group_s_messages_and_clearing_moves_them_back() {
    let shell = Shell::new();
    // A Friday night in Shanghai.
    shell.ok("put q held --group alice --at 2100-01-01T23:00+08:00");
    shell.ok("put q free --group bob --at 2100-01-01T23:30+08:00");

    let set = shell.ok("quiet q alice --zone Asia/Shanghai 22:00-07:00 'Sat,Sun 0:00-10:00'");
    let rule = "\"alice\" is quiet 22:00-07:00; sat,sun 00:00-10:00 in Asia/Shanghai\n";
    assert!(set.starts_with(rule), "{set}");
    assert_eq!(set.matches(":00:00 +08:00  (").count(), 5, "{set}");
    assert!(shell.ok("quiet q alice").starts_with(rule));
    assert_eq!(
        shell.field("list q --json", "deadline"),
        ["2100-01-01T15:30:00Z", "2100-01-02T02:00:00Z"]
    );
    assert!(
        shell
            .ok("list q")
            .contains("held, wanted at 2100-01-01T15:00:00Z")
    );

    shell.ok("quiet q alice --clear");
    assert_eq!(shell.field("list q --json", "payload"), ["held", "free"]);
    assert_eq!(shell.ok("quiet q alice"), "\"alice\" has no quiet hours\n");
}

#[test]
fn nothing_is_taken_during_quiet_hours() {
    let shell = Shell::new();
    shell.ok("put q x --group g");
    let set = shell.ok("quiet q g --zone UTC '2000-01-01 to 2999-12-31' --spread 10m");
    assert!(
        set.contains("spread over 10m") && set.contains("to Wed 3000-01-01 00:00:00 +00:00  (now)"),
        "{set}"
    );
    assert_eq!(shell.ok("take q"), "");
    assert!(
        shell
            .ok("quiet q g --zone UTC 2000-01-01")
            .contains("in the past")
    );
    assert_eq!(shell.field("take q", "payload"), ["x"]);
}

#[test]
fn repeat_shows_its_next_runs_and_declaring_it_again_changes_nothing() {
    let shell = Shell::new();
    let line = "repeat q report x --cron '0 9 * * mon' --zone Asia/Tokyo";
    let declared = shell.ok(line);
    let runs = declared
        .lines()
        .filter(|line| line.starts_with("  Mon ") && line.contains(" 09:00:00 +09:00"));
    assert_eq!(runs.count(), 5, "{declared}");

    let listing = shell.ok("list q --json");
    assert!(
        listing.contains(r#""repeat":"cron 0 9 * * 1 in Asia/Tokyo""#),
        "{listing}"
    );
    assert!(shell.ok(line).contains("already repeats"));
    assert_eq!(shell.ok("list q --json"), listing);
}

#[test]
fn the_next_runs_allow_for_quiet_hours() {
    let shell = Shell::new();
    shell.ok("quiet q g --zone UTC '2000-01-01 00:00 to 3000-01-01 12:00'");
    let declared = shell.ok("repeat q k x --cron '0 9 * * *' --zone UTC --group g");
    let runs: Vec<_> = declared.lines().skip(2).collect();
    assert!(
        runs[0].contains("3000-01-01 12:00:00") && runs[0].contains("held by quiet hours"),
        "{declared}"
    );
    assert!(
        runs[1].contains("3000-01-02 09:00:00") && !runs[1].contains("held"),
        "{declared}"
    );
}

#[test]
fn a_message_recurs_until_it_is_cancelled() {
    let shell = Shell::new();
    shell.ok("repeat q tick x --every 50ms");
    let deadlines = shell.field("take q --count 3 --wait 60s", "deadline");
    let deadlines: Vec<jiff::Timestamp> =
        deadlines.iter().map(|text| text.parse().unwrap()).collect();
    assert!(
        deadlines.len() == 3 && deadlines.is_sorted_by(|earlier, later| earlier < later),
        "{deadlines:?}"
    );
    shell.ok("cancel q tick");
    assert_eq!(shell.count("waiting"), 0);
}

#[rstest]
#[case("quiet q g 22:00-07:00", "--zone")]
#[case("quiet q g --zone UTC ''", "--clear")]
#[case("quiet q g --zone Mars/Olympus 22:00-07:00", "unknown time zone")]
#[case("quiet q g --zone UTC 00:00-12:00 12:00-24:00", "whole week")]
#[case("quiet q g --zone UTC sat,sun 00:00-10:00", "\"sat,sun 00:00-10:00\"")]
#[case("quiet q g --zone UTC 22:00-07:00 mon-fri", "in quotes")]
#[case("repeat q k x --cron '0 9 * * *'", "--zone")]
#[case("repeat q k x --cron '0 0 30 2 *' --zone UTC", "never fires")]
#[case("repeat q k x --every 0s", "above zero")]
fn a_bad_rule_is_refused_before_anything_is_stored(#[case] line: &str, #[case] cause: &str) {
    let shell = Shell::new();
    shell.run(line).failed(2, &[cause]);
    assert!(shell.is_empty());
}
