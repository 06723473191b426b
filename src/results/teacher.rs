//! A run's answers, as the targets on which another model is distilled.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, ensure};

use super::selection::plainest;
use super::{CellNames, Run};
use crate::record::{QuestionRecord, StateRecord};

/// By the hashes of a state and a question, the probabilities that one cell gave.
pub struct Teacher(HashMap<(String, String), Vec<f64>>);

impl Teacher {
    /// The plainest cell of the run in `folder`, among those with the values in `only`.
    pub fn read(folder: &Path, only: &[(String, String)]) -> Result<Self> {
        let run = Run::read(folder)?;
        let cells = plainest(&run.manifest.cells, only, "distilling")?;
        let names = CellNames::new(&run.manifest.cells);
        let names = Vec::from_iter(cells.iter().map(|(_, cell)| names.cell(cell))).join("; ");
        ensure!(
            cells.len() == 1,
            "the run has several cells to learn from ({names}); choose one with --where"
        );
        let mut answers = HashMap::new();
        for (&state, response) in &run.rows(cells[0].0).responses {
            let state = run.state(state);
            for decided in &response.decisions {
                let key = (
                    state.sha256.clone(),
                    state.questions[decided.question].sha256.clone(),
                );
                answers.extend(
                    decided
                        .distribution
                        .as_ref()
                        .map(|found| (key, found.probabilities().to_vec())),
                );
            }
        }
        Ok(Self(answers))
    }

    pub fn answer(&self, state: &StateRecord, question: &QuestionRecord) -> Option<Vec<f64>> {
        self.0
            .get(&(state.sha256.clone(), question.sha256.clone()))
            .cloned()
    }
}
