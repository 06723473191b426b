//! Migrates a JevBench replay of format 1, which had a description and a journal of its own, to a
//! run.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    Answer, Attempt, Bases, DatasetRecord, Entry, Hardware, Journal, Manifest, Measurement,
    ModelRecord, ProfileRecord, QuestionRecord, Scores, StateId, StateRecord, TaskRecord, key,
};
use crate::dataset::jevbench::{QUESTION, Tier};
use crate::dataset::{SizeLimit, read_columns, read_text};
use crate::decision::Kind;
use crate::spec::{Arm, Cell, Gate, Stop, default_folds, default_target_error};

/// A folder that holds such a replay.
pub struct OldReplay {
    folder: PathBuf,
    description: Description,
}

/// The content of `replay.json`.
#[derive(Deserialize)]
struct Description {
    model: String,
    command: String,
    hardware: Hardware,
    build: String,
    /// Each thing that decided the answers, with the axes under their own names.
    key: Map<String, Value>,
}

/// A line of its journal.
#[derive(Deserialize)]
struct JournalLine {
    task_id: String,
    log_scores: Option<Vec<f64>>,
    label_mass: Option<f64>,
    /// Such an attempt says nothing of its task, which is still to be asked.
    turned_away: bool,
}

/// A row of its `tasks.parquet`.
#[derive(Deserialize)]
struct ListedTask {
    task_id: String,
    tier: Tier,
    family: String,
    #[serde(rename = "type")]
    kind: Kind,
    group: Option<String>,
    options: Vec<String>,
    expected: Option<String>,
}

impl OldReplay {
    pub const FILE: &str = "replay.json";

    /// Whether `folder` holds one that has not been migrated.
    pub fn exists(folder: &Path) -> bool {
        folder.join(Self::FILE).exists() && !Manifest::exists(folder)
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(Self::FILE);
        let description = serde_json::from_str(&read_text(&path, SizeLimit::RECORD)?);
        let description =
            description.with_context(|| format!("{} is damaged; restore it", path.display()))?;
        Ok(Self {
            folder: folder.to_owned(),
            description,
        })
    }

    /// Its tasks as its table lists them, for when their own files are not at hand. Ids stand in
    /// for their hashes.
    pub fn listed_states(&self) -> Result<Vec<StateRecord>> {
        let path = self.folder.join("tasks.parquet");
        let name = path.display();
        ensure!(
            path.exists(),
            "{name} is missing; repeat the replay's command, which writes it again"
        );
        let rows = read_columns(
            &path,
            &[
                "task_id", "tier", "family", "type", "group", "options", "expected",
            ],
        )?;
        let states = rows.into_iter().enumerate().map(|(place, row)| {
            let task = ListedTask::deserialize(row)
                .with_context(|| format!("{name} is damaged; restore it"))?;
            let question = QuestionRecord {
                id: QUESTION.to_owned(),
                sha256: task.task_id.clone(),
                kind: task.kind,
                expected: task
                    .options
                    .iter()
                    .position(|option| Some(option) == task.expected.as_ref()),
                options: task.options,
                text: None,
            };
            Ok(StateRecord {
                pictures: Vec::new(),
                state: StateId(place),
                id: task.task_id.clone(),
                group: task.group,
                unit: 0,
                sha256: task.task_id,
                text: None,
                questions: vec![question],
                slices: BTreeMap::new(),
                // The split stands only in the official files, which are left as they are.
                task: Some(TaskRecord {
                    tier: task.tier,
                    family: task.family,
                    split: String::new(),
                }),
            })
        });
        states.collect()
    }

    /// The manifest and the journal of the run that it amounts to, and the numbers of its damaged
    /// lines.
    pub fn as_run(&self, states: Vec<StateRecord>) -> Result<(Manifest, Vec<Entry>, Vec<usize>)> {
        let by_id: HashMap<&str, &StateRecord> = states
            .iter()
            .map(|state| (state.id.as_str(), state))
            .collect();
        let mut journal = Journal::<Value>::open(&self.folder)?;
        let mut measurements = BTreeMap::new();
        while let Some(line) = journal.next().transpose()? {
            let (Ok(rest), Ok(attempt)) =
                (JournalLine::deserialize(&line), Attempt::deserialize(&line))
            else {
                journal.damaged.push(journal.line);
                continue;
            };
            let Some(state) = by_id
                .get(rest.task_id.as_str())
                .filter(|_| !rest.turned_away)
            else {
                continue;
            };
            let scores = rest
                .log_scores
                .map_or_else(|| attempt.scores(&state.questions[0].options), Scores::Log);
            let answer = Answer {
                label_mass: rest.label_mass,
                ..Answer::new(0, 0, scores)
            };
            measurements.insert(
                state.state,
                Measurement::of_attempt(state.state, answer, attempt),
            );
        }
        let last_timed = measurements
            .values()
            .rfind(|measurement| measurement.timing.is_some());
        let manifest = self.manifest(states.len(), last_timed.map_or(0, |last| last.state.0 + 1));
        let manifest = manifest
            .with_context(|| format!("{} is damaged", self.folder.join(Self::FILE).display()))?;
        let entries = states
            .into_iter()
            .map(Entry::State)
            .chain(measurements.into_values().map(Entry::Measurement));
        Ok((manifest, entries.collect(), journal.damaged))
    }

    fn manifest(&self, states: usize, timed_states: usize) -> Result<Manifest> {
        let Description {
            model,
            command,
            hardware,
            build,
            key: parts,
        } = &self.description;
        let text = |part: &str| parts.get(part).and_then(Value::as_str).map(str::to_owned);
        let endpoint = text("endpoint");
        let fingerprint = parts
            .get("model")
            .filter(|_| endpoint.is_none())
            .map(Deserialize::deserialize)
            .transpose()?;
        let models = fingerprint.map(|fingerprint| ModelRecord {
            name: model.clone(),
            adapter: None,
            revision: None,
            fingerprint,
            layers: None,
        });
        let profile = text("profile").map(|sha256| ProfileRecord {
            name: "not recorded".into(),
            sha256,
            seen_states: 0,
        });
        let sha256 = text("dataset hash").context("it has no dataset hash")?;
        let client = json!({"device": "cpu", "kernels": "", "threads": 0});
        let mut manifest = Manifest {
            format: 1,
            id: None,
            name: "jevbench".to_owned(),
            command: command.clone(),
            spec: Value::Null,
            seed: 0,
            states,
            timed_states,
            repeats: 1,
            repeat_seconds: None,
            stop: Stop::Never,
            stopped: BTreeMap::new(),
            folds: default_folds(),
            target_error: default_target_error(),
            shard: None,
            merged: None,
            is_replay: true,
            bases: Bases::default(),
            too_long: Vec::new(),
            gate: Gate::default(),
            cells: vec![self.cell(endpoint.is_some(), profile.is_some())?],
            endpoint,
            api: Default::default(),
            profile,
            models: Vec::from_iter(models),
            datasets: vec![DatasetRecord {
                name: "JevBench".to_owned(),
                sha256,
                rows: states,
                empty_states: 0,
            }],
            hardware: hardware.clone(),
            backend: Deserialize::deserialize(parts.get("backend").unwrap_or(&client))?,
            self_test: None,
            build: build.clone(),
            key: key::ResumeKey::new(),
            grounds: None,
            baseline: None,
            preparation_states: Default::default(),
        };
        let numerics_version = parts
            .get("numerics version")
            .and_then(Value::as_u64)
            .unwrap_or(0);
        manifest.key = key::of_replay(
            &manifest,
            &text("wording").unwrap_or_default(),
            numerics_version as u32,
        )?;
        Ok(manifest)
    }

    fn cell(&self, is_server: bool, has_profile: bool) -> Result<Cell> {
        let mut axes = self.description.key.clone();
        // A profile's own debiasing and layer were listed too. A cell leaves those to the profile.
        let is_remedy = |part: &str| ["layer", "debias"].contains(&part) && !has_profile;
        axes.retain(|part, _| {
            ["precision", "readout", "topology", "pointer", "temperature"].contains(&&**part)
                || is_remedy(part)
        });
        let mut cell = Cell {
            model: self.description.model.clone(),
            questions: Some(1),
            ..Cell::deserialize(Value::from(axes))?
        };
        // Format 1 left out the pointer that was then the default.
        cell.pointer.get_or_insert_with(|| "{n}.".to_owned());
        Ok(cell.on(if is_server {
            Arm::Together
        } else {
            cell.topology
        }))
    }
}
