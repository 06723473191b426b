//! A run folder, read into memory and arranged by cell and state.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::decided::{Decided, Response};
use super::fitted::{Fitting, Recorded};
use super::pairing::Proof;
use super::times::{Round, Times};
use crate::record::{
    Answer, CellId, Entry, Journal, Load, Manifest, Measurement, OldReplay, Prepared,
    QuestionRecord, Responder, StateId, StateRecord, hidden,
};
use crate::spec::{Cell, Depths, Layer};

/// Everything that a run has recorded so far.
pub struct Run {
    pub manifest: Manifest,
    pub loads: Vec<Load>,
    pub responders: BTreeSet<Responder>,
    /// The requests that are in the journal, of [`Manifest::requests`].
    pub requests: usize,
    /// The numbers of the journal's damaged lines, whose requests are missing.
    pub damaged: Vec<usize>,
    /// Whether the journal holds requests that come after their cells' stops, and so are not
    /// counted.
    pub has_rows_past_stops: bool,
    folder: PathBuf,
    states: Vec<StateRecord>,
    pub(super) rows: Vec<CellRows>,
    /// A replay's requests, which JevBench's scorer reads whole.
    pub(super) attempts: HashMap<StateId, Measurement>,
    /// Kept only for a run that fits something.
    pub(super) recorded: Option<Recorded>,
    /// What each hidden row must add up to.
    pub(super) hidden_checksums: HashMap<hidden::HiddenKey, u32>,
    ids: HashMap<Cell, CellId>,
    pub(super) depths: Depths,
    pub(super) proofs: HashMap<Cell, Proof>,
}

/// One cell's part of the journal. The maps make its order irrelevant, so a resumed run sums as a
/// whole one does.
#[derive(Default)]
pub struct CellRows {
    pub responses: BTreeMap<StateId, Response>,
    pub times: Times,
    /// The first cell of the inference that it shares, under which scores and hidden rows are
    /// filed.
    pub source: Option<CellId>,
    pub fitting: Fitting,
    pub prepared: Option<Prepared>,
    /// See [`Measurement::retried`].
    pub retried: usize,
}

impl Run {
    /// Reads the run in `folder`, finished or not.
    pub fn read(folder: &Path) -> Result<Self> {
        let mut run = Self::unfitted(folder, false)?;
        run.fit(folder)?;
        Ok(run)
    }

    /// The answers as they were recorded. `keeps_scores` keeps what a fit reads, even if no cell
    /// has one.
    pub(super) fn unfitted(folder: &Path, keeps_scores: bool) -> Result<Self> {
        if OldReplay::exists(folder) {
            let old = OldReplay::open(folder)?;
            let (manifest, entries, damaged) = old.as_run(old.listed_states()?)?;
            let run = Self::live(manifest, entries.into_iter().map(Ok))?;
            return Ok(Self {
                folder: folder.canonicalize()?,
                damaged,
                ..run
            });
        }
        let manifest = Manifest::read(folder)?;
        let mut journal = Journal::open(folder)?;
        let is_unmoved = Manifest::read(folder)? == manifest;
        ensure!(
            is_unmoved,
            "another run took {} while it was read; try again",
            folder.display()
        );

        let mut run = Self::empty(manifest, folder.canonicalize()?, keeps_scores);
        while let Some(entry) = journal.next() {
            run.add(entry?, !journal.damaged.is_empty())
                .with_context(|| {
                    let place = format!(
                        "line {} of the journal in {}",
                        journal.line,
                        folder.display()
                    );
                    format!(
                        "{place} does not fit the run; repeat the run's command, or restore the \
                         folder"
                    )
                })?;
        }
        run.damaged = journal.damaged;
        super::units::assign(&mut run.states);
        Ok(run)
    }

    /// A run that is still being measured, without its fits. [`Self::extend`] keeps it up to date.
    pub fn live(
        manifest: Manifest,
        entries: impl IntoIterator<Item = Result<Entry>>,
    ) -> Result<Self> {
        let mut run = Self {
            recorded: None,
            ..Self::empty(manifest, PathBuf::new(), false)
        };
        entries
            .into_iter()
            .try_for_each(|entry| run.extend(entry?))?;
        super::units::assign(&mut run.states);
        Ok(run)
    }

    pub fn extend(&mut self, entry: Entry) -> Result<()> {
        self.add(entry, false)
    }

    fn empty(manifest: Manifest, folder: PathBuf, keeps_scores: bool) -> Self {
        Self {
            recorded: (keeps_scores || manifest.cells.iter().any(Cell::is_fitted))
                .then(Recorded::new),
            ids: manifest
                .cells
                .iter()
                .cloned()
                .zip((0..).map(CellId))
                .collect(),
            rows: manifest.cells.iter().map(|_| CellRows::default()).collect(),
            proofs: Proof::all(&manifest.cells),
            depths: Depths::new(&manifest.cells),
            manifest,
            folder,
            loads: Vec::new(),
            responders: BTreeSet::new(),
            requests: 0,
            damaged: Vec::new(),
            has_rows_past_stops: false,
            states: Vec::new(),
            attempts: HashMap::new(),
            hidden_checksums: HashMap::new(),
        }
    }

    /// After a damaged line, a state may be missing. The requests about it are then passed over.
    fn add(&mut self, entry: Entry, follows_damage: bool) -> Result<()> {
        match entry {
            Entry::State(state) => {
                while follows_damage && self.states.len() < state.state.0.min(self.manifest.states)
                {
                    self.states
                        .push(StateRecord::lost(StateId(self.states.len())));
                }
                ensure!(
                    state.state.0 == self.states.len(),
                    "state {:?} is out of order",
                    state.id
                );
                let is_option =
                    |question: &QuestionRecord| question.expected < Some(question.options.len());
                ensure!(
                    state.questions.iter().all(is_option),
                    "state {:?} expects a missing option",
                    state.id
                );
                self.states.push(state);
            }
            Entry::Measurement(row) | Entry::Retiming(row) if self.is_past_its_stop(&row) => {
                self.has_rows_past_stops = true
            }
            Entry::Measurement(Measurement { state, .. })
            | Entry::Retiming(Measurement { state, .. })
                if follows_damage
                    && self
                        .states
                        .get(state.0)
                        .is_none_or(|state| state.questions.is_empty()) => {}
            Entry::Prepared(record) => {
                for cell in &record.cells {
                    let rows = self
                        .rows
                        .get_mut(cell.0)
                        .context("its cell is not in the manifest")?;
                    rows.prepared = Some(record.clone());
                }
            }
            Entry::Load(load) => self.loads.push(load),
            Entry::Responder(responder) => drop(self.responders.insert(responder)),
            Entry::Retiming(row) => row
                .cells
                .iter()
                .try_for_each(|&cell| self.add_time(cell, &row))?,
            Entry::Measurement(measurement) => {
                self.requests += measurement.cells.len();
                if measurement.attempt.is_some() {
                    self.attempts.insert(measurement.state, measurement.clone());
                }
                measurement
                    .cells
                    .iter()
                    .try_for_each(|&cell| self.add_request(cell, &measurement))?;
                if let Some((recorded, &source)) =
                    self.recorded.as_mut().zip(measurement.cells.first())
                {
                    for Answer {
                        question,
                        scores,
                        hidden_crc,
                        ..
                    } in measurement.answers
                    {
                        let key = (source, measurement.state, question);
                        recorded.insert(key, scores);
                        self.hidden_checksums
                            .extend(hidden_crc.map(|checksum| (key, checksum)));
                    }
                }
            }
        }
        Ok(())
    }

    fn is_past_its_stop(&self, row: &Measurement) -> bool {
        let stopped = row
            .cells
            .first()
            .and_then(|cell| self.manifest.stopped.get(cell));
        stopped.is_some_and(|stopped| row.state.0 >= stopped.states)
    }

    fn add_time(&mut self, cell: CellId, measurement: &Measurement) -> Result<()> {
        let &Measurement {
            state,
            repeat,
            sitting,
            ..
        } = measurement;
        ensure!(state.0 < self.states.len(), "its state is missing");
        let rows = self
            .rows
            .get_mut(cell.0)
            .context("its cell is not in the manifest")?;
        rows.retried += usize::from(measurement.retried);
        let earlier = measurement.timing.and_then(|timing| {
            rows.times.0.insert(
                Round {
                    state,
                    repeat,
                    sitting,
                },
                timing,
            )
        });
        ensure!(earlier.is_none(), "it repeats an earlier request");
        Ok(())
    }

    fn add_request(&mut self, cell: CellId, measurement: &Measurement) -> Result<()> {
        self.add_time(cell, measurement)?;
        let &Measurement {
            state,
            repeat,
            stand_in,
            ..
        } = measurement;
        let (record, temperature) = (
            &self.states[state.0],
            self.manifest.cells[cell.0].temperature,
        );
        let rows = &mut self.rows[cell.0];
        rows.source = Some(measurement.cells[0]);
        if repeat == 0 {
            let decisions = measurement
                .answers
                .iter()
                .map(|answer| Decided::new(answer, record, temperature));
            let mut decisions = decisions.collect::<Result<Vec<_>>>()?;
            decisions.sort_by_key(|decided| decided.question);
            let earlier = rows.responses.insert(
                state,
                Response {
                    stand_in,
                    decisions,
                },
            );
            ensure!(earlier.is_none(), "it repeats an earlier request");
        }
        Ok(())
    }

    /// Whether every request of every cell is in the journal.
    pub fn is_finished(&self) -> bool {
        self.requests == self.manifest.requests()
    }

    /// Says why it cannot be compared with another run, if some cells stopped early.
    pub fn early_stop(&self) -> Option<String> {
        let (states, name) = (
            self.manifest
                .stopped
                .values()
                .map(|stopped| stopped.states)
                .min()?,
            &self.manifest.name,
        );
        Some(format!(
            "Some cells of {name:?} stopped after {states} of {} states, on limits against \
             their reference; run its spec with --set stop=never, which adds the rest.",
            self.manifest.states
        ))
    }

    /// Whether some cells were timed by other processes than the rest, and so perhaps under another
    /// load.
    pub fn was_timed_apart(&self) -> bool {
        let sittings = self
            .rows
            .iter()
            .map(|rows| rows.times.sittings())
            .filter(|sittings| !sittings.is_empty());
        BTreeSet::from_iter(sittings).len() > 1
    }

    /// Says that some lines were passed over, if any were.
    pub fn damage(&self) -> Option<String> {
        let lines = match self.damaged[..] {
            [] => return None,
            [only] => format!("Line {only} of the journal of {:?} is", self.manifest.name),
            [first, ..] => format!(
                "{} lines of the journal of {:?}, from line {first}, are",
                self.damaged.len(),
                self.manifest.name
            ),
        };
        Some(format!(
            "{lines} damaged and left out; repeat the run's command, which redoes nothing else."
        ))
    }

    /// Whether `other` is this very run or a copy of it, and so no evidence on it.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.manifest.id == other.manifest.id
            && (self.manifest.id.is_some() || self.folder == other.folder)
    }

    /// Two models that a server named when it was asked for one.
    pub fn changed_model(&self) -> Option<[&str; 2]> {
        let mut neighbours = self.responders.iter().zip(self.responders.iter().skip(1));
        neighbours
            .find(|(one, other)| one.asked == other.asked)
            .map(|(one, other)| [&*one.named, &*other.named])
    }

    /// The cells, in the sweep's order.
    pub fn cell_ids(&self) -> impl Iterator<Item = CellId> + use<> {
        (0..self.rows.len()).map(CellId)
    }

    pub fn cell(&self, id: CellId) -> &Cell {
        &self.manifest.cells[id.0]
    }

    /// Whether the cell is the one that others of its workload are held against.
    pub fn is_reference(&self, id: CellId) -> bool {
        self.manifest.reference(self.cell(id)) == *self.cell(id)
    }

    /// The id of `cell`, if it was swept.
    pub fn find(&self, cell: &Cell) -> Option<CellId> {
        self.ids.get(cell).copied()
    }

    pub fn state(&self, id: StateId) -> &StateRecord {
        &self.states[id.0]
    }

    /// The number of layers that `cell` goes through, where the manifest knows it.
    pub fn depth(&self, cell: &Cell) -> Option<usize> {
        let model = self.manifest.model_of(cell);
        cell.layer
            .stop()
            .map(usize::from)
            .or(model?.layers.filter(|_| cell.layer == Layer::Last))
    }

    /// How many independent pieces of evidence the states are.
    pub fn units(&self) -> usize {
        self.states
            .iter()
            .map(|state| state.unit + 1)
            .max()
            .unwrap_or(0)
    }

    pub(super) fn states(&self) -> &[StateRecord] {
        &self.states
    }

    pub(super) fn rows(&self, id: CellId) -> &CellRows {
        &self.rows[id.0]
    }
}
