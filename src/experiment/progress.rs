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
}

impl Progress {
    /// For a study of `requests` in all.
    pub fn new(requests: usize, earlier_flops: f64) -> Self {
        Self { bar: Bar::new(), requests, flops: (0.0, 0.0), earlier_flops, busy: Duration::ZERO }
    }

    /// Counts `steps` as still to run.
    pub fn add(&mut self, steps: &[Step]) {
        self.flops.1 += steps.iter().map(|step| step.flops).sum::<f64>();
    }

    /// Takes back an [`Self::add`].
    pub fn remove(&mut self, steps: &[Step]) {
        self.flops.1 -= steps.iter().map(|step| step.flops).sum::<f64>();
    }

    /// Counts `step` as run, which makes `done` requests.
    pub fn advance(&mut self, step: &Step, took: Duration, done: usize) {
        self.flops.0 += step.flops;
        self.busy += took;
        let (all, (spent, planned)) = (self.requests, self.flops);
        let share = ((self.earlier_flops + spent) / (self.earlier_flops + planned)).min(1.0);
        let left = Duration::try_from_secs_f64(self.busy.as_secs_f64() * (planned - spent) / spent).unwrap_or_default();
        let line = format!("{:.0}%, {done} of {all} requests, ETA {}", 100.0 * share, clock(left));
        self.bar.show(share, line, done == all);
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
