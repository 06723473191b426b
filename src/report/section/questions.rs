//! Quality question by question, and on each slice of the data.

use super::flips::address;
use crate::decision::{Kind, YES};
use crate::report::document::{Block, Section, Table};
use crate::report::figure::{MISSING, count, estimate, flip_rate, number, or_missing, percent};
use crate::report::findings::Findings;
use crate::results::{Against, QuestionScores, Summary};

/// The page shows this many cells' questions, and this many of each. `questions.parquet` has them
/// all.
const MAX_CELLS: usize = 12;
const MAX_QUESTIONS: usize = 200;
const MAX_SLICE_ROWS: usize = 500;

pub fn section(study: &Findings) -> Option<Section> {
    let figures = [
        "Macro F1",
        "Balanced accuracy",
        "AUROC",
        "Yes answers found",
        "Rare answers changed",
    ];
    let means = study.table("Means over the questions", figures, |summary| {
        let scores = summary.macro_scores;
        let drift = summary.drift().filter(|_| !summary.is_reference);
        let rare = drift.and_then(|drift| drift.rare_flips.as_ref());
        (scores.is_some() || rare.is_some()).then(|| {
            [
                or_missing(scores, |scores| estimate(scores.f1, number)),
                or_missing(scores, |scores| estimate(scores.balanced_accuracy, percent)),
                or_missing(scores.and_then(|scores| scores.auroc), |auroc| {
                    estimate(auroc, number)
                }),
                or_missing(summary.by_question.yes_found(), |(found, all)| {
                    format!("{found} of {all}")
                }),
                or_missing(rare, |rare| format!("{} of {}", rare.flips, rare.decisions)),
            ]
        })
    });
    let scored = Vec::from_iter(
        study
            .summaries
            .iter()
            .filter(|summary| summary.macro_scores.is_some()),
    );
    let cells = scored
        .iter()
        .take(MAX_CELLS)
        .enumerate()
        .flat_map(|(place, summary)| {
            let name = study.labels.cell(&summary.cell);
            match place {
                0 => Block::table(questions(summary, &format!("Each question under {name}"))),
                _ => vec![Block::Folded {
                    summary: name,
                    blocks: vec![Block::Table(questions(summary, ""))],
                }],
            }
        });
    let is_cut = scored.len() > MAX_CELLS
        || scored
            .iter()
            .any(|summary| summary.by_question.0.len() > MAX_QUESTIONS);
    let rest = is_cut.then(|| Block::Text("The rest are in questions.parquet.".to_owned()));
    let introduction = "Accuracy says little where one answer is rare. Precision, recall and F1 \
                        are those of Yes for a yes/no question, and otherwise the mean over its \
                        options. AUROC is 0.5 for a model that knows nothing, and no bias towards \
                        one answer moves it. The means leave out a question whose expected answer \
                        is always the same.";
    Section::new(
        "Quality by question",
        introduction,
        Block::table(means).into_iter().chain(cells).chain(rest),
    )
}

fn questions(summary: &Summary, caption: &str) -> Table {
    let figures = [
        "Labelled",
        "Expected Yes",
        "Said Yes",
        "Both Yes",
        "Accuracy",
        "Precision",
        "Recall",
        "F1",
        "AUROC",
        "ECE",
        "Flips",
    ];
    let mut table = Table::new(caption, &["Question"], &figures);
    for question in summary.by_question.0.iter().take(MAX_QUESTIONS) {
        let QuestionScores {
            id,
            kind,
            confusion,
            ece,
            flips,
            ..
        } = question;
        let of_yes = |count: usize| {
            if *kind == Kind::Noul {
                count.to_string()
            } else {
                MISSING.to_owned()
            }
        };
        let cells = [
            id.clone(),
            confusion.labelled().to_string(),
            of_yes(confusion.expected(YES)),
            of_yes(confusion.selected(YES)),
            of_yes(confusion.count(YES, YES)),
            or_missing(confusion.accuracy(), percent),
            or_missing(confusion.precision(), percent),
            or_missing(confusion.recall(), percent),
            or_missing(confusion.f1(), number),
            or_missing(question.auroc(), number),
            or_missing(*ece, number),
            or_missing(flips.filter(|_| !summary.is_reference), |flips| {
                flips.to_string()
            }),
        ];
        table.push(None, cells);
        let has_flips = flips.is_some_and(|flips| flips > 0);
        table.link(
            "Flips",
            address(summary, Against::Reference).filter(|_| has_flips),
        );
    }
    table.trimmed()
}

pub fn slices(study: &Findings) -> Option<Section> {
    let slices = study.run.slices();
    let figures = [
        "States",
        "Accuracy",
        "Majority",
        "Macro F1",
        "AUROC",
        "Flip rate",
    ];
    let mut table = Table::new("", &["Cell", "Slice"], &figures);
    for slice in slices.iter().take(MAX_SLICE_ROWS) {
        let (quality, scores) = (slice.quality.as_ref(), slice.macro_scores);
        let cells = [
            study.labels.cell(slice.cell),
            format!(
                "{} = {}",
                slice.column,
                if slice.value.is_empty() {
                    "(empty)"
                } else {
                    slice.value
                }
            ),
            slice.states.to_string(),
            or_missing(quality, |quality| estimate(quality.accuracy, percent)),
            or_missing(quality, |quality| percent(quality.floors.majority)),
            or_missing(scores, |scores| number(scores.f1.value)),
            or_missing(scores.and_then(|scores| scores.auroc), |auroc| {
                estimate(auroc, number)
            }),
            or_missing(
                slice
                    .drift
                    .as_ref()
                    .filter(|_| study.run.manifest.reference(slice.cell) != *slice.cell),
                flip_rate,
            ),
        ];
        table.push(Some(slice.cell.topology), cells);
    }
    let hidden = slices.len().saturating_sub(MAX_SLICE_ROWS);
    let rest =
        (hidden > 0).then(|| Block::Text(format!("slices.csv has {}.", count(hidden, "more row"))));
    let introduction = "The same figures, on the states that share a value in a column. A small \
                        slice has wide intervals, and among many slices some will stand out by \
                        luck.";
    Section::new(
        "Slices",
        introduction,
        Block::table(table.trimmed()).into_iter().chain(rest),
    )
}
