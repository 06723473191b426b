//! Writes a file whole or not at all.

use std::fs::{self, File};
use std::io::BufWriter;
use std::mem::replace;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};

const DRAFT_PREFIX: &str = ".isolab-draft-";

/// Fills a hidden draft beside `path` and renames it, so that neither a kill nor a full disk leaves
/// half a file.
pub fn write_whole(
    path: &Path,
    fill: impl FnOnce(&mut BufWriter<File>) -> Result<()>,
) -> Result<()> {
    write_whole_and_hold(path, fill).map(drop)
}

/// The same, and gives the new file, which has been locked since before it took the name.
pub fn write_whole_and_hold(
    path: &Path,
    fill: impl FnOnce(&mut BufWriter<File>) -> Result<()>,
) -> Result<File> {
    let attempt = || -> Result<File> {
        let folder = path.parent().context("it names no file")?;
        remove_abandoned_drafts(folder);
        // An ordinary temporary file could be read by its owner alone.
        let create = |draft: &Path| {
            File::options()
                .read(true)
                .append(true)
                .create_new(true)
                .open(draft)
        };
        let (file, draft) = tempfile::Builder::new()
            .prefix(DRAFT_PREFIX)
            .make_in(folder, create)?
            .into_parts();
        // Where the file system has no locks, no draft is ever taken for abandoned.
        file.lock().ok();
        let mut file = BufWriter::new(file);
        let filled = fill(&mut file);
        // The system's own error goes first, since the Parquet writer words a full disk as a fault
        // of the format.
        let file = file.into_inner().map_err(|error| error.into_error())?;
        filled?;
        draft.persist(path).map_err(|failed| failed.error)?;
        Ok(file)
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

/// A writer locks its draft for as long as it lives, so a draft that can be locked was left by a
/// kill.
fn remove_abandoned_drafts(folder: &Path) {
    // A report may have thousands of charts, so a folder is not listed again for each.
    static CLEARED: Mutex<PathBuf> = Mutex::new(PathBuf::new());
    let folder = Path::new(".").join(folder);
    if CLEARED
        .lock()
        .is_ok_and(|mut last| replace(&mut *last, folder.clone()) == folder)
    {
        return;
    }
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    for draft in entries.filter(|entry| {
        entry
            .file_name()
            .to_string_lossy()
            .starts_with(DRAFT_PREFIX)
    }) {
        if File::open(draft.path()).is_ok_and(|file| file.try_lock().is_ok()) {
            fs::remove_file(draft.path()).ok();
        }
    }
}
