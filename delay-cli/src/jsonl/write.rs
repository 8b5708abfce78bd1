use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use delay_durable::{Entry, Timestamp};
use serde::{Serialize, Serializer};

use crate::terminal::is_active;

#[derive(Serialize)]
struct Line<'a> {
    id: u64,
    key: Option<&'a str>,
    group: Option<&'a str>,
    #[serde(serialize_with = "as_text")]
    deadline: Timestamp,
    attempt: u32,
    #[serde(flatten)]
    payload: Payload<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    repeat: Option<String>,
}

#[derive(Serialize)]
enum Payload<'a> {
    #[serde(rename = "payload")]
    Text(&'a str),
    #[serde(rename = "payload_base64")]
    Base64(String),
}

pub fn as_text<S: Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(time)
}

/// Appends the line of one message.
pub fn message(out: &mut Vec<u8>, entry: &Entry) {
    let payload = str::from_utf8(&entry.payload).map_or_else(
        |_| Payload::Base64(BASE64_STANDARD.encode(&entry.payload)),
        Payload::Text,
    );
    let line = Line {
        id: entry.id.0,
        key: entry.key.as_deref(),
        group: entry.group.as_deref(),
        deadline: entry.deadline,
        attempt: entry.attempts,
        payload,
        error: entry.error.as_deref(),
        repeat: entry.recurrence().map(|(rule, _)| rule.to_string()),
    };
    value(out, &line);
}

/// Appends any value as one line.
pub fn value(out: &mut Vec<u8>, value: &impl Serialize) {
    let mut serializer = serde_json::Serializer::with_formatter(&mut *out, Inert);
    value
        .serialize(&mut serializer)
        .expect("plain fields always serialize to memory");
    out.push(b'\n');
}

/// Escapes the characters that JSON allows but a terminal would obey.
struct Inert;

impl serde_json::ser::Formatter for Inert {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        mut text: &str,
    ) -> io::Result<()> {
        if text.bytes().max() >= Some(0x7f) {
            while let Some((at, active)) = text.char_indices().find(|&(_, c)| is_active(c)) {
                write!(out, "{}\\u{:04x}", &text[..at], u32::from(active))?;
                text = &text[at + active.len_utf8()..];
            }
        }
        out.write_all(text.as_bytes())
    }
}
