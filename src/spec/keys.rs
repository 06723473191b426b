//! The keys of a spec, and the checks that need neither its dataset nor its model.

use std::num::NonZeroUsize;
use std::path::{Component, Path};

use anyhow::Result;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::axis::wording::DEFAULT_WORDING;
use super::data::{Columns, Data};
use super::pattern::Pattern;
use super::values::{List, given};
use super::written::{WrittenQuestion, by_id};
use super::{Arm, Axis, Gate, Repeats, Source, Stop, Sweep, TooLong};
use crate::decider::Api;
use crate::engine::Device;
use crate::error::unknown;
use crate::keyword::keyword;
use crate::prompt::Wording;
use crate::topology::Sheet;

/// An isolab experiment: which models are asked which states, in which ways.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "keys such as model and dataset; `isolab init` writes an example"
)]
#[schemars(extend("anyOf" = [{"required": ["model"]}, {"required": ["endpoint"]}]))]
pub struct Spec {
    /// Names the folders under `results/` and `reports/`. The file's own name by default.
    #[serde(default)]
    pub name: String,
    /// Decides which states and questions are drawn, and every shuffle.
    #[serde(default)]
    pub seed: u64,
    /// A hub id (`owner/name`, with `@revision` or `/file.gguf` if need be), a folder or a `.gguf`
    /// file. With `endpoint`, the name that the server is sent: by default `jev-latest`, or for an
    /// engine the `tokenizer`.
    #[serde(default = "List::absent", skip_serializing_if = "<[String]>::is_empty")]
    pub model: List<String>,
    /// A LoRA adapter's folder or hub id, or several with `none` among them. It is the same as
    /// `sweep.adapter`.
    #[serde(default, deserialize_with = "given", skip_serializing)]
    #[schemars(with = "List<String>")]
    pub adapter: Option<List<String>>,
    /// The base URL of a server, to measure in place of a local model.
    #[serde(
        default,
        deserialize_with = "given",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "String")]
    pub endpoint: Option<String>,
    /// What the endpoint speaks.
    #[serde(default, skip_serializing_if = "Api::is_default")]
    pub api: Api,
    /// How many seconds the endpoint has to answer one attempt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<f64>,
    /// A file from `isolab calibrate`, relative to this spec, which is applied to every answer.
    #[serde(
        default,
        deserialize_with = "given",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "String")]
    pub profile: Option<String>,
    /// The tokenizer of a GGUF file that does not say where its own is, or of the model behind an
    /// engine's server.
    #[serde(
        default,
        deserialize_with = "given",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "String")]
    pub tokenizer: Option<String>,
    /// llama.cpp's file with the vision of a GGUF model: a path, or `owner/name/file.gguf`.
    #[serde(
        default,
        deserialize_with = "given",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "String")]
    pub mmproj: Option<String>,
    /// What runs the model.
    #[serde(default)]
    pub device: Device,
    /// JSON Lines, JSON, CSV, TSV or Parquet files, relative to this spec or as
    /// `hf://datasets/owner/name/file`; or JevBench's tasks, as `{jevbench: easy}`.
    pub dataset: List<Data>,
    /// Which columns of the dataset hold what.
    #[serde(default, skip_serializing_if = "Columns::is_default")]
    pub columns: Columns,
    /// What is asked of every row, by id, where the rows hold no questions of their own.
    #[serde(
        default,
        deserialize_with = "by_id",
        skip_serializing_if = "IndexMap::is_empty"
    )]
    pub questions: IndexMap<String, WrittenQuestion>,
    /// YAML files of further questions by id, relative to this spec, which several specs can share.
    #[serde(default, deserialize_with = "given", skip_serializing)]
    #[schemars(with = "List<String>")]
    pub questions_from: Option<List<String>>,
    /// Questions that come before each state's own. They are answered and timed, and never scored.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub companions: IndexMap<String, WrittenQuestion>,
    /// How many states are drawn, evenly over the files. All of them by default.
    pub states: Option<NonZeroUsize>,
    /// How many rows are set aside to prepare `frozen` and to tune `recheck: auto`. By default 32
    /// for each file, and at most a third of the rows.
    #[serde(
        default,
        deserialize_with = "given",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "NonZeroUsize")]
    pub preparation_states: Option<NonZeroUsize>,
    /// With `skip`, a state whose prompt is over the model's context is left out and counted.
    #[serde(default)]
    pub too_long: TooLong,
    /// With `settled`, `states` is a ceiling, and each cell stops once all its limits are decided.
    #[serde(default)]
    pub stop: Stop,
    /// How many of the states are timed and repeated. All of them by default.
    pub timed_states: Option<usize>,
    /// How often each timed request is run. `auto` goes on until speedups are known to about 5%,
    /// for at most 120 seconds a model, or as many as in `{auto: 600}`.
    #[serde(default)]
    pub repeats: Repeats,
    /// Whether each timed request is timed again with its state cached.
    #[serde(default = "yes")]
    pub time_cached: bool,
    /// Where the states that are not timed get their reference probabilities.
    #[serde(default)]
    pub reference: Reference,
    /// When false, no text of a state or a question reaches the results.
    #[serde(default = "yes")]
    pub keep_text: bool,
    /// How many folds the states are split into, for whatever is fitted.
    #[serde(default = "default_folds")]
    pub folds: usize,
    /// The error rate to hold among the answers that are acted on.
    #[serde(default = "default_target_error")]
    pub target_error: f64,
    /// Prompt wordings by name. A part that is left out keeps its default.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub wordings: IndexMap<String, Wording>,
    /// The values of each axis. Every combination is a cell.
    #[serde(default)]
    pub sweep: Sweep,
    /// The cell that all others are held against, as in `{topology: tree, precision: f32}`. Models,
    /// precisions, layers and topologies then compete on one frontier.
    #[serde(
        default,
        deserialize_with = "given",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "Pattern")]
    pub baseline: Option<Pattern>,
    /// What `isolab check` allows each topology, or `all`.
    #[serde(default, skip_serializing_if = "Gate::is_empty")]
    pub gate: Gate,
}

pub fn default_folds() -> usize {
    5
}

pub fn default_target_error() -> f64 {
    0.05
}

fn yes() -> bool {
    true
}

keyword! {
    /// Where the states that are not timed get their reference probabilities.
    #[derive(Default)]
    pub enum Reference as "reference" {
        /// From one whole prompt per question.
        #[default]
        Independent = "independent",
        /// From `tree`, provided that it drifted by exactly 0 on the timed states.
        Tree = "tree",
    }
}

impl Spec {
    /// Parses and checks `source`.
    pub fn new(source: &Source) -> Result<Self> {
        let mut spec: Self = source.parse()?;
        if spec.name.is_empty() {
            spec.name = source.stem();
        }
        if let Some(adapters) = spec.adapter.take() {
            if Axis::Adapter.is_swept(&spec.sweep) {
                return Err(
                    source.error("adapter", "sweep.adapter is given too; keep one of the two")
                );
            }
            spec.sweep.adapter = adapters;
        }
        spec.gather_questions(source)?;
        spec.settle_endpoint(source)?;
        spec.check(source)?;
        spec.check_data(source)?;
        spec.check_remedies(source)?;
        Ok(spec)
    }

    /// The wording that a cell names.
    pub fn wording(&self, name: &str) -> Wording {
        self.wordings.get(name).cloned().unwrap_or_default()
    }

    /// The values of the `wording` axis.
    pub fn wording_names(&self) -> Vec<String> {
        match &self.sweep.wording[..] {
            [] if self.wordings.is_empty() => vec![DEFAULT_WORDING.to_owned()],
            [] => self.wordings.keys().cloned().collect(),
            names => names.to_vec(),
        }
    }

    fn check(&self, source: &Source) -> Result<()> {
        if !Path::new(&self.name)
            .components()
            .all(|part| matches!(part, Component::Normal(_)))
        {
            return Err(source.error(
                "name",
                "it names a folder under results/; use --out to write elsewhere",
            ));
        }
        for (name, wording) in &self.wordings {
            wording
                .check()
                .map_err(|error| source.error(&format!("wordings.{name}"), error))?;
        }
        let known = || {
            self.wordings
                .keys()
                .map(String::as_str)
                .chain([DEFAULT_WORDING])
        };
        if let Some(name) = self
            .wording_names()
            .iter()
            .find(|name| !known().any(|known| known == *name))
        {
            return Err(source.error(
                "sweep.wording",
                unknown("wording", name, known()) + " (see `wordings`)",
            ));
        }
        for (key, pointer) in self.sweep.pointers() {
            let sheet = Sheet {
                size: None,
                pointer: Some(pointer.to_owned()),
            };
            sheet
                .check()
                .map_err(|error| source.error(&format!("sweep.{key}"), error))?;
        }
        self.gate.check(source)?;
        let swept = |arm| self.sweep.topology.iter().any(|layout| layout.arm == arm);
        let provable = swept(Arm::INDEPENDENT) && swept(Arm::TREE) && self.timed_states != Some(0);
        if self.reference == Reference::Tree && !provable {
            let why = "tree must first match independent; sweep both, and time at least one state";
            return Err(source.error("reference", why));
        }
        Ok(())
    }
}
