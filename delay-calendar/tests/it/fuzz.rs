//! No text makes a parser panic, and what is accepted prints as text that parses to the same rule.

use std::fmt::{Debug, Display};
use std::str::FromStr;
use std::time::Duration;

use delay_calendar::{Error, QuietHours, Recurrence, format_duration, parse_duration};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::seeded;

fn check<Rule: FromStr<Err = Error> + Display + Debug + PartialEq>(text: &str) {
    match text.parse::<Rule>() {
        Ok(rule) => {
            let reloaded = rule.to_string().parse::<Rule>().unwrap();
            assert_eq!(reloaded.to_string(), rule.to_string());
            assert_eq!(reloaded, rule);
        }
        Err(error) => assert!(!error.to_string().contains(char::is_control), "{error:?}"),
    }
}

/// Text that matches `pattern`, half of the time with one character replaced by anything.
fn damaged(pattern: &str) -> impl Strategy<Value = String> + use<> {
    let intact = proptest::string::string_regex(pattern).unwrap();
    (intact, any::<Option<(Index, char)>>()).prop_map(|(text, damage)| {
        let mut chars: Vec<_> = text.chars().collect();
        if let Some((index, replacement)) = damage {
            *index.get_mut(&mut chars) = replacement;
        }
        chars.into_iter().collect()
    })
}

fn window() -> impl Strategy<Value = String> {
    let time = "([01]?[0-9]:[0-5][0-9]|00:00|24:00|23:59|[1-9][ap]m)";
    let day = "(mon|Tue|wed|thursday|fri|sat|SUN)";
    let date = "(0000|1969|2025|9999)-(01|02|12)-(01|28|31)";
    damaged(&format!(
        "({day}(-{day})?,){{0,3}} {time}-{time}|{day} {time}-{day} {time}|{day}(-{day})?\
         |{date}( to {date})?|{date} {time}-({date} )?{time}"
    ))
}

fn cron() -> impl Strategy<Value = String> {
    let field = "(\\*|\\*/[1-9]|[1-5]|[1-3]-[4-7](/2)?|[1-5],[1-7]|2/3)";
    let day = format!("({field}|L|LW|15W|\\?|31)");
    let weekday = format!("\\+?({field}|sun|sat-sun|friday#2|5L|\\?)");
    damaged(&format!(
        "({field} ){{2,3}}{day} ({field}|feb) {weekday}|@(daily|weekly|hourly)"
    ))
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_text(text in "(.|[0-9:; -]| in UTC|every |cron ){0,12}") {
        check::<QuietHours>(&text);
        check::<Recurrence>(&text);
    }

    #[test]
    fn windows(windows in prop::collection::vec(window(), 1..3)) {
        check::<QuietHours>(&format!("{} in Asia/Kathmandu", windows.join(";")));
    }

    #[test]
    fn cron_expressions(expression in cron(), zone in select(&["UTC", "Asia/Tokyo"][..])) {
        check::<Recurrence>(&format!("cron {expression} in {zone}"));
    }

    #[test]
    fn intervals(text in damaged("every ([0-9]{1,12}(\\.[0-9])? ?(w|d|h|m|s|ms|us)){1,2}")) {
        check::<Recurrence>(&text);
    }

    #[test]
    fn durations(millis in 0..1u64 << 48) {
        let duration = Duration::from_millis(millis);
        prop_assert_eq!(parse_duration(&format_duration(duration)), Ok(duration));
    }
}
