//! What a study would compute and how long that would take, known without weights.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use comfy_table::{CellAlignment, Table, presets};
use indicatif::HumanCount;
use serde_json::Value;

use super::Study;
use super::steps::Steps;
use crate::console::clock;
use crate::observer;
use crate::record::Shard;
use crate::spec::{Cell, Stop};

/// The answer to `--dry-run`.
pub struct Forecast {
    cells: Vec<(Cell, Work)>,
    states: usize,
    timed_states: usize,
    requests: usize,
    /// None for a GPU, whose time goes mostly on starting kernels and so does not follow from the
    /// arithmetic.
    machine: Option<String>,
    /// For an endpoint, whose tokens and speed are unknown.
    calls: Option<usize>,
    may_stop: bool,
    preparation_states: usize,
    repeat_seconds: Option<f64>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Work {
    tokens: usize,
    retimed_tokens: usize,
    seconds: f64,
}

impl Study {
    /// Checks every request as a run would, and times a small matrix product to turn their
    /// arithmetic into seconds.
    pub fn estimate(&self) -> Result<Forecast> {
        let mut cells: Vec<_> = self
            .cells
            .iter()
            .map(|cell| (cell.clone(), Work::default()))
            .collect();
        let stages = self.steps()?;
        let calls = || {
            stages
                .iter()
                .flat_map(Steps::iter)
                .map(|step| step.flops as usize)
                .sum()
        };
        let calls = (!self.spec.capabilities().has_model).then(calls);
        for steps in &stages {
            let Some(checkpoint) = self.subjects[&steps.stage.weights].checkpoint() else {
                continue;
            };
            checkpoint
                .memory_warning(steps.stage.precision, self.backend.device)
                .into_iter()
                .for_each(observer::warn);
            let speed = self.backend.flops_per_second(steps.stage.precision)?;
            for step in steps.iter() {
                let runs = if self.warms_up(step) && step.repeat == 0 {
                    2
                } else {
                    1
                };
                let work = &mut cells[step.cell().0].1;
                work.tokens += runs * step.tokens;
                work.retimed_tokens += runs * step.retimed_tokens;
                work.seconds += runs as f64 * step.flops / speed;
            }
        }
        let machine = format!(
            "{} ({}, threads: {})",
            self.backend.device, self.backend.kernels, self.backend.threads
        );
        Ok(Forecast {
            cells,
            states: Shard::share(self.shard, self.rows.len()),
            timed_states: Shard::share(self.shard, self.timed_states),
            requests: self.requests(),
            machine: (!self.backend.is_gpu()).then_some(machine),
            calls,
            preparation_states: self.reserve.rows().len(),
            may_stop: self.spec.stop == Stop::Settled && self.shard.is_none(),
            repeat_seconds: self.spec.repeats.seconds(),
        })
    }
}

impl fmt::Display for Forecast {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axes: Vec<_> = self.cells.iter().map(|(cell, _)| cell.axes()).collect();
        let varies = |axis: &str| {
            let mut values = axes
                .iter()
                .map(|cell| &cell[axis])
                .filter(|value| !value.is_null());
            values
                .next()
                .is_some_and(|first| values.any(|value| value != first))
        };
        let shown = axes[0].keys().map(String::as_str);
        let shown: Vec<&str> = shown
            .filter(|&axis| ["topology", "questions"].contains(&axis) || varies(axis))
            .collect();

        let time = |seconds| {
            self.machine
                .as_ref()
                .map_or_else(String::new, |_| time(seconds))
        };
        let mut table = Table::new();
        table
            .load_preset(presets::NOTHING)
            .set_header(shown.iter().chain(&["tokens", "re-timing", "time"]));
        for (cell, (_, work)) in axes.iter().zip(&self.cells) {
            let values = shown.iter().map(|&axis| match &cell[axis] {
                Value::Null => String::new(),
                Value::String(word) => crate::console::line(word),
                number => number.to_string(),
            });
            table.add_row(values.chain([
                count(work.tokens),
                count(work.retimed_tokens),
                time(work.seconds),
            ]));
        }
        table
            .column_iter_mut()
            .skip(shown.len())
            .for_each(|column| column.set_cell_alignment(CellAlignment::Right));

        let works = || self.cells.iter().map(|(_, work)| work);
        if self.calls.is_none() {
            writeln!(f, "{}\n", table.trim_fmt())?;
        }
        writeln!(f, "cells:          {}", self.cells.len())?;
        writeln!(
            f,
            "states:         {} ({} timed)",
            self.states, self.timed_states
        )?;
        if self.preparation_states > 0 {
            writeln!(
                f,
                "preparation:    {} more states. It is not counted below, and frozen counts as tree",
                self.preparation_states
            )?;
        }
        if self.may_stop {
            writeln!(
                f,
                "stop:           settled, so these figures are the most that it can take"
            )?;
        }
        if let Some(seconds) = self.repeat_seconds {
            writeln!(
                f,
                "repeats:        auto, which adds up to {} for each model",
                self::time(seconds)
            )?;
        }
        writeln!(f, "requests:       {}", count(self.requests))?;
        if let Some(calls) = self.calls {
            return writeln!(
                f,
                "calls:          up to {} to the server, and any retries",
                count(calls)
            );
        }
        writeln!(
            f,
            "tokens:         {}",
            count(works().map(|work| work.tokens).sum())
        )?;
        writeln!(
            f,
            "re-timing:      {} more tokens",
            count(works().map(|work| work.retimed_tokens).sum())
        )?;
        match &self.machine {
            Some(machine) => {
                writeln!(
                    f,
                    "estimated time: {} on {machine}",
                    time(works().map(|work| work.seconds).sum())
                )
            }
            None => writeln!(
                f,
                "estimated time: unknown on a GPU; time a few states with --set states=2"
            ),
        }
    }
}

fn count(number: usize) -> String {
    HumanCount(number as u64).to_string()
}

fn time(seconds: f64) -> String {
    clock(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}
