//! `questions.parquet`: one row per cell and question.

use polars::prelude::{DataFrame, PolarsResult};

use super::builder::TableBuilder;
use crate::results::{QuestionScores, Summary};
use crate::spec::Cell;

type QuestionRow<'a> = (&'a Cell, &'a QuestionScores);

pub fn rows(summaries: &[Summary]) -> impl Iterator<Item = QuestionRow<'_>> {
    summaries.iter().flat_map(|summary| {
        summary
            .by_question
            .0
            .iter()
            .map(|question| (&summary.cell, question))
    })
}

pub fn frame(rows: &[QuestionRow]) -> PolarsResult<DataFrame> {
    let mut table = TableBuilder::new(rows);
    table.text("question_id", |(_, question)| Some(&question.id));
    table.axes(|(cell, _)| cell);
    table.text("type", |(_, question)| Some(question.kind.name()));
    table.texts("options", |(_, question)| &question.options);
    table.count("decisions", |(_, question)| Some(question.decisions));
    table.count("labelled", |(_, question)| {
        Some(question.confusion.labelled())
    });
    table.counts("selected_counts", |(_, question)| question.selected.clone());
    table.counts(
        "expected_counts",
        |(_, QuestionScores { confusion, .. })| {
            (0..confusion.options())
                .map(|option| confusion.expected(option))
                .collect()
        },
    );
    table.counts("confusion", |(_, QuestionScores { confusion, .. })| {
        let options = 0..confusion.options();
        options
            .clone()
            .flat_map(|expected| {
                options
                    .clone()
                    .map(move |given| confusion.count(expected, given))
            })
            .collect()
    });
    table.number("accuracy", |(_, question)| question.confusion.accuracy());
    table.number("balanced_accuracy", |(_, question)| {
        question.confusion.balanced_accuracy()
    });
    table.number("precision_score", |(_, question)| {
        question.confusion.precision()
    });
    table.number("recall", |(_, question)| question.confusion.recall());
    table.number("f1", |(_, question)| question.confusion.f1());
    table.number("auroc", |(_, question)| question.auroc());
    table.number("ece", |(_, question)| question.ece);
    table.count("flips", |(_, question)| question.flips);
    table.finish()
}
