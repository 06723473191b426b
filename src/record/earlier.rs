//! Keeps a copy of a record before its journal is replaced, so that nothing which was measured is
//! lost.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::journal;

/// The folder inside a run that holds the copies, as `earlier/1`, `earlier/2` and so on.
pub const FOLDER: &str = "earlier";

/// Copies the journal in `folder`, and the file called `description` beside it. The copy opens as
/// the original did.
pub fn keep(folder: &Path, description: &str) -> Result<PathBuf> {
    let mut places = (1..=u32::MAX).map(|number| folder.join(FOLDER).join(number.to_string()));
    let place = places
        .find(|place| !place.exists())
        .context("there are too many earlier runs")?;
    let copy = || {
        fs::create_dir_all(&place)?;
        [journal::FILE, description]
            .iter()
            .try_for_each(|file| fs::copy(folder.join(file), place.join(file)).map(drop))
    };
    copy().with_context(|| format!("cannot write {}", place.display()))?;
    Ok(place)
}
