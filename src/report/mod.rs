//! Turns results into what people read: a report that answers first, a gate's verdict, and a
//! comparison.

pub mod chart;
pub mod check;
pub mod comparison;
pub mod deployment;
mod document;
pub mod figure;
mod findings;
pub mod format;
pub mod index;
pub mod jevbench;
pub mod profile;
mod recommendation;
mod section;
mod terms;

use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::results::{Run, table};
use document::{Block, Document};
use findings::Findings;

/// Writes the tables into `run_dir` and the report into `report_dir`, from the manifest and the
/// journal alone. Returns the summary for the terminal, without a final newline.
pub fn publish(run_dir: &Path, report_dir: &Path) -> Result<String> {
    let replays = jevbench::replays_in(run_dir);
    if !replays.is_empty() {
        return jevbench::publish(&replays, None, report_dir);
    }
    publish_study(&Run::read(run_dir)?, run_dir, report_dir)
}

/// Writes the tables and the report of one run or replay into `out`, and nothing into `run_dir`.
pub fn publish_apart(run_dir: &Path, out: &Path) -> Result<String> {
    let replays = jevbench::replays_in(run_dir);
    if let Some(inner) = replays.first().filter(|replay| *replay != run_dir) {
        bail!(
            "{} holds a replay for each readout; name one, such as {}",
            run_dir.display(),
            inner.display()
        );
    }
    let run = Run::read(run_dir)?;
    std::fs::create_dir_all(out).with_context(|| format!("cannot make {}", out.display()))?;
    if run.manifest.is_replay {
        jevbench::publish_apart(&run, run_dir, out)
    } else {
        publish_study(&run, out, out)
    }
}

fn publish_study(run: &Run, tables_dir: &Path, report_dir: &Path) -> Result<String> {
    let summaries = run.summaries();
    table::write(run, &summaries, tables_dir)?;

    let study = Findings::new(run, &summaries);
    let (headline, reasons) = section::answer(&study);
    let warnings = || section::warnings(&study).into_iter().map(Block::Warning);
    let brief: Vec<Block> = section::brief(&study)
        .into_iter()
        .chain(section::stopped_early(&study).map(Block::Text))
        .chain(warnings())
        .collect();
    let terminal = format::terminal::render(&brief, &headline);

    let explained_at = reasons.len();
    let lead = reasons
        .into_iter()
        .map(Block::Text)
        .chain(warnings())
        .chain(section::choices(&study))
        .collect();
    let title = format!("isolab report: {}", run.manifest.name);
    let mut document = Document {
        title,
        headline,
        lead,
        sections: section::all(&study)?,
    };
    document
        .lead
        .insert(explained_at, terms::explain(&document));
    format::write(&document, report_dir, &[])?;
    Ok(terminal)
}
