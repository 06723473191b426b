//! Which of a study's requests have yet to be run.

use std::collections::HashSet;
use std::rc::Rc;

use super::ledger::Ledger;
use super::schedule::{Job, Stage};
use super::steps::Step;
use crate::record::{CellId, Manifest};
use crate::spec::{Cell, Gate};

/// The most states on which a finished request is timed again beside a new one, unless its speed
/// has a limit.
const RETIMED_STATES: usize = 8;

/// A stage, as far as the journal and the stops have brought it.
pub struct Due<'a> {
    pub stage: &'a Stage,
    pub manifest: &'a Manifest,
    pub ledger: &'a Ledger,
    pub gates: &'a [Gate],
}

impl Due<'_> {
    fn is_asked(&self, cell: CellId, step: &Step) -> bool {
        step.state.0 < self.manifest.states_of(cell)
    }

    /// `step`, cut down to the requests that are still wanted, if any is.
    fn part_of(&self, step: &Step) -> Option<Step> {
        let is_wanted =
            |cell| self.is_asked(cell, step) && !self.ledger.has(cell, step.state, step.repeat);
        let serves: Vec<Vec<CellId>> = step
            .job
            .serves
            .iter()
            .filter(|cells| is_wanted(cells[0]))
            .cloned()
            .collect();
        let questions = self.manifest.cells[serves.first()?[0].0].questions;
        let job = Job {
            cell: Cell {
                questions,
                ..step.job.cell.clone()
            },
            serves,
            stand_in: step.job.stand_in,
        };
        Some(Step {
            job: Rc::new(job),
            ..step.clone()
        })
    }

    /// The most that is left to compute of `steps`.
    pub fn flops<'s>(&self, steps: impl Iterator<Item = &'s Step>) -> f64 {
        steps
            .filter_map(|step| self.part_of(step))
            .map(|step| step.flops)
            .sum()
    }

    /// What to run of one state's and repeat's steps. Times of two sittings are never compared, so
    /// a request that is done is timed again where it would otherwise leave a speedup with too few
    /// states. A server is spared that, since its requests cost money and a second one may find a
    /// warm cache.
    pub fn of_round(&self, round: &[Step]) -> Vec<Step> {
        let mut retimed = HashSet::new();
        for step in round
            .iter()
            .filter(|step| step.timed && self.manifest.capabilities().is_repeatable)
        {
            let is_limited = self.gates.iter().any(|gate| {
                let mut budgets = step.job.serves[0]
                    .iter()
                    .flat_map(|cell| self.manifest.budgets(gate, &self.manifest.cells[cell.0]));
                budgets.any(|budget| budget.speedup.is_some())
            });
            for pair in self.unpaired(step, step.repeat) {
                let elsewhere = self
                    .ledger
                    .paired_states(pair)
                    .filter(|&state| state != step.state);
                if is_limited || elsewhere.take(RETIMED_STATES).count() < RETIMED_STATES {
                    retimed.extend(pair);
                }
            }
        }
        let retiming = |step: &Step| {
            retimed
                .contains(&step.cell())
                .then(|| step.retiming(step.repeat))
        };
        round
            .iter()
            .filter_map(|step| self.part_of(step).or_else(|| retiming(step)))
            .collect()
    }

    /// One more `repeat` of a state's timed `steps`, for the cells that are `unsure` and what they
    /// are compared with.
    pub fn of_repeat(&self, steps: &[Step], repeat: usize, unsure: &HashSet<CellId>) -> Vec<Step> {
        let steps_unsure = steps
            .iter()
            .filter(|step| step.job.serves[0].iter().any(|cell| unsure.contains(cell)));
        let wanted: HashSet<CellId> = steps_unsure
            .flat_map(|step| self.unpaired(step, repeat))
            .flatten()
            .collect();
        let turns = steps
            .iter()
            .cycle()
            .skip(repeat % steps.len())
            .take(steps.len());
        turns
            .filter(|step| wanted.contains(&step.cell()))
            .map(|step| step.retiming(repeat))
            .collect()
    }

    /// The step's group with each of its bases, where no one sitting has timed both on that
    /// `repeat`.
    fn unpaired(&self, step: &Step, repeat: usize) -> Vec<[CellId; 2]> {
        let pairs = self
            .stage
            .bases(&step.job.cell, self.manifest.baseline.as_ref())
            .map(|base| [step.cell(), base]);
        let pairs = pairs.filter(|pair| pair.iter().all(|&cell| self.is_asked(cell, step)));
        pairs
            .filter(|&pair| !self.ledger.are_paired(pair, (step.state, repeat)))
            .collect()
    }
}
