//! The report as one page that needs no other file.

use anyhow::Result;
use html_escape::encode_text;

use super::Report;

pub(super) fn page(report: &Report) -> Result<String> {
    let mut body = String::new();
    for section in &report.sections {
        body += &format!("<h2>{}</h2>\n", encode_text(&section.title));
        let (summary, other_charts) = section.charts.split_at(section.charts.len().min(1));
        for (charts, conclusions) in [(summary, true), (other_charts, false)] {
            for chart in charts {
                body += &format!("<figure class=\"scroll\">{}</figure>\n", chart.svg()?);
            }
            let tables = section
                .shown_tables()
                .filter(|table| table.is_conclusion == conclusions);
            body.extend(tables.map(|table| table.html()));
        }
    }
    Ok(format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Delay benchmarks</title>
<style>{style}</style>
<h1>Delay benchmarks</h1>
<p class="note">{machine}. Blue bars are from this workspace and grey ones are peers. Each panel has its own scale.</p>
{body}</html>
"#,
        style = include_str!("page.css"),
        machine = encode_text(&report.machine),
    ))
}
