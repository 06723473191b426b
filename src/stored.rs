//! `isolab report` and `isolab check` on a stored run, as library calls.

use std::path::Path;

use anyhow::ensure;

use crate::gate::{Budgets, Check};
use crate::report::check::{VerdictFormat, render};
use crate::results::Run;
use crate::{Error, Finished, Result};

/// Writes the tables and the report of the run in `folder` into the folder `out`. It needs no model,
/// and leaves `folder` as it is.
pub fn report(folder: impl AsRef<Path>, out: impl AsRef<Path>) -> Result<Finished> {
    let out = out.as_ref();
    let summary = crate::report::publish_apart(folder.as_ref(), out).map_err(Error::of_command)?;
    Ok(Finished {
        folder: out.to_owned(),
        report: out.join("index.html"),
        summary,
    })
}

/// A gate's verdict, in two of the forms that `isolab check` prints.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Checked {
    /// For people.
    pub text: String,
    /// As under `--format json`.
    pub json: String,
}

/// Holds the run in `folder` to `budgets`, such as `tree.max_drift=0`, or to its spec's gate if there
/// are none.
pub fn check(folder: impl AsRef<Path>, budgets: &[String]) -> Result<Checked> {
    judge(folder.as_ref(), budgets).map_err(Error::of_command)
}

fn judge(folder: &Path, budgets: &[String]) -> anyhow::Result<Checked> {
    let budgets = Budgets::parse(budgets)?;
    let run = Run::read(folder)?;
    let gate = budgets.or(&run.manifest.gate);
    ensure!(
        !gate.is_empty(),
        "{} has no budget to check; give one, such as tree.max_drift=0",
        folder.display()
    );
    let summaries = run.summaries();
    let check = Check::of_run(&gate, &run, &summaries);
    Ok(Checked {
        text: render(&check, &run.manifest, VerdictFormat::Terminal)?,
        json: render(&check, &run.manifest, VerdictFormat::Json)?,
    })
}
