//! Turns the folder of a replay of format 1 into a run's, so that it can be resumed and scored
//! again.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::experiment::{Study, extension, folder};
use crate::observer;
use crate::record::{FORMAT, JournalWriter, Manifest, OldReplay, earlier};

/// Does nothing unless `folder` holds such a replay, and refuses one that is not of `study`, which
/// `new` describes. A kill leaves the folder as it was, or for the next run to complete.
pub fn migrate(folder: &Path, study: &Study, new: &Manifest) -> Result<()> {
    if !OldReplay::exists(folder) || extension::is_under_way(folder) {
        return Ok(());
    }
    let mut journal = JournalWriter::lock(folder)?;
    let states = study.state_records().collect::<Result<_>>()?;
    let (old, entries, _) = OldReplay::open(folder)?.as_run(states)?;
    if !folder::differ_in_arithmetic(&old, new) {
        return Err(folder::refusal(folder, &old, new));
    }
    let copy = earlier::keep(folder, OldReplay::FILE)?;
    let staging = extension::empty_staging(folder)?;
    JournalWriter::lock(&staging)?.rewrite(entries.into_iter().map(Ok))?;
    let profile = new.profile.clone();
    Manifest {
        format: FORMAT,
        id: new.id.clone(),
        spec: new.spec.clone(),
        profile,
        ..old
    }
    .write(&staging)?;
    extension::finish(folder, &mut journal)?;
    fs::remove_file(folder.join(OldReplay::FILE))
        .with_context(|| format!("cannot write in {}", folder.display()))?;
    observer::notice(format!(
        "{} is migrated to format {FORMAT}; its old record is kept in {}",
        folder.display(),
        copy.display()
    ));
    Ok(())
}
