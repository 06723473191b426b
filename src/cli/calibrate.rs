//! `isolab calibrate`: a run's best remedy, saved as a profile.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::ValueHint;

use crate::ask::one_of;
use crate::calibration::Calibration;
use crate::decider::Profile;
use crate::results::profile::{CalibrateOptions, Calibrated};
use crate::whole::write_whole;
use crate::{console, report};

#[derive(clap::Args)]
pub struct Args {
    /// A run on labelled data. Saving what was prepared for frozen or recheck needs no labels
    #[arg(value_hint = ValueHint::DirPath)]
    run: PathBuf,
    /// The profile to write
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    out: PathBuf,
    /// Choose only among the cells with this value, as in debias=rotations. Can be repeated
    #[arg(long = "where", value_name = "AXIS=VALUE", value_parser = axis_and_value)]
    only: Vec<(String, String)>,
    /// Fit this, whether or not it was swept [default: the best that was swept, or else the better
    /// of temperature and platt]
    #[arg(long, value_parser = one_of(Calibration::ALL, Calibration::name))]
    calibration: Option<Calibration>,
    /// The error rate to hold among the answers that are acted on [default: the run's]
    #[arg(long, value_name = "RATE", value_parser = rate, allow_negative_numbers = true)]
    target_error: Option<f64>,
    /// For yes/no questions: act on a No only so far that at most this share of the true Yes
    /// answers is lost
    #[arg(long, value_name = "RATE", value_parser = rate, allow_negative_numbers = true)]
    target_misses: Option<f64>,
    /// Act on a Yes, or on a choice or a score, only so far that at least this share of those is
    /// right
    #[arg(long, value_name = "RATE", value_parser = rate, allow_negative_numbers = true)]
    target_precision: Option<f64>,
}

pub fn axis_and_value(text: &str) -> Result<(String, String)> {
    let (axis, value) = text
        .split_once('=')
        .context("give an axis and its value, as in debias=rotations")?;
    Ok((axis.trim().into(), value.trim().into()))
}

pub fn rate(text: &str) -> Result<f64> {
    text.parse()
        .ok()
        .filter(|&rate| rate > 0.0 && rate < 1.0)
        .context("give a rate between 0 and 1, such as 0.05")
}

pub fn main(
    Args {
        run,
        out,
        only,
        calibration,
        target_error,
        target_misses,
        target_precision,
    }: Args,
) -> Result<ExitCode> {
    let is_free = !out.exists() || Profile::read(&out).is_ok();
    ensure!(
        is_free,
        "{} is there and is no profile; give --out the name of a new file",
        out.display()
    );
    let folder = out.parent().unwrap_or(Path::new(""));
    let options = CalibrateOptions {
        only,
        calibration,
        target_error,
        target_misses,
        target_precision,
    };
    let calibrated = Calibrated::of(&run, &options, folder)?;
    write_whole(&out, |file| {
        Ok(writeln!(
            file,
            "{}",
            serde_json::to_string_pretty(&calibrated.profile)?
        )?)
    })?;
    console::print(&report::profile::summary(&calibrated, &out))?;
    Ok(ExitCode::SUCCESS)
}
