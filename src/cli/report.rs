//! `isolab report`: rebuilds a run's tables and report from its journal.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::ValueHint;

use crate::console;
use crate::report::index;

#[derive(clap::Args)]
pub struct Args {
    /// A folder that `isolab run`, `isolab merge` or `isolab jevbench` wrote. A folder of such folders gets each one's report, and an index of them
    #[arg(value_hint = ValueHint::DirPath)]
    run: PathBuf,
    /// Write the report to DIR, not where `isolab run` put it. The tables go to the run's folder
    /// either way
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    out: Option<PathBuf>,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let runs = index::runs_in(&args.run);
    if !runs.is_empty() {
        return report_all(runs, &args);
    }
    let folder = args.out.unwrap_or_else(|| beside(&args.run));
    let summary = crate::report::publish(&args.run, &folder)?;
    console::print(&format!(
        "{summary}\n\nreport: {}",
        folder.join("index.html").display()
    ))?;
    Ok(ExitCode::SUCCESS)
}

fn report_all(runs: Vec<PathBuf>, args: &Args) -> Result<ExitCode> {
    let report_of = |run: &Path| match &args.out {
        Some(out) => out.join(run.file_name().unwrap_or_default()),
        None => beside(run),
    };
    let folder = args.out.clone().or_else(|| mirror(&args.run));
    let folder = folder.unwrap_or_else(|| args.run.clone());
    let runs = Vec::from_iter(runs.iter().map(|run| (run.clone(), report_of(run))));
    let index = index::publish(&runs, &folder)?;
    console::print(&format!(
        "{}\n\nindex: {}",
        index.summary,
        folder.join("index.html").display()
    ))?;
    ensure!(
        index.failures == 0,
        "{} of the runs could not be reported",
        index.failures
    );
    Ok(ExitCode::SUCCESS)
}

/// `reports` for `results`, and likewise for `published` under it.
fn mirror(folder: &Path) -> Option<PathBuf> {
    match folder.parent() {
        _ if folder.ends_with("results") => Some(folder.with_file_name("reports")),
        Some(results) if folder.ends_with("results/published") => {
            Some(mirror(results)?.join("published"))
        }
        _ => None,
    }
}

/// `reports/NAME` for `results/NAME`, and likewise under `published`. Any other run holds its own
/// report.
fn beside(run: &Path) -> PathBuf {
    let own = run.join("report");
    let mirrored = run.parent().and_then(mirror).zip(run.file_name());
    let mirrored = mirrored.map(|(reports, name)| reports.join(name));
    mirrored.filter(|_| !own.is_dir()).unwrap_or(own)
}
