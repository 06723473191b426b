//! JevBench's public tasks (github.com/fstandhartinger/jevbench), from a folder or from upstream.

mod download;
pub mod python;
mod task;

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
pub use task::{QUESTION, Task};

use super::read_text;
use crate::hash::sha256;
use crate::keyword::keyword;

/// The [`dataset_hash`] of all 231 public tasks, on which other systems' figures were measured.
pub const PUBLIC_HASH: &str = "dc3995d8ae1e2fc8e81ce38431add509eb8bb39b85aadfd0c7c32079382dde51";

keyword! {
    /// How hard a task is meant to be. Each tier is one file.
    pub enum Tier as "tier" {
        Easy = "easy",
        Standard = "standard",
        Hard = "hard",
    }
}

impl Tier {
    fn file(self) -> &'static str {
        match self {
            Self::Easy => "easy.jsonl",
            Self::Standard => "original.jsonl",
            Self::Hard => "hard.jsonl",
        }
    }
}

/// The tasks of `tiers`, or of every tier if there are none, easiest first. With no folder they are
/// downloaded.
pub fn load(folder: Option<&Path>, tiers: &[Tier]) -> Result<Vec<Task>> {
    let mut tasks = Vec::new();
    for &tier in Tier::ALL
        .iter()
        .filter(|tier| tiers.is_empty() || tiers.contains(tier))
    {
        let path = folder.map_or_else(
            || download::cached(tier),
            |folder| Ok(folder.join(tier.file())),
        )?;
        ensure!(
            path.exists(),
            "{} is missing; name the folder that holds easy.jsonl, original.jsonl and hard.jsonl \
             (datasets/public in JevBench's repository), or leave out the tier {tier}",
            path.display()
        );
        tasks.extend(read(&path, tier)?);
    }
    let mut origins = HashMap::new();
    for task in &tasks {
        if let Some(first) = origins.insert(&task.id, &task.origin) {
            bail!(
                "{}: the id {:?} is repeated from {first}; give each task its own",
                task.origin,
                task.id
            );
        }
    }
    ensure!(
        !tasks.is_empty(),
        "the task files are empty; write one task per line"
    );
    Ok(tasks)
}

fn read(path: &Path, tier: Tier) -> Result<Vec<Task>> {
    let text = read_text(path, super::SizeLimit::DATA)?;
    let lines = (1..)
        .zip(text.trim_start_matches('\u{feff}').lines())
        .filter(|(_, line)| !line.trim().is_empty());
    let tasks = lines.map(|(number, line)| {
        let origin = format!("{}:{number}", path.display());
        Task::parse(line, tier, origin.clone()).context(origin)
    });
    tasks.collect()
}

/// JevBench's hash of a set of tasks, whatever their order and spacing.
pub fn dataset_hash(tasks: &[Task]) -> String {
    let mut lines: Vec<String> = tasks.iter().map(|task| task.canonical() + "\n").collect();
    lines.sort();
    sha256(lines.concat())
}
