use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

use crate::Error;

/// Parses a length of time: `250ms`, `90s`, `1h30m`, `1.5 hours`, `2d`, `1w` or `PT30M`.
///
/// A day is 24 hours. Months and years have no fixed length, and are refused.
///
/// ```
/// use std::time::Duration;
/// use delay_calendar::parse_duration;
///
/// assert_eq!(parse_duration("1h30m"), Ok(Duration::from_secs(5400)));
/// assert!(parse_duration("30").is_err());
/// ```
pub fn parse_duration(text: &str) -> Result<Duration, Error> {
    Error::check_length("duration", text)?;
    let invalid = |reason| Error::invalid("duration", text, reason);
    let text = text.trim();
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    let is_iso_8601 = text.starts_with(['P', 'p']);
    if !is_iso_8601
        && text
            .split(|c: char| !c.is_alphabetic())
            .any(|unit| unit == "M")
    {
        return Err(invalid("M could be minutes or months; write m for minutes"));
    }
    let span: Span = text.to_ascii_lowercase().parse().map_err(|_| {
        invalid(match text.bytes().filter(u8::is_ascii_digit).count() {
            ..7 => "write a number and a unit (ms, s, m, h, d or w), such as 30s or 1h30m",
            _ => "write a number and a unit, such as 1h30m, and less than 19,000 years",
        })
    })?;
    let signed = span
        .to_duration(SpanRelativeTo::days_are_24_hours())
        .map_err(|_| invalid("months and years vary in length; write it in days"))?;
    Duration::try_from(signed).map_err(|_| invalid("it is negative"))
}

/// Prints a length of time as [`parse_duration`] reads it, leaving out what is below a millisecond.
///
/// ```
/// use std::time::Duration;
///
/// assert_eq!(delay_calendar::format_duration(Duration::from_secs(90_000)), "1d1h");
/// ```
pub fn format_duration(duration: Duration) -> String {
    const UNITS: [(&str, u128); 5] = [
        ("d", 86_400_000),
        ("h", 3_600_000),
        ("m", 60_000),
        ("s", 1000),
        ("ms", 1),
    ];
    let mut millis = duration.as_millis();
    if millis == 0 {
        return "0s".to_owned();
    }
    let mut text = String::new();
    for (unit, size) in UNITS {
        if millis >= size {
            text += &format!("{}{unit}", millis / size);
            millis %= size;
        }
    }
    text
}
