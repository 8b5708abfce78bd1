//! The forms that a window can take.

use super::readings::{self, DAY, Minute, WEEK};
use super::token::{self, Style, Time, Token};
use super::window::{Days, Window};
use crate::Error;

const WHAT: &str = "quiet window";
const FORMS: &str = "write one like \"22:00-07:00\", \"sat,sun 00:00-10:00\" or \
    \"2025-12-24 18:00 to 2025-12-27 08:00\", and put \";\" between windows";

pub(super) fn window(text: &str) -> Result<Window, Error> {
    Error::check_length(WHAT, text)?;
    let tokens = token::split(text).map_err(|reason| Error::invalid(WHAT, text, reason))?;
    from_tokens(&tokens).map_err(|reason| Error::invalid(WHAT, text, reason))
}

fn from_tokens(tokens: &[Token]) -> Result<Window, &'static str> {
    use Token::{Dash, Date, Day, Time};

    let has = |style| {
        tokens
            .iter()
            .any(|token| matches!(token, Time(time) if time.style == style))
    };
    if has(Style::AmPm) && has(Style::Short) {
        return Err("write am or pm after both times, or after neither");
    }
    match *tokens {
        [Date(date)] => once(date, date + DAY),
        [Date(first), Dash, Date(last)] => once(first, last + DAY),
        [Date(date), Time(start), Dash, Time(end)] => once(
            date + start.minute,
            date + start.minute + length(start, end)?,
        ),
        [Date(first), Time(start), Dash, Date(last), Time(end)] => {
            once(first + start.minute, last + end.minute)
        }
        [Day(first), Time(start), Dash, Day(last), Time(end)] => {
            let start = (first * DAY + start.minute) % WEEK;
            let length = (last * DAY + end.minute - start).rem_euclid(WEEK);
            if length == 0 {
                return Err("it ends when it starts");
            }
            let days = Days::through(start / DAY, start / DAY);
            Ok(Window::Weekly {
                days,
                start: start % DAY,
                length,
            })
        }
        [ref on @ .., Time(start), Dash, Time(end)]
        | [Time(start), Dash, Time(end), ref on @ ..] => {
            if start.minute == DAY {
                return Err("24:00 can only end a window; start it at 00:00");
            }
            let days = if on.is_empty() { Days::ALL } else { days(on)? };
            Ok(Window::Weekly {
                days,
                start: start.minute,
                length: length(start, end)?,
            })
        }
        _ => Ok(Window::Weekly {
            days: days(tokens)?,
            start: 0,
            length: DAY,
        }),
    }
}

/// From `start` until the clock next reads `end`.
fn length(start: Time, end: Time) -> Result<Minute, &'static str> {
    // A leading zero, which stored text has, shows that the clock is a 24-hour one.
    let may_be_am_or_pm =
        start.style == Style::Short && end.style == Style::Short && end.minute < 10 * 60;
    match end.minute - start.minute {
        length @ 1.. => Ok(length),
        ..=-1 if may_be_am_or_pm => {
            Err("add am and pm, or write 24-hour times with two digits, as in 22:00-07:00")
        }
        backwards if backwards % DAY != 0 => Ok(DAY + backwards),
        _ => Err("it ends when it starts; a whole day is 00:00-24:00"),
    }
}

fn once(start: Minute, end: Minute) -> Result<Window, &'static str> {
    if end <= start {
        return Err("it must end after it starts");
    }
    readings::to_datetime(end).ok_or("it must end before the year 10000")?;
    Ok(Window::Once { start, end })
}

fn days(mut tokens: &[Token]) -> Result<Days, &'static str> {
    let mut all = Days::NONE;
    loop {
        let (days, rest) = match *tokens {
            [
                Token::Day(first),
                Token::Dash,
                Token::Day(last),
                ref rest @ ..,
            ] => (Days::through(first, last), rest),
            [Token::Day(day), ref rest @ ..] => (Days::through(day, day), rest),
            [Token::Days(days), ref rest @ ..] => (days, rest),
            [] if all != Days::NONE => return Ok(all),
            _ => return Err(FORMS),
        };
        (all, tokens) = (all.and(days), rest);
    }
}
