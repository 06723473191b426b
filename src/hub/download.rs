//! Brings one file's content into the cache, where it takes its name only once it is known to be
//! whole.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use reqwest::StatusCode;

use super::cache::Cache;
use super::client::{HubClient, Metadata};
use super::error::{HubError, with_retries};
use super::settings;
use crate::hash::Hasher;
use crate::http::cause;
use crate::observer::{self, Progress, Unit};

/// A smaller download shows no progress.
const LARGE_BYTES: u64 = 10 << 20;

pub struct Download<'a> {
    pub client: &'a HubClient,
    pub cache: &'a Cache,
    pub file: &'a str,
    pub metadata: &'a Metadata,
}

impl Download<'_> {
    /// The file's place in its snapshot. Content that another commit has brought is not fetched
    /// again.
    pub fn run(&self) -> Result<PathBuf, HubError> {
        let Metadata { commit, etag, .. } = self.metadata;
        let _lock = self.lock().map_err(HubError::Unsaved)?;
        let blob = self.cache.blob(etag).map_err(HubError::Unsaved)?;
        if !blob.exists() && self.cache.file(commit, self.file).is_none() {
            let part = blob.with_added_extension("incomplete");
            with_retries(self.file, || self.fetch(&part))?;
            fs::rename(part, blob).map_err(HubError::Unsaved)?;
        }
        self.cache
            .link(commit, self.file, etag)
            .map_err(HubError::Unsaved)
    }

    /// The tasks of a job array all start at once, and one of them downloads.
    fn lock(&self) -> io::Result<File> {
        let lock = self.cache.lock_file(&self.metadata.etag)?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            observer::notice(format_args!(
                "waiting for another process that is downloading {}",
                self.file
            ));
            lock.lock()?;
        }
        Ok(lock)
    }

    /// One attempt. It goes on from what an earlier one left only where a hash will vouch for the
    /// whole.
    fn fetch(&self, part: &Path) -> Result<(), HubError> {
        let Metadata {
            commit,
            size,
            sha256,
            ..
        } = self.metadata;
        let left = part.metadata().map_or(0, |part| part.len());
        let start = if sha256.is_some() && Some(left) < *size {
            left
        } else {
            0
        };
        let reply = self.client.content(commit, self.file, start)?;
        let start = if reply.status() == StatusCode::PARTIAL_CONTENT {
            start
        } else {
            0
        };

        let out = File::options()
            .append(true)
            .create(true)
            .open(part)
            .map_err(HubError::Unsaved)?;
        out.set_len(start).map_err(HubError::Unsaved)?;
        let received = self.copy(reply, out, start)?;
        if let Some(size) = size.filter(|&size| size != received) {
            // The reply was whole, so it was something else, such as a proxy's page.
            fs::remove_file(part).map_err(HubError::Unsaved)?;
            return Err(HubError::Cut { received, size });
        }
        if sha256.is_some() && *sha256 != Some(hash_of(part).map_err(HubError::Unsaved)?) {
            fs::remove_file(part).map_err(HubError::Unsaved)?;
            return Err(HubError::Damaged);
        }
        Ok(())
    }

    /// Appends the reply to the `received` bytes in `out`, and gives the length of both.
    fn copy(
        &self,
        mut reply: impl Read,
        mut out: File,
        mut received: u64,
    ) -> Result<u64, HubError> {
        self.report(received);
        let mut buffer = vec![0; 1 << 18];
        loop {
            crate::cancel::check().map_err(|_| HubError::Cancelled)?;
            let count = reply
                .read(&mut buffer)
                .map_err(|error| self.broken(&error, received))?;
            if count == 0 {
                return Ok(received);
            }
            out.write_all(&buffer[..count]).map_err(HubError::Unsaved)?;
            received += count as u64;
            self.report(received);
        }
    }

    fn broken(&self, error: &io::Error, received: u64) -> HubError {
        let inner = error
            .get_ref()
            .and_then(|inner| inner.downcast_ref::<reqwest::Error>());
        match self.metadata.size {
            _ if inner.is_some_and(reqwest::Error::is_timeout) => {
                HubError::Stalled(settings::download_timeout())
            }
            Some(size) => HubError::Cut { received, size },
            None => HubError::Unreachable(cause(error)),
        }
    }

    fn report(&self, received: u64) {
        if let Some(size) = self.metadata.size.filter(|&size| size >= LARGE_BYTES) {
            observer::progress(Progress::new(self.file, Unit::Bytes, received, size));
        }
    }
}

fn hash_of(path: &Path) -> io::Result<String> {
    let mut hasher = Hasher::default();
    hasher.read(BufReader::with_capacity(1 << 20, File::open(path)?))?;
    Ok(hasher.finish())
}
