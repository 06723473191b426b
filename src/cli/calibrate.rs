//! `isolab calibrate`: a run's best remedy, saved as a profile.

use std::collections::HashSet;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::ValueHint;

use super::model::one_of;
use crate::calibration::{Calibration, units_to_guarantee};
use crate::console;
use crate::decider::Profile;
use crate::metrics::ALPHA;
use crate::report::document::{Block, Table};
use crate::report::figure::{count, or_missing, percent};
use crate::report::format::terminal;
use crate::results::CellNames;
use crate::results::profile::{CalibrateOptions, Calibrated, Trial};
use crate::spec::{Axis, Cell, Temperature};
use crate::whole::write_whole;

#[derive(clap::Args)]
pub struct Args {
    /// A run on labelled data
    #[arg(value_hint = ValueHint::DirPath)]
    run: PathBuf,
    /// The profile to write
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    out: PathBuf,
    /// Choose only among the cells with this value, as in debias=rotations. Can be repeated
    #[arg(long = "where", value_name = "AXIS=VALUE", value_parser = axis_and_value)]
    only: Vec<(String, String)>,
    /// Fit this, whether or not it was swept [default: the best that was swept, or else temperature]
    #[arg(long, value_parser = one_of(Calibration::ALL, Calibration::name))]
    calibration: Option<Calibration>,
    /// The error rate to hold among the answers that are acted on [default: the run's]
    #[arg(long, value_name = "RATE", value_parser = rate, allow_negative_numbers = true)]
    target_error: Option<f64>,
}

fn axis_and_value(text: &str) -> Result<(String, String)> {
    let (axis, value) = text.split_once('=').context("give an axis and its value, as in debias=rotations")?;
    Ok((axis.trim().into(), value.trim().into()))
}

fn rate(text: &str) -> Result<f64> {
    text.parse().ok().filter(|&rate| rate > 0.0 && rate < 1.0).context("give a rate between 0 and 1, such as 0.05")
}

pub fn main(Args { run, out, only, calibration, target_error }: Args) -> Result<ExitCode> {
    let is_free = !out.exists() || Profile::read(&out).is_ok();
    ensure!(is_free, "{} is there and is no profile; give --out the name of a new file", out.display());
    let calibrated = Calibrated::of(&run, &CalibrateOptions { only, calibration, target_error })?;
    fs::create_dir_all(out.parent().unwrap_or(&out)).with_context(|| format!("cannot write {}", out.display()))?;
    write_whole(&out, |file| Ok(writeln!(file, "{}", serde_json::to_string_pretty(&calibrated.profile)?)?))?;

    let Calibrated { trials, refused, profile, .. } = &calibrated;
    let units = trials[0].judged.iter().map(|answer| answer.unit).collect::<HashSet<_>>().len();
    let (labels, topology) =
        (count(profile.fitted_on.labels, "labelled decision"), profile.fitted_on.prompting.topology);
    let mut blocks = vec![Block::Text(format!("Out of fold, on {labels} under {topology}:")), table(trials)];
    blocks.extend(refused.iter().map(|(cell, why)| Block::Warning(format!("{} is left out: {why}", remedy(cell)))));
    blocks.push(Block::Text(acting(&calibrated, units)));
    let stop = profile.layer.map(|layer| format!("; the model stops at layer {layer}")).unwrap_or_default();
    let headline = format!("profile: {} ({}{stop})", out.display(), remedy(&trials[0].cell));
    console::print(&terminal::render(&blocks, &headline))?;
    Ok(ExitCode::SUCCESS)
}

fn remedy(cell: &Cell) -> String {
    match CellNames::remedy(cell, &[]) {
        remedy if cell.temperature == Temperature::ONE => remedy,
        remedy => format!("{remedy}, {} {}", Axis::Temperature.name(), cell.temperature),
    }
}

fn table(trials: &[Trial]) -> Block {
    let mut table = Table::new("", &["Remedy"], &["Accuracy", "NLL", "Brier", "ECE"]);
    for trial in trials {
        let scores = [Some(trial.nll), Some(trial.brier), trial.ece()]
            .map(|score| or_missing(score, |score| format!("{score:.3}")));
        table.push(None, [remedy(&trial.cell), percent(trial.accuracy())].into_iter().chain(scores));
    }
    Block::Table(table)
}

fn acting(Calibrated { profile, threshold, .. }: &Calibrated, units: usize) -> String {
    let target = profile.escalation.target_error;
    let promise = format!("an error of at most {} with {} confidence", percent(target), percent(1.0 - ALPHA));
    match threshold {
        Some(point) => format!(
            "Act at a top probability of {:.4} or more, for {promise}. That covered {} of the answers, and {} of \
             those were wrong.",
            point.threshold,
            percent(point.coverage),
            percent(point.risk)
        ),
        None => {
            let why = match units_to_guarantee(target) {
                needed if units < needed => {
                    format!("Even flawless answers need {needed} states, and the run has {units}")
                }
                _ => format!("The surest answers on these {units} states are too few, or wrong too often"),
            };
            format!(
                "No threshold can promise {promise}, so every answer will be escalated. {why}; add states, or raise \
                 --target-error."
            )
        }
    }
}
