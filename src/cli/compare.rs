//! `isolab compare`: the paired differences of two runs.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::ValueHint;

use crate::console;
use crate::gate::Budgets;
use crate::results::{Comparison, Run};

#[derive(clap::Args)]
pub struct Args {
    /// The run to compare with
    #[arg(value_hint = ValueHint::DirPath)]
    baseline: PathBuf,
    /// The run to judge
    #[arg(value_hint = ValueHint::DirPath)]
    candidate: PathBuf,
    /// Write the report and its tables to DIR, not to reports/BASELINE-vs-CANDIDATE
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    out: Option<PathBuf>,
    /// Pair a reworded question with the one that has its id and its options
    #[arg(long)]
    by_id: bool,
    #[command(flatten)]
    budgets: Budgets,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let (baseline, candidate) = (Run::read(&args.baseline)?, Run::read(&args.candidate)?);
    let comparison = Comparison::new(&baseline, &candidate, args.by_id);
    if comparison.differences.is_empty() {
        let why = comparison
            .unpaired
            .first()
            .map_or("both are empty", |unpaired| unpaired.reason);
        bail!(
            "the runs have no decision in common ({why}); run them on the same dataset, seed and \
             sweep"
        );
    }
    let folder = match args.out {
        Some(out) => out,
        None => Path::new("reports").join(format!(
            "{}-vs-{}",
            name(&args.baseline)?,
            name(&args.candidate)?
        )),
    };
    let gate = args.budgets.between_runs(&candidate.manifest.gate);
    let summary = crate::report::comparison::publish(&comparison, &gate, &folder)?;
    console::print(&format!(
        "{summary}\n\nreport: {}",
        folder.join("index.html").display()
    ))?;
    Ok(ExitCode::SUCCESS)
}

/// The folder's name, since two runs of one spec share the spec's.
fn name(run: &Path) -> Result<String> {
    Ok(run
        .canonicalize()?
        .file_name()
        .unwrap_or_default()
        .display()
        .to_string())
}
