//! The hidden rows that probes are trained on. They are large, so they lie beside the journal and
//! out of git.
//!
//! A record is little-endian: a cell, a state, a question and a width as `u32`, and then that many
//! `f32`.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{CellId, StateId};

/// The file's name in a run folder.
pub const FILE: &str = "hidden.bin";

/// The first of a measurement's cells, its state, and a place among that state's questions.
pub type HiddenKey = (CellId, StateId, usize);

/// The CRC-32 of a row's bytes, which the journal keeps.
pub fn checksum(row: &[f32]) -> u32 {
    crc32fast::hash(&Vec::from_iter(
        row.iter().flat_map(|value| value.to_le_bytes()),
    ))
}

/// Every hidden row of the run in `folder`, or none if the file is not there.
pub fn read(folder: &Path) -> Result<Option<HashMap<HiddenKey, Vec<f32>>>> {
    let mut rows = HashMap::new();
    let found = scan(folder, |key, row| {
        rows.insert(key, row);
        Ok(())
    })?;
    Ok(found.map(|_| rows))
}

/// Shows `visit` each whole record, and returns the bytes that they take, or none if the file is
/// not there.
pub fn scan(
    folder: &Path,
    mut visit: impl FnMut(HiddenKey, Vec<f32>) -> Result<()>,
) -> Result<Option<u64>> {
    let path = folder.join(FILE);
    if !path.exists() {
        return Ok(None);
    }
    let unreadable = || format!("cannot read {}", path.display());
    let (mut reader, mut bytes) = (
        BufReader::new(File::open(&path).with_context(unreadable)?),
        0,
    );
    let mut words = |count: u32| -> io::Result<Option<Vec<u32>>> {
        let mut raw = Vec::new();
        let whole = reader
            .by_ref()
            .take(4 * u64::from(count))
            .read_to_end(&mut raw)?
            == 4 * count as usize;
        Ok(whole.then(|| {
            raw.as_chunks()
                .0
                .iter()
                .copied()
                .map(u32::from_le_bytes)
                .collect()
        }))
    };
    while let Some(&[cell, state, question, width]) = words(4).with_context(unreadable)?.as_deref()
    {
        let Some(row) = words(width).with_context(unreadable)? else {
            break;
        };
        let key = (
            CellId(cell as usize),
            StateId(state as usize),
            question as usize,
        );
        visit(key, row.into_iter().map(f32::from_bits).collect())?;
        bytes += 4 * (4 + u64::from(width));
    }
    Ok(Some(bytes))
}

/// Appends rows. Each is written before its measurement, so a kill can only leave one that is
/// written again.
pub struct Writer {
    path: PathBuf,
    file: File,
}

impl Writer {
    /// Opens or creates the file in `folder`, and drops a half-written last record.
    pub fn open(folder: &Path) -> Result<Self> {
        let (path, whole) = (folder.join(FILE), scan(folder, |_, _| Ok(()))?);
        let open = || -> io::Result<File> {
            let ignore = folder.join(".gitignore");
            if !ignore.exists() {
                fs::write(ignore, format!("{FILE}\n"))?;
            }
            File::options()
                .write(true)
                .create(true)
                .truncate(false)
                .open(&path)?
                .set_len(whole.unwrap_or(0))?;
            File::options().append(true).open(&path)
        };
        Ok(Self {
            file: open().with_context(|| format!("cannot write {}", path.display()))?,
            path,
        })
    }

    pub fn append(&mut self, (cell, state, question): HiddenKey, row: &[f32]) -> Result<()> {
        let head = [cell.0, state.0, question, row.len()].map(|number| number as u32);
        let words = head
            .into_iter()
            .chain(row.iter().map(|value| value.to_bits()));
        let cure = || {
            format!(
                "cannot write {}; the same command resumes once that is fixed",
                self.path.display()
            )
        };
        self.file
            .write_all(&words.flat_map(u32::to_le_bytes).collect::<Vec<_>>())
            .with_context(cure)
    }
}
