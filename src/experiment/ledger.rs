//! What the journal holds so far, as much of it as deciding the next request takes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::mem::replace;

use anyhow::Result;

use super::schedule::Stage;
use super::steps::Step;
use crate::record::{CellId, Entry, JournalWriter, Measurement, Responder, Scores, StateId};

/// A journal that is open for writing, and a summary that is kept in step with it.
pub struct Ledger {
    journal: JournalWriter,
    seen: Seen,
}

#[derive(Default)]
struct Seen {
    states: HashSet<StateId>,
    responders: BTreeSet<Responder>,
    /// By cell and repeat, a flag for each of the study's states, so that a long run does not grow as it goes.
    done: HashMap<(CellId, usize), Vec<bool>>,
    all_states: usize,
    requests: usize,
    /// For the cells that prove `tree` exact: the scores of each timed state's questions.
    proofs: HashMap<CellId, HashMap<(StateId, usize), Scores>>,
}

impl Ledger {
    /// Reads what `journal` holds of a study of `all_states`, and keeps the timed scores of `watched`.
    pub fn open(mut journal: JournalWriter, all_states: usize, watched: impl Iterator<Item = CellId>) -> Result<Self> {
        let proofs = watched.map(|cell| (cell, HashMap::new())).collect();
        let mut seen = Seen { all_states, proofs, ..Seen::default() };
        journal.replay(|entry| seen.note(entry))?;
        Ok(Self { journal, seen })
    }

    /// Appends `entry`, unless it is there already and is no load.
    pub fn record(&mut self, entry: Entry) -> Result<()> {
        let known = match &entry {
            Entry::State(record) => self.seen.states.contains(&record.state),
            Entry::Measurement(Measurement { cells, state, repeat, .. }) => self.seen.has(cells[0], *state, *repeat),
            Entry::Responder(responder) => self.seen.responders.contains(responder),
            Entry::Load(_) => false,
        };
        if !known {
            self.journal.append(&entry)?;
            self.seen.note(&entry);
        }
        Ok(())
    }

    pub fn states(&self) -> usize {
        self.seen.states.len()
    }

    /// The requests that are done, of [`Manifest::requests`](crate::record::Manifest::requests).
    pub fn requests(&self) -> usize {
        self.seen.requests
    }

    /// Whether any of the step's measurements is missing.
    pub fn lacks(&self, step: &Step) -> bool {
        step.job.serves.iter().any(|cells| !self.seen.has(cells[0], step.state, step.repeat))
    }

    /// Whether `tree` gave exactly the scores of `independent` on every timed request of `stage`.
    pub fn tree_is_exact(&self, stage: &Stage) -> bool {
        stage.twins().all(|[tree, independent]| self.seen.proofs[&tree] == self.seen.proofs[&independent])
    }
}

impl Seen {
    fn has(&self, cell: CellId, state: StateId, repeat: usize) -> bool {
        self.done.get(&(cell, repeat)).and_then(|states| states.get(state.0)) == Some(&true)
    }

    fn note(&mut self, entry: &Entry) {
        match entry {
            Entry::State(record) => drop(self.states.insert(record.state)),
            Entry::Responder(responder) => drop(self.responders.insert(responder.clone())),
            Entry::Load(_) => {}
            Entry::Measurement(measurement) => {
                let Measurement { cells, state, repeat, answers, timing, .. } = measurement;
                for &cell in cells {
                    let states = self.done.entry((cell, *repeat)).or_insert_with(|| vec![false; self.all_states]);
                    self.requests += states.get_mut(state.0).map_or(0, |done| usize::from(!replace(done, true)));
                }
                if let (Some(scores), Some(_)) = (cells.first().and_then(|cell| self.proofs.get_mut(cell)), timing) {
                    scores.extend(answers.iter().map(|answer| ((*state, answer.question), answer.scores.clone())));
                }
            }
        }
    }
}
