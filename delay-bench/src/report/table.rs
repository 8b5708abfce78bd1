//! A table of text, laid out for a terminal, Markdown or HTML.

use html_escape::encode_text;

/// Label columns on the left, figures on the right.
#[derive(Clone, Debug)]
pub struct Table {
    title: String,
    note: String,
    label_columns: usize,
    pub(super) is_conclusion: bool,
    /// The header comes first.
    rows: Vec<Vec<String>>,
}

impl Table {
    /// An empty table whose first `label_columns` columns are aligned left.
    pub fn new(
        title: impl Into<String>,
        label_columns: usize,
        header: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        let mut table = Self {
            title: title.into(),
            note: String::new(),
            label_columns,
            is_conclusion: false,
            rows: Vec::new(),
        };
        table.row(header);
        table
    }

    /// Adds a sentence or two on how to read the table.
    #[must_use]
    pub fn note(self, note: impl Into<String>) -> Self {
        Self {
            note: note.into(),
            ..self
        }
    }

    /// Marks the table as what the others lead to. A terminal shows it where it stands, near the
    /// prompt, and the HTML page at the top.
    #[must_use]
    pub fn conclusion(self) -> Self {
        Self {
            is_conclusion: true,
            ..self
        }
    }

    /// Adds a row, with one cell for each of the header's.
    pub fn row(&mut self, cells: impl IntoIterator<Item: Into<String>>) {
        self.rows.push(cells.into_iter().map(Into::into).collect());
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rows.len() == 1
    }

    pub(super) fn text(&self) -> String {
        let width = |column: usize| {
            self.rows
                .iter()
                .map(|row| row[column].chars().count())
                .max()
        };
        let widths: Vec<usize> = (0..self.rows[0].len()).filter_map(width).collect();
        let rule = widths.iter().map(|&width| "-".repeat(width)).collect();
        let mut text = format!("{}\n", self.title);
        for row in [&self.rows[0], &rule].into_iter().chain(&self.rows[1..]) {
            let cells = row
                .iter()
                .zip(&widths)
                .enumerate()
                .map(|(column, (cell, &width))| {
                    if column < self.label_columns {
                        format!("  {cell:width$}")
                    } else {
                        format!("  {cell:>width$}")
                    }
                });
            text += cells.collect::<String>().trim_end();
            text += "\n";
        }
        text + &self.note_within("  ", "\n")
    }

    pub(super) fn markdown(&self) -> String {
        let rule = (0..self.rows[0].len())
            .map(|column| {
                if column < self.label_columns {
                    "---"
                } else {
                    "--:"
                }
                .to_owned()
            })
            .collect();
        let rows: String = ([&self.rows[0], &rule].into_iter().chain(&self.rows[1..]))
            .map(|row| format!("| {} |\n", row.join(" | ")))
            .collect();
        format!(
            "### {}\n\n{rows}{}",
            self.title,
            self.note_within("\n", "\n")
        )
    }

    pub(super) fn html(&self) -> String {
        let mut html = format!(
            "<h3>{}</h3>\n<div class=\"scroll\"><table>\n",
            encode_text(&self.title)
        );
        for (index, row) in self.rows.iter().enumerate() {
            let tag = if index == 0 { "th" } else { "td" };
            html += "<tr>";
            for (column, cell) in row.iter().enumerate() {
                let class = if column < self.label_columns {
                    "label"
                } else {
                    "figure"
                };
                html += &format!("<{tag} class=\"{class}\">{}</{tag}>", encode_text(cell));
            }
            html += "</tr>\n";
        }
        html + &format!(
            "</table></div>\n<p class=\"note\">{}</p>\n",
            encode_text(&self.note)
        )
    }

    fn note_within(&self, before: &str, after: &str) -> String {
        if self.note.is_empty() {
            String::new()
        } else {
            format!("{before}{}{after}", self.note)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table() -> Table {
        let mut table = Table::new("Time", 1, ["name", "µs"]);
        table.row(["<a>", "1234"]);
        table
    }

    #[test]
    fn labels_align_left_and_figures_right() {
        assert_eq!(
            table().text(),
            "Time\n  name    µs\n  ----  ----\n  <a>   1234\n"
        );
        assert_eq!(
            table().markdown(),
            "### Time\n\n| name | µs |\n| --- | --: |\n| <a> | 1234 |\n"
        );
    }

    #[test]
    fn text_stays_text_in_html() {
        assert!(
            table()
                .html()
                .contains("<td class=\"label\">&lt;a&gt;</td>")
        );
    }
}
