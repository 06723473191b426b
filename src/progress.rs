//! Shows how far long work is on stderr: a bar on a terminal, and plain lines elsewhere.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const STEPS: u64 = 1000;
const BETWEEN_LINES: Duration = Duration::from_secs(15);

/// Draws only when it is told to, so that drawing never falls inside a timing.
pub struct Bar {
    bar: ProgressBar,
    last_line: Option<Instant>,
}

impl Bar {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:30} {wide_msg}").expect("the template is fixed");
        Self { bar: ProgressBar::new(STEPS).with_style(style).with_finish(ProgressFinish::AndClear), last_line: None }
    }

    /// Shows `share` of the work as done. Of the plain lines, the first and the last are always printed.
    pub fn show(&mut self, share: f64, line: String, is_last: bool) {
        if !self.bar.is_hidden() {
            self.bar.set_position((share * STEPS as f64) as u64);
            self.bar.set_message(crate::console::line(&line));
        } else if is_last || self.last_line.is_none_or(|last| last.elapsed() >= BETWEEN_LINES) {
            self.last_line = Some(Instant::now());
            eprintln!("{line}");
        }
    }

    /// Prints a line above the bar.
    pub fn say(&self, line: &str) {
        self.bar.suspend(|| eprintln!("{line}"));
    }
}
