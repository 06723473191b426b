//! `isolab check`: holds a run to its gate, and turns the verdict into an exit code.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::ValueHint;

use crate::console;
use crate::experiment::Study;
use crate::gate::{Budgets, Check, GateVerdict};
use crate::record::Manifest;
use crate::report;
use crate::report::check::{VerdictFormat, render};
use crate::results::{Comparison, Run};
use crate::run;
use crate::spec::{Gate, Source, Spec};

#[derive(clap::Args)]
pub struct Args {
    /// A run's folder, or a spec to run or resume first
    #[arg(value_name = "RUN|SPEC", value_hint = ValueHint::AnyPath)]
    target: PathBuf,
    /// How to print the verdict
    #[arg(long, value_enum, default_value_t)]
    format: VerdictFormat,
    /// Judge each cell against the same cell of this earlier run, not against `independent`
    #[arg(long, value_name = "RUN", value_hint = ValueHint::DirPath)]
    against: Option<PathBuf>,
    /// Pair a reworded question with the one that has its id and its options
    #[arg(long, requires = "against")]
    by_id: bool,
    #[command(flatten)]
    budgets: Budgets,
    #[command(flatten, next_help_heading = "With a spec")]
    options: super::run::Options,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let baseline = args.against.as_deref().map(Run::read).transpose()?;
    if let Some(why) = baseline
        .as_ref()
        .and_then(Run::early_stop)
        .filter(|_| !args.target.is_dir())
    {
        bail!("{why}");
    }
    let run = measured(&args)?;
    let gate = gate(&args, &run.manifest.gate)?;
    let conclude = |check: Check| {
        let text = render(&check, &run.manifest, args.format)?;
        if matches!(args.format, VerdictFormat::Json) {
            console::print_json(&text)?
        } else {
            console::print(&text)?
        }
        Ok(ExitCode::from(match check.verdict() {
            GateVerdict::Pass => 0,
            GateVerdict::Fail => 1,
            GateVerdict::Inconclusive => 3,
        }))
    };
    match &baseline {
        Some(baseline) => {
            let comparison = Comparison::new(baseline, &run, args.by_id);
            report::comparison::warnings(&comparison)
                .iter()
                .for_each(|warning| eprintln!("warning: {warning}"));
            conclude(Check::of_comparison(&gate, &comparison))
        }
        None => conclude(Check::of_run(&gate, &run, &run.summaries())),
    }
}

/// The budgets to judge, given the spec's. There must be some.
fn gate(args: &Args, of_spec: &Gate) -> Result<Gate> {
    let gate = if args.against.is_some() {
        args.budgets.between_runs(of_spec)
    } else {
        args.budgets.or(of_spec)
    };
    ensure!(
        !gate.is_empty(),
        "{} has no budget to check; add one to the spec, such as `gate: {{tree: {{max_drift: \
         0}}}}`, or pass --budget tree.max_drift=0",
        args.target.display()
    );
    Ok(gate)
}

/// The run, once a spec has been run and reported. Its folder is held until it has been read.
fn measured(args: &Args) -> Result<Run> {
    let options = args.options.for_library();
    if args.target.is_dir() {
        let is_plain = options.out.is_none() && options.set.is_empty();
        ensure!(
            is_plain,
            "--out, --set and --profile apply to a spec, and {} is a run; use --budget",
            args.target.display()
        );
        return Run::read(&args.target);
    }
    let is_yaml = args
        .target
        .extension()
        .is_some_and(|extension| extension == "yaml" || extension == "yml");
    if !is_yaml && args.target.is_file() && args.target.parent().is_some_and(Manifest::exists) {
        bail!(
            "{} is a file of a run; name the folder that holds it",
            args.target.display()
        );
    }
    let source = Source::read(&args.target, &options.overrides()?)?;
    // Before a download, and hours of measuring.
    let gate = gate(args, &Spec::new(&source)?.gate)?;
    let mut study = Study::open(&source, None)?;
    run::warn_of_budgets(&study, &gate, args.against.is_none());
    match args.against {
        // What is settled against `independent` is not settled against a baseline.
        Some(_) => study.never_stop(),
        None => study.also_settle(gate),
    }
    let (folders, _hold) = run::measure(&study, &args.target, &options)?;
    report::publish(&folders.run, &folders.report)?;
    eprintln!("report: {}", folders.report.join("index.html").display());
    Run::read(&folders.run)
}
