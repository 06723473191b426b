//! A spec with its data read, its models opened and its cells listed. No weights are loaded here.

use std::num::NonZeroU32;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};

use super::reserve::Reserve;
use super::rows::read_rows;
use crate::dataset::{Row, Seed, sha256};
use crate::decider::{Backend, Checkpoint, FittedOn, Profile, Recipe, Subject};
use crate::engine::{Device, Precision};
use crate::observer;
use crate::record::{Bases, DatasetRecord, ProfileRecord, Shard, TaskRecord};
use crate::spec::{
    Axis, Cell, Depths, Extent, Gate, ImageSize, Layer, Layers, Probe, Source, Spec, Stop, TooLong,
    WeightsName,
};

/// Everything that a run needs but weights.
pub struct Study {
    pub(super) spec: Spec,
    pub(super) seed: Seed,
    /// The sampled states, the timed ones first.
    pub(super) rows: Vec<Row>,
    pub(super) reserve: Reserve,
    pub(super) timed_states: usize,
    pub(super) datasets: Vec<DatasetRecord>,
    pub(super) cells: Vec<Cell>,
    /// See [`Cell::reference`].
    pub(super) baseline: Option<Cell>,
    /// What each model, with each of its adapters, stands for.
    pub(super) subjects: IndexMap<WeightsName, Subject>,
    pub(super) profile: Option<(Arc<Profile>, ProfileRecord)>,
    pub(super) shard: Option<Shard>,
    pub(super) backend: Backend,
    /// The spec's gate, and any other that the run is to be judged on.
    pub(super) gates: Vec<Gate>,
    /// For a JevBench replay, what the scorer needs to know of each row.
    pub(super) tasks: Option<Vec<TaskRecord>>,
    pub(super) bases: Bases,
    /// See [`Manifest::too_long`](crate::record::Manifest::too_long).
    pub(super) too_long: Vec<String>,
}

impl Study {
    /// Checks the cheap things first, so that a slip in the spec or the data never waits for a
    /// download.
    pub fn open(source: &Source, shard: Option<Shard>) -> Result<Self> {
        let mut spec = Spec::new(source)?;
        let seed = Seed::new(spec.seed);
        let read = |name: &String| {
            Profile::read(&source.base("profile").join(name))
                .map_err(|error| source.error("profile", error))
        };
        let profile = spec.profile.as_ref().map(read).transpose()?;
        let (rows, reserve, datasets) = read_rows(
            &spec,
            source,
            seed,
            spec.sweep.needs_preparation_states(profile.as_ref()),
        )?;
        if Axis::ImageSize.is_swept(&spec.sweep) && !has_pictures(&rows) {
            let why =
                "no state has a picture; name their column as columns.images, or take this out";
            return Err(source.error("sweep.image_size", why));
        }
        let timed_states = spec
            .timed_states
            .map_or(rows.len(), |timed| timed.min(rows.len()));
        (spec.states, spec.timed_states) = (rows.len().try_into().ok(), Some(timed_states));
        let profile = spec.profile.as_ref().zip(profile);
        let profile = profile
            .map(|(name, profile)| record_profile(name, profile, &rows))
            .transpose()?;

        let open = |name: &WeightsName| open_subject(name, &spec, source);
        let native = |model: &str| {
            let subject = open(&WeightsName {
                model: model.to_owned(),
                adapter: None,
            })?;
            Ok(subject.resolve(Precision::Native))
        };
        let cells = spec.cells(source, |questions| extent(&rows, questions, seed), native)?;
        let device = if spec.capabilities().has_model {
            spec.device
        } else {
            Device::Cpu
        };
        let mut backend = Backend::open(device).map_err(|error| source.error("device", error))?;

        let mut subjects = IndexMap::new();
        for name in cells.iter().map(Cell::weights).collect::<IndexSet<_>>() {
            subjects.insert(name.clone(), open(&name)?);
        }
        let checkpoints = subjects.values().filter_map(Subject::checkpoint);
        backend.test_exactness(checkpoints.map(|checkpoint| &checkpoint.network))?;
        let cells =
            resolve(cells, &subjects).map_err(|error| source.error("sweep.layer", error))?;
        check_windows(&cells, &subjects).map_err(|error| source.error("sweep", error))?;
        for cell in &cells {
            cell.check_window_beside(profile.as_ref().map(|(profile, _)| &**profile))
                .map_err(|error| source.error("sweep", error))?;
        }
        let baseline = spec.baseline_among(&cells, source)?;
        let gates = vec![spec.gate.clone()];
        let mut study = Self {
            spec,
            seed,
            rows,
            reserve,
            baseline,
            timed_states,
            datasets,
            cells,
            subjects,
            profile,
            shard,
            backend,
            gates,
            tasks: None,
            too_long: Vec::new(),
            bases: Bases {
                model: source.base("model").to_owned(),
                adapter: source.base(source.adapter_key()).to_owned(),
                tokenizer: source.base("tokenizer").to_owned(),
                mmproj: source.base("mmproj").to_owned(),
            },
        };
        for (name, subject) in &study.subjects {
            subject
                .warning()
                .into_iter()
                .for_each(|warning| observer::warn(format!("{name} {warning}")));
        }
        if study.spec.too_long == TooLong::Skip {
            study.leave_out_too_long()?;
        }
        if let Some(shard) = shard.filter(|shard| shard.count > study.rows.len()) {
            let states = study.rows.len();
            bail!(
                "--shard {shard} needs {} states, and the study has {states}; use fewer shards",
                shard.count
            );
        }
        Ok(study)
    }

    /// The name of the run's folders.
    pub fn name(&self) -> String {
        let part = self
            .shard
            .map(|Shard { index, count }| format!("-shard-{index}-of-{count}"));
        self.spec.name.trim_end_matches('/').to_owned() + &part.unwrap_or_default()
    }

    pub fn cells(&self) -> &[Cell] {
        &self.cells
    }

    pub fn baseline(&self) -> Option<&Cell> {
        self.baseline.as_ref()
    }

    pub fn gate(&self) -> &Gate {
        &self.spec.gate
    }

    /// Has the run gather evidence for `gate` too.
    pub fn also_settle(&mut self, gate: Gate) {
        self.gates.push(gate);
    }

    pub fn never_stop(&mut self) {
        self.spec.stop = Stop::Never;
    }

    /// As [`Manifest::requests`](crate::record::Manifest::requests) counts them.
    pub(super) fn requests(&self) -> usize {
        self.cells.len()
            * Shard::requests(
                self.shard,
                self.rows.len(),
                self.timed_states,
                self.spec.repeats.planned(),
            )
    }

    pub(super) fn recipe(&self, cell: &Cell) -> Recipe {
        cell.recipe(
            self.spec.wording(&cell.wording),
            self.profile.as_ref().map(|(profile, _)| profile),
        )
    }

    /// None where the cell's subject shows no model.
    pub(super) fn checkpoint(&self, cell: &Cell) -> Option<&Checkpoint> {
        self.subject(cell).checkpoint().map(Arc::as_ref)
    }

    pub(super) fn subject(&self, cell: &Cell) -> &Subject {
        &self.subjects[&cell.weights()]
    }

    pub(super) fn is_replay(&self) -> bool {
        self.tasks.is_some()
    }

    pub(super) fn has_probes(&self) -> bool {
        self.cells.iter().any(|cell| cell.probe != Probe::None)
    }
}

/// What the spec's model called `name` stands for. No weights are read, and nothing is sent.
pub fn open_subject(name: &WeightsName, spec: &Spec, source: &Source) -> Result<Subject> {
    let Some(endpoint) = spec.server() else {
        let tokenizer = spec
            .tokenizer
            .as_deref()
            .map(|name| locate(name, source.base("tokenizer")))
            .transpose()?;
        let mmproj = spec
            .mmproj
            .as_deref()
            .map(|name| locate(name, source.base("mmproj")))
            .transpose()?;
        let checkpoint = Checkpoint::open_seeing(
            &name.model,
            tokenizer.as_deref(),
            mmproj.as_deref(),
            source.base("model"),
        );
        let mut checkpoint = checkpoint.map_err(|error| source.error("model", error))?;
        if let Some(adapter) = &name.adapter {
            let key = source.adapter_key();
            checkpoint = checkpoint
                .with_adapter(adapter, source.base(key))
                .map_err(|error| source.error(key, error))?;
        }
        return Ok(Subject::Model(Arc::new(checkpoint)));
    };
    let (key, tokenizer) = match &spec.tokenizer {
        Some(tokenizer) => ("tokenizer", tokenizer),
        None => ("model", &name.model),
    };
    let subject = endpoint.subject(&name.model, (tokenizer, source.base(key)));
    subject.map_err(|error| match error {
        crate::Error::Endpoint(_) => source.error("endpoint", error),
        _ if spec.tokenizer.is_none() => {
            source.error(key, format!("{error}. Add it as `tokenizer`"))
        }
        _ => source.error(key, error),
    })
}

pub(super) fn record_profile(
    name: &str,
    profile: Profile,
    rows: &[Row],
) -> Result<(Arc<Profile>, ProfileRecord)> {
    let hashes = rows
        .iter()
        .map(|row| sha256(row.request.state()))
        .collect::<Result<Vec<_>, _>>()?;
    let seen_states = hashes
        .iter()
        .filter(|hash| profile.fitted_on.states.contains(FittedOn::short(hash)))
        .count();
    let record = ProfileRecord {
        name: name.to_owned(),
        sha256: sha256(&profile)?,
        seen_states,
    };
    Ok((Arc::new(profile), record))
}

/// Gives each precision, depth and image size one spelling, so that no inference is run under two.
pub(super) fn resolve(
    cells: Vec<Cell>,
    subjects: &IndexMap<WeightsName, Subject>,
) -> Result<Vec<Cell>> {
    let resolve = |cell: Cell| {
        let Some(checkpoint) = subjects[&cell.weights()].checkpoint() else {
            return Ok(cell);
        };
        let (asked, layers) = (
            cell.layer.stop().map_or(0, usize::from),
            checkpoint.layers(),
        );
        ensure!(
            asked <= layers,
            "there is no layer {asked}; {} has 1 to {layers}",
            cell.model
        );
        let layer = if asked == layers {
            Layer::Last
        } else {
            cell.layer
        };
        let vision = subjects[&cell.weights()]
            .prompter()
            .and_then(|found| found.vision.as_ref().ok());
        let is_other =
            |size: &NonZeroU32| vision.is_none_or(|vision| vision.own_size() != size.get());
        Ok(Cell {
            image_size: ImageSize(cell.image_size.0.filter(is_other)),
            precision: checkpoint.resolve(cell.precision),
            layer,
            ..cell
        })
    };
    let cells = Vec::from_iter(
        cells
            .into_iter()
            .map(resolve)
            .collect::<Result<IndexSet<_>>>()?,
    );
    let depths = Depths::new(&cells);
    let has_choice = |cell: &Cell| cell.layer != Layer::Best || !depths.of(cell).is_empty();
    ensure!(
        cells.iter().all(has_choice),
        "include or exclude leaves best no layer to choose from; keep one beside it"
    );
    Ok(cells)
}

pub(super) fn has_pictures(rows: &[Row]) -> bool {
    rows.iter()
        .any(|row| !row.request.state().pictures().is_empty())
}

fn check_windows(cells: &[Cell], subjects: &IndexMap<WeightsName, Subject>) -> Result<()> {
    for cell in cells {
        if let (Some(Layers::Only(window)), Some(checkpoint)) =
            (cell.window, subjects[&cell.weights()].checkpoint())
        {
            let layers = checkpoint.layers();
            ensure!(
                window.last <= layers,
                "the window {window} does not fit {}, which has the layers 1 to {layers}",
                cell.model
            );
        }
    }
    Ok(())
}

fn extent(rows: &[Row], questions: Option<usize>, seed: Seed) -> Result<Extent> {
    let count = |row: &Row| row.request.questions().len();
    let poorest = rows
        .iter()
        .min_by_key(|row| count(row))
        .context("there are no states")?;
    let (fewest, most) = (count(poorest), rows.iter().map(count).fold(0, usize::max));
    if let Some(asked) = questions.filter(|&asked| asked > fewest) {
        bail!(
            "{}: the state {:?} has {fewest} questions and sweep.questions asks for {asked}; ask \
             for at most {fewest}, or for \"all\"",
            poorest.origin,
            poorest.id
        );
    }
    let options = |row: &Row| {
        let subset = row.subset(questions, seed);
        subset
            .iter()
            .map(|&place| row.request.questions()[place].options().len())
            .fold(0, usize::max)
    };
    Ok(Extent {
        questions: questions.or((fewest == most).then_some(most)),
        most_questions: questions.unwrap_or(most),
        most_options: rows.iter().map(options).fold(0, usize::max),
    })
}

/// What lies on disk as a whole path, which can be followed from any folder. A hub id stays as it
/// is.
pub fn locate(name: &str, base: &Path) -> Result<String> {
    let path = base.join(name);
    Ok(if path.exists() {
        std::path::absolute(path)?.to_string_lossy().into_owned()
    } else {
        name.to_owned()
    })
}
