//! Reads a CSV file with the columns `at_us,op,key,delay_us` into a script.

use std::collections::HashMap;
use std::io::Read;

use anyhow::{Context, Result, anyhow, bail, ensure};
use csv::{ReaderBuilder, StringRecord, Trim};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::timers::script::{Key, Nanos, Recorder, Script};
use crate::timers::workloads::MICROSECOND;

const COLUMNS: [&str; 4] = ["at_us", "op", "key", "delay_us"];
const DELIMITERS: [u8; 4] = *b",;\t|";

/// The latest time and the longest delay: 285 years, so that their sum fits in nanoseconds.
const MAX_MICROS: u64 = 9_000_000_000_000_000;

/// Reads a whole trace. Its first row becomes time zero.
///
/// # Errors
///
/// If the input is not a trace. The message has the line and the cause.
pub fn read(input: impl Read) -> Result<Script> {
    let mut text = String::new();
    (DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .build(input)
        .read_to_string(&mut text))
    .map_err(|error| match error.kind() {
        std::io::ErrorKind::InvalidData => anyhow!("it is not Unicode text; save it as UTF-8"),
        _ => error.into(),
    })?;
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (header, lines_above, body) = find_header(&text)?;

    let mut trace = Trace::default();
    let mut reader = csv_reader(body, header.delimiter);
    let mut record = StringRecord::new();
    let mut start = 0;
    while reader.read_record(&mut record)? {
        let end = reader.position().byte() as usize;
        let row = body[start..end].trim_start_matches('\n');
        start = end;
        if record.iter().all(str::is_empty) || header.matches(&record) {
            continue;
        }
        (check_quotes(row).and_then(|()| trace.add(header.fields(&record)?))).with_context(
            || {
                format!(
                    "line {}",
                    lines_above + body[..end - row.len()].lines().count() + 1
                )
            },
        )?;
    }
    ensure!(!trace.keys.is_empty(), "no row schedules anything");
    Ok(trace.recorder.finish())
}

fn csv_reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    let mut builder = ReaderBuilder::new();
    builder
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .delimiter(delimiter);
    builder.from_reader(text.as_bytes())
}

/// The CSV reader takes everything after a stray opening quote for one field, which would hide rows.
fn check_quotes(row: &str) -> Result<()> {
    let is_one_line = !row.trim_end().contains('\n');
    ensure!(
        is_one_line || row.matches('"').count().is_multiple_of(2),
        "a quote is never closed"
    );
    Ok(())
}

/// Returns the header, the number of lines above it, and the text from the header on.
fn find_header(text: &str) -> Result<(Header, usize, &str)> {
    /// Room for a title or comments.
    const LINES_SEARCHED: usize = 100;

    let mut offset = 0;
    for (lines_above, line) in text.split_inclusive('\n').take(LINES_SEARCHED).enumerate() {
        for delimiter in DELIMITERS {
            let names = csv_reader(line, delimiter)
                .into_records()
                .next()
                .transpose()?;
            let header = Header::parse(&names.unwrap_or_default(), delimiter);
            if let Some(header) = header.with_context(|| format!("line {}", lines_above + 1))? {
                return Ok((header, lines_above, &text[offset..]));
            }
        }
        offset += line.len();
    }
    bail!(
        "there is no header row; start the file with {}",
        COLUMNS.join(",")
    )
}

struct Header {
    delimiter: u8,
    /// Where each of [`COLUMNS`] is.
    positions: [usize; 4],
    width: usize,
}

impl Header {
    /// A row that names at least two of the columns is taken for the header.
    fn parse(names: &StringRecord, delimiter: u8) -> Result<Option<Self>> {
        let found = COLUMNS.map(|column| -> Vec<usize> {
            (0..names.len())
                .filter(|&index| is_name_of(column, &names[index]))
                .collect()
        });
        if found
            .iter()
            .filter(|positions| !positions.is_empty())
            .count()
            < 2
        {
            return Ok(None);
        }
        for (column, positions) in COLUMNS.iter().zip(&found) {
            ensure!(
                !positions.is_empty(),
                "the header has no column {column}; it needs {}",
                COLUMNS.join(",")
            );
            ensure!(
                positions.len() == 1,
                "the header has more than one column {column}"
            );
        }
        Ok(Some(Self {
            delimiter,
            positions: found.map(|positions| positions[0]),
            width: names.len(),
        }))
    }

    /// True of the header itself, and of its repeats in files that were joined.
    fn matches(&self, record: &StringRecord) -> bool {
        (COLUMNS.iter().zip(self.positions)).all(|(column, position)| {
            record
                .get(position)
                .is_some_and(|name| is_name_of(column, name))
        })
    }

    /// The row's fields in the order of [`COLUMNS`]. Those left off the end are empty.
    fn fields<'a>(&self, record: &'a StringRecord) -> Result<[&'a str; 4]> {
        ensure!(
            record.iter().skip(self.width).all(str::is_empty),
            "the row has {} fields and the header {}; put quotes around a field that holds {:?}",
            record.len(),
            self.width,
            char::from(self.delimiter),
        );
        Ok(self
            .positions
            .map(|position| record.get(position).unwrap_or_default()))
    }
}

/// Case, spaces and punctuation don't matter: `Delay (us)` names `delay_us`.
fn is_name_of(column: &str, name: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = char> {
        text.chars()
            .filter(|letter| letter.is_alphanumeric())
            .flat_map(char::to_lowercase)
    }
    letters(name).eq(letters(column))
}

#[derive(Default)]
struct Trace {
    recorder: Recorder,
    keys: HashMap<String, Key>,
    origin: Option<Nanos>,
}

impl Trace {
    fn add(&mut self, [at_us, op, key, delay_us]: [&str; 4]) -> Result<()> {
        let at = parse_micros("at_us", at_us)?;
        let origin = *self.origin.get_or_insert(at);
        let previous = origin + self.recorder.now();
        ensure!(
            at >= previous,
            "at_us goes back from {} to {at_us}; sort the rows by at_us",
            previous / MICROSECOND
        );
        ensure!(!key.is_empty(), "key is empty");
        let now = at - origin;
        self.recorder.poll(now);

        let known = self.keys.get(key).copied();
        if op.eq_ignore_ascii_case("schedule") {
            let delay = parse_micros("delay_us", delay_us)?;
            let key = known.unwrap_or_else(|| {
                let number = self.keys.len() as Key;
                self.keys.insert(key.into(), number);
                number
            });
            self.recorder.set(key, now + delay);
        } else if op.eq_ignore_ascii_case("cancel") {
            known.into_iter().for_each(|key| self.recorder.cancel(key));
        } else {
            bail!("op is {op:?}; expected schedule or cancel");
        }
        Ok(())
    }
}

/// Takes `12.0` and `12.00` for 12, as spreadsheets write them, but not `12.000`, which may be 12000.
fn parse_micros(column: &str, text: &str) -> Result<Nanos> {
    ensure!(!text.is_empty(), "{column} is empty");
    let digits = [".0", ".00"]
        .iter()
        .find_map(|zeros| text.strip_suffix(zeros))
        .unwrap_or(text);
    let micros = digits
        .parse::<u64>()
        .ok()
        .filter(|&micros| micros <= MAX_MICROS);
    micros.map(|micros| micros * MICROSECOND).with_context(|| {
        format!("{column} is {text:?}; expected whole microseconds from 0 to {MAX_MICROS}, in plain digits")
    })
}
