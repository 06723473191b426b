//! Makes a profile of a run: tries each of its remedies out of fold, and refits the best on every
//! state.

mod policy;
mod setup;
mod trial;

use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
pub use policy::RuleOutcome;
use serde::Deserialize;
pub use trial::Trial;

use super::Run;
use super::fitted::Training;
use super::selection::plainest;
use crate::calibration::{Fit, Targets};
use crate::decider::{FittedOn, FrozenRecord, Profile, Prompting};
use crate::prompt::Wording;
use crate::record::CellId;
use crate::spec::{Arm, Axis, Calibration, Cell, Layer, Probe, Recheck};

/// What is tried on a run that swept no calibration. The first asks least of the labels.
const USUAL: [Calibration; 2] = [Calibration::Temperature, Calibration::Platt];

/// What the user has settled.
pub struct CalibrateOptions {
    /// Axes and their values, as the tables write them.
    pub only: Vec<(String, String)>,
    pub calibration: Option<Calibration>,
    pub target_error: Option<f64>,
    pub target_misses: Option<f64>,
    pub target_precision: Option<f64>,
}

/// A profile, and the evidence for it.
pub struct Calibrated {
    pub profile: Profile,
    /// The best comes first. There are none where a preparation is saved with too few labels for a fit.
    pub trials: Vec<Trial>,
    /// Whether that one went into the profile. It does not if the base rates are better, unless it
    /// was asked for.
    pub is_fitted: bool,
    /// Each remedy that could not be fitted, and why.
    pub refused: Vec<(Cell, anyhow::Error)>,
    pub outcomes: Vec<RuleOutcome>,
    /// Set where something that the run prepared or tuned did not go into the profile.
    pub hint: Option<String>,
    /// The id of each question, by its hash.
    pub question_ids: HashMap<String, String>,
}

impl CalibrateOptions {
    fn names_a_remedy(&self) -> bool {
        let is_remedy = |name: &String| Axis::remedies().iter().any(|axis| axis.name() == name);
        self.calibration.is_some() || self.only.iter().any(|(name, _)| is_remedy(name))
    }
}

impl Calibrated {
    /// Chooses by the log-likelihood, which a constant guess cannot win as it can the ECE. The
    /// profile is to lie in `profile_folder`.
    pub fn of(folder: &Path, options: &CalibrateOptions, profile_folder: &Path) -> Result<Self> {
        let training = Training::read(folder)?;
        check_can_be_fitted(&training.run)?;
        let manifest = &training.run.manifest;
        let (source, plain) = plainest(&manifest.cells, &options.only, "a profile")?.swap_remove(0);
        let summary = training.run.summary(source);
        if let Some(unknown) = summary.unknown {
            ensure!(
                unknown.in_doubt == 0,
                "{unknown}; use fewer options, or an api that gives every label"
            );
            crate::observer::warn(format!(
                "{unknown}; the profile escalates every such answer"
            ));
        }
        // What was prepared or tuned is worth saving with no fit.
        let needs_no_fit = !options.names_a_remedy()
            && (summary.preparation.is_some() || summary.margin().is_some());
        let passes_over =
            |test: &dyn Fn(&Cell) -> bool| !test(&plain) && manifest.cells.iter().any(test);
        let others = [
            (
                "topology=frozen",
                passes_over(&|cell| cell.topology == Arm::FROZEN),
            ),
            (
                "recheck=auto",
                passes_over(&|cell| cell.recheck == Recheck::Auto),
            ),
        ];
        let others = Vec::from_iter(
            others
                .iter()
                .filter(|other| other.1)
                .map(|other| format!("--where {}", other.0)),
        );
        let hint = (!others.is_empty()).then(|| {
            format!(
                "To save what the run prepared or tuned, add {}.",
                others.join(" ")
            )
        });
        let (trials, refused) = match (try_remedies(&training, options), &hint) {
            (Err(why), _) if needs_no_fit => (Vec::new(), vec![(plain.clone(), why)]),
            (Err(why), Some(hint)) => bail!("{why:#}. {hint}"),
            (tried, _) => tried?,
        };
        let best = trials.first();
        let chosen = best.filter(|best| best.nll <= best.floors.nll || options.names_a_remedy());
        let is_fitted = chosen.is_some();
        let unfitted = best.map_or(&plain, |best| &best.cell).unfitted();
        let cell = chosen.map_or(&unfitted, |chosen| &chosen.cell);
        let examples = best.iter().flat_map(|best| &best.examples);
        let fit = Fit::new(&Vec::from_iter(examples), cell.method())?;

        let error = options.target_error.unwrap_or(manifest.target_error);
        let targets = Targets {
            error,
            misses: options.target_misses,
            precision: options.target_precision,
        };
        let (escalation, outcomes) = match chosen {
            Some(best) => policy::prove(best.labelled().collect(), targets, trials.len()),
            None => (policy::never(targets), Vec::new()),
        };
        ensure!(
            targets.misses.or(targets.precision).is_none()
                || outcomes.iter().all(|one| one.question.is_some()),
            "a target on misses or precision is for each question, and this run asked most of its \
             questions only once; use --target-error"
        );

        let model = manifest.model_of(cell).context("the run lacks its model")?;
        let wording = manifest.spec["wordings"]
            .get(&cell.wording)
            .map(Wording::deserialize)
            .transpose()?;
        let probed = fit
            .layer()
            .filter(|&layer| Some(layer) != model.layers)
            .and_then(NonZeroUsize::new);
        let source = best.map_or(source, |best| best.source);
        let depths = training.run.depths.of(cell).into_iter().map(CellId);
        // A probe that chose its layer reads the rows that were prepared for that layer.
        let probed_cell = depths
            .filter(|_| cell.layer == Layer::Best)
            .find(|&id| training.run.depth(training.run.cell(id)) == fit.layer());
        let (frozen, recheck) = preparation(&training.run, probed_cell.unwrap_or(source))?;
        let states = training.run.states();
        let profile = Profile {
            format: Profile::FORMAT,
            fitted_on: FittedOn {
                run: manifest.name.clone(),
                labels: best.map_or(0, |best| best.labelled().count()),
                model: model.weights().to_string(),
                fingerprint: model.fingerprint.clone(),
                precision: cell.precision,
                prompting: Prompting::of(&cell.settings(wording.unwrap_or_default())),
                states: states
                    .iter()
                    .map(|state| &state.sha256)
                    .chain(manifest.preparation_states.values())
                    .map(|hash| FittedOn::short(hash).into())
                    .collect(),
            },
            debias: cell.debias,
            calibration: cell.calibration,
            probe: cell.probe,
            layer: cell.layer.stop().or(probed),
            temperature: cell.temperature.get(),
            escalation,
            fit,
            setup: Some(setup::setup(&training.run, cell, model, profile_folder)?),
            frozen,
            recheck,
        };
        let questions = states.iter().flat_map(|state| &state.questions);
        let question_ids = questions
            .map(|question| (question.sha256.clone(), question.id.clone()))
            .collect();
        Ok(Self {
            hint,
            profile,
            trials,
            is_fitted,
            refused,
            outcomes,
            question_ids,
        })
    }
}

/// What the cell froze, and the margin at which it rechecked.
fn preparation(run: &Run, cell: CellId) -> Result<(Option<FrozenRecord>, Option<f64>)> {
    let summary = run.summary(cell);
    let margin = summary.margin();
    let frozen = summary.preparation.and_then(|prepared| prepared.frozen);
    ensure!(
        summary.cell.topology != Arm::FROZEN
            || frozen
                .as_ref()
                .is_some_and(|frozen| !frozen.examples.is_empty()),
        "a profile for frozen holds the states that it is prepared on, and the run kept none; run its spec with keep_text: true"
    );
    Ok((frozen, margin))
}

fn check_can_be_fitted(run: &Run) -> Result<()> {
    let manifest = &run.manifest;
    ensure!(
        manifest.capabilities().has_prompts,
        "the run measured a server that writes its own prompts; a profile needs a local model, or an engine's server, to belong to"
    );
    if let Some([one, other]) = run.changed_model() {
        bail!(
            "the server answered as both {one} and {other}; ask for a fixed version, and run it anew"
        );
    }
    ensure!(
        manifest.has_content_hashes(),
        "the replay is of format 1; repeat its command, which migrates it"
    );
    ensure!(
        manifest.profile.is_none(),
        "the run's scores already went through a profile; run it without one"
    );
    if let Some(shard) = manifest.shard {
        bail!(
            "this is only shard {shard} of the study; calibrate the run that `isolab merge` makes \
             of them all"
        );
    }
    if let Some(damage) = run.damage() {
        bail!(damage);
    }
    let cure = "run its spec with --set stop=never, which adds the other states";
    ensure!(
        manifest.stopped.is_empty(),
        "the run stopped early, and a fit takes every state; {cure}"
    );
    let (done, all) = (run.requests, manifest.requests());
    ensure!(
        done == all,
        "the run is unfinished, with {done} of {all} requests; run its spec again to resume it"
    );
    Ok(())
}

type Refusals = Vec<(Cell, anyhow::Error)>;

/// The remedies that could be fitted, the best first, and those that could not. There is at least
/// one of the former.
fn try_remedies(training: &Training, options: &CalibrateOptions) -> Result<(Vec<Trial>, Refusals)> {
    let cells = &training.run.manifest.cells;
    let is_unswept = cells
        .iter()
        .all(|cell| cell.calibration == Calibration::None);
    let mut candidates = Vec::<(CellId, Cell)>::new();
    for (source, cell) in plainest(cells, &options.only, "a profile")? {
        let calibrations = match options.calibration {
            Some(named) => vec![named],
            // A probe comes with a temperature of its own.
            None if is_unswept && cell.probe == Probe::None => USUAL.to_vec(),
            None => vec![cell.calibration],
        };
        candidates.extend(calibrations.into_iter().map(|calibration| {
            (
                source,
                Cell {
                    calibration,
                    ..cell.clone()
                },
            )
        }));
    }
    let (mut trials, mut refused, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for (source, cell) in candidates
        .into_iter()
        .filter(|(_, cell)| seen.insert(cell.clone()))
    {
        let is_extra =
            is_unswept && options.calibration.is_none() && USUAL[1..].contains(&cell.calibration);
        match Trial::new(training, source, &cell) {
            Ok(trial) => trials.push(trial),
            Err(_) if is_extra => {}
            Err(why) => refused.push((cell, why)),
        }
    }
    // Raw scores are no stand-in for the fits that were asked for.
    if !refused.is_empty() && trials.iter().all(|trial| !trial.cell.is_fitted()) {
        return Err(refused.swap_remove(0).1);
    }
    trials.sort_by(|a, b| a.nll.total_cmp(&b.nll));
    Ok((trials, refused))
}
