//! Finds a repository's files in the cache, and downloads those that are missing.

use std::fmt;
use std::path::PathBuf;
use std::sync::OnceLock;

use super::address::stays_inside;
use super::cache::{Cache, is_commit};
use super::client::{HubClient, Metadata};
use super::download::Download;
use super::error::{HubError, with_retries};
use super::{Address, is_offline, settings};
use crate::{Error, Result, observer};

pub struct Repository {
    address: Address,
    cache: Cache,
    /// Set by the first request.
    client: OnceLock<HubClient>,
    /// Where the first file came from. The rest come from there too, even if the branch moves
    /// meanwhile.
    commit: OnceLock<String>,
    /// Why the hub is not asked, once that is so.
    cache_only: OnceLock<String>,
}

impl Repository {
    /// Sends nothing yet.
    pub fn new(address: Address) -> Self {
        let cache_only = if is_offline() {
            "under HF_HUB_OFFLINE".to_owned().into()
        } else {
            OnceLock::new()
        };
        Self {
            cache: Cache::new(&address),
            address,
            client: OnceLock::new(),
            commit: OnceLock::new(),
            cache_only,
        }
    }

    pub fn commit(&self) -> Option<&str> {
        self.commit.get().map(String::as_str)
    }

    /// The place of `file` in the cache, or `None` if the repository has no such file.
    pub fn find(&self, file: &str) -> Result<Option<PathBuf>> {
        let refuse = |why: String| Error::Model(format!("{}: {why}", self.address.id));
        if !stays_inside(file) {
            return Err(refuse(format!("{file:?} names no file inside it")));
        }
        let revision = self.commit().unwrap_or(&self.address.revision);
        let known = self.cache.commit_of(revision);
        let cached = known
            .as_ref()
            .and_then(|commit| self.cache.file(commit, file));
        let from_cache = || {
            cached
                .clone()
                .inspect(|_| self.pin(known.as_deref().unwrap_or(revision)))
        };

        if self.cache_only.get().is_some() {
            return match from_cache() {
                None if known
                    .as_ref()
                    .is_some_and(|commit| self.cache.is_marked_missing(commit, file)) =>
                {
                    Ok(None)
                }
                None if self.commit().is_none() => Err(refuse(format!(
                    "{file} at the revision {revision:?} is not in the cache; unset \
                     HF_HUB_OFFLINE to download it"
                ))),
                found => Ok(found),
            };
        }
        // A commit never changes, so what the cache knows of it needs no asking.
        if is_commit(revision) && (cached.is_some() || self.cache.is_marked_missing(revision, file))
        {
            return Ok(from_cache());
        }
        // A whole snapshot of a named commit does not say which files that commit lacks.
        let has_copy = cached.is_some() || (self.commit().is_some() && self.client.get().is_none());
        let found = match self.metadata(revision, file, has_copy) {
            Ok(metadata) => self.download(file, &metadata).map(Some),
            Err(HubError::NoRevision) => Err(HubError::NoRevision),
            Err(HubError::NoFile(commit)) if commit.is_some() || cached.is_none() => {
                if let Some(commit) = commit.filter(|commit| is_commit(commit)) {
                    self.cache.mark_missing(&commit, file);
                }
                Ok(None)
            }
            // The hub said nothing of the file, so the copy stands in, as it does for
            // `huggingface_hub`.
            Err(failure) if has_copy => {
                self.use_cache_only(&failure);
                Ok(from_cache())
            }
            Err(failure) => Err(failure),
        };
        found.map_err(|failure| refuse(failure.explain(&self.address, file)))
    }

    /// With a copy to fall back on, the hub gets one short attempt.
    fn metadata(&self, revision: &str, file: &str, has_copy: bool) -> Result<Metadata, HubError> {
        let client = self.client()?;
        if has_copy {
            return client.metadata(revision, file, settings::freshness_timeout());
        }
        with_retries(file, || {
            client.metadata(revision, file, settings::download_timeout())
        })
    }

    fn download(&self, file: &str, metadata: &Metadata) -> Result<PathBuf, HubError> {
        let path = match self.cache.file(&metadata.commit, file) {
            Some(path) => path,
            None => Download {
                client: self.client()?,
                cache: &self.cache,
                file,
                metadata,
            }
            .run()?,
        };
        if self.commit().is_none() {
            self.cache.point(&self.address.revision, &metadata.commit);
        }
        self.pin(&metadata.commit);
        Ok(path)
    }

    fn use_cache_only(&self, failure: &HubError) {
        let why = match failure {
            HubError::Refused => "the hub refused it".to_owned(),
            HubError::Status(status, _) => format!("the hub answered status {status}"),
            _ => "the hub cannot be reached".to_owned(),
        };
        observer::notice(format_args!(
            "{}: {why}, so the cached copy is used",
            self.address.id
        ));
        self.cache_only.get_or_init(|| format!("since {why}"));
    }

    fn pin(&self, commit: &str) {
        self.commit.get_or_init(|| commit.to_owned());
    }

    fn client(&self) -> Result<&HubClient, HubError> {
        match self.client.get() {
            Some(client) => Ok(client),
            None => HubClient::new(&self.address).map(|client| self.client.get_or_init(|| client)),
        }
    }
}

/// The id, with whatever may explain a file that is not found.
impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.address.id)?;
        if self.address.revision != "main" {
            write!(f, "@{}", self.address.revision)?;
        }
        self.cache_only
            .get()
            .map_or(Ok(()), |why| write!(f, " (as cached, {why})"))
    }
}
