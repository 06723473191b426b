//! What a run measures, and with what.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use super::{CellId, Merged, Shard};
use crate::dataset::{SizeLimit, read_text};
use crate::decider::{Api, Backend, Capabilities, Fingerprint, SelfTest};
use crate::spec::{
    Arm, Budget, Cell, Gate, MAX_FOLDS, MAX_REPEATS, Stop, WeightsName, default_folds,
    default_target_error,
};
use crate::whole::write_whole;

/// The version of the manifest and the journal.
pub const FORMAT: u32 = 2;

/// Far more than a study can have, and small enough that no count of requests overflows.
const MAX_COUNT: usize = 1 << 27;

/// The content of `manifest.json`. Paths in it are as the user wrote them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    /// Drawn when the measuring begins, so that a copy is known for the same run. Format 1 had
    /// none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    pub name: String,
    /// The command that repeats the run.
    pub command: String,
    /// The spec with its defaults and `--set` applied, for people to read.
    pub spec: serde_json::Value,
    pub seed: u64,
    pub states: usize,
    pub timed_states: usize,
    pub repeats: usize,
    /// Under `repeats: auto`, the time that one model's further repeats may take.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeat_seconds: Option<f64>,
    #[serde(default)]
    pub stop: Stop,
    /// The cells that ended before the last state. Anything that the journal holds past those ends
    /// is not counted.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub stopped: BTreeMap<CellId, Stopped>,
    #[serde(default = "default_folds")]
    pub folds: usize,
    #[serde(default = "default_target_error")]
    pub target_error: f64,
    /// The part of the study that this folder measures, if not all. Its journal still lists every
    /// state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merged: Option<Merged>,
    /// The server that was measured. `hardware` and `backend` are then the client's, and `models`
    /// has only an engine's names and tokenizers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
    #[serde(default, skip_serializing_if = "Api::is_default")]
    pub api: Api,
    /// The profile that is already applied to the journal's scores.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<ProfileRecord>,
    /// Whether it is a JevBench replay. It then has one cell, and one dataset under JevBench's own
    /// hash.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_replay: bool,
    /// The ids of the drawn states that were left out, because a prompt about them is over the
    /// context.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub too_long: Vec<String>,
    #[serde(default)]
    pub bases: Bases,
    pub gate: Gate,
    pub cells: Vec<Cell>,
    /// A cell with the set-up that all others are held against, in place of `independent`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Cell>,
    /// The rows that were set aside for preparation: the hash of each state, by its id.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub preparation_states: BTreeMap<String, String>,
    pub models: Vec<ModelRecord>,
    pub datasets: Vec<DatasetRecord>,
    pub hardware: Hardware,
    pub backend: Backend,
    /// Run before a GPU is used.
    pub self_test: Option<SelfTest>,
    /// The version of isolab.
    pub build: String,
    /// A hash of each thing that decides the rows. A run resumes only where all of them are equal.
    pub key: IndexMap<String, String>,
    /// Format 1 had none, and so is never extended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grounds: Option<Grounds>,
}

/// The folders that the spec's relative paths start from, as seen from where the command was run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Bases {
    pub model: PathBuf,
    pub adapter: PathBuf,
    pub tokenizer: PathBuf,
    #[serde(default)]
    pub mmproj: PathBuf,
}

/// Where a cell ended, under `stop: settled`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stopped {
    pub states: usize,
    /// What was decided. A reference may have none, and stops with the cells that are compared with
    /// it.
    pub limits: Vec<Budget>,
}

/// Hashes of what a spec says besides its cells and counts. A larger study with the same can take
/// the run's rows over.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Grounds {
    pub settings: String,
    pub wordings: BTreeMap<String, String>,
    /// One for each cell that is prepared on states.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub preparations: BTreeSet<String>,
}

/// A model and the content that it had.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ModelRecord {
    /// As in [`Cell::model`].
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adapter: Option<String>,
    /// The hub commit.
    pub revision: Option<String>,
    pub fingerprint: Fingerprint,
    /// The depth that `layer: last` stands for.
    #[serde(default)]
    pub layers: Option<usize>,
}

impl ModelRecord {
    pub fn weights(&self) -> WeightsName {
        WeightsName {
            model: self.name.clone(),
            adapter: self.adapter.clone(),
        }
    }
}

/// A profile and the content that it had.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProfileRecord {
    pub name: String,
    pub sha256: String,
    /// How many of the run's states it was fitted on.
    pub seen_states: usize,
}

/// A dataset file and the content that it had.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DatasetRecord {
    pub name: String,
    /// Of the parsed rows, so that line endings and spacing do not count.
    pub sha256: String,
    pub rows: usize,
    /// The further rows that were left out.
    #[serde(default)]
    pub empty_states: usize,
}

/// The machine that the timings belong to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hardware {
    pub cpu: String,
    /// The cores that the process may use.
    pub cores: usize,
    pub memory_bytes: u64,
    pub os: String,
}

impl Hardware {
    /// Describes this machine.
    pub fn detect() -> Self {
        let wanted = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing());
        let system =
            System::new_with_specifics(wanted.with_memory(MemoryRefreshKind::nothing().with_ram()));
        Self {
            cpu: system
                .cpus()
                .first()
                .map_or("unknown", |cpu| cpu.brand().trim())
                .to_owned(),
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            memory_bytes: system.total_memory(),
            os: format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
        }
    }
}

impl Manifest {
    pub const FILE: &str = "manifest.json";
    /// The folder inside a run where its extension is prepared. Once that has a manifest, its files
    /// replace the run's.
    pub const STAGING: &str = ".extending";

    /// Whether `folder` holds a run.
    pub fn exists(folder: &Path) -> bool {
        folder.join(Self::FILE).exists()
    }

    /// Reads the manifest of the run in `folder`, and refuses a newer format by name.
    pub fn read(folder: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let path = folder.join(Self::FILE);
        ensure!(
            path.exists(),
            "cannot read {}; name a folder that `isolab run`, `isolab merge` or `isolab jevbench` \
             wrote",
            path.display()
        );
        let is_whole = !Self::exists(&folder.join(Self::STAGING));
        ensure!(
            is_whole,
            "{} is being extended, or was cut off in that; run its spec again",
            folder.display()
        );
        let text = read_text(&path, SizeLimit::RECORD)?;
        let damaged = || format!("{} is damaged or is no isolab manifest", path.display());
        let Version { format } = serde_json::from_str(&text).with_context(damaged)?;
        ensure!(
            format <= FORMAT,
            "{} has format {format}, and this isolab reads {FORMAT}; upgrade it",
            path.display()
        );
        let manifest: Self = serde_json::from_str(&text).with_context(damaged)?;
        ensure!(
            manifest.has_possible_counts(),
            "{}: its counts of states, repeats or folds are impossible",
            damaged()
        );
        Ok(manifest)
    }

    fn has_possible_counts(&self) -> bool {
        let &Self {
            states,
            timed_states,
            repeats,
            folds,
            shard,
            ..
        } = self;
        states <= MAX_COUNT
            && timed_states <= MAX_COUNT
            && shard.is_none_or(|shard| shard.count <= states)
            && self
                .stopped
                .iter()
                .all(|(cell, stopped)| cell.0 < self.cells.len() && stopped.states <= states)
            && (!self.is_replay || (self.cells.len(), self.datasets.len()) == (1, 1))
            && repeats <= MAX_REPEATS
            && (2..=MAX_FOLDS).contains(&folds)
    }

    /// Writes the manifest whole or not at all.
    pub fn write(&self, folder: &Path) -> Result<()> {
        write_whole(&folder.join(Self::FILE), |file| {
            Ok(writeln!(file, "{}", serde_json::to_string_pretty(self)?)?)
        })
    }

    /// None where a `/v1/systemone` server was measured.
    pub fn model_of(&self, cell: &Cell) -> Option<&ModelRecord> {
        self.models
            .iter()
            .find(|model| model.weights() == cell.weights())
    }

    /// What could be done with whatever was measured.
    pub fn capabilities(&self) -> Capabilities {
        Capabilities::of(self.endpoint.as_ref().map(|_| self.api))
    }

    /// Whether its states and questions are hashed. A replay of format 1 has only the hash of all
    /// its tasks.
    pub fn has_content_hashes(&self) -> bool {
        !self.is_replay || self.format > 1
    }

    /// See [`Cell::reference`].
    pub fn reference(&self, cell: &Cell) -> Cell {
        cell.reference(self.baseline.as_ref())
    }

    /// The budgets of `gate` that cover `cell`.
    pub fn budgets(&self, gate: &Gate, cell: &Cell) -> Vec<Budget> {
        gate.of(cell, self.baseline.as_ref())
    }

    /// Whether `cell` and its reference put the same prompts to the same model, so that only
    /// rounding can part them.
    pub fn asks_as_reference(&self, cell: &Cell) -> bool {
        let reference = self.reference(cell);
        let is_isolated =
            |cell: &Cell| matches!(cell.topology, Arm::Local(topology) if topology.is_isolated());
        is_isolated(cell)
            && is_isolated(&reference)
            && cell.on(Arm::INDEPENDENT) == reference.on(Arm::INDEPENDENT)
    }

    /// Whether the engine promises `cell` the very bits of its reference.
    pub fn promises_exactness(&self, cell: &Cell) -> bool {
        self.asks_as_reference(cell) && self.capabilities().has_model && self.backend.is_exact()
    }

    /// The requests of a finished run, with a shared inference counted once for each of its cells.
    pub fn requests(&self) -> usize {
        let requests = |states| {
            Shard::requests(
                self.shard,
                states,
                self.timed_states.min(states),
                self.repeats,
            )
        };
        (0..self.cells.len())
            .map(|cell| requests(self.states_of(CellId(cell))))
            .sum()
    }

    /// How many states `cell` is asked about.
    pub fn states_of(&self, cell: CellId) -> usize {
        self.stopped
            .get(&cell)
            .map_or(self.states, |stopped| stopped.states)
    }
}
