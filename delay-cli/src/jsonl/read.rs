use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};

use base64::prelude::{BASE64_STANDARD, Engine};
use delay_calendar::parse_duration;
use delay_durable::{MAX_PAYLOAD_BYTES, When};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::time::parse_time;

/// Room for the largest payload with every byte written as `\u0000`, and for the other fields.
const MAX_LINE_BYTES: usize = 6 * MAX_PAYLOAD_BYTES + (1 << 20);
const BUFFER_BYTES: usize = 256 << 10;

/// The lines of an input, in UTF-8 or as its byte order mark says.
pub struct Lines<R> {
    input: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    line: Vec<u8>,
}

impl<R: Read> Lines<R> {
    pub fn new(input: R) -> Self {
        let input = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(input);
        Self {
            input: BufReader::with_capacity(BUFFER_BYTES, input),
            line: Vec::new(),
        }
    }

    pub fn next(&mut self) -> io::Result<Option<&[u8]>> {
        self.line.clear();
        let mut limited = self.input.by_ref().take(MAX_LINE_BYTES as u64 + 1);
        match limited.read_until(b'\n', &mut self.line)? {
            0 => Ok(None),
            1..=MAX_LINE_BYTES => Ok(Some(&self.line)),
            _ => Err(io::Error::other(format!(
                "it is over the limit of {} MiB",
                MAX_LINE_BYTES >> 20
            ))),
        }
    }

    /// Whether [`next`](Self::next) may have to wait for input.
    pub fn is_drained(&self) -> bool {
        !self.input.buffer().contains(&b'\n')
    }
}

/// What a line says about its message.
pub struct Draft {
    pub payload: Vec<u8>,
    pub when: Option<When>,
    pub key: Option<String>,
    pub group: Option<String>,
}

/// Unknown fields are refused, because a misspelt `after` would deliver early.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields<'a> {
    #[serde(borrow)]
    payload: Option<&'a RawValue>,
    payload_base64: Option<&'a RawValue>,
    after: Option<&'a RawValue>,
    #[serde(alias = "deadline")]
    at: Option<&'a RawValue>,
    key: Option<&'a RawValue>,
    group: Option<&'a RawValue>,
    // The rest come from `list --json`.
    repeat: Option<IgnoredAny>,
    #[serde(rename = "id")]
    _id: Option<IgnoredAny>,
    #[serde(rename = "attempt")]
    _attempt: Option<IgnoredAny>,
    #[serde(rename = "error")]
    _error: Option<IgnoredAny>,
}

/// Parses a line, which may be blank.
pub fn draft(line: &[u8]) -> Result<Option<Draft>, String> {
    let line = str::from_utf8(line).map_err(
        |_| "it is not UTF-8; save the file as UTF-8, and put other bytes in payload_base64",
    )?;
    match line.trim_start().chars().next() {
        None => return Ok(None),
        Some('{') => {}
        Some(_) => {
            return Err(
                r#"each line must be one JSON object, such as {"payload": "hello"}"#.to_owned(),
            );
        }
    }
    let fields: Fields = serde_json::from_str(line.trim_end()).map_err(explain)?;
    if fields.repeat.is_some() {
        return Err("it is a recurring message; declare it with `delayq repeat`".to_owned());
    }

    let payload = match (fields.payload, fields.payload_base64) {
        (Some(payload), None) => text(payload)?.into_owned().into_bytes(),
        (None, Some(encoded)) => BASE64_STANDARD
            .decode(&*text(encoded)?)
            .map_err(|error| format!("payload_base64 is not Base64: {error}"))?,
        (None, None) => return Err("it has no payload".to_owned()),
        (Some(_), Some(_)) => return Err("it has both payload and payload_base64".to_owned()),
    };
    let when = match (fields.after, fields.at) {
        (Some(after), None) => Some(When::After(
            parse_duration(&text(after)?).map_err(|error| error.to_string())?,
        )),
        (None, Some(at)) => {
            let time = parse_time(&text(at)?)
                .map_err(|reason| format!("invalid time {:.80}: {reason}", at.get()))?;
            Some(When::At(time))
        }
        (None, None) => None,
        (Some(_), Some(_)) => return Err("it has both after and at".to_owned()),
    };
    Ok(Some(Draft {
        payload,
        when,
        key: name("key", fields.key)?,
        group: name("group", fields.group)?,
    }))
}

/// What a string says, or any other value exactly as it is written.
fn text(value: &RawValue) -> Result<Cow<'_, str>, String> {
    let json = value.get();
    match json
        .strip_prefix('"')
        .and_then(|json| json.strip_suffix('"'))
    {
        None => Ok(json.into()),
        Some(plain) if !plain.contains('\\') => Ok(plain.into()),
        Some(_) => serde_json::from_str(json)
            .map(Cow::Owned)
            .map_err(|_| "a \\u escape is half of a character".to_owned()),
    }
}

fn name(field: &str, value: Option<&RawValue>) -> Result<Option<String>, String> {
    let Some(value) = value else { return Ok(None) };
    // `17.0` or `1e3` would make a name that nobody will think of when cancelling.
    let digits = value.get().trim_start_matches('-');
    if !value.get().starts_with('"') && !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(format!("the {field} must be a string or an integer"));
    }
    Ok(Some(text(value)?.into_owned()))
}

/// serde_json's own wording counts lines from this one, and lists the fields that are only ignored.
fn explain(error: serde_json::Error) -> String {
    if error.is_eof() {
        return "the JSON object is cut short; each must be whole on one line".to_owned();
    }
    let message = error.to_string();
    if message.starts_with("trailing characters") {
        let column = error.column();
        return format!(
            "text follows the object at column {column}; end each object with a line feed, and no comma"
        );
    }
    match message.rsplit_once(", expected one of") {
        Some((unknown, _)) => {
            format!("{unknown:.80}; use payload, payload_base64, after, at, key or group")
        }
        None => message.replace(" at line 1 column ", " at column "),
    }
}
