//! What the journal holds so far, as much of it as deciding the next request takes.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::mem::replace;
use std::path::Path;

use anyhow::Result;

use super::Study;
use super::schedule::Stage;
use crate::observer;
use crate::record::{
    CellId, Entry, Hold, Journal, JournalWriter, Manifest, Measurement, Prepared, Responder,
    Scores, StateId, earlier,
};

/// A journal that is open for writing, and a summary that is kept in step with it.
pub struct Ledger {
    journal: JournalWriter,
    seen: Seen,
    /// The number of this process among those that have timed anything for the run.
    pub sitting: usize,
}

#[derive(Default)]
struct Seen {
    states: HashSet<StateId>,
    responders: BTreeSet<Responder>,
    /// By a group's first cell.
    preparations: HashMap<CellId, Prepared>,
    /// By cell and repeat, a flag for each of the study's states, so that a long run does not grow
    /// as it goes.
    done: HashMap<(CellId, usize), Vec<bool>>,
    all_states: usize,
    timed_states: usize,
    /// By a group's first cell, and then by state and repeat, the sittings that ran it on the
    /// clock.
    sittings: HashMap<CellId, BTreeMap<(StateId, usize), BTreeSet<usize>>>,
    requests: usize,
    /// For the cells that prove `tree` exact: the scores of each timed state's questions.
    proofs: HashMap<CellId, HashMap<(StateId, usize), Scores>>,
}

impl Ledger {
    /// Reads what the journal in `folder` holds of `study`, and keeps the timed scores of
    /// `watched`.
    pub fn open(
        study: &Study,
        folder: &Path,
        mut journal: JournalWriter,
        watched: impl Iterator<Item = CellId>,
    ) -> Result<Self> {
        let proofs = watched.map(|cell| (cell, HashMap::new())).collect();
        let mut seen = Seen {
            proofs,
            ..Seen::new(study)
        };
        let mut repeats = 0;
        let damaged = journal.replay(|entry| repeats += usize::from(!seen.note(&entry)))?;
        let has_lost_a_state = seen.requests > 0 && seen.states.len() < seen.all_states;
        if !damaged.is_empty() || repeats > 0 || has_lost_a_state {
            let copy = earlier::keep(folder, Manifest::FILE)?;
            mend(study, &mut journal)?;
            seen.states = (0..seen.all_states).map(StateId).collect();
            let found = damaged
                .first()
                .map_or("a line is missing or repeated".into(), |line| {
                    format!("line {line} is damaged")
                });
            observer::notice(format!(
                "{found} in the journal, which is mended; the old one is kept in {}",
                copy.display()
            ));
        }
        let sitting = seen
            .sittings
            .values()
            .flat_map(BTreeMap::values)
            .flatten()
            .max()
            .map_or(0, |last| last + 1);
        let mut ledger = Self {
            journal,
            seen,
            sitting,
        };
        study
            .state_records()
            .try_for_each(|record| ledger.record(&Entry::State(record?)))?;
        Ok(ledger)
    }

    /// Appends `entry`, unless it is there already and is no load.
    pub fn record(&mut self, entry: &Entry) -> Result<()> {
        if self.seen.note(entry) {
            self.journal.append(entry)
        } else {
            Ok(())
        }
    }

    /// Ends the writing, and still keeps other runs out.
    pub fn into_hold(self) -> Result<Hold> {
        self.journal.into_hold()
    }

    /// The requests that are done, of [`Manifest::requests`](crate::record::Manifest::requests).
    pub fn requests(&self) -> usize {
        self.seen.requests
    }

    pub fn preparation(&self, cell: CellId) -> Option<&Prepared> {
        self.seen.preparations.get(&cell)
    }

    pub fn entries(&self) -> Result<Journal> {
        self.journal.entries()
    }

    pub fn has(&self, cell: CellId, state: StateId, repeat: usize) -> bool {
        self.seen
            .done
            .get(&(cell, repeat))
            .and_then(|states| states.get(state.0))
            == Some(&true)
    }

    /// Whether one sitting has timed both groups on that state and repeat.
    pub fn are_paired(&self, [one, other]: [CellId; 2], round: (StateId, usize)) -> bool {
        let sittings = |cell| self.seen.sittings.get(&cell)?.get(&round);
        sittings(one)
            .zip(sittings(other))
            .is_some_and(|(one, other)| !one.is_disjoint(other))
    }

    /// The states on whose first round the two groups are paired.
    pub fn paired_states(&self, pair: [CellId; 2]) -> impl Iterator<Item = StateId> {
        let rounds = self
            .seen
            .sittings
            .get(&pair[0])
            .into_iter()
            .flat_map(BTreeMap::keys);
        rounds
            .filter(move |&&round| round.1 == 0 && self.are_paired(pair, round))
            .map(|round| round.0)
    }

    /// Whether `tree` gave exactly the scores of `independent` on each of its timed requests in
    /// `stage`.
    pub fn tree_is_exact(&self, stage: &Stage) -> bool {
        let proofs = &self.seen.proofs;
        let agrees = |independent, (key, scores)| {
            proofs[&independent]
                .get(key)
                .is_none_or(|own| own == scores)
        };
        stage.twins().all(|[tree, independent]| {
            proofs[&tree]
                .iter()
                .all(|answer| agrees(independent, answer))
        })
    }
}

impl Seen {
    fn new(study: &Study) -> Self {
        Self {
            all_states: study.rows.len(),
            timed_states: study.timed_states,
            ..Self::default()
        }
    }

    /// Takes a timed request's sitting in, and says whether it is new.
    fn note_sitting(&mut self, row: &Measurement) -> bool {
        let Some(&cell) = row
            .cells
            .first()
            .filter(|_| row.state.0 < self.timed_states)
        else {
            return false;
        };
        self.sittings
            .entry(cell)
            .or_default()
            .entry((row.state, row.repeat))
            .or_default()
            .insert(row.sitting)
    }

    /// Takes `entry` in, and says whether it is new.
    fn note(&mut self, entry: &Entry) -> bool {
        match entry {
            Entry::State(record) => self.states.insert(record.state),
            Entry::Responder(responder) => self.responders.insert(responder.clone()),
            Entry::Load(_) => true,
            Entry::Prepared(record) => match record.cells.first() {
                Some(cell) if !self.preparations.contains_key(cell) => {
                    self.preparations.insert(*cell, record.clone()).is_none()
                }
                _ => false,
            },
            Entry::Retiming(row) => self.note_sitting(row),
            Entry::Measurement(
                row @ Measurement {
                    cells,
                    state,
                    repeat,
                    answers,
                    timing,
                    ..
                },
            ) => {
                self.note_sitting(row);
                let before = self.requests;
                for &cell in cells {
                    let states = self
                        .done
                        .entry((cell, *repeat))
                        .or_insert_with(|| vec![false; self.all_states]);
                    self.requests += states
                        .get_mut(state.0)
                        .map_or(0, |done| usize::from(!replace(done, true)));
                }
                if let (Some(scores), Some(_)) = (
                    cells.first().and_then(|cell| self.proofs.get_mut(cell)),
                    timing,
                ) {
                    scores.extend(
                        answers
                            .iter()
                            .map(|answer| ((*state, answer.question), answer.scores.clone())),
                    );
                }
                self.requests > before
            }
        }
    }
}

/// Writes the journal again: the states from the dataset, and then each other whole entry once.
fn mend(study: &Study, journal: &mut JournalWriter) -> Result<()> {
    let mut seen = Seen::new(study);
    let states = study.state_records().map(|record| record.map(Entry::State));
    let entries = states.chain(journal.entries()?);
    journal.rewrite(entries.filter(|entry| entry.as_ref().map_or(true, |entry| seen.note(entry))))
}
