//! `tasks.parquet` has a row per task, `summary.csv` one per tier, type and family, and
//! `calibration.csv` one per fit.

use std::path::Path;

use anyhow::Result;
use polars::prelude::{DataFrame, PolarsResult};

use super::{CalibratedTasks, GradedTask, Scorecard, Slice};
use crate::results::table::builder::TableBuilder;
use crate::results::table::files;

pub const CALIBRATION_FILE: &str = "calibration.csv";

pub fn write(graded: &Scorecard, folder: &Path) -> Result<()> {
    files::parquet(
        &folder.join("tasks.parquet"),
        graded.tasks.iter().map(TaskRow::new),
        tasks,
    )?;
    if !graded.fits.is_empty() {
        files::csv(&folder.join(CALIBRATION_FILE), graded.fits.iter(), fits)?;
    }
    files::csv(&folder.join("summary.csv"), graded.slices.iter(), slices)
}

struct TaskRow<'a> {
    row: &'a GradedTask<'a>,
    probabilities: Option<Vec<f64>>,
}

impl<'a> TaskRow<'a> {
    fn new(row: &'a GradedTask<'a>) -> Self {
        Self {
            row,
            probabilities: row.probabilities(),
        }
    }
}

fn tasks(rows: &[TaskRow]) -> PolarsResult<DataFrame> {
    let mut table = TableBuilder::new(rows);
    table.text("task_id", |task| Some(&task.row.state.id));
    table.text("tier", |task| Some(task.row.task.tier.name()));
    table.text("family", |task| Some(&task.row.task.family));
    table.text("type", |task| Some(task.row.question.kind.name()));
    table.text("group", |task| task.row.state.group.as_ref());
    table.texts("options", |task| &task.row.question.options);
    table.numbers("probabilities", |task| task.probabilities.as_deref());
    table.numbers("log_scores", |task| task.row.log_scores);
    table.text("predicted", |task| task.row.predicted());
    table.text("expected", |task| task.row.expected());
    table.flag("correct", |task| task.row.correct());
    table.number("label_mass", |task| task.row.label_mass);
    table.count("tokens", |task| {
        Some(task.row.attempt?.usage["input_tokens"].as_u64()? as usize)
    });
    table.number("latency_ms", |task| {
        Some(1e3 * task.row.attempt?.latency_s?)
    });
    table.text("error", |task| task.row.fault());
    table.finish()
}

fn slices(rows: &[&Slice]) -> PolarsResult<DataFrame> {
    let mut table = TableBuilder::new(rows);
    table.text("by", |slice| Some(slice.by));
    table.text("name", |slice| Some(&slice.name));
    table.count("tasks", |slice| Some(slice.figures.n_planned));
    table.count("scorable", |slice| Some(slice.figures.n_scorable));
    table.count("valid", |slice| Some(slice.figures.n_valid));
    table.count("correct", |slice| Some(slice.figures.n_correct));
    table.estimate("accuracy", |slice| slice.accuracy);
    table.number("chance", |slice| slice.chance);
    table.number("ece", |slice| Some(slice.figures.ece.as_ref()?.ece));
    table.number("brier", |slice| slice.figures.brier_mean);
    table.number("ordinal_mae", |slice| slice.figures.ordinal_mae);
    table.number("label_mass", |slice| slice.label_mass);
    table.count("timed", |slice| Some(slice.figures.latency.n));
    table.number("latency_ms_p50", |slice| {
        Some(1e3 * slice.figures.latency.p50_s?)
    });
    table.number("latency_ms_p95", |slice| {
        Some(1e3 * slice.figures.latency.p95_s?)
    });
    table.finish()
}

fn fits(rows: &[&CalibratedTasks]) -> PolarsResult<DataFrame> {
    let mut table = TableBuilder::new(rows);
    table.text("calibration", |fit| Some(fit.calibration.name()));
    table.text("source", |fit| fit.source.as_ref());
    table.count("tasks", |fit| Some(fit.scores.as_ref().ok()?.tasks));
    table.number("accuracy", |fit| Some(fit.scores.as_ref().ok()?.accuracy));
    table.number("ece", |fit| Some(fit.scores.as_ref().ok()?.ece));
    table.number("ece_floor", |fit| Some(fit.scores.as_ref().ok()?.ece_floor));
    table.number("nll", |fit| Some(fit.scores.as_ref().ok()?.nll));
    table.number("brier", |fit| Some(fit.scores.as_ref().ok()?.brier));
    table.text("error", |fit| fit.scores.as_ref().err());
    table.finish()
}
