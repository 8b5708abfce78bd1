//! Text for people. Stored text never acts on their terminal, and passwords never reach it.

use std::fmt::Display;
use std::io::{self, Write};

use crate::failure::Result;

/// Whether a terminal would obey `c` rather than show it: controls, line separators and the marks
/// that reorder text.
pub fn is_active(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Appends `c`, as an escape if it is active.
pub fn push_inert(text: &mut String, c: char) {
    if is_active(c) {
        text.extend(c.escape_default());
    } else {
        text.push(c);
    }
}

/// Writes lines to standard error. There is nowhere to report it if that fails.
pub fn note(message: impl Display) {
    let mut text = String::new();
    for line in message.to_string().lines() {
        hide_credentials(line)
            .chars()
            .for_each(|c| push_inert(&mut text, c));
        text.push('\n');
    }
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Hides the user, password and query of a URL, which may be in an error because it is mistyped.
fn hide_credentials(line: &str) -> String {
    let Some((before, url)) = line.split_once(":/") else {
        return line.to_owned();
    };
    let slash = if url.starts_with('/') { "/" } else { "" };
    let (user, rest) = url
        .rsplit_once('@')
        .map_or((String::new(), url), |(_, rest)| {
            (format!("{slash}***@"), rest)
        });
    match rest.split_once('?') {
        Some((address, query)) => {
            let after = query.find(' ').map_or("", |end| &query[end..]);
            format!("{before}:/{user}{address}?***{after}")
        }
        None => format!("{before}:/{user}{rest}"),
    }
}

/// Writes a line to standard output. Stored text in it must be quoted with `{:?}`.
pub fn say(line: impl Display) -> Result {
    Ok(writeln!(io::stdout(), "{line}")?)
}

/// `1 message` or `2 messages`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
