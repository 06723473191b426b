//! A spec with its data read, its models opened and its cells listed. No weights are loaded here.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};

use super::client;
use super::rows::read_rows;
use crate::observer;
use crate::dataset::{Row, Seed, sha256};
use crate::decider::{Backend, Checkpoint, FittedOn, Profile, Settings};
use crate::engine::{Device, Precision};
use crate::record::{DatasetRecord, ProfileRecord, Shard};
use crate::spec::{Arm, Cell, Debias, Depths, Extent, Gate, Layer, Probe, Source, Spec, Stop};

/// Everything that a run needs but weights.
pub struct Study {
    pub(super) spec: Spec,
    pub(super) seed: Seed,
    /// The sampled states, the timed ones first.
    pub(super) rows: Vec<Row>,
    pub(super) timed_states: usize,
    pub(super) datasets: Vec<DatasetRecord>,
    pub(super) cells: Vec<Cell>,
    /// Empty for an endpoint.
    pub(super) checkpoints: IndexMap<String, Checkpoint>,
    pub(super) profile: Option<(Profile, ProfileRecord)>,
    pub(super) shard: Option<Shard>,
    pub(super) backend: Backend,
    /// The spec's gate, and any other that the run is to be judged on.
    pub(super) gates: Vec<Gate>,
}

impl Study {
    /// Checks the cheap things first, so that a slip in the spec or the data never waits for a download.
    pub fn open(source: &Source, shard: Option<Shard>) -> Result<Self> {
        let mut spec = Spec::new(source)?;
        let seed = Seed::new(spec.seed);
        let (rows, datasets) = read_rows(&spec, source, seed)?;
        let timed_states = spec.timed_states.map_or(rows.len(), |timed| timed.min(rows.len()));
        (spec.states, spec.timed_states) = (rows.len().try_into().ok(), Some(timed_states));
        if let Some(shard) = shard.filter(|shard| shard.count > rows.len()) {
            bail!("--shard {shard} needs {} states, and the study has {}; use fewer shards", shard.count, rows.len());
        }
        let profile = spec.profile.as_ref().map(|name| read_profile(name, source, &rows)).transpose()?;
        let is_remote =
            client::connect(&spec, &spec.model[0]).map_err(|error| source.error("endpoint", error))?.is_some();
        let tokenizer = spec.tokenizer.as_deref().map(|name| locate(name, source.base("tokenizer"))).transpose()?;
        let open = |name: &str| {
            let checkpoint = Checkpoint::open_with(name, tokenizer.as_deref(), source.base("model"));
            checkpoint.map_err(|error| source.error("model", error))
        };
        let native = |name: &str| Ok(open(name)?.resolve(Precision::Native));
        let cells = spec.cells(source, |questions| extent(&rows, questions, seed), native)?;
        let device = if is_remote { Device::Cpu } else { spec.device };
        let backend = Backend::open(device).map_err(|error| source.error("device", error))?;

        let mut checkpoints = IndexMap::new();
        for name in cells.iter().filter(|_| !is_remote).map(|cell| &cell.model).collect::<IndexSet<_>>() {
            checkpoints.insert(name.clone(), open(name)?);
        }
        let cells = resolve(cells, &checkpoints).map_err(|error| source.error("sweep.layer", error))?;
        for (name, warning) in checkpoints.iter().filter_map(|(name, checkpoint)| Some((name, checkpoint.warning()?))) {
            observer::notice(format!("warning: {name} {warning}"));
        }
        Ok(Self {
            gates: vec![spec.gate.clone()],
            spec,
            seed,
            rows,
            timed_states,
            datasets,
            cells,
            checkpoints,
            profile,
            shard,
            backend,
        })
    }

    /// The name of the run's folders.
    pub fn name(&self) -> String {
        let part = self.shard.map(|Shard { index, count }| format!("-shard-{index}-of-{count}"));
        self.spec.name.trim_end_matches('/').to_owned() + &part.unwrap_or_default()
    }

    pub fn cells(&self) -> &[Cell] {
        &self.cells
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
        self.cells.len() * Shard::requests(self.shard, self.rows.len(), self.timed_states, self.spec.repeats.planned())
    }

    pub(super) fn settings(&self, cell: &Cell) -> Settings {
        let mut settings = cell.settings(self.spec.wording(&cell.wording));
        if let Some(profile) = self.profile_of(cell) {
            profile.configure(&mut settings);
            settings.topology = profile.debias().topology(settings.topology);
        }
        settings
    }

    pub(super) fn debias(&self, cell: &Cell) -> Debias {
        self.profile_of(cell).map_or(cell.debias, Profile::debias)
    }

    /// A generated answer has no scores to apply it to.
    pub(super) fn profile_of(&self, cell: &Cell) -> Option<&Profile> {
        self.profile.as_ref().map(|(profile, _)| profile).filter(|_| cell.topology != Arm::Generate)
    }

    pub(super) fn has_probes(&self) -> bool {
        self.cells.iter().any(|cell| cell.probe != Probe::None)
    }
}

fn read_profile(name: &str, source: &Source, rows: &[Row]) -> Result<(Profile, ProfileRecord)> {
    let profile = Profile::read(&source.base("profile").join(name)).map_err(|error| source.error("profile", error))?;
    let hashes = rows.iter().map(|row| sha256(row.request.state())).collect::<Result<Vec<_>, _>>()?;
    let seen_states = hashes.iter().filter(|hash| profile.fitted_on.states.contains(FittedOn::short(hash))).count();
    let record = ProfileRecord { name: name.to_owned(), sha256: sha256(&profile)?, seen_states };
    Ok((profile, record))
}

/// Gives each precision and depth one spelling, so that no inference is run under two.
fn resolve(cells: Vec<Cell>, checkpoints: &IndexMap<String, Checkpoint>) -> Result<Vec<Cell>> {
    let resolve = |cell: Cell| {
        let Some(checkpoint) = checkpoints.get(&cell.model) else { return Ok(cell) };
        let (asked, layers) = (cell.layer.stop().map_or(0, usize::from), checkpoint.layers());
        ensure!(asked <= layers, "there is no layer {asked}; {} has 1 to {layers}", cell.model);
        let layer = if asked == layers { Layer::Last } else { cell.layer };
        Ok(Cell { precision: checkpoint.resolve(cell.precision), layer, ..cell })
    };
    let cells = Vec::from_iter(cells.into_iter().map(resolve).collect::<Result<IndexSet<_>>>()?);
    let depths = Depths::new(&cells);
    let has_choice = |cell: &Cell| cell.layer != Layer::Best || !depths.of(cell).is_empty();
    ensure!(cells.iter().all(has_choice), "include or exclude leaves best no layer to choose from; keep one beside it");
    Ok(cells)
}

fn extent(rows: &[Row], questions: Option<usize>, seed: Seed) -> Result<Extent> {
    let count = |row: &Row| row.request.questions().len();
    let poorest = rows.iter().min_by_key(|row| count(row)).context("there are no states")?;
    let (fewest, most) = (count(poorest), rows.iter().map(count).fold(0, usize::max));
    if let Some(asked) = questions.filter(|&asked| asked > fewest) {
        bail!(
            "{}: the state {:?} has {fewest} questions and sweep.questions asks for {asked}; \
             ask for at most {fewest}, or for \"all\"",
            poorest.origin,
            poorest.id
        );
    }
    let options = |row: &Row| {
        let subset = row.subset(questions, seed);
        subset.iter().map(|&place| row.request.questions()[place].options().len()).fold(0, usize::max)
    };
    Ok(Extent {
        questions: questions.or((fewest == most).then_some(most)),
        most_questions: questions.unwrap_or(most),
        most_options: rows.iter().map(options).fold(0, usize::max),
    })
}

/// A tokenizer on disk as a whole path, since the model's may start from another folder. A hub id stays as it is.
fn locate(name: &str, base: &Path) -> Result<String> {
    let path = base.join(name);
    Ok(if path.exists() { std::path::absolute(path)?.to_string_lossy().into_owned() } else { name.to_owned() })
}
