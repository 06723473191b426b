//! How far a run is, and how long the rest will take.

use std::time::Duration;

use super::steps::Step;
use crate::progress::Bar;

/// Measures progress in arithmetic, because one request can cost a thousand times another.
pub struct Progress {
    bar: Bar,
    requests: usize,
    /// What this process has done, and has to do in all.
    flops: (f64, f64),
    /// What was done before a resume.
    earlier_flops: f64,
    busy: Duration,
    /// The limits that are still open, with their bounds.
    open: String,
}

impl Progress {
    pub fn new(earlier_flops: f64) -> Self {
        let (bar, open) = (Bar::new(), String::new());
        Self { bar, requests: 0, flops: (0.0, 0.0), earlier_flops, busy: Duration::ZERO, open }
    }

    /// Takes the study to have `requests` in all, and `flops` left to do.
    pub fn expect(&mut self, requests: usize, flops: f64) {
        (self.requests, self.flops.1) = (requests, self.flops.0 + flops);
    }

    /// Shows the first of these `limits` from now on.
    pub fn watch(&mut self, limits: &[String]) {
        self.open = match limits {
            [] => String::new(),
            [only] => format!(" at most; {only}"),
            [first, rest @ ..] => format!(" at most; {first}, and {} more open", rest.len()),
        };
    }

    /// Counts `step` as run, which makes `done` requests. No retiming is expected, so it adds to the whole.
    pub fn advance(&mut self, step: &Step, took: Duration, done: usize) {
        self.flops.0 += step.flops;
        self.flops.1 += if step.is_retiming { step.flops } else { 0.0 };
        self.busy += took;
        let (all, (spent, planned)) = (self.requests, self.flops);
        let share = ((self.earlier_flops + spent) / (self.earlier_flops + planned)).min(1.0);
        let left = Duration::try_from_secs_f64(self.busy.as_secs_f64() * (planned - spent) / spent).unwrap_or_default();
        let line =
            format!("{:.0}%, {} of {all} requests, ETA {}{}", 100.0 * share, done.min(all), clock(left), self.open);
        self.bar.show(share, line, done == all && !step.is_retiming);
    }

    /// Prints a line above the bar.
    pub fn say(&self, line: &str) {
        self.bar.say(line);
    }
}

/// A duration in its two largest units.
pub fn clock(time: Duration) -> String {
    match time.as_secs() {
        0..10 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}
