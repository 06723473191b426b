//! Replays JevBench's tasks as a run of one cell. Its rules differ from a study's in three ways:
//! each task gets one attempt in the files' order, a task that cannot be answered counts as wrong,
//! and an outage stops the replay.

mod adapter;
mod attempt;
mod migration;

use std::path::PathBuf;

pub use adapter::ServerAdapter;
use anyhow::Result;
pub(super) use attempt::{attempt, fails_one_task};
use indexmap::IndexMap;

use super::progress::Tracker;
use super::runner::{Bench, Runner};
use super::steps::Steps;
use super::study::{record_profile, resolve};
use super::{OtherRun, Study};
use crate::Error;
use crate::dataset::jevbench::{Task, dataset_hash};
use crate::dataset::{Row, Seed, sha256};
use crate::decider::{Backend, Profile, Subject};
use crate::record::{Bases, DatasetRecord, Hold, Manifest, Measurement, TaskRecord};
use crate::spec::{Cell, Spec};

/// JevBench's runner takes this many for an outage.
const FAILURES_IN_A_ROW: usize = 3;

/// One subject's replays, which go side by side so that they can share each task's state.
pub struct Replay {
    studies: Vec<Study>,
    manifests: Vec<Manifest>,
    adapter: Option<ServerAdapter>,
}

/// How far the replays got.
pub struct Played {
    /// Why they stopped early, if they did.
    pub stop: Option<String>,
    pub is_whole: bool,
    /// Keep other runs out of the folders.
    _holds: Vec<Hold>,
}

impl Replay {
    /// A run for each of `specs`, as [`Spec::of_replay`] makes them. A server is asked through its
    /// `adapter`.
    pub fn new(
        specs: Vec<Spec>,
        subject: &Subject,
        adapter: Option<ServerAdapter>,
        tasks: &[Task],
        command: &str,
    ) -> Result<Self> {
        let studies = specs
            .into_iter()
            .map(|spec| study(spec, subject, tasks))
            .collect::<Result<Vec<_>>>()?;
        let manifests = studies
            .iter()
            .map(|study| study.manifest(command.to_owned(), study.self_test()?));
        Ok(Self {
            manifests: manifests.collect::<Result<_>>()?,
            studies,
            adapter,
        })
    }

    /// A name by which the same command finds its own folders again.
    pub fn name(&self) -> Result<String> {
        let keys = Vec::from_iter(self.manifests.iter().map(|manifest| &manifest.key));
        Ok(format!("jevbench-{}", &sha256(&keys)?[..8]))
    }

    /// Asks what each of `folders` lacks, one folder for each spec.
    pub fn play(&self, folders: &[PathBuf], other: OtherRun) -> Result<Played> {
        let mut runs = Vec::new();
        for ((study, manifest), folder) in self.studies.iter().zip(&self.manifests).zip(folders) {
            let mut stages = study.steps()?;
            migration::migrate(folder, study, manifest)?;
            let runner = Runner::open(study, &stages, folder, other, manifest.clone())?;
            runs.push((runner, stages.remove(0)));
        }
        let done = runs
            .iter()
            .map(|(runner, _)| runner.ledger.requests())
            .sum();
        let flops_left: f64 = runs
            .iter()
            .map(|(runner, steps)| runner.flops_left(steps))
            .sum();
        let all_flops: f64 = runs.iter().map(|(_, steps)| steps.flops()).sum();
        let mut tracker = Tracker::new("jevbench", done, all_flops - flops_left);
        tracker.expect(self.studies.iter().map(Study::requests).sum(), flops_left);

        let mut bench = Bench {
            meter: None,
            adapter: self.adapter.as_ref(),
            tracker,
        };
        let stop = match ask_tasks(&mut runs, &mut bench) {
            Ok(()) => None,
            Err(error) => match error.downcast_ref() {
                Some(Error::Endpoint(why)) => Some(why.clone()),
                _ => return Err(error),
            },
        };
        let is_whole = runs
            .iter()
            .all(|(runner, _)| runner.ledger.requests() == runner.manifest.requests());
        let holds = runs
            .into_iter()
            .map(|(runner, _)| runner.ledger.into_hold());
        Ok(Played {
            stop,
            is_whole,
            _holds: holds.collect::<Result<_>>()?,
        })
    }
}

/// Takes the tasks in order, each in every run that lacks it. An outage is an [`Error::Endpoint`].
fn ask_tasks(runs: &mut [(Runner, Steps)], bench: &mut Bench) -> Result<()> {
    let mut failures = 0;
    for task in 0..runs[0].0.manifest.states {
        for (runner, steps) in runs.iter_mut() {
            let step = steps
                .iter()
                .nth(task)
                .expect("a replay has one step for each task");
            for step in runner
                .due(&steps.stage)
                .of_round(std::slice::from_ref(step))
            {
                let measurements = runner.run_step(bench, &step)?;
                let failure = measurements.first().and_then(failure_of_server);
                failures = if failure.is_some() { failures + 1 } else { 0 };
                if let Some(why) = failure.filter(|_| failures == FAILURES_IN_A_ROW) {
                    return Err(Error::Endpoint(format!(
                        "{failures} failures in a row, the last: {why}"
                    ))
                    .into());
                }
            }
        }
    }
    Ok(())
}

/// Why a server failed, unless that was about the task alone, as a local model's refusal is too.
fn failure_of_server(measurement: &Measurement) -> Option<&String> {
    let attempt = measurement.attempt.as_ref()?;
    let may_be_outage =
        attempt.raw_sha256.is_some() && attempt.status_code != Some(adapter::UNPROCESSABLE);
    attempt.answer.as_ref().err().filter(|_| may_be_outage)
}

fn study(spec: Spec, subject: &Subject, tasks: &[Task]) -> Result<Study> {
    let rows: Vec<Row> = tasks.iter().cloned().map(Row::from).collect();
    let record = |task: &Task| TaskRecord {
        tier: task.tier,
        family: task.family.clone(),
        split: task.split.clone(),
    };
    let read_profile = |name: &String| record_profile(name, Profile::read(name.as_ref())?, &rows);
    let cell = Cell {
        questions: Some(1),
        ..spec.sweep.first_cell(&spec.model[0])
    };
    let subjects = IndexMap::from([(cell.weights(), subject.clone())]);
    let dataset = DatasetRecord {
        name: "JevBench".to_owned(),
        sha256: dataset_hash(tasks),
        rows: tasks.len(),
        empty_states: 0,
    };
    Ok(Study {
        seed: Seed::new(spec.seed),
        timed_states: spec
            .timed_states
            .map_or(rows.len(), |timed| timed.min(rows.len())),
        datasets: vec![dataset],
        cells: resolve(vec![cell], &subjects)?,
        subjects,
        profile: spec.profile.as_ref().map(read_profile).transpose()?,
        shard: None,
        reserve: Default::default(),
        baseline: None,
        backend: Backend::open(spec.device)?,
        gates: Vec::new(),
        tasks: Some(tasks.iter().map(record).collect()),
        too_long: Vec::new(),
        bases: Bases::default(),
        rows,
        spec,
    })
}
