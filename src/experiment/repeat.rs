//! Under `repeats: auto`, times a stage's requests again until no speedup is open.

use std::collections::HashSet;

use anyhow::Result;

use super::runner::{Bench, Runner};
use super::schedule::Stage;
use super::steps::Step;
use crate::observer;
use crate::record::{CellId, Entry};
use crate::results::{Repeating, Run};

/// The cells whose speedups are not yet known well enough.
#[derive(Default)]
struct Unsure {
    cells: HashSet<CellId>,
    /// What may still be spent on them.
    seconds_left: f64,
}

impl Unsure {
    fn among(run: &Run, stage: &Stage) -> Self {
        let own: HashSet<&CellId> = stage.groups().flatten().collect();
        let mut unsure = Self::default();
        for (cell, standing) in run
            .repeating()
            .into_iter()
            .filter(|(cell, _)| own.contains(cell))
        {
            if let Repeating::Open(seconds) = standing {
                unsure.cells.insert(cell);
                unsure.seconds_left = unsure.seconds_left.max(seconds);
            }
        }
        unsure
    }
}

impl Runner<'_> {
    pub fn repeat_until_known(
        &mut self,
        bench: &mut Bench,
        stage: &Stage,
        timed: &[Step],
    ) -> Result<()> {
        if self.manifest.repeat_seconds.is_none() {
            return Ok(());
        }
        let mut run = Run::live(self.manifest.clone(), self.ledger.entries()?)?;
        for repeat in 1..Repeating::MAX_ROUNDS {
            let mut unsure = Unsure::among(&run, stage);
            if unsure.cells.is_empty() {
                break;
            }
            if repeat == 1 {
                let (percent, time) = (100.0 * Repeating::REACH, unsure.seconds_left.ceil());
                observer::notice(format!(
                    "repeating until speedups are known to {percent}%, for at most {time} s"
                ));
            }
            for of_state in timed.chunk_by(|a, b| a.state == b.state) {
                if unsure.seconds_left <= 0.0 {
                    break;
                }
                for step in self.due(stage).of_repeat(of_state, repeat, &unsure.cells) {
                    for measurement in self.run_step(bench, &step)? {
                        // A server that fails would spend money and none of the seconds.
                        let Some(timing) = measurement.timing else {
                            return Ok(());
                        };
                        unsure.seconds_left -= timing.cold.latency_ms() / 1000.0;
                        run.extend(Entry::Retiming(measurement))?;
                    }
                }
            }
        }
        Ok(())
    }
}
