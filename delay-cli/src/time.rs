//! Times as people write and read them.

use std::fmt::Display;
use std::time::Duration;

use delay_calendar::format_duration;
use delay_durable::{Queue, Timestamp};
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;

/// Parses RFC 3339. A time with no offset is refused: it would differ from host to host.
pub fn parse_time(text: &str) -> Result<Timestamp, &'static str> {
    let text = text.trim();
    let is_last_year = |time: &Pieces<'_>| time.date().year() == 9999 && time.offset().is_some();
    match text.parse::<jiff::Timestamp>() {
        Ok(time) => Ok(time.into()),
        // `9999-12-31T23:59:59Z`, a common way to say never, is just beyond jiff's range.
        Err(_) if Pieces::parse(text).is_ok_and(|time| is_last_year(&time)) => Ok(Timestamp::MAX),
        Err(_) if text.parse::<jiff::civil::DateTime>().is_ok() => {
            Err("it needs a time with Z or an offset, as in 2030-01-31T09:00:00+01:00")
        }
        Err(_) => Err("write a real date and time in RFC 3339, such as 2030-01-31T09:00:00Z"),
    }
}

/// A duration in the unit that suits it and the next one down: `2h5m`, not `2h5m3s20ms`.
pub fn roughly(duration: Duration) -> String {
    let step_millis = match duration.as_secs() {
        0 => 1,
        1..3600 => 1000,
        3600..86_400 => 60_000,
        _ => 3_600_000,
    };
    let steps = (duration.as_millis() as u64 + step_millis / 2) / step_millis;
    format_duration(Duration::from_millis(steps * step_millis))
}

/// `in 30m`, `now` or `5s ago`.
pub fn relative(time: Timestamp, now: Timestamp) -> String {
    let ago = now.saturating_duration_since(time);
    if time > now {
        format!("in {}", roughly(time.saturating_duration_since(now)))
    } else if ago < Duration::from_secs(1) {
        "now".to_owned()
    } else {
        format!("{} ago", roughly(ago))
    }
}

/// `Mon 2030-01-07 09:00:00 +01:00`, which shows a wrong weekday or zone at a glance.
pub fn on_the_clock(time: jiff::Timestamp, zone: &TimeZone) -> impl Display + use<> {
    time.to_zoned_datetime(zone.clone())
        .strftime("%a %Y-%m-%d %H:%M:%S %:z")
}

/// `due 2030-01-07T08:00:00Z (in 30m)`. It reports a write that is done, so it must not fail.
pub async fn due(deadline: Timestamp, queue: &Queue) -> String {
    match queue.now().await {
        Ok(now) => format!("due {deadline} ({})", relative(deadline, now)),
        Err(_) => format!("due {deadline}"),
    }
}
