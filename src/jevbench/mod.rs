//! Replays JevBench's public tasks, and scores them by JevBench's rules. `docs/jevbench.md` has the rules.

mod adapter;
mod attempt;
mod figures;
mod fitted;
mod folder;
mod grade;
mod official;
mod page;
mod play;
mod slice;
mod table;

use std::path::Path;

pub use adapter::Adapter;
use anyhow::Result;
pub use attempt::Attempt;
use fitted::Fitted;
pub use fitted::Rescore;
pub use folder::{Identity, NUMERICS, Replay};
use grade::Row;
pub use play::play;
use slice::Slice;

use crate::dataset::jevbench::{Task, dataset_hash};

/// A replay with its tasks graded.
struct Graded<'a> {
    identity: &'a Identity,
    rows: Vec<Row<'a>>,
    /// All tasks first, then each tier, type and family.
    slices: Vec<Slice>,
    fits: Vec<Fitted>,
}

/// Writes each replay's results and tables into its folder, and one report of them all into `report_dir`.
/// Returns the summary for the terminal.
pub fn publish(tasks: &[Task], replays: &[Replay], rescore: Option<&Rescore>, report_dir: &Path) -> Result<String> {
    let (hash, mut all) = (dataset_hash(tasks), Vec::new());
    for replay in replays {
        let rows: Vec<Row> = tasks.iter().map(|task| Row::new(task, replay.attempt(task))).collect();
        let own = rescore.filter(|rescore| replay.identity.readout() == Some(rescore.profile.fitted_on.readout.name()));
        let graded =
            Graded { identity: &replay.identity, slices: Slice::all(&rows), fits: fitted::all(&rows, own)?, rows };
        official::write(&graded.rows, &hash, &replay.folder)?;
        table::write(&graded, &replay.folder)?;
        all.push(graded);
    }
    page::write(&all, &hash, report_dir)
}
