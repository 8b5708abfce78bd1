//! The printed forms here are what stores hold. Each must parse, with its meaning, in every release.

use std::time::Duration;

use delay_calendar::{Error, QuietHours, Recurrence, parse_duration};
use rstest::rstest;

#[rstest]
#[case("22:00-07:00", &["22:00 - 7:00", "10pm-7am", "10:00 P.M. to 7 a.m.", "daily 22.00–07.00", "from 22:00:00 until 07:00:00", "２２：００～０７：００", "every day 22:00..07:00", "22:00-07:00;\r\n22:00-07:00;"])]
#[case("22:00-24:00", &["22:00-00:00", "10pm-12am", "22:00-midnight"])]
#[case("12:00-13:30", &["noon-1:30pm", "12pm-13:30"])]
#[case("mon-fri 09:00-17:00", &["Monday to Friday 9am-5pm", "weekdays 9:00-17:00", "9:00-17:00 on Mon,Tues,Weds,Thurs,Fri"])]
#[case("sat,sun 00:00-24:00", &["Sat, Sun", "weekends", "saturdays and sundays", "Sat.-Sun."])]
#[case("mon,fri-sun 01:00-02:00", &["fri-mon 1:00-2:00"])]
#[case("fri 18:00-mon 08:00", &["Friday 6pm to Monday 8am", "fri 18:00 - mon 8:00"])]
#[case("fri 22:00-07:00", &["fri 22:00-sat 07:00"])]
#[case("22:00-07:00; sat,sun 00:00-10:00", &["sun,sat 0:00-10:00; 22:00-07:00"])]
#[case("2025-12-24 00:00 to 2025-12-25 00:00", &["2025-12-24", "2025-12-24 00:00-24:00"])]
#[case("2025-12-24 00:00 to 2025-12-27 00:00", &["2025-12-24..2025-12-26", "2025-12-24-2025-12-26"])]
#[case("2025-12-31 22:00 to 2026-01-01 07:00", &["2025-12-31 22:00-07:00", "2025-12-31T22:00..2026-01-01T07:00"])]
fn spellings_of_a_window_print_alike(#[case] printed: &str, #[case] spellings: &[&str]) {
    let stored = format!("{printed} in Europe/Berlin");
    for spelling in spellings {
        let hours = QuietHours::new("europe/berlin", [spelling]).unwrap();
        assert_eq!(hours.to_string(), stored, "{spelling}");
        assert_eq!(stored.parse(), Ok(hours));
    }
}

#[rstest]
#[case("22:00", "write one like")]
#[case("9-5", "\"9\" is not a time")]
#[case("9:00-5:00", "add am and pm")]
#[case("mon 10:00-7:00", "add am and pm")]
#[case("2200-0700", "\"2200\" is not a time")]
#[case("25:00-07:00", "\"25:00\" is not a time")]
#[case("22:60-07:00", "\"22:60\" is not a time")]
#[case("13pm-7am", "\"13\" is not a time")]
#[case("1:00-5:00pm", "am or pm after both")]
#[case("00:00-23:59:59", "whole minutes")]
#[case("07:00-07:00", "ends when it starts")]
#[case("sat 24:00-07:00", "24:00 can only end")]
#[case("caturday", "not a day of the week")]
#[case("2025-02-30", "not a date")]
#[case("01/02/2025", "not a time")]
#[case("2025-03-02 to 2025-03-01", "end after it starts")]
#[case("9999-12-31", "year 10000")]
#[case("2025-03-01T10:00Z to 2025-03-01T11:00Z", "\"z\"")]
#[case("sat 01:00-02:00, 03:00-04:00", "between windows")]
#[case("\u{1b}[2J", "unexpected '\\u{1b}'")]
fn a_bad_window_is_refused_with_its_cause(#[case] window: &str, #[case] cause: &str) {
    let message = QuietHours::new("UTC", [window]).unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}

#[rstest]
#[case("every 1h30m", &["every 90m", "Every 1.5 Hours", " every  1 hour, 30 minutes "])]
#[case("every 7d", &["every week", "every 168h"])]
#[case("every 1s500ms", &["every 1500ms"])]
#[case("cron 0 9 * * 1-5 in Europe/Berlin", &["0 9 * * mon-fri in Europe/Berlin", "CRON 0  9\t* * Monday-Friday IN europe/berlin"])]
#[case("cron 0 9 * * 0-2,6-7 in UTC", &["0 9 * * sun-tue,sat-sun in UTC"])]
#[case("cron 0 0 1 1,9 * in UTC", &["0 0 1 January,sept * in utc"])]
#[case("cron 0 0 1 * * in Asia/Calcutta", &["@monthly in Asia/Calcutta"])]
fn spellings_of_a_recurrence_print_alike(#[case] stored: &str, #[case] spellings: &[&str]) {
    for spelling in spellings {
        let rule: Recurrence = spelling.parse().unwrap();
        assert_eq!(rule.to_string(), stored, "{spelling}");
        assert_eq!(stored.parse(), Ok(rule));
    }
}

#[rstest]
#[case("", "every 1h")]
#[case("cron 0 9 * * *", "end it with a time zone")]
#[case("cron 0 9 * * in UTC", "five fields")]
#[case("cron 0 0 9 * * * 2030 in UTC", "five fields")]
#[case("cron 0 24 * * * in UTC", "hour cannot be \"24\"; it takes 0-23")]
#[case("60 0 9 * * * in UTC", "second cannot be")]
#[case("0 9 0 * * in UTC", "day of month cannot be")]
#[case("0 9 * * mon,8 in UTC", "day of week cannot be")]
#[case("0 9 * * Friday-Monday in UTC", "fri-sat,sun-mon")]
#[case("0 9 * * 5-1 in UTC", "runs backwards")]
#[case("0 9 1 nov-feb * in UTC", "month range nov-feb runs backwards")]
#[case("*/90 * * * * in UTC", "minute cannot be above 60")]
#[case("0 0 0,1/36 * * * in UTC", "hour cannot be above 24")]
#[case("0 22-6 * * * in UTC", "runs backwards")]
#[case("@reboot in UTC", "not a time")]
#[case("every 5", "a number and a unit")]
#[case("every 0s", "above zero")]
#[case("every -5m", "negative")]
#[case("every 1M", "minutes or months")]
#[case("every month", "vary in length")]
fn a_bad_recurrence_is_refused_with_its_cause(#[case] text: &str, #[case] cause: &str) {
    let message = text.parse::<Recurrence>().unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}

#[rstest]
fn a_zone_must_mean_the_same_on_every_host(
    #[values(
        "Mars/Olympus",
        "",
        "+08:00",
        "localtime",
        "Etc/Unknown",
        "../zoneinfo/UTC"
    )]
    zone: &str,
) {
    let text = zone.to_owned();
    assert_eq!(
        QuietHours::new(zone, ["sat"]),
        Err(Error::UnknownZone { text })
    );
}

#[rstest]
#[case("0", 0)]
#[case("250ms", 250)]
#[case("0.5s", 500)]
#[case("2d", 172_800_000)]
#[case("PT30M", 1_800_000)]
fn durations_parse(#[case] text: &str, #[case] millis: u64) {
    assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)));
}

#[test]
fn huge_input_gets_a_short_refusal() {
    let message = QuietHours::new("UTC", ["sat,".repeat(100_000)])
        .unwrap_err()
        .to_string();
    assert!(
        message.contains("1024 bytes") && message.len() < 200,
        "{message}"
    );
}
