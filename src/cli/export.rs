//! `isolab export`: a spec's exact prompts and their targets, for training an adapter.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::ValueHint;

use super::calibrate::{axis_and_value, rate};
use crate::console;
use crate::experiment::{Exported, SplitSize, Study};
use crate::report::figure::count;
use crate::results::Teacher;
use crate::spec::{Override, Source};

#[derive(clap::Args)]
pub struct Args {
    /// The experiment's YAML file
    #[arg(value_hint = ValueHint::FilePath)]
    spec: PathBuf,
    /// The folder to write
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    out: PathBuf,
    /// Take the targets from this run's answers, for distilling [default: the expected answers]
    #[arg(long, value_name = "RUN", value_hint = ValueHint::DirPath)]
    teacher: Option<PathBuf>,
    /// Learn from the teacher's cell with this value, as in calibration=temperature. Can be
    /// repeated
    #[arg(long = "where", value_name = "AXIS=VALUE", value_parser = axis_and_value, requires = "teacher")]
    only: Vec<(String, String)>,
    /// The share of the states that is kept out of training
    #[arg(long, value_name = "SHARE", default_value_t = 0.2, value_parser = rate, allow_negative_numbers = true)]
    held_out: f64,
    /// Replace a key of the spec, such as `states=2000`. Paths start from the current folder
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<Override>,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let teacher = args
        .teacher
        .as_deref()
        .map(|run| Teacher::read(run, &args.only))
        .transpose()?;
    let study = Study::open(&Source::read(&args.spec, &args.set)?, None)?;
    let Exported {
        train,
        held_out,
        without_target,
    } = study.export(&args.out, teacher.as_ref(), args.held_out)?;
    if without_target > 0 {
        eprintln!(
            "warning: {} left out for want of a target",
            count(without_target, "question")
        );
    }
    let size = |side: SplitSize| {
        format!(
            "{} about {}",
            count(side.prompts, "prompt"),
            count(side.states, "state")
        )
    };
    let folder = args.out.display();
    console::print(&format!(
        "train:    {}\nheld out: {}\nexport:   {folder}",
        size(train),
        size(held_out)
    ))?;
    Ok(ExitCode::SUCCESS)
}
