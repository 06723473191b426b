//! `comparison.csv`, with one row per pair of cells, and `unpaired.csv`, with one per decision that
//! had no partner.

use polars::prelude::{DataFrame, PolarsResult};

use super::builder::TableBuilder;
use crate::results::comparison::{Difference, Unpaired};

pub fn differences(rows: &[&Difference]) -> PolarsResult<DataFrame> {
    let mut table = TableBuilder::new(rows);
    table.axes(|row| row.cell);
    table.drift("", |row| Some(&row.drift));
    table.drift_details(|row| Some(&row.drift));
    table.number("baseline_accuracy", |row| Some(row.accuracy?[0]));
    table.number("accuracy", |row| Some(row.accuracy?[1]));
    table.macro_scores("baseline_", |row| row.macro_scores[0]);
    table.macro_scores("", |row| row.macro_scores[1]);
    table.estimate("ece", |row| row.ece);
    table.estimate("ece_change", |row| row.ece_change);
    table.estimate("speedup", |row| row.speedup);
    table.finish()
}

pub fn unpaired(rows: &[&Unpaired]) -> PolarsResult<DataFrame> {
    let mut table = TableBuilder::new(rows);
    table.text("run", |row| Some(row.side.name()));
    table.text("state_id", |row| Some(&row.state.id));
    table.text("question_id", |row| Some(&row.question.id));
    table.text("reason", |row| Some(row.reason));
    table.axes(|row| row.cell);
    table.finish()
}
