//! `decisions.parquet`: one row per decision.

use polars::prelude::{DataFrame, PolarsResult};

use super::builder::TableBuilder;
use crate::record::{QuestionRecord, StateRecord};
use crate::results::{Against, Decided, Pair, Run};
use crate::spec::Cell;

pub struct DecisionRow<'a> {
    cell: &'a Cell,
    state: &'a StateRecord,
    question: &'a QuestionRecord,
    decided: &'a Decided,
    stand_in: bool,
    /// In the order of [`Against::ALL`], which starts with the reference.
    pairs: [Option<Pair<'a>>; Against::ALL.len()],
}

pub fn rows(run: &Run) -> impl Iterator<Item = DecisionRow<'_>> {
    run.cell_ids().flat_map(move |id| {
        let pairings = Against::ALL.map(|against| run.pairing(id, against));
        run.rows(id)
            .responses
            .iter()
            .flat_map(move |(&state, response)| {
                response.decisions.iter().map(move |decided| DecisionRow {
                    cell: run.cell(id),
                    state: run.state(state),
                    question: &run.state(state).questions[decided.question],
                    decided,
                    stand_in: response.stand_in,
                    pairs: pairings.map(|pairing| pairing?.pair(state, decided)),
                })
            })
    })
}

pub fn frame(rows: &[DecisionRow]) -> PolarsResult<DataFrame> {
    let mut table = TableBuilder::new(rows);
    table.text("state_id", |row| Some(&row.state.id));
    table.text("question_id", |row| Some(&row.question.id));
    table.axes(|row| row.cell);
    table.text("type", |row| Some(row.question.kind.name()));
    table.count("place", |row| Some(row.decided.place));
    table.texts("options", |row| &row.question.options);
    table.numbers("probabilities", |row| {
        Some(row.decided.distribution.as_ref()?.probabilities())
    });
    table.text("selected", |row| {
        Some(&row.question.options[row.decided.selected()?])
    });
    table.text("expected", |row| {
        Some(&row.question.options[row.question.expected?])
    });
    table.flag("correct", |row| row.decided.is_right(row.question));
    table.number("label_mass", |row| row.decided.label_mass);
    table.number("unknown", |row| Some(row.decided.served?.unknown));
    table.count("cached_tokens", |row| row.decided.served?.cached_tokens);
    table.text("failure", |row| row.decided.failure.as_deref());
    table.flag("prepared", |row| Some(row.decided.prepared));
    table.flag("rechecked", |row| Some(row.decided.rechecked));
    table.flag("stand_in", |row| Some(row.stand_in));
    table.text("reference_selected", |row| {
        Some(&row.question.options[row.pairs[0]?.base.selected()?])
    });
    table.number("reference_margin", |row| row.pairs[0]?.base_margin());
    table.number("score_drift", |row| row.pairs[0]?.score_drift());
    for (index, prefix) in Against::ALL.map(Against::prefix).into_iter().enumerate() {
        table.flag(&format!("{prefix}flip"), |row| {
            row.pairs[index].map(Pair::is_flip)
        });
        table.number(&format!("{prefix}max_drift"), |row| {
            row.pairs[index].map(Pair::max_drift)
        });
        table.number(&format!("{prefix}js_bits"), |row| {
            row.pairs[index].map(Pair::js_bits)
        });
    }
    table.finish()
}
