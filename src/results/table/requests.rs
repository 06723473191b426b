//! `requests.parquet`: one row per timed request.

use polars::prelude::{DataFrame, PolarsResult};

use super::builder::TableBuilder;
use crate::record::{StateRecord, Timing};
use crate::results::Run;
use crate::results::times::Round;
use crate::spec::Cell;

pub struct RequestRow<'a> {
    cell: &'a Cell,
    state: &'a StateRecord,
    repeat: usize,
    sitting: usize,
    timing: &'a Timing,
}

pub fn rows(run: &Run) -> impl Iterator<Item = RequestRow<'_>> {
    run.cell_ids().flat_map(move |id| {
        let timings = run.rows(id).times.0.iter();
        timings.map(
            move |(
                &Round {
                    state,
                    repeat,
                    sitting,
                },
                timing,
            )| RequestRow {
                cell: run.cell(id),
                state: run.state(state),
                repeat,
                sitting,
                timing,
            },
        )
    })
}

pub fn frame(rows: &[RequestRow]) -> PolarsResult<DataFrame> {
    let mut table = TableBuilder::new(rows);
    table.text("state_id", |row| Some(&row.state.id));
    table.axes(|row| row.cell);
    table.count("repeat", |row| Some(row.repeat));
    table.count("sitting", |row| Some(row.sitting));
    table.count("questions_asked", |row| Some(row.timing.questions));
    table.number("latency_ms", |row| Some(row.timing.cold.latency_ms()));
    table.count("tokens", |row| Some(row.timing.cold.tokens));
    table.number("tokenize_ms", |row| Some(row.timing.cold.tokenize_ms));
    table.number("state_ms", |row| Some(row.timing.cold.state_ms));
    table.number("branches_ms", |row| Some(row.timing.cold.branches_ms));
    table.number("readout_ms", |row| Some(row.timing.cold.readout_ms));
    table.number("cached_latency_ms", |row| {
        Some(row.timing.cached?.latency_ms())
    });
    table.count("cached_tokens", |row| Some(row.timing.cached?.tokens));
    table.count("kv_bytes", |row| Some(row.timing.kv_bytes));
    table.count("resident_bytes", |row| {
        Some(row.timing.resident_bytes? as usize)
    });
    table.finish()
}
