//! Makes a profile of a run: tries each of its remedies out of fold, and refits the best on every state.

use std::collections::{BTreeMap, HashSet};
use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::fitted::Training;
use crate::calibration::{Example, Fit, Judged, OperatingPoint, out_of_fold, threshold_among};
use crate::decider::{EscalationPolicy, FittedOn, Profile, Prompting};
use crate::error::unknown;
use crate::metrics::{Mean, Reliability, brier, nll};
use crate::prompt::Wording;
use crate::record::CellId;
use crate::spec::{Arm, Axis, Calibration, Cell, Distractors, Order, Probe, Role, StateTokens};

/// What the user has settled.
pub struct CalibrateOptions {
    /// Axes and their values, as the tables write them.
    pub only: Vec<(String, String)>,
    pub calibration: Option<Calibration>,
    pub target_error: Option<f64>,
}

/// One remedy's answers, each from a fit to the other folds.
pub struct Trial {
    pub cell: Cell,
    pub nll: f64,
    pub brier: f64,
    pub judged: Vec<Judged>,
    /// The swept cell whose scores it reads.
    source: CellId,
}

/// A profile, and the evidence for it.
pub struct Calibrated {
    pub profile: Profile,
    /// The chosen one comes first.
    pub trials: Vec<Trial>,
    /// Each remedy that could not be fitted, and why.
    pub refused: Vec<(Cell, anyhow::Error)>,
    pub threshold: Option<OperatingPoint>,
}

impl Trial {
    fn new(training: &Training, source: CellId, cell: &Cell) -> Result<Self> {
        let (manifest, examples) = (&training.run.manifest, training.examples(source)?);
        let answers = out_of_fold(&examples, cell.method(), manifest.folds, manifest.seed)?;
        let pairs = || examples.iter().zip(&answers);
        let mean = |score: fn(_, _) -> f64| {
            let scores = pairs().filter_map(|(example, answer)| Some(score(answer, example.expected?)));
            scores.collect::<Mean>().value().context("the run has no labelled decision; add `expected` to its rows")
        };
        let judged = pairs().filter_map(|(example, answer)| example.judge(answer)).collect();
        Ok(Self { cell: cell.clone(), nll: mean(nll)?, brier: mean(brier)?, judged, source })
    }

    pub fn accuracy(&self) -> f64 {
        self.judged.iter().filter(|answer| answer.right).count() as f64 / self.judged.len() as f64
    }

    pub fn ece(&self) -> Option<f64> {
        let mut reliability = Reliability::default();
        self.judged.iter().for_each(|answer| reliability.push(answer.confidence, answer.right));
        reliability.ece()
    }
}

impl Calibrated {
    /// Chooses by the log-likelihood, which a constant guess cannot win as it can the ECE.
    pub fn of(folder: &Path, options: &CalibrateOptions) -> Result<Self> {
        let training = Training::read(folder)?;
        let manifest = &training.run.manifest;
        ensure!(
            manifest.capabilities().has_model,
            "the run measured a server; a profile needs a local model to belong to"
        );
        ensure!(manifest.has_content_hashes(), "the replay is of format 1; repeat its command, which migrates it");
        ensure!(manifest.profile.is_none(), "the run's scores already went through a profile; run it without one");
        if let Some(shard) = manifest.shard {
            bail!("this is only shard {shard} of the study; calibrate the run that `isolab merge` makes of them all");
        }
        if let Some(damage) = training.run.damage() {
            bail!(damage);
        }
        let cure = "run its spec with --set stop=never, which adds the other states";
        ensure!(manifest.stopped.is_empty(), "the run stopped early, and a fit takes every state; {cure}");
        let (done, all) = (training.run.requests, manifest.requests());
        ensure!(done == all, "the run is unfinished, with {done} of {all} requests; run its spec again to resume it");
        let (mut trials, mut refused) = (Vec::new(), Vec::new());
        for (source, cell) in candidates(&manifest.cells, options)? {
            match Trial::new(&training, source, &cell) {
                Ok(trial) => trials.push(trial),
                Err(why) => refused.push((cell, why)),
            }
        }
        // Raw scores are no stand-in for the fits that were asked for.
        if !refused.is_empty() && trials.iter().all(|trial| !trial.cell.is_fitted()) {
            return Err(refused.swap_remove(0).1);
        }
        trials.sort_by(|a, b| a.nll.total_cmp(&b.nll));
        let Trial { cell, judged, source, .. } = &trials[0];
        let examples = training.examples(*source)?;
        let fit = Fit::new(&Vec::from_iter(&examples), cell.method())?;
        let target_error = options.target_error.unwrap_or(manifest.target_error);
        let threshold = threshold_among(judged, target_error, trials.len());

        let model = manifest.models.iter().find(|model| model.name == cell.model).context("the run lacks its model")?;
        let wording = manifest.spec["wordings"].get(&cell.wording).map(Wording::deserialize).transpose()?;
        let probed = fit.layer().filter(|&layer| Some(layer) != model.layers).and_then(NonZeroUsize::new);
        let profile = Profile {
            format: Profile::FORMAT,
            fitted_on: FittedOn {
                run: manifest.name.clone(),
                labels: judged.len(),
                model: model.name.clone(),
                fingerprint: model.fingerprint.clone(),
                precision: cell.precision,
                prompting: Prompting::of(&cell.settings(wording.unwrap_or_default())),
                states: training.run.states().iter().map(|state| FittedOn::short(&state.sha256).into()).collect(),
            },
            debias: cell.debias,
            calibration: cell.calibration,
            probe: cell.probe,
            layer: cell.layer.stop().or(probed),
            temperature: cell.temperature.get(),
            escalation: EscalationPolicy {
                target_error,
                threshold: threshold.map(|point| point.threshold),
                coverage: threshold.map_or(0.0, |point| point.coverage),
                questions: recurring(&examples).map(|questions| questions.into_keys().map(Into::into).collect()),
            },
            fit,
        };
        Ok(Self { profile, trials, refused, threshold })
    }
}

/// Each labelled question and how often it was asked, unless most decisions are on a question that was asked once.
fn recurring(examples: &[Example]) -> Option<BTreeMap<&str, usize>> {
    let mut counts = BTreeMap::new();
    for example in examples.iter().filter(|example| example.expected.is_some()) {
        *counts.entry(example.question.as_str()).or_default() += 1;
    }
    (2 * counts.values().filter(|&&count| count == 1).count() <= counts.values().sum()).then_some(counts)
}

/// Each remedy to try on the workload that is most like plain use, with the swept cell whose scores it reads.
fn candidates(cells: &[Cell], options: &CalibrateOptions) -> Result<Vec<(CellId, Cell)>> {
    let mut swept: Vec<(CellId, Cell)> = (0..).map(CellId).zip(cells.iter().cloned()).collect();
    swept.retain(|(_, cell)| matches!(cell.topology, Arm::Local(_)));
    for (name, value) in &options.only {
        let axis = Axis::ALL.iter().copied().find(|axis| axis.name() == name);
        let names = Axis::ALL.iter().map(|axis| axis.name());
        let axis = axis.with_context(|| format!("--where: {}", unknown("axis", name, names)))?;
        let left = values(axis, &swept);
        swept.retain(|(_, cell)| axis.of(cell).as_ref() == Some(value));
        ensure!(!swept.is_empty(), "--where: no cell is left with {name}={value}; there is {}", left.join(", "));
    }
    let (chosen, given): (Vec<Axis>, Vec<Axis>) = Axis::ALL.iter().partition(|axis| axis.is_set_by_profile());
    for axis in given.into_iter().filter(|axis| axis.role() == Role::Subject) {
        if let found @ [first, _, ..] = &values(axis, &swept)[..] {
            let (name, found) = (axis.name(), found.join(", "));
            bail!("a profile is for one {name}, and the run has {found}; choose as in --where {name}={first}");
        }
    }
    let strangeness = |cell: &Cell| {
        let disturbed = [
            cell.option_order != Order::Original,
            !cell.layout().is_isolated(),
            cell.state_tokens != StateTokens::Native,
            cell.distractors != Distractors::None,
            cell.question_order != Order::Original,
        ];
        let moved = Axis::with_roles(&[Role::Workload]).into_iter().filter(|axis| !axis.is_at_rest(cell)).count();
        (disturbed, std::cmp::Reverse(cell.questions.unwrap_or(usize::MAX)), moved)
    };
    let workload = |cell: &Cell| Axis::key(cell, &chosen);
    let plainest = swept.iter().map(|(_, cell)| cell).min_by_key(|cell| strangeness(cell));
    let plainest = workload(plainest.context("the run only generated its answers, and so has no scores to fit")?);
    swept.retain(|(_, cell)| workload(cell) == plainest);

    let unswept = cells.iter().all(|cell| cell.calibration == Calibration::None);
    for (_, cell) in &mut swept {
        // A probe comes with a temperature of its own.
        let usual = (unswept && cell.probe == Probe::None).then_some(Calibration::Temperature);
        cell.calibration = options.calibration.or(usual).unwrap_or(cell.calibration);
    }
    let mut seen = HashSet::new();
    swept.retain(|(_, cell)| seen.insert(cell.clone()));
    Ok(swept)
}

fn values(axis: Axis, cells: &[(CellId, Cell)]) -> Vec<String> {
    let values = cells.iter().map(|(_, cell)| axis.of(cell).unwrap_or_else(|| "no value".into()));
    values.collect::<indexmap::IndexSet<_>>().into_iter().collect()
}
