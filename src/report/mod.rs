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

use anyhow::Result;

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
    let run = Run::read(run_dir)?;
    let summaries = run.summaries();
    table::write(&run, &summaries, run_dir)?;

    let study = Findings::new(&run, &summaries);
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
