//! Bar charts as SVG.

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

const WIDTH: u32 = 1080;
const TITLE_HEIGHT: u32 = 40;
const ROW_HEIGHT: i32 = 20;
const COLUMNS: usize = 3;
/// Room for the figure beyond the longest bar.
const FIGURE_WIDTH: i32 = 66;
const CHARACTER_WIDTH: i32 = 7;

const OURS: RGBColor = RGBColor(0x1f, 0x6f, 0xd0);
const PEER: RGBColor = RGBColor(0xa8, 0xb0, 0xba);
const INK: RGBColor = RGBColor(0x1f, 0x23, 0x28);

/// A grid of small bar charts.
#[derive(Debug)]
pub struct Chart {
    /// Says what the bars are, and whether shorter is better.
    pub title: String,
    /// Formats the figure beside each bar.
    pub show: fn(f64) -> String,
    /// Each has its own scale, from zero.
    pub panels: Vec<Panel>,
}

/// Bars on one scale.
#[derive(Debug)]
pub struct Panel {
    /// The heading.
    pub title: String,
    /// From top to bottom.
    pub bars: Vec<Bar>,
}

/// One subject's figure.
#[derive(Debug)]
pub struct Bar {
    /// The subject.
    pub label: String,
    /// The length.
    pub value: f64,
    /// Whether the subject is from this workspace, and so in colour.
    pub ours: bool,
}

impl Chart {
    pub(super) fn svg(&self) -> Result<String> {
        let columns = self.panels.len().clamp(1, COLUMNS);
        let rows = self.panels.len().div_ceil(columns).max(1);
        let bars = self
            .panels
            .iter()
            .map(|panel| panel.bars.len())
            .max()
            .unwrap_or_default();
        let height = TITLE_HEIGHT + (rows * (bars + 2)) as u32 * ROW_HEIGHT as u32;
        let mut svg = String::new();
        {
            let page = SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area();
            page.fill(&WHITE)?;
            page.draw_text(&self.title, &font(20, FontStyle::Bold, HPos::Left), (8, 20))?;
            let (_, grid) = page.split_vertically(TITLE_HEIGHT);
            for (panel, area) in self.panels.iter().zip(grid.split_evenly((rows, columns))) {
                panel.draw(&area, self.show)?;
            }
            page.present()?;
        }
        Ok(svg)
    }
}

impl Panel {
    fn draw(&self, area: &DrawingArea<SVGBackend, Shift>, show: fn(f64) -> String) -> Result<()> {
        let longest_label = self
            .bars
            .iter()
            .map(|bar| bar.label.len())
            .max()
            .unwrap_or_default();
        let left = longest_label as i32 * CHARACTER_WIDTH + 8;
        let room = f64::from(area.dim_in_pixel().0 as i32 - left - FIGURE_WIDTH);
        let largest = self
            .bars
            .iter()
            .map(|bar| bar.value)
            .fold(f64::MIN_POSITIVE, f64::max);
        area.draw_text(
            &self.title,
            &font(16, FontStyle::Bold, HPos::Left),
            (8, ROW_HEIGHT / 2),
        )?;
        for (row, bar) in (1..).zip(&self.bars) {
            let middle = row * ROW_HEIGHT + ROW_HEIGHT / 2;
            let right = left + (bar.value / largest * room).ceil() as i32;
            let colour = if bar.ours { OURS } else { PEER };
            area.draw(&Rectangle::new(
                [(left, middle - 7), (right, middle + 7)],
                colour.filled(),
            ))?;
            area.draw_text(
                &bar.label,
                &font(15, FontStyle::Normal, HPos::Right),
                (left - 6, middle),
            )?;
            area.draw_text(
                &show(bar.value),
                &font(15, FontStyle::Normal, HPos::Left),
                (right + 5, middle),
            )?;
        }
        Ok(())
    }
}

fn font(size: u32, style: FontStyle, anchor: HPos) -> TextStyle<'static> {
    ("sans-serif", size, style)
        .into_font()
        .color(&INK)
        .pos(Pos::new(anchor, VPos::Center))
}
