//! Describes a study for its record: the manifest, the key that a run resumes on, and the states.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::{Context, Result};
use indexmap::IndexSet;
use serde_json::json;

use super::Study;
use super::study::has_pictures;
use crate::dataset::sha256;
use crate::decider::{NUMERICS_VERSION, SelfTest};
use crate::decision::{Content, Kind, Picture};
use crate::observer;
use crate::record::key::{self, MACHINE, MODEL, PREPARATION, ResumeKey, SHARD, SPEC, VERSION};
use crate::record::{
    FORMAT, Grounds, Hardware, Manifest, ModelRecord, QuestionRecord, StateId, StateRecord,
};
use crate::spec::{Cell, Recheck, WeightsName};

/// Bumped whenever the same spec would draw, order or pad its requests differently.
const WORKLOAD_VERSION: u32 = 1;

impl Study {
    /// Refuses a profile that was fitted for anything but what each cell runs.
    pub(super) fn check_profile(&self) -> Result<()> {
        let Some((_, record)) = &self.profile else {
            return Ok(());
        };
        let mut warnings = IndexSet::new();
        for cell in &self.cells {
            let warning = self
                .recipe(cell)
                .check_profile(self.subject(cell), cell.precision);
            warnings.extend(warning.context(record.name.clone())?);
        }
        warnings.iter().for_each(observer::warn);
        Ok(())
    }

    /// Reads each model's weights, to hash them.
    pub(super) fn manifest(
        &self,
        command: String,
        self_test: Option<SelfTest>,
    ) -> Result<Manifest> {
        let mut models = Vec::new();
        for (name, subject) in &self.subjects {
            let checkpoint = subject.checkpoint();
            models.extend(
                subject
                    .fingerprint(has_pictures(&self.rows))?
                    .map(|fingerprint| ModelRecord {
                        name: name.model.clone(),
                        adapter: name.adapter.clone(),
                        revision: checkpoint
                            .and_then(|found| found.revision())
                            .map(str::to_owned),
                        fingerprint,
                        layers: checkpoint.map(|found| found.layers()),
                    }),
            );
        }
        let mut manifest = Manifest {
            format: FORMAT,
            id: Some(uuid::Uuid::new_v4().to_string()),
            name: self.spec.name.clone(),
            command: self.spec.recorded_command(command)?,
            spec: self.spec.recorded()?,
            seed: self.spec.seed,
            states: self.rows.len(),
            timed_states: self.timed_states,
            repeats: self.spec.repeats.planned(),
            repeat_seconds: self.spec.repeats.seconds(),
            stop: self.spec.stop,
            stopped: BTreeMap::new(),
            folds: self.spec.folds,
            target_error: self.spec.target_error,
            shard: self.shard,
            merged: None,
            endpoint: self.spec.endpoint.clone(),
            api: self.spec.api,
            profile: self.profile.as_ref().map(|(_, record)| record.clone()),
            is_replay: self.is_replay(),
            too_long: self.too_long.clone(),
            bases: self.bases.clone(),
            gate: self.spec.gate.clone(),
            cells: self.cells.clone(),
            baseline: self.baseline.clone(),
            preparation_states: self.reserve.hashes()?,
            key: ResumeKey::new(),
            grounds: (!self.is_replay()).then(|| self.grounds()).transpose()?,
            models,
            datasets: self.datasets.clone(),
            hardware: Hardware::detect(),
            backend: self.backend.clone(),
            self_test,
            build: env!("CARGO_PKG_VERSION").to_owned(),
        };
        manifest.key = match self.is_replay() {
            true => key::of_replay(
                &manifest,
                &sha256(&self.spec.wording(&self.cells[0].wording))?,
                NUMERICS_VERSION,
            )?,
            false => self.key(&manifest)?,
        };
        Ok(manifest)
    }

    /// Paths, the run's name and the gate change no row, so they are left out.
    fn key(&self, manifest: &Manifest) -> Result<ResumeKey> {
        let (
            spec,
            Manifest {
                models, hardware, ..
            },
        ) = (&self.spec, manifest);
        let unnamed = |cell: &Cell| match models
            .iter()
            .position(|model| model.weights() == cell.weights())
        {
            None => (None, cell.content()),
            place => (place, cell.with_weights(WeightsName::default()).content()),
        };
        let cells: Vec<_> = self.cells.iter().map(unnamed).collect();
        let wordings: Vec<_> = spec
            .wording_names()
            .iter()
            .map(|name| spec.wording(name))
            .collect();
        let counts = (spec.seed, spec.states, spec.timed_states, spec.repeats);
        let mut own = vec![json!([
            cells,
            wordings,
            counts,
            spec.time_cached,
            spec.reference,
            spec.keep_text
        ])];
        // Slices stand here and not in the dataset's hash, so that a run takes new ones as it does
        // new cells.
        own.extend(
            self.rows
                .iter()
                .filter(|row| !row.slices.is_empty())
                .map(|row| json!(row.slices)),
        );
        let datasets = self.datasets.iter().map(|dataset| &dataset.sha256);
        let parts = [
            (SPEC, own.into()),
            (
                MODEL,
                models
                    .iter()
                    .map(|model| json!(model.fingerprint))
                    .collect(),
            ),
            (
                "dataset",
                datasets.chain(&self.too_long).map(String::as_str).collect(),
            ),
            (
                "profile",
                json!(self.profile.as_ref().map(|(_, record)| &record.sha256)),
            ),
            (
                "endpoint",
                json!(spec.endpoint.as_ref().map(|url| url.trim_end_matches('/'))),
            ),
            (SHARD, json!(self.shard)),
            (MACHINE, json!([hardware.cpu, self.backend])),
            (VERSION, json!([FORMAT, NUMERICS_VERSION, WORKLOAD_VERSION])),
        ];
        let preparations = self.preparations()?;
        let preparation = (!preparations.is_empty()).then(|| (PREPARATION, json!(preparations)));
        key::hashed(parts.into_iter().chain(preparation))
    }

    fn grounds(&self) -> Result<Grounds> {
        let spec = &self.spec;
        let wordings = spec
            .wording_names()
            .into_iter()
            .map(|name| Ok((name.clone(), sha256(&spec.wording(&name))?)));
        Ok(Grounds {
            settings: sha256(&json!([
                spec.seed,
                spec.time_cached,
                spec.reference,
                spec.keep_text
            ]))?,
            wordings: wordings.collect::<Result<_>>()?,
            preparations: self.preparations()?,
        })
    }

    /// For each cell that is prepared on states, a hash of those and of the budget that it is tuned
    /// to.
    fn preparations(&self) -> Result<BTreeSet<String>> {
        let ids = Vec::from_iter(self.reserve.rows().iter().map(|row| &row.id));
        let hash = |cell: &Cell| {
            let budget = (cell.recheck == Recheck::Auto).then(|| self.flip_budget(cell));
            Ok(sha256(&json!([
                cell.with_weights(WeightsName::default()).content(),
                ids,
                budget
            ]))?)
        };
        self.cells
            .iter()
            .filter(|cell| self.is_prepared_on_states(cell))
            .map(hash)
            .collect()
    }

    /// The lists of option names that must not be recorded. Names that come from the data and go
    /// with one state alone, as an exam's answers do, are that row's text. Any others are labels.
    fn private_options(&self) -> HashSet<Vec<&str>> {
        let is_from_data = self.spec.questions.is_empty()
            || self
                .spec
                .questions
                .values()
                .any(|written| written.criteria_from.is_some());
        // JevBench's own files name the labels.
        let hides_text = !self.spec.keep_text && !self.is_replay();
        let mut only_state = HashMap::new();
        for row in self.rows.iter().filter(|_| is_from_data && hides_text) {
            for question in row
                .request
                .questions()
                .values()
                .filter(|question| question.kind() == Kind::Choice)
            {
                let state = Some(row.request.state());
                let seen = only_state
                    .entry(Vec::from_iter(question.option_names()))
                    .or_insert(state);
                *seen = seen.filter(|_| *seen == state);
            }
        }
        only_state
            .into_iter()
            .filter_map(|(names, state)| state.map(|_| names))
            .collect()
    }

    pub(super) fn state_records(&self) -> impl Iterator<Item = Result<StateRecord>> {
        let keep = |content: &Content| self.spec.keep_text.then(|| content.text().into_owned());
        let private = self.private_options();
        self.rows.iter().enumerate().map(move |(place, row)| {
            let questions = row.request.questions().iter().zip(&row.expected);
            let questions = questions.map(|((id, question), &expected)| {
                Ok(QuestionRecord {
                    id: id.clone(),
                    sha256: sha256(&question.to_wire())?,
                    kind: question.kind(),
                    options: match Vec::from_iter(question.option_names()) {
                        names if private.contains(&names) => {
                            names.into_iter().map(short_hash).collect()
                        }
                        names => names.into_iter().map(str::to_owned).collect(),
                    },
                    expected,
                    text: question.instructions().and_then(keep),
                })
            });
            let pictures = row
                .request
                .state()
                .pictures()
                .iter()
                .filter(|_| self.spec.keep_text);
            Ok(StateRecord {
                state: StateId(place),
                id: row.id.clone(),
                group: row.group.clone(),
                unit: 0,
                sha256: sha256(row.request.state())?,
                text: keep(row.request.state()),
                pictures: pictures.map(Picture::thumbnail).collect::<Result<_, _>>()?,
                questions: questions.collect::<Result<_>>()?,
                slices: row.slices.clone(),
                task: self.tasks.as_ref().map(|tasks| tasks[place].clone()),
            })
        })
    }
}

fn short_hash(name: &str) -> String {
    format!("#{}", &crate::hash::sha256(name)[..8])
}
