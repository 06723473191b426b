//! One file of a model, on disk or built into the binary.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use crate::hash::Hasher;
use crate::{Error, Result};

/// The largest text files of real models are Gemma 3's: a tokenizer of 33 MB, and 1.2 MB of its
/// settings.
const MAX_TOKENIZER: u64 = 256 << 20;
const MAX_TEXT: u64 = 16 << 20;

#[derive(Debug, Clone)]
pub enum ModelFile {
    OnDisk(Arc<Path>),
    BuiltIn(&'static [u8]),
}

impl ModelFile {
    /// An error that names this file.
    pub fn error(&self, what: impl Display) -> Error {
        match self {
            Self::OnDisk(path) => Error::Model(format!("{}: {what}", path.display())),
            Self::BuiltIn(_) => Error::Model(format!("a built-in model: {what}")),
        }
    }

    pub fn len(&self) -> Result<u64> {
        match self {
            Self::OnDisk(path) => Ok(path.metadata().map_err(Error::file(path))?.len()),
            Self::BuiltIn(bytes) => Ok(bytes.len() as u64),
        }
    }

    /// Fails unless the file has at least `length` bytes.
    pub fn require(&self, length: u64) -> Result<()> {
        match self.len()? {
            found if found < length => Err(self.error(format!(
                "it is cut off at {found} bytes of at least {length}; download it again"
            ))),
            _ => Ok(()),
        }
    }

    pub fn reader(&self) -> Result<Box<dyn BufRead>> {
        Ok(match self {
            Self::OnDisk(path) => Box::new(BufReader::with_capacity(
                1 << 20,
                File::open(path).map_err(Error::file(path))?,
            )),
            Self::BuiltIn(bytes) => Box::new(*bytes),
        })
    }

    pub fn read(&self, offset: u64, length: usize) -> Result<Vec<u8>> {
        self.require(offset.saturating_add(length as u64))?;
        match self {
            Self::OnDisk(path) => {
                let mut bytes = Vec::new();
                let refused = |_| {
                    self.error(format!(
                        "there is no memory left for a tensor of {length} bytes"
                    ))
                };
                bytes.try_reserve_exact(length).map_err(refused)?;
                let read = |mut file: File| {
                    file.seek(SeekFrom::Start(offset))?;
                    file.take(length as u64).read_to_end(&mut bytes)
                };
                match File::open(path).and_then(read).map_err(Error::file(path))? {
                    found if found == length => Ok(bytes),
                    _ => Err(self.error("it was cut off while it was read")),
                }
            }
            Self::BuiltIn(bytes) => Ok(bytes[offset as usize..][..length].to_vec()),
        }
    }

    pub fn text(&self) -> Result<String> {
        self.text_within(MAX_TEXT)
    }

    /// The text of a `tokenizer.json`, which may be longer than any other.
    pub fn tokenizer_text(&self) -> Result<String> {
        self.text_within(MAX_TOKENIZER)
    }

    fn text_within(&self, most: u64) -> Result<String> {
        if self.len()? > most {
            return Err(self.error(format!(
                "it is over the limit of {} MiB; is it the right file?",
                most >> 20
            )));
        }
        std::io::read_to_string(self.reader()?.take(most)).map_err(|error| self.error(error))
    }
}

/// The SHA-256 of `files`, one after another.
pub fn hash_files<'a>(files: impl IntoIterator<Item = &'a ModelFile>) -> Result<String> {
    let mut hasher = Hasher::default();
    for file in files {
        hasher
            .read(file.reader()?)
            .map_err(|error| file.error(error))?;
    }
    Ok(hasher.finish())
}
