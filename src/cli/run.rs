//! `isolab run`: runs a spec or resumes it, and publishes its tables and report.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::ValueHint;
use serde_json::json;

use crate::console;
use crate::experiment::{OtherRun, Study};
use crate::gate::coverage;
use crate::record::{Hold, Shard};
use crate::report;
use crate::spec::{Gate, Override, Source};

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
    /// Measure only part I of N, from 1, for `isolab merge` to join. The default folders end in -shard-I-of-N
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
}

/// The flags of every command that runs a spec.
#[derive(clap::Args)]
pub struct Options {
    /// Write the run to DIR and its report to DIR/report, not to results/NAME and reports/NAME
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub out: Option<PathBuf>,
    /// Replace a key of the spec, such as `states=20` or `sweep.questions=[1,8]`. Paths start from the current folder
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<Override>,
    /// Apply this file from `isolab calibrate` to every answer, as the spec's `profile` does
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub profile: Option<String>,
}

impl Options {
    /// What the flags replace in the spec.
    pub fn overrides(&self) -> Result<Vec<Override>> {
        let profile = self.profile.as_ref().map(|file| format!("profile={}", json!(file)).parse());
        Ok(self.set.iter().cloned().chain(profile.transpose().map_err(anyhow::Error::msg)?).collect())
    }
}

/// Where a run and its report go.
pub struct Folders {
    pub run: PathBuf,
    pub report: PathBuf,
}

impl Folders {
    /// For a folder that the user named.
    pub fn under(out: &Path) -> Self {
        Self { run: out.to_owned(), report: out.join("report") }
    }

    /// Writes the tables and the report, and prints the summary.
    pub fn publish(&self) -> Result<ExitCode> {
        let (summary, page) = (report::publish(&self.run, &self.report)?, self.report.join("index.html"));
        console::print(&format!("{summary}\n\ntables: {}\nreport: {}", self.run.display(), page.display()))?;
        Ok(ExitCode::SUCCESS)
    }
}

pub fn main(args: Args) -> Result<ExitCode> {
    let study = Study::open(&Source::read(&args.spec, &args.options.overrides()?)?, args.shard)?;
    warn_of_budgets(&study, study.gate(), true);
    if args.dry_run {
        console::print(study.estimate()?.to_string().trim_end())?;
        return Ok(ExitCode::SUCCESS);
    }
    let (folders, _hold) = measure(&study, &args.spec, &args.options)?;
    folders.publish()
}

/// Says which budgets the study cannot settle, before any time is spent on it.
pub fn warn_of_budgets(study: &Study, gate: &Gate, needs_reference: bool) {
    let unreferenced = if needs_reference { coverage::unreferenced(gate, study.cells()) } else { Vec::new() };
    for warning in coverage::idle(gate, study.cells()).into_iter().chain(unreferenced) {
        eprintln!("warning: {warning}");
    }
}

/// Runs or resumes the study of `spec` until its journal is whole. It writes no tables, no report and no stdout.
pub fn measure(study: &Study, spec: &Path, options: &Options) -> Result<(Folders, Hold)> {
    let (folders, other) = match &options.out {
        Some(out) => (Folders::under(out), OtherRun::Refuse),
        None => {
            let under = |root| Path::new(root).join(study.name()).components().collect();
            (Folders { run: under("results"), report: under("reports") }, OtherRun::SetAside)
        }
    };
    let mut words = vec!["isolab".to_owned(), "run".to_owned(), spec.display().to_string()];
    words.extend(options.overrides()?.iter().flat_map(|set| ["--set".to_owned(), set.to_string()]));
    let hold = study.run(&folders.run, other, shlex::try_join(words.iter().map(String::as_str))?)?;
    Ok((folders, hold))
}
