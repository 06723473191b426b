//! Scores a replay by JevBench's rules, and writes JevBench's files. `docs/jevbench.md` has the
//! rules.

mod figures;
mod fitted;
mod grade;
mod official;
mod slice;
mod table;

use std::path::Path;

use anyhow::{Context, Result};
pub use figures::{Paraphrases, macro_accuracy};
use fitted::CalibratedTasks;
pub use fitted::Rescore;
use grade::GradedTask;
pub use slice::Slice;

use super::Run;
use crate::prompt::Readout;

/// A replay with its tasks graded.
pub struct Scorecard<'a> {
    pub run: &'a Run,
    pub tasks: Vec<GradedTask<'a>>,
    /// All tasks first, then each tier, type and family.
    pub slices: Vec<Slice>,
    pub fits: Vec<CalibratedTasks>,
}

impl<'a> Scorecard<'a> {
    /// Grades the replay that was read from `folder`, and writes its files there. `rescore` is used
    /// if it is for its readout.
    pub fn publish(
        run: &'a Run,
        folder: &Path,
        rescore: Option<&Rescore>,
        out: &Path,
    ) -> Result<Self> {
        let tasks: Option<Vec<_>> = run
            .states()
            .iter()
            .map(|state| GradedTask::new(run, state))
            .collect();
        let tasks = tasks.filter(|tasks| tasks.len() == run.manifest.states);
        let tasks = tasks.with_context(|| {
            format!(
                "{} lacks a task; repeat the replay's command",
                folder.display()
            )
        })?;
        let mut scorecard = Self {
            run,
            slices: Slice::all(&tasks),
            tasks,
            fits: Vec::new(),
        };
        if !run.manifest.has_content_hashes() {
            // A fit needs to know which questions are the same, so the stored files are all that
            // there is.
            scorecard.fits = fitted::stored(&folder.join(table::CALIBRATION_FILE))?;
            return Ok(scorecard);
        }
        let rescore = rescore.filter(|rescore| Some(rescore.readout()) == scorecard.readout());
        scorecard.fits = fitted::all(&scorecard.tasks, rescore)?;
        official::write(&scorecard.tasks, scorecard.dataset_hash(), out)?;
        table::write(&scorecard, out)?;
        Ok(scorecard)
    }

    pub fn model(&self) -> &str {
        &self.run.manifest.cells[0].model
    }

    /// None for a server that writes its own prompts.
    pub fn readout(&self) -> Option<Readout> {
        let manifest = &self.run.manifest;
        manifest
            .capabilities()
            .has_prompts
            .then_some(manifest.cells[0].readout)
    }

    pub fn dataset_hash(&self) -> &str {
        &self.run.manifest.datasets[0].sha256
    }

    pub fn overall(&self) -> &Slice {
        &self.slices[0]
    }
}
