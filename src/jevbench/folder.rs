//! A replay's folder: what is replayed, and a journal of the attempts so far.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Attempt;
use crate::dataset::jevbench::Task;
use crate::dataset::{Limit, read_text};
use crate::record::{Hardware, JournalWriter, earlier, foreign_file};
use crate::whole::write_whole;

const FILE: &str = "replay.json";
const FORMAT: u32 = 2;
/// The part of a key that says which arithmetic gave the answers.
pub const NUMERICS: &str = "numerics version";

/// The content of `replay.json`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Identity {
    format: u32,
    /// The model, as the user named it.
    pub model: String,
    pub command: String,
    /// The client's, where a server is replayed.
    pub hardware: Hardware,
    pub build: String,
    /// Everything that decides the rows. A replay resumes only where all of it is equal.
    pub key: IndexMap<String, Value>,
}

impl Identity {
    pub fn new(model: &str, command: &str, key: IndexMap<String, Value>) -> Self {
        let (hardware, build) = (Hardware::detect(), env!("CARGO_PKG_VERSION").to_owned());
        Self { format: FORMAT, model: model.to_owned(), command: command.to_owned(), hardware, build, key }
    }

    fn read(path: &Path) -> Result<Self> {
        let (text, name) = (read_text(path, Limit::RECORD)?, path.display());
        let stored: Self =
            serde_json::from_str(&text).with_context(|| format!("{name} is damaged; choose another --out"))?;
        ensure!(stored.format <= FORMAT, "{name} has format {}, and this isolab reads {FORMAT}", stored.format);
        Ok(stored)
    }

    /// None for a server.
    pub fn readout(&self) -> Option<&str> {
        self.key.get("readout")?.as_str()
    }
}

/// Holds its folder for as long as it lives.
pub struct Replay {
    pub folder: PathBuf,
    pub identity: Identity,
    journal: JournalWriter,
    /// The latest of each task.
    attempts: HashMap<String, Attempt>,
}

impl Replay {
    /// Starts a replay of `tasks` in `folder`, or resumes the same one. It refuses a folder that holds anything else.
    pub fn claim(folder: &Path, identity: Identity, tasks: &[Task]) -> Result<Self> {
        let (path, name) = (folder.join(FILE), folder.display());
        if let Some(file) = foreign_file(folder).filter(|_| !path.exists()) {
            bail!("{name} holds {file:?} and no replay; give --out a new or empty folder");
        }
        let journal = JournalWriter::lock(folder)?;
        let mut replay = Self { folder: folder.to_owned(), identity, journal, attempts: HashMap::new() };
        if path.exists() {
            replay.resume(Identity::read(&path)?, tasks)?;
        } else {
            replay.journal.expect_empty()?;
        }
        write_whole(&path, |file| Ok(writeln!(file, "{}", serde_json::to_string_pretty(&replay.identity)?)?))?;
        Ok(replay)
    }

    fn resume(&mut self, old: Identity, tasks: &[Task]) -> Result<()> {
        let (name, attempts) = (self.folder.display(), &mut self.attempts);
        let damaged =
            self.journal.replay(|attempt: Attempt| drop(attempts.insert(attempt.task_id.clone(), attempt)))?;
        let key = &self.identity.key;
        let parts = key.keys().chain(old.key.keys().filter(|part| !key.contains_key(*part)));
        let changed: Vec<&str> =
            parts.filter(|part| old.key.get(*part) != key.get(*part)).map(String::as_str).collect();
        // A finished replay gains no answer, so none of two versions can meet in it.
        let is_older =
            changed.contains(&NUMERICS) && changed.iter().all(|part| [NUMERICS, "processor", "backend"].contains(part));
        if is_older && self.is_finished(tasks) {
            eprintln!(
                "{name} holds the answers of an earlier isolab, which are reported as they are; a new --out asks again"
            );
            self.identity = old;
            return Ok(());
        }
        ensure!(
            changed.is_empty(),
            "{name} holds a replay with a different {}; choose another --out, or delete that folder to start again",
            changed.join(" and ")
        );
        if let Some(line) = damaged.first() {
            let copy = earlier::keep(&self.folder, FILE)?;
            self.journal.rewrite(self.journal.entries::<Attempt>()?)?;
            eprintln!(
                "line {line} is damaged in the journal, which is mended; the old one is kept in {}",
                copy.display()
            );
        }
        Ok(())
    }

    /// Keeps the attempts so far in a folder inside this one, and forgets them.
    pub fn start_again(&mut self) -> Result<PathBuf> {
        let copy = earlier::keep(&self.folder, FILE)?;
        self.journal.clear()?;
        self.attempts.clear();
        Ok(copy)
    }

    /// None while `task` is still to be asked, as it is when a server turned it away.
    pub fn attempt(&self, task: &Task) -> Option<&Attempt> {
        self.attempts.get(&task.id).filter(|attempt| !attempt.turned_away)
    }

    pub fn is_finished(&self, tasks: &[Task]) -> bool {
        tasks.iter().all(|task| self.attempt(task).is_some())
    }

    pub(super) fn push(&mut self, attempt: Attempt) -> Result<()> {
        self.journal.append(&attempt)?;
        self.attempts.insert(attempt.task_id.clone(), attempt);
        Ok(())
    }
}
