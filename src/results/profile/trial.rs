//! One remedy, tried out of fold.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use crate::calibration::{Example, out_of_fold};
use crate::decision::{Distribution, Kind, YES};
use crate::metrics::{Floors, Mean, Rankings, Reliability, brier, nll};
use crate::record::CellId;
use crate::results::fitted::Training;
use crate::spec::Cell;

/// A remedy's answers, each from a fit to the other folds.
pub struct Trial {
    pub cell: Cell,
    pub(super) source: CellId,
    pub nll: f64,
    pub brier: f64,
    pub floors: Floors,
    pub(super) examples: Vec<Example>,
    answers: Vec<Distribution>,
}

impl Trial {
    /// `source` is the swept cell whose scores it reads.
    pub(super) fn new(training: &Training, source: CellId, cell: &Cell) -> Result<Self> {
        const NO_LABELS: &str = "the run has no labelled decision; add `expected` to its rows";
        let (manifest, examples) = (&training.run.manifest, training.examples(source)?);
        let answers = out_of_fold(&examples, cell.method(), manifest.folds, manifest.seed)?;
        let mean = |score: fn(_, _) -> f64| {
            let scores = examples
                .iter()
                .zip(&answers)
                .filter_map(|(one, answer)| Some(score(answer, one.expected?)));
            scores.collect::<Mean>().value().context(NO_LABELS)
        };
        let (nll, brier) = (mean(nll)?, mean(brier)?);
        let labels = examples
            .iter()
            .filter_map(|one| Some((one.question.as_str(), &one.options[..], one.expected?)));
        let floors = Floors::of(labels).context(NO_LABELS)?;
        Ok(Self {
            cell: cell.clone(),
            source,
            nll,
            brier,
            floors,
            examples,
            answers,
        })
    }

    /// The labelled examples with their answers.
    pub fn labelled(&self) -> impl Iterator<Item = (&Example, &Distribution)> {
        self.examples
            .iter()
            .zip(&self.answers)
            .filter(|(example, _)| example.expected.is_some())
    }

    pub fn accuracy(&self) -> Option<f64> {
        let is_right = self
            .labelled()
            .map(|(example, answer)| f64::from(example.expected == Some(answer.selected())));
        is_right.collect::<Mean>().value()
    }

    pub fn ece(&self) -> Option<f64> {
        let mut reliability = Reliability::default();
        let judged = self
            .labelled()
            .filter_map(|(example, answer)| example.judge(answer));
        judged.for_each(|answer| reliability.push(answer.confidence, answer.right));
        reliability.ece()
    }

    /// The mean over the questions that have one.
    pub fn auroc(&self) -> Option<f64> {
        let mut questions = BTreeMap::<_, Vec<_>>::new();
        for (example, answer) in self.labelled() {
            let decision = example
                .expected
                .map(|expected| (answer, expected, example.unit));
            questions
                .entry((&example.question, example.kind))
                .or_default()
                .extend(decision);
        }
        let areas = questions.iter().filter_map(|((_, kind), decisions)| {
            Rankings::new(decisions, (*kind == Kind::Noul).then_some(YES)).auroc(|_| true)
        });
        areas.collect::<Mean>().value()
    }
}
