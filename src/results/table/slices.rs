//! `slices.csv` and `slices.parquet`: one row per cell and value of a sliced column.

use polars::prelude::{DataFrame, PolarsResult};

use super::builder::TableBuilder;
use crate::results::SliceScores;

pub fn frame(rows: &[&SliceScores]) -> PolarsResult<DataFrame> {
    let mut table = TableBuilder::new(rows);
    table.text("column", |row| Some(row.column));
    table.text("value", |row| Some(row.value));
    table.axes(|row| row.cell);
    table.count("states", |row| Some(row.states));
    table.count("decisions", |row| Some(row.decisions));
    table.drift("", |row| row.drift.as_ref());
    table.count("labelled", |row| {
        Some(row.quality.as_ref().map_or(0, |quality| quality.labelled))
    });
    table.estimate("accuracy", |row| Some(row.quality.as_ref()?.accuracy));
    table.number("majority_floor", |row| {
        Some(row.quality.as_ref()?.floors.majority)
    });
    table.macro_scores("", |row| row.macro_scores);
    table.estimate("ece", |row| row.quality.as_ref()?.ece);
    table.number("brier", |row| row.quality.as_ref()?.brier);
    table.number("nll", |row| row.quality.as_ref()?.nll);
    table.finish()
}
