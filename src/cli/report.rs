//! `isolab report`: rebuilds a run's tables and report from its journal.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::ValueHint;

use crate::console;

#[derive(clap::Args)]
pub struct Args {
    /// A folder that `isolab run`, `isolab merge` or `isolab jevbench` wrote
    #[arg(value_hint = ValueHint::DirPath)]
    run: PathBuf,
    /// Write the report to DIR, not where `isolab run` put it. The tables go to the run's folder
    /// either way
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    out: Option<PathBuf>,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let folder = args.out.unwrap_or_else(|| beside(&args.run));
    let summary = crate::report::publish(&args.run, &folder)?;
    console::print(&format!(
        "{summary}\n\nreport: {}",
        folder.join("index.html").display()
    ))?;
    Ok(ExitCode::SUCCESS)
}

/// `reports/NAME` for `results/NAME`, and likewise under `published`. Any other run holds its own
/// report.
fn beside(run: &Path) -> PathBuf {
    let own = run.join("report");
    let is_root =
        |folder: &&Path| folder.ends_with("results") || folder.ends_with("results/published");
    let mirrored = run.parent().filter(is_root).and_then(|parent| {
        let results = parent
            .ancestors()
            .find(|folder| folder.ends_with("results"))?;
        Some(
            results
                .with_file_name("reports")
                .join(run.strip_prefix(results).ok()?),
        )
    });
    mirrored.filter(|_| !own.is_dir()).unwrap_or(own)
}
