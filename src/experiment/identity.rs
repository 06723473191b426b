//! Describes a study for its record: the manifest, the key that a run resumes on, and the states.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Context, Result};
use indexmap::{IndexMap, IndexSet};
use serde_json::json;

use super::Study;
use crate::observer;
use crate::dataset::sha256;
use crate::decider::{NUMERICS_VERSION, SelfTest};
use crate::decision::{Content, Kind};
use crate::record::{FORMAT, Grounds, Hardware, Manifest, ModelRecord, QuestionRecord, StateId, StateRecord};
use crate::spec::Cell;

/// Bumped whenever the same spec would draw, order or pad its requests differently.
const WORKLOAD_VERSION: u32 = 1;

/// The parts of the key that change when a study grows.
pub const SPEC: &str = "spec";
pub const MODEL: &str = "model";

/// The parts of the key in which the shards of one study may differ.
pub const SHARD: &str = "shard";
pub const MACHINE: &str = "processor, device or thread count";

impl Study {
    /// Refuses a profile that was fitted for anything but what each cell runs.
    pub(super) fn check_profile(&self) -> Result<()> {
        let Some((profile, record)) = &self.profile else { return Ok(()) };
        let mut warnings = IndexSet::new();
        for (name, checkpoint) in &self.checkpoints {
            let fingerprint = checkpoint.fingerprint()?;
            for cell in self.cells.iter().filter(|cell| cell.model == *name && self.profile_of(cell).is_some()) {
                warnings.extend(profile.warning_under(&self.settings(cell)));
                profile.check(&fingerprint, cell.precision, &self.settings(cell)).context(record.name.clone())?;
            }
        }
        warnings.iter().for_each(|warning| observer::notice(format!("warning: {warning}")));
        Ok(())
    }

    /// Reads each model's weights, to hash them.
    pub(super) fn manifest(&self, command: String, self_test: Option<SelfTest>) -> Result<Manifest> {
        let models = self.checkpoints.iter().map(|(name, checkpoint)| {
            let revision = checkpoint.revision().map(str::to_owned);
            Ok(ModelRecord {
                name: name.clone(),
                revision,
                fingerprint: checkpoint.fingerprint()?,
                layers: Some(checkpoint.layers()),
            })
        });
        let (models, hardware) = (models.collect::<Result<Vec<_>>>()?, Hardware::detect());
        Ok(Manifest {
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
            profile: self.profile.as_ref().map(|(_, record)| record.clone()),
            gate: self.spec.gate.clone(),
            cells: self.cells.clone(),
            key: self.key(&models, &hardware)?,
            grounds: Some(self.grounds()?),
            models,
            datasets: self.datasets.clone(),
            hardware,
            backend: self.backend.clone(),
            self_test,
            build: env!("CARGO_PKG_VERSION").to_owned(),
        })
    }

    /// Paths, the run's name and the gate change no row, so they are left out.
    fn key(&self, models: &[ModelRecord], hardware: &Hardware) -> Result<IndexMap<String, String>> {
        let spec = &self.spec;
        let unnamed = |cell: &Cell| match self.checkpoints.get_index_of(&cell.model) {
            None => (None, cell.clone()),
            place => (place, Cell { model: String::new(), ..cell.clone() }),
        };
        let cells: Vec<_> = self.cells.iter().map(unnamed).collect();
        let wordings: Vec<_> = spec.wording_names().iter().map(|name| spec.wording(name)).collect();
        let counts = (spec.seed, spec.states, spec.timed_states, spec.repeats);
        let parts = [
            (SPEC, json!([cells, wordings, counts, spec.time_cached, spec.reference, spec.keep_text])),
            (MODEL, models.iter().map(|model| json!(model.fingerprint)).collect()),
            ("dataset", self.datasets.iter().map(|dataset| &*dataset.sha256).collect()),
            ("profile", json!(self.profile.as_ref().map(|(_, record)| &record.sha256))),
            ("endpoint", json!(spec.endpoint.as_ref().map(|url| url.trim_end_matches('/')))),
            (SHARD, json!(self.shard)),
            (MACHINE, json!([hardware.cpu, self.backend])),
            ("version of isolab", json!([FORMAT, NUMERICS_VERSION, WORKLOAD_VERSION])),
        ];
        parts.into_iter().map(|(name, part)| Ok((name.to_owned(), sha256(&part)?))).collect()
    }

    fn grounds(&self) -> Result<Grounds> {
        let spec = &self.spec;
        let wordings = spec.wording_names().into_iter().map(|name| Ok((name.clone(), sha256(&spec.wording(&name))?)));
        Ok(Grounds {
            settings: sha256(&json!([spec.seed, spec.time_cached, spec.reference, spec.keep_text]))?,
            wordings: wordings.collect::<Result<_>>()?,
        })
    }

    /// The lists of option names that must not be recorded. Names that come from the data and go with one state alone,
    /// as an exam's answers do, are that row's text. Any others are labels.
    fn private_options(&self) -> HashSet<Vec<&str>> {
        let is_from_data = self.spec.questions.is_empty()
            || self.spec.questions.values().any(|written| written.criteria_from.is_some());
        let mut only_state = HashMap::new();
        for row in self.rows.iter().filter(|_| is_from_data && !self.spec.keep_text) {
            for question in row.request.questions().values().filter(|question| question.kind() == Kind::Choice) {
                let state = Some(row.request.state());
                let seen = only_state.entry(Vec::from_iter(question.option_names())).or_insert(state);
                *seen = seen.filter(|_| *seen == state);
            }
        }
        only_state.into_iter().filter_map(|(names, state)| state.map(|_| names)).collect()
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
                        names if private.contains(&names) => names.into_iter().map(short_hash).collect(),
                        names => names.into_iter().map(str::to_owned).collect(),
                    },
                    expected,
                    text: question.instructions().and_then(keep),
                })
            });
            Ok(StateRecord {
                state: StateId(place),
                id: row.id.clone(),
                group: row.group.clone(),
                unit: 0,
                sha256: sha256(row.request.state())?,
                text: keep(row.request.state()),
                questions: questions.collect::<Result<_>>()?,
            })
        })
    }
}

fn short_hash(name: &str) -> String {
    format!("#{}", &crate::hash::sha256(name)[..8])
}
