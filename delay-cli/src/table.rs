//! Aligned columns, printed a page at a time so that memory does not follow the row count.

use std::io::{self, Write};
use std::iter::repeat_n;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::terminal::push_inert;

pub struct Table {
    /// Each only grows, so that pages line up as far as they can.
    widths: Vec<usize>,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(headings: &[&str]) -> Self {
        let mut table = Self {
            widths: vec![0; headings.len()],
            rows: Vec::new(),
        };
        table.push(headings.iter().map(|&heading| heading.to_owned()).collect());
        table
    }

    /// Adds a row. Any stored text in it must have come through [`cell`].
    pub fn push(&mut self, row: Vec<String>) {
        for (width, cell) in self.widths.iter_mut().zip(&row) {
            *width = columns(cell).max(*width);
        }
        self.rows.push(row);
    }

    /// Prints the rows added since the last call.
    pub fn print(&mut self) -> io::Result<()> {
        let mut page = String::new();
        for row in self.rows.drain(..) {
            for (cell, width) in row.iter().zip(&self.widths) {
                page.push_str(cell);
                page.extend(repeat_n(' ', width - columns(cell) + 2));
            }
            page.truncate(page.trim_end_matches(' ').len());
            page.push('\n');
        }
        io::stdout().write_all(page.as_bytes())
    }
}

/// The width of inert text. Looking up each character is slow, and seldom needed.
fn columns(text: &str) -> usize {
    match text.strip_suffix('…').unwrap_or(text) {
        ascii if ascii.is_ascii() => ascii.len() + usize::from(ascii.len() < text.len()),
        _ => text.width(),
    }
}

/// Stored bytes as inert text on one line, cut short with `…` beyond `max_width` columns.
pub fn cell(bytes: &[u8], max_width: usize) -> String {
    let head = &bytes[..bytes.len().min(max_width + 1)];
    if let Ok(plain) = str::from_utf8(head)
        && head.iter().all(|byte| matches!(byte, b' '..=b'~'))
    {
        let fits = plain.len() <= max_width;
        return if fits {
            plain.to_owned()
        } else {
            [&plain[..max_width - 1], "…"].concat()
        };
    }
    // Characters of no width must not let a cell grow without bound.
    let shown = &bytes[..bytes.len().min(max_width.saturating_mul(8))];
    let mut text = String::new();
    for chunk in shown.utf8_chunks() {
        chunk.valid().chars().for_each(|c| push_inert(&mut text, c));
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    if shown.len() < bytes.len() || text.width() > max_width {
        let mut width = 0;
        text.retain(|c| {
            width += c.width().unwrap_or(0);
            width < max_width
        });
        text.push('…');
    }
    text
}
