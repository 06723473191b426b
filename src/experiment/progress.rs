//! How far a run is, and how long the rest will take.

use std::time::Duration;

use super::steps::Step;
use crate::{Progress, Unit, observer};

/// Measures progress in arithmetic, because one request can cost a thousand times another.
pub struct Tracker {
    progress: Progress,
    /// The arithmetic that was done before a resume.
    earlier_flops: f64,
    /// What this process has done.
    spent_flops: f64,
    /// What this process has to do in all.
    planned_flops: f64,
    busy: Duration,
}

impl Tracker {
    /// For the run called `name`, of which so many `requests` and `flops` are done already.
    pub fn new(name: &str, requests: usize, flops: f64) -> Self {
        Self {
            progress: Progress::new(name, Unit::Requests, requests as u64, 0),
            earlier_flops: flops,
            spent_flops: 0.0,
            planned_flops: 0.0,
            busy: Duration::ZERO,
        }
    }

    /// Takes the run to have `requests` in all, and `flops` left to do.
    pub fn expect(&mut self, requests: usize, flops: f64) {
        self.progress.total = requests as u64;
        self.planned_flops = self.spent_flops + flops;
    }

    /// Shows these `limits` from now on.
    pub fn watch(&mut self, limits: Vec<String>) {
        self.progress.open_limits = limits;
    }

    /// Counts `step` as run, which answered so many `requests`.
    pub fn advance(&mut self, step: &Step, took: Duration, requests: usize) {
        self.progress.done += requests as u64;
        self.spent_flops += step.flops;
        self.busy += took;
        if step.is_retiming {
            // No retiming is expected, so it adds to the whole.
            self.planned_flops += step.flops;
            return;
        }
        let share =
            (self.earlier_flops + self.spent_flops) / (self.earlier_flops + self.planned_flops);
        let seconds_per_flop = self.busy.as_secs_f64() / self.spent_flops;
        let seconds_left = seconds_per_flop * (self.planned_flops - self.spent_flops);
        observer::progress(Progress {
            done: self.progress.done.min(self.progress.total),
            share: share.min(1.0),
            remaining: Duration::try_from_secs_f64(seconds_left).ok(),
            ..self.progress.clone()
        });
    }
}
