//! The append-only file of entries. A line counts once its newline is written.
//!
//! Each line is a JSON object whose last key, `crc`, is the CRC-32 of the object without that key.
//! Format 1 had no `crc`.

use std::fs::{File, TryLockError};
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use same_file::Handle;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Entry;
use crate::whole::write_whole_and_hold;

/// The journal's name in a run folder.
pub const FILE: &str = "journal.jsonl";
/// A row of 16 MiB is shorter than this with every character escaped.
const MAX_LINE_BYTES: u64 = 128 << 20;

/// Streams a run's entries. It passes over damaged lines, and stops before a half-written last one.
pub struct Journal<E = Entry> {
    path: PathBuf,
    reader: BufReader<File>,
    /// The number of the line that was read last.
    pub line: usize,
    /// The numbers of the damaged lines so far.
    pub damaged: Vec<usize>,
    /// The length of the whole lines so far.
    bytes: u64,
    entries: PhantomData<E>,
}

impl<E: DeserializeOwned> Journal<E> {
    /// Opens the journal of the run in `folder`.
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let file = File::open(&path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self::new(path, file))
    }

    fn new(path: PathBuf, file: File) -> Self {
        Self {
            path,
            reader: BufReader::new(file),
            line: 0,
            damaged: Vec::new(),
            bytes: 0,
            entries: PhantomData,
        }
    }

    fn read_entry(&mut self) -> Result<Option<E>> {
        loop {
            let mut line = Vec::new();
            let read = self
                .reader
                .by_ref()
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut line);
            let length =
                read.with_context(|| format!("cannot read {}", self.path.display()))? as u64;
            self.line += 1;
            if !line.ends_with(b"\n") {
                let (path, number, limit) = (self.path.display(), self.line, MAX_LINE_BYTES >> 20);
                ensure!(
                    length < MAX_LINE_BYTES,
                    "{path}:{number}: the line is over the limit of {limit} MiB; restore the file"
                );
                return Ok(None);
            }
            self.bytes += length;
            match decode(line.trim_ascii()) {
                Some(entry) => return Ok(Some(entry)),
                None if line.trim_ascii().is_empty() => {}
                None => self.damaged.push(self.line),
            }
        }
    }
}

impl<E: DeserializeOwned> Iterator for Journal<E> {
    type Item = Result<E>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_entry().transpose()
    }
}

/// What stands in place of the closing brace of `object`.
fn seal(object: &[u8]) -> String {
    format!(r#","crc":"{:08x}"}}"#, crc32fast::hash(object))
}

fn encode(entry: &impl Serialize) -> Result<Vec<u8>> {
    let object = serde_json::to_vec(entry)?;
    Ok([&object[..object.len() - 1], seal(&object).as_bytes(), b"\n"].concat())
}

/// None if the line is damaged.
fn decode<E: DeserializeOwned>(line: &[u8]) -> Option<E> {
    let (start, end) = line.split_at(line.len().saturating_sub(seal(b"").len()));
    if !end.starts_with(br#","crc":"#) {
        return serde_json::from_slice(line).ok();
    }
    let object = [start, b"}"].concat();
    (seal(&object).as_bytes() == end).then(|| serde_json::from_slice(&object).ok())?
}

/// Appends to a journal, and keeps other runs out of its folder for as long as it lives.
pub struct JournalWriter {
    path: PathBuf,
    file: File,
}

/// Keeps other runs out of a folder while its journal is read.
pub struct Hold {
    _locked: File,
}

impl JournalWriter {
    /// Opens or creates the journal in `folder`. The system frees the lock when the process ends,
    /// however it ends.
    pub fn lock(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let open = || {
            File::options()
                .read(true)
                .append(true)
                .create(true)
                .open(&path)
        };
        let file = std::fs::create_dir_all(folder).and_then(|()| open());
        let file = file.with_context(|| {
            format!(
                "cannot write {}; choose another folder with --out",
                path.display()
            )
        })?;
        // Another run may have moved the folder between the opening and the lock.
        let is_in_place =
            || file.try_clone().and_then(Handle::from_file).ok() == Handle::from_path(&path).ok();
        match file.try_lock() {
            Ok(()) if is_in_place() => Ok(Self { path, file }),
            Ok(()) | Err(TryLockError::WouldBlock) => {
                bail!(
                    "another run is writing to {}; wait for it, or choose another folder with \
                     --out",
                    folder.display()
                )
            }
            Err(TryLockError::Error(error)) => {
                Err(error).with_context(|| format!("cannot lock {}", path.display()))
            }
        }
    }

    /// Refuses a journal that holds anything, for a folder whose manifest is missing.
    pub fn expect_empty(&self) -> Result<()> {
        let path = self.path.display();
        ensure!(
            self.file.metadata()?.len() == 0,
            "{path} has rows but no manifest; move it away or choose another --out"
        );
        Ok(())
    }

    /// The entries so far.
    pub fn entries<E: DeserializeOwned>(&self) -> Result<Journal<E>> {
        let mut file = self.file.try_clone()?;
        file.rewind()?;
        Ok(Journal::new(self.path.clone(), file))
    }

    /// Shows `visit` the entries so far, and drops a half-written last line so that it is redone.
    /// Returns the numbers of the damaged lines.
    pub fn replay<E: DeserializeOwned>(&mut self, mut visit: impl FnMut(E)) -> Result<Vec<usize>> {
        let mut journal = self.entries()?;
        for entry in &mut journal {
            visit(entry?);
        }
        self.file
            .set_len(journal.bytes)
            .with_context(|| format!("cannot write {}", self.path.display()))?;
        Ok(journal.damaged)
    }

    /// Hands the entry to the system at once, so that a kill loses nothing that was finished.
    pub fn append(&mut self, entry: &impl Serialize) -> Result<()> {
        let cure = || {
            format!(
                "cannot write {}; the same command resumes once that is fixed",
                self.path.display()
            )
        };
        self.file.write_all(&encode(entry)?).with_context(cure)
    }

    /// Replaces the whole journal with `entries` in one step, and keeps the lock.
    pub fn rewrite<E: Serialize>(
        &mut self,
        entries: impl IntoIterator<Item = Result<E>>,
    ) -> Result<()> {
        let fill = |file: &mut std::io::BufWriter<File>| {
            entries
                .into_iter()
                .try_for_each(|entry| Ok(file.write_all(&encode(&entry?)?)?))
        };
        self.file = write_whole_and_hold(&self.path, fill)?;
        Ok(())
    }

    pub fn clear(&mut self) -> Result<()> {
        self.rewrite::<()>([])
    }

    pub fn remove(self) -> Result<()> {
        drop(self.file);
        std::fs::remove_file(&self.path)
            .with_context(|| format!("cannot remove {}", self.path.display()))
    }

    pub fn into_hold(self) -> Result<Hold> {
        // On Windows an exclusive lock keeps readers out too.
        if cfg!(windows) {
            self.file.unlock().and_then(|()| self.file.lock_shared())?;
        }
        Ok(Hold { _locked: self.file })
    }
}

/// Something of the user's in a folder without a manifest, where tables and a report could
/// overwrite it.
pub fn foreign_file(folder: &Path) -> Option<String> {
    let names = std::fs::read_dir(folder)
        .ok()?
        .flatten()
        .map(|entry| entry.file_name().display().to_string());
    // A run killed before its manifest leaves a journal. No output is hidden, so the likes of
    // `.gitkeep` are safe.
    names
        .filter(|name| name != FILE && !name.starts_with('.'))
        .min()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Responder;

    #[test]
    fn a_line_ends_in_zlibs_crc_and_no_changed_bit_goes_unnoticed() {
        let entry = Entry::Responder(Responder {
            asked: "a".into(),
            named: "mock-1".into(),
        });
        let line = encode(&entry).unwrap();
        // Python: zlib.crc32(b'{"responder":{"asked":"a","named":"mock-1"}}')
        assert_eq!(
            line,
            b"{\"responder\":{\"asked\":\"a\",\"named\":\"mock-1\"},\"crc\":\"39cd56dc\"}\n"
        );
        let line = line.trim_ascii();
        assert_eq!(decode(line), Some(entry));
        for bit in 0..8 * line.len() {
            let mut damaged = line.to_vec();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(decode::<Entry>(&damaged), None, "bit {bit}");
        }
    }
}
