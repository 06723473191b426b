//! Brings one file's content into the cache, where it takes its name only once it is known to be whole.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufReader, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::StatusCode;

use super::cache::Cache;
use super::client::{Client, Metadata};
use super::failure::{Failure, with_retries};
use super::settings;
use crate::hash::Hasher;
use crate::http::cause;

/// A smaller download shows no progress.
const LARGE_BYTES: u64 = 10 << 20;

pub struct Download<'a> {
    pub client: &'a Client,
    pub cache: &'a Cache,
    pub file: &'a str,
    pub metadata: &'a Metadata,
}

impl Download<'_> {
    /// The file's place in its snapshot. Content that another commit has brought is not fetched again.
    pub fn run(&self) -> Result<PathBuf, Failure> {
        let Metadata { commit, etag, .. } = self.metadata;
        let _lock = self.lock().map_err(Failure::Unsaved)?;
        let blob = self.cache.blob(etag).map_err(Failure::Unsaved)?;
        if !blob.exists() && self.cache.file(commit, self.file).is_none() {
            let part = blob.with_added_extension("incomplete");
            with_retries(self.file, || self.fetch(&part))?;
            fs::rename(part, blob).map_err(Failure::Unsaved)?;
        }
        self.cache.link(commit, self.file, etag).map_err(Failure::Unsaved)
    }

    /// The tasks of a job array all start at once, and one of them downloads.
    fn lock(&self) -> io::Result<File> {
        let lock = self.cache.lock_file(&self.metadata.etag)?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            eprintln!("waiting for another process that is downloading {}", self.file);
            lock.lock()?;
        }
        Ok(lock)
    }

    /// One attempt. It goes on from what an earlier one left only where a hash will vouch for the whole.
    fn fetch(&self, part: &Path) -> Result<(), Failure> {
        let Metadata { commit, size, sha256, .. } = self.metadata;
        let left = part.metadata().map_or(0, |part| part.len());
        let start = if sha256.is_some() && Some(left) < *size { left } else { 0 };
        let reply = self.client.content(commit, self.file, start)?;
        let start = if reply.status() == StatusCode::PARTIAL_CONTENT { start } else { 0 };

        let out = File::options().append(true).create(true).open(part).map_err(Failure::Unsaved)?;
        out.set_len(start).map_err(Failure::Unsaved)?;
        let received = self.copy(reply, out, start)?;
        if let Some(size) = size.filter(|&size| size != received) {
            // The reply was whole, so it was something else, such as a proxy's page.
            fs::remove_file(part).map_err(Failure::Unsaved)?;
            return Err(Failure::Cut { received, size });
        }
        if sha256.is_some() && *sha256 != Some(hash_of(part).map_err(Failure::Unsaved)?) {
            fs::remove_file(part).map_err(Failure::Unsaved)?;
            return Err(Failure::Damaged);
        }
        Ok(())
    }

    /// Appends the reply to the `received` bytes in `out`, and gives the length of both.
    fn copy(&self, mut reply: impl Read, mut out: File, mut received: u64) -> Result<u64, Failure> {
        let bar = self.bar();
        let mut buffer = vec![0; 1 << 18];
        loop {
            let count = reply.read(&mut buffer).map_err(|error| self.broken(&error, received))?;
            if count == 0 {
                return Ok(received);
            }
            out.write_all(&buffer[..count]).map_err(Failure::Unsaved)?;
            received += count as u64;
            bar.set_position(received);
        }
    }

    fn broken(&self, error: &io::Error, received: u64) -> Failure {
        let inner = error.get_ref().and_then(|inner| inner.downcast_ref::<reqwest::Error>());
        match self.metadata.size {
            _ if inner.is_some_and(reqwest::Error::is_timeout) => Failure::Stalled(settings::download_timeout()),
            Some(size) => Failure::Cut { received, size },
            None => Failure::Unreachable(cause(error)),
        }
    }

    /// Shows a large download on stderr: a bar on a terminal, and otherwise one line.
    fn bar(&self) -> ProgressBar {
        let Some(size) = self.metadata.size.filter(|&size| size >= LARGE_BYTES) else { return ProgressBar::hidden() };
        if !io::stderr().is_terminal() {
            eprintln!("downloading {} ({})", self.file, HumanBytes(size));
        }
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {eta}").expect("a template");
        let bar = ProgressBar::new(size).with_style(style).with_finish(ProgressFinish::AndClear);
        bar.with_message(crate::console::line(self.file))
    }
}

fn hash_of(path: &Path) -> io::Result<String> {
    let mut hasher = Hasher::default();
    hasher.read(BufReader::with_capacity(1 << 20, File::open(path)?))?;
    Ok(hasher.finish())
}
