//! Splits the text of a window into dates, times, days and dashes.

use jiff::civil::Date;

use super::readings::{self, DAY, Minute};
use super::window::{Day, Days};
use crate::names::{self, WEEKDAYS};

#[derive(Clone, Copy)]
pub(super) enum Token {
    /// The reading at that date's midnight.
    Date(Minute),
    Time(Time),
    Day(Day),
    Days(Days),
    Dash,
}

#[derive(Clone, Copy)]
pub(super) struct Time {
    /// Up to and including 24:00.
    pub(super) minute: Minute,
    pub(super) style: Style,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    /// `7pm`
    AmPm,
    /// `7:00`, which beside an am or pm time could be either.
    Short,
    /// `07:00`, `19:00`, `noon`
    Plain,
}

pub(super) fn split(text: &str) -> Result<Vec<Token>, String> {
    let text: String = text.chars().map(plain).collect();
    let text = text
        .replace("..", "-")
        .replace("a.m.", "am")
        .replace("p.m.", "pm");
    let mut tokens = Vec::new();
    let mut rest = text.as_str();
    while let Some(first) = rest.chars().next() {
        let token = match first {
            '0'..='9' if starts_with_year(rest) => Some(date(&mut rest)?),
            '0'..='9' => Some(time(&mut rest)?),
            'a'..='z' => word(take_while(&mut rest, |c| c.is_ascii_lowercase()))?,
            '-' | ' ' | ',' | '&' | '.' => {
                rest = &rest[1..];
                (first == '-').then_some(Token::Dash)
            }
            _ => return Err(format!("unexpected {first:?}")),
        };
        tokens.extend(token);
    }
    Ok(tokens)
}

/// Undoes what word processors and East Asian keyboards do to ASCII, and lowers the case.
fn plain(c: char) -> char {
    let c = match c {
        '！'..='～' => char::from((u32::from(c) - u32::from('！')) as u8 + b'!'),
        _ => c,
    };
    match c {
        '‐'..='—' | '−' | '~' | '〜' => '-',
        _ if c.is_whitespace() => ' ',
        _ => c.to_ascii_lowercase(),
    }
}

fn take_while<'a>(rest: &mut &'a str, keep: impl Fn(char) -> bool) -> &'a str {
    let (taken, left) = rest.split_at(rest.find(|c| !keep(c)).unwrap_or(rest.len()));
    *rest = left;
    taken
}

fn word(word: &str) -> Result<Option<Token>, String> {
    let time = |minute| {
        Token::Time(Time {
            minute,
            style: Style::Plain,
        })
    };
    Ok(Some(match word {
        // `t` joins an ISO 8601 date to its time.
        "from" | "on" | "every" | "and" | "t" => return Ok(None),
        "to" | "until" | "through" => Token::Dash,
        "daily" | "day" | "everyday" => Token::Days(Days::ALL),
        "weekday" | "weekdays" => Token::Days(Days::through(0, 4)),
        "weekend" | "weekends" => Token::Days(Days::through(5, 6)),
        "noon" => time(DAY / 2),
        "midnight" => time(0),
        _ => match names::position(&WEEKDAYS, word) {
            Some(day) => Token::Day(day as Day),
            None => return Err(format!("{word:?} is not a day of the week")),
        },
    }))
}

fn starts_with_year(mut text: &str) -> bool {
    take_while(&mut text, |c| c.is_ascii_digit()).len() == 4 && text.matches('-').count() >= 2
}

fn date(rest: &mut &str) -> Result<Token, String> {
    let (text, left) = rest
        .split_at_checked("2025-12-24".len())
        .unwrap_or((rest, ""));
    let date = text
        .parse::<Date>()
        .ok()
        .filter(|_| !left.starts_with(|c: char| c.is_ascii_digit()));
    let date = date.ok_or_else(|| format!("{text:?} is not a date; write one like 2025-12-24"))?;
    *rest = left;
    Ok(Token::Date(readings::midnight_of(date)))
}

fn time(rest: &mut &str) -> Result<Token, String> {
    let text = take_while(rest, |c| c.is_ascii_digit() || c == ':' || c == '.');
    let mut after_word = rest.trim_start();
    let half_day = match take_while(&mut after_word, |c| c.is_ascii_lowercase()) {
        "am" => Some(0),
        "pm" => Some(12),
        _ => None,
    };
    if half_day.is_some() {
        *rest = after_word;
    }

    let not_a_time = || format!("{text:?} is not a time; write one like 07:00, 19:30 or 7pm");
    let (hour, minute) = match *text.split([':', '.']).collect::<Vec<_>>() {
        // Without am or pm, `9-5` could end in the morning or in the afternoon.
        [hour] if half_day.is_some() => (hour, "00"),
        [hour, minute] | [hour, minute, "00"] if minute.len() == 2 => (hour, minute),
        [_, _, second] if second.len() == 2 => {
            return Err(format!(
                "{text:?} has seconds; windows start and end on whole minutes"
            ));
        }
        _ => return Err(not_a_time()),
    };
    let (Ok(hour), Ok(minute @ 0..60)) = (hour.parse::<u8>(), minute.parse::<u8>()) else {
        return Err(not_a_time());
    };
    let (hour, style) = match (hour, half_day) {
        (1..=12, Some(half_day)) => (hour % 12 + half_day, Style::AmPm),
        (1..=12, None) if !text.starts_with('0') => (hour, Style::Short),
        (0..24, None) => (hour, Style::Plain),
        (24, None) if minute == 0 => (hour, Style::Plain),
        _ => return Err(not_a_time()),
    };
    Ok(Token::Time(Time {
        minute: Minute::from(hour) * 60 + Minute::from(minute),
        style,
    }))
}
