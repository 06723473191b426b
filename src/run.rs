//! `isolab run` as a library call.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use crate::experiment::{OtherRun, Study};
use crate::gate::coverage;
use crate::record::{Hold, Shard};
use crate::spec::{Gate, Override, Source};
use crate::{Cancel, Error, Observer, observe, observer, report};

/// What the flags of `isolab run` say, and a way to follow and to stop the run.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct RunOptions {
    /// The run's folder, with its report in `report` inside. By default they are `results/NAME` and
    /// `reports/NAME`.
    pub out: Option<PathBuf>,
    /// Replacements for keys of the spec, such as `states=20`.
    pub set: Vec<String>,
    /// The one part of the study to measure.
    pub shard: Option<Shard>,
    /// Hears of warnings and progress. Nothing is printed, with or without one.
    pub observer: Option<Arc<dyn Observer>>,
    /// Keep a clone to stop the run.
    pub cancel: Cancel,
}

/// Where a finished run has left its results.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Finished {
    /// The run's folder, which holds its tables.
    pub folder: PathBuf,
    /// The report's page.
    pub report: PathBuf,
    /// What `isolab run` prints.
    pub summary: String,
}

/// Runs the spec in the file `spec`, or resumes or extends its run, and writes the tables and the
/// report.
///
/// ```no_run
/// let mut options = isolab::RunOptions::default();
/// options.set.push("states=20".to_owned());
/// let finished = isolab::run("experiments/quickstart.yaml", &options)?;
/// println!("{}", finished.summary);
/// # Ok::<(), isolab::Error>(())
/// ```
pub fn run(spec: impl AsRef<Path>, options: &RunOptions) -> crate::Result<Finished> {
    let path = spec.as_ref();
    run_source(options, |overrides| Source::read(path, overrides))
}

/// The same for a spec that is no file. Its paths start from the current folder.
pub fn run_json(spec: &Value, options: &RunOptions) -> crate::Result<Finished> {
    run_source(options, |overrides| Source::of_json(spec, overrides))
}

fn run_source(
    options: &RunOptions,
    read: impl FnOnce(&[Override]) -> anyhow::Result<Source>,
) -> crate::Result<Finished> {
    let steps = || {
        let source = read(&options.overrides()?)?;
        let study = open(&source, options)?;
        let (folders, _hold) = measure(&study, source.path(), options)?;
        folders.publish()
    };
    let work = || options.cancel.watch(|| steps().map_err(Error::of_command));
    match &options.observer {
        Some(observer) => observe(observer.clone(), work),
        None => work(),
    }
}

impl RunOptions {
    pub(crate) fn overrides(&self) -> anyhow::Result<Vec<Override>> {
        self.set
            .iter()
            .map(|set| {
                set.parse()
                    .map_err(|why| anyhow::anyhow!("--set {set}: {why}"))
            })
            .collect()
    }
}

/// Where a run and its report go.
pub(crate) struct Folders {
    pub run: PathBuf,
    pub report: PathBuf,
    pub other_run: OtherRun,
}

impl Folders {
    /// Under the folder that the user named, or else under `results` and `reports` by the run's
    /// `name`.
    pub fn new(out: Option<&Path>, name: &str) -> Self {
        let under = |root| Path::new(root).join(name).components().collect();
        match out {
            Some(out) => Self {
                run: out.to_owned(),
                report: out.join("report"),
                other_run: OtherRun::Refuse,
            },
            None => Self {
                run: under("results"),
                report: under("reports"),
                other_run: OtherRun::SetAside,
            },
        }
    }

    /// Writes the tables and the report.
    pub fn publish(&self) -> anyhow::Result<Finished> {
        let summary = report::publish(&self.run, &self.report)?;
        Ok(Finished {
            folder: self.run.clone(),
            report: self.report.join("index.html"),
            summary,
        })
    }
}

/// Reads the spec's data, and finds its models.
pub(crate) fn open(source: &Source, options: &RunOptions) -> anyhow::Result<Study> {
    let study = Study::open(source, options.shard)?;
    warn_of_budgets(&study, study.gate(), true);
    Ok(study)
}

/// Says which budgets the study cannot settle, before any time is spent on it.
pub(crate) fn warn_of_budgets(study: &Study, gate: &Gate, needs_reference: bool) {
    let unreferenced = if needs_reference {
        coverage::unreferenced(gate, study.cells(), study.baseline())
    } else {
        Vec::new()
    };
    coverage::idle(gate, study.cells())
        .into_iter()
        .chain(unreferenced)
        .for_each(observer::warn);
}

/// Runs or resumes the study of `spec` until its journal is whole. It writes no tables and no
/// report.
pub(crate) fn measure(
    study: &Study,
    spec: &Path,
    options: &RunOptions,
) -> anyhow::Result<(Folders, Hold)> {
    let folders = Folders::new(options.out.as_deref(), &study.name());
    let mut words = vec![
        "isolab".to_owned(),
        "run".to_owned(),
        spec.display().to_string(),
    ];
    words.extend(
        options
            .set
            .iter()
            .flat_map(|set| ["--set".to_owned(), set.clone()]),
    );
    let command = shlex::try_join(words.iter().map(String::as_str))?;
    let hold = study.run(&folders.run, folders.other_run, command)?;
    Ok((folders, hold))
}
