//! One repository's part of the cache, in the layout of `huggingface_hub`.
//!
//! `refs/REVISION` names a commit. `snapshots/COMMIT/FILE` links to the content, which is
//! `blobs/ETAG`. `.no_exist/COMMIT/FILE` marks a file that the commit lacks.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::{Address, settings};
use crate::whole::write_whole;

pub struct Cache {
    folder: PathBuf,
    locks: PathBuf,
}

/// Whether `revision` is a whole commit hash, which never moves.
pub fn is_commit(revision: &str) -> bool {
    revision.len() == 40 && revision.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Cache {
    pub fn new(address: &Address) -> Self {
        let name = format!("{}s--{}", address.kind(), address.id.replace('/', "--"));
        let root = settings::cache();
        Self {
            folder: root.join(&name),
            locks: root.join(".locks").join(name),
        }
    }

    /// The commit that `revision` was last seen at.
    pub fn commit_of(&self, revision: &str) -> Option<String> {
        if is_commit(revision) {
            return Some(revision.to_owned());
        }
        Some(
            fs::read_to_string(self.folder.join("refs").join(revision))
                .ok()?
                .trim()
                .to_owned(),
        )
    }

    /// Notes where `revision` is now. A cache that cannot be written still serves what it holds.
    pub fn point(&self, revision: &str, commit: &str) {
        if self.commit_of(revision).as_deref() != Some(commit) {
            let path = self.folder.join("refs").join(revision);
            make_parent(&path).ok();
            write_whole(&path, |file| Ok(file.write_all(commit.as_bytes())?)).ok();
        }
    }

    /// The place of `file`, if it is there whole.
    pub fn file(&self, commit: &str, file: &str) -> Option<PathBuf> {
        Some(self.in_snapshot(commit, file)).filter(|path| path.is_file())
    }

    pub fn is_marked_missing(&self, commit: &str, file: &str) -> bool {
        self.mark(commit, file).exists()
    }

    /// The mark only saves a question, so it need not be written.
    pub fn mark_missing(&self, commit: &str, file: &str) {
        let mark = self.mark(commit, file);
        make_parent(&mark).and_then(|()| File::create(mark)).ok();
    }

    /// The place of the content that has `etag`, in a folder that exists.
    pub fn blob(&self, etag: &str) -> io::Result<PathBuf> {
        let blob = self.folder.join("blobs").join(etag);
        make_parent(&blob).map(|()| blob)
    }

    /// The file whose lock is held by whichever process downloads `etag`.
    pub fn lock_file(&self, etag: &str) -> io::Result<File> {
        fs::create_dir_all(&self.locks)?;
        File::create(self.locks.join(format!("{etag}.lock")))
    }

    /// Gives the content of `etag` its place in a snapshot.
    pub fn link(&self, commit: &str, file: &str, etag: &str) -> io::Result<PathBuf> {
        if let Some(linked) = self.file(commit, file) {
            return Ok(linked);
        }
        let path = self.in_snapshot(commit, file);
        make_parent(&path)?;
        // A link whose content was deleted.
        fs::remove_file(&path).ok();
        #[cfg(unix)]
        {
            let up = "../".repeat(file.split('/').count() + 1);
            if std::os::unix::fs::symlink(format!("{up}blobs/{etag}"), &path).is_ok() {
                return Ok(path);
            }
        }
        // Where the file system has no links, the snapshot holds the content itself.
        fs::rename(self.blob(etag)?, &path).map(|()| path)
    }

    fn in_snapshot(&self, commit: &str, file: &str) -> PathBuf {
        self.folder.join("snapshots").join(commit).join(file)
    }

    fn mark(&self, commit: &str, file: &str) -> PathBuf {
        self.folder.join(".no_exist").join(commit).join(file)
    }
}

fn make_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}
