//! The tables, as Parquet and CSV. `docs/tables.md` describes every column.

pub mod builder;
mod comparison;
mod decisions;
pub mod files;
mod questions;
mod requests;
mod slices;
mod summary;

use std::path::Path;

use anyhow::Result;

use super::{Comparison, Run, SliceScores, Summary};

/// Writes a run's tables into `folder`.
pub fn write(run: &Run, summaries: &[Summary], folder: &Path) -> Result<()> {
    run.save_probes(folder)?;
    files::parquet(
        &folder.join("decisions.parquet"),
        decisions::rows(run),
        decisions::frame,
    )?;
    files::parquet(
        &folder.join("requests.parquet"),
        requests::rows(run),
        requests::frame,
    )?;
    files::parquet(
        &folder.join("questions.parquet"),
        questions::rows(summaries),
        questions::frame,
    )?;
    write_slices(&run.slices(), folder)?;
    files::parquet(
        &folder.join("summary.parquet"),
        summaries.iter(),
        summary::frame,
    )?;
    if run.manifest.is_replay {
        // Its `summary.csv` is the scorer's.
        return Ok(());
    }
    files::csv(
        &folder.join("summary.csv"),
        summaries.iter(),
        summary::frame,
    )
}

/// A run that is no longer sliced keeps no table of its old slices.
fn write_slices(slices: &[SliceScores], folder: &Path) -> Result<()> {
    let [parquet, csv] = ["slices.parquet", "slices.csv"].map(|name| folder.join(name));
    if slices.is_empty() {
        return Ok([parquet, csv]
            .iter()
            .filter(|path| path.exists())
            .try_for_each(std::fs::remove_file)?);
    }
    files::parquet(&parquet, slices.iter(), slices::frame)?;
    files::csv(&csv, slices.iter(), slices::frame)
}

/// What [`write_comparison`] writes.
pub const COMPARISON_FILES: [&str; 3] = ["comparison.parquet", "comparison.csv", "unpaired.csv"];

/// Writes a comparison's tables into `folder`.
pub fn write_comparison(comparison: &Comparison, folder: &Path) -> Result<()> {
    let [parquet, csv, unpaired] = COMPARISON_FILES.map(|name| folder.join(name));
    files::parquet(
        &parquet,
        comparison.differences.iter(),
        comparison::differences,
    )?;
    files::csv(&csv, comparison.differences.iter(), comparison::differences)?;
    files::csv(&unpaired, comparison.unpaired.iter(), comparison::unpaired)
}
