//! Groups cells into the fewest inferences that answer them all.

use std::collections::HashSet;

use indexmap::IndexMap;

use crate::engine::Precision;
use crate::record::CellId;
use crate::spec::{Arm, Cell, Depths, Distractors, Layer, WeightsName};

/// The cells of one model in one precision, which are run on one load of its weights.
#[derive(Debug)]
pub struct Stage {
    pub weights: WeightsName,
    pub precision: Precision,
    /// Each [`Cell::inference`], to the cells that share it.
    groups: IndexMap<Cell, Vec<CellId>>,
}

/// One inference per state.
#[derive(Debug, Clone)]
pub struct Job {
    /// What is run.
    pub cell: Cell,
    /// Each group of cells that takes its answers from it, the one with the most questions first.
    pub serves: Vec<Vec<CellId>>,
    /// Whether this is `tree` run in place of `independent`.
    pub stand_in: bool,
}

impl Stage {
    pub fn all(cells: &[Cell]) -> Vec<Self> {
        let mut stages: IndexMap<_, IndexMap<Cell, Vec<CellId>>> = IndexMap::new();
        let depths = Depths::new(cells);
        for (id, cell) in cells.iter().enumerate() {
            let groups = stages.entry((cell.weights(), cell.precision)).or_default();
            let deepest = (cell.layer == Layer::Best)
                .then(|| depths.of(cell).pop())
                .flatten();
            groups
                .entry(cells[deepest.unwrap_or(id)].inference())
                .or_default()
                .push(CellId(id));
        }
        stages
            .into_iter()
            .map(|((weights, precision), groups)| Self {
                weights,
                precision,
                groups,
            })
            .collect()
    }

    /// The cells of each inference. The journal files their rows under the first.
    pub fn groups(&self) -> impl Iterator<Item = &[CellId]> {
        self.groups.values().map(Vec::as_slice)
    }

    /// The first cell of each other group that `cell`'s time is compared with: its reference, and
    /// itself with no remedy.
    pub fn bases(&self, cell: &Cell, baseline: Option<&Cell>) -> impl Iterator<Item = CellId> {
        let own = cell.inference();
        let bases = [own.reference(baseline).inference(), own.raw()]
            .into_iter()
            .filter(move |base| *base != own);
        bases.filter_map(|base| Some(self.groups.get(&base)?[0]))
    }

    /// The jobs of a timed state: every cell's own request, since a time is never borrowed.
    pub fn timed_jobs(&self) -> Vec<Job> {
        let job = |(cell, ids): (&Cell, &Vec<CellId>)| Job {
            cell: cell.clone(),
            serves: vec![ids.clone()],
            stand_in: false,
        };
        self.groups.iter().map(job).collect()
    }

    /// The jobs of any other state. An independent answer does not depend on what else is asked,
    /// and subsets are nested, so the largest request answers the smaller ones. With `by_tree`, one
    /// `tree` pass answers both a `tree` cell and its `independent` reference, which the timed
    /// states have shown to be equal.
    pub fn untimed_jobs(&self, by_tree: bool) -> Vec<Job> {
        let proven: HashSet<CellId> = self.twins().filter(|_| by_tree).flatten().collect();
        let mut largest_first: Vec<_> = self.groups.iter().collect();
        largest_first
            .sort_by_key(|(cell, _)| std::cmp::Reverse(cell.questions.unwrap_or(usize::MAX)));
        let mut jobs: IndexMap<(Cell, bool), Job> = IndexMap::new();
        for (cell, ids) in largest_first {
            let stand_in = proven.contains(&ids[0]);
            let is_pooled = stand_in || cell.topology == Arm::INDEPENDENT;
            let shared_by = if is_pooled { pool(cell) } else { cell.clone() };
            // The first cell to come is the largest, so its request is the one that is run.
            let largest = Cell {
                questions: cell.questions,
                ..shared_by.clone()
            };
            let run = if stand_in {
                largest.on(Arm::TREE)
            } else {
                largest
            };
            let job = jobs.entry((shared_by, stand_in)).or_insert(Job {
                cell: run,
                serves: Vec::new(),
                stand_in,
            });
            job.serves.push(ids.clone());
        }
        jobs.into_values().collect()
    }

    /// Each `tree` cell and its reference, where that is swept, as the first cells of their groups.
    pub fn twins(&self) -> impl Iterator<Item = [CellId; 2]> {
        let trees = self
            .groups
            .iter()
            .filter(|(cell, _)| cell.topology == Arm::TREE);
        trees.filter_map(|(cell, ids)| {
            Some([ids[0], self.groups.get(&cell.on(Arm::INDEPENDENT))?[0]])
        })
    }
}

/// What is left of a cell once everything that an independent answer ignores is taken away.
fn pool(cell: &Cell) -> Cell {
    Cell {
        questions: None,
        distractors: Distractors::None,
        ..cell.on(Arm::INDEPENDENT)
    }
}
