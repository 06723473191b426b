//! `isolab run`: runs a spec or resumes it, and publishes its tables and report.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::ValueHint;
use serde_json::json;

use crate::record::Shard;
use crate::spec::{Override, Source};
use crate::{Finished, RunOptions, console};

#[derive(clap::Args)]
pub struct Args {
    /// The experiment's YAML file
    #[arg(value_hint = ValueHint::FilePath)]
    spec: PathBuf,
    #[command(flatten)]
    options: Options,
    /// Check everything, print the cells, tokens and an estimated time, and load no weights
    #[arg(long)]
    dry_run: bool,
    /// Measure only part I of N, from 1, for `isolab merge` to join. The default folders end in
    /// -shard-I-of-N
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
}

/// The flags of every command that runs a spec.
#[derive(clap::Args)]
pub struct Options {
    /// Write the run to DIR and its report to DIR/report, not to results/NAME and reports/NAME
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub out: Option<PathBuf>,
    /// Replace a key of the spec, such as `states=20` or `sweep.questions=[1,8]`. Paths start from
    /// the current folder
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<Override>,
    /// Apply this file from `isolab calibrate` to every answer, as the spec's `profile` does
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub profile: Option<String>,
}

impl Options {
    pub fn for_library(&self) -> RunOptions {
        let profile = self
            .profile
            .as_ref()
            .map(|file| format!("profile={}", json!(file)));
        let set = self
            .set
            .iter()
            .map(Override::to_string)
            .chain(profile)
            .collect();
        RunOptions {
            out: self.out.clone(),
            set,
            ..RunOptions::default()
        }
    }
}

pub fn main(args: Args) -> Result<ExitCode> {
    let options = RunOptions {
        shard: args.shard,
        ..args.options.for_library()
    };
    if args.dry_run {
        let source = Source::read(&args.spec, &options.overrides()?)?;
        let study = crate::run::open(&source, &options)?;
        console::print(study.estimate()?.to_string().trim_end())?;
        return Ok(ExitCode::SUCCESS);
    }
    print(&crate::run(&args.spec, &options)?)
}

pub fn print(
    Finished {
        folder,
        report,
        summary,
    }: &Finished,
) -> Result<ExitCode> {
    console::print(&format!(
        "{summary}\n\ntables: {}\nreport: {}",
        folder.display(),
        report.display()
    ))?;
    Ok(ExitCode::SUCCESS)
}
