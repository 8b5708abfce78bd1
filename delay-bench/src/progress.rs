//! Progress on standard error: a bar on a terminal, plain lines in a log.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Counts the cases of one suite as they start.
#[derive(Debug)]
pub struct Progress(ProgressBar);

impl Progress {
    /// Starts a suite of `cases` cases.
    pub fn new(suite: &'static str, cases: usize) -> Self {
        let style = ProgressStyle::with_template("{prefix} {bar:24} {pos}/{len} {elapsed} {msg}")
            .expect("the template is valid");
        let bar = ProgressBar::new(cases as u64)
            .with_style(style)
            .with_prefix(suite);
        Self(bar.with_finish(ProgressFinish::AndClear))
    }

    /// Announces the next case. Nothing is drawn between calls, so measurements are left alone.
    pub fn begin(&self, case: String) {
        let bar = &self.0;
        bar.inc(1);
        if bar.is_hidden() {
            let cases = bar.length().unwrap_or_default();
            eprintln!("{} {}/{cases}: {case}", bar.prefix(), bar.position());
        }
        bar.set_message(case);
        bar.force_draw();
    }
}
