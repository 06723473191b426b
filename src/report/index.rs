//! One page that lists the runs of a folder, each with its report's answer.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::document::{Block, Document, Table};
use super::figure::count;
use super::{format, jevbench};
use crate::record::Manifest;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

fn is_run(folder: &Path) -> bool {
    Manifest::exists(folder) || !jevbench::replays_in(folder).is_empty()
}

/// The runs directly inside `folder`, by name. There are none if it is a run itself.
pub fn runs_in(folder: &Path) -> Vec<PathBuf> {
    if is_run(folder) {
        return Vec::new();
    }
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut runs = Vec::from_iter(
        entries
            .map(|entry| entry.path())
            .filter(|path| is_run(path)),
    );
    runs.sort();
    runs
}

/// What became of a folder of runs.
pub struct Index {
    /// For the terminal, without a final newline.
    pub summary: String,
    /// The runs whose reports could not be written.
    pub failures: usize,
}

/// Rebuilds each run's report in the folder given with it, and lists them all in `folder`. A run
/// that cannot be read does not hold up the others.
pub fn publish(runs: &[(PathBuf, PathBuf)], folder: &Path) -> Result<Index> {
    let mut table = Table::new("", &["Run", "Answer"], &[]);
    let mut warnings = Vec::new();
    for (run, report) in runs {
        let name = run.file_name().unwrap_or_default().to_string_lossy();
        match super::publish(run, report) {
            Ok(summary) => {
                let headline = summary.lines().last().unwrap_or_default();
                table.push(None, [name.into_owned(), headline.to_owned()]);
                table.link("Run", Some(address(&report.join("index.html"), folder)?));
            }
            Err(error) => warnings.push(Block::Warning(format!(
                "The run {name} has no report: {error:#}"
            ))),
        }
    }
    let failures = warnings.len();
    let headline = format!("{} and what each found.", count(table.rows.len(), "run"));
    let lead = Vec::from_iter([Block::Table(table)].into_iter().chain(warnings));
    let summary = format::terminal::render(&lead, &headline);
    let document = Document {
        title: "isolab reports".to_owned(),
        headline,
        lead,
        sections: Vec::new(),
    };
    format::write(&document, folder, &[])?;
    Ok(Index { summary, failures })
}

/// The address of `page` from a page in `folder`.
fn address(page: &Path, folder: &Path) -> Result<String> {
    let (page, folder) = (std::path::absolute(page)?, std::path::absolute(folder)?);
    let path = pathdiff::diff_paths(&page, folder)
        .with_context(|| format!("cannot link to {}", page.display()))?;
    let parts = path
        .iter()
        .map(|part| utf8_percent_encode(&part.to_string_lossy(), ESCAPED).to_string());
    Ok(Vec::from_iter(parts).join("/"))
}
