//! What a fit learns from, and the pools in which questions share a fit.

use std::collections::{BTreeMap, BTreeSet};

use super::Judged;
use crate::decision::{Distribution, Kind, Scope};

/// The lowest log-probability. A server may say 0, which no scale or shift could move.
const FLOOR: f64 = -100.0;

/// One recorded decision.
#[derive(Debug, Clone)]
pub struct Example {
    /// The hash of the question's wire form.
    pub question: String,
    pub kind: Kind,
    /// The option names, in the order that all scores follow.
    pub options: Vec<String>,
    /// One, or one for each layer that a probe may choose.
    pub readings: Vec<Reading>,
    pub expected: Option<usize>,
    /// The state, or its group. A unit is never split between folds.
    pub unit: usize,
    /// The option under each letter, where the readout is letters and the order is not the
    /// original.
    pub listing: Option<Vec<usize>>,
}

/// What the model gave at one depth.
#[derive(Debug, Clone)]
pub struct Reading {
    pub layer: usize,
    pub log_scores: Vec<f64>,
    pub hidden: Option<Vec<f32>>,
}

/// Scores, and the option that was right.
pub(super) type Labelled = (Vec<f64>, usize);

impl Example {
    /// How `answer` did, if the right one is known.
    pub fn judge(&self, answer: &Distribution) -> Option<Judged> {
        Some(Judged {
            confidence: answer.top(),
            right: self.expected? == answer.selected(),
            unit: self.unit,
        })
    }

    /// The reading at `layer`, or else the last one.
    pub(super) fn reading(&self, layer: Option<usize>) -> &Reading {
        let found = self
            .readings
            .iter()
            .find(|reading| Some(reading.layer) == layer);
        found
            .or(self.readings.last())
            .expect("an example has a reading")
    }

    /// The right option, unless there is no other to tell it from.
    pub(super) fn label(&self) -> Option<usize> {
        self.expected.filter(|_| self.options.len() > 1)
    }

    /// The option that each label stood for.
    pub(super) fn by_label(&self) -> impl Iterator<Item = usize> {
        (0..self.options.len()).map(|place| {
            self.listing
                .as_ref()
                .map_or(place, |listing| listing[place])
        })
    }
}

/// How many different options were right among `examples`.
pub(super) fn answers(examples: &[&Example]) -> usize {
    BTreeSet::from_iter(examples.iter().filter_map(|example| example.label())).len()
}

/// The questions that share a fit.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Pool {
    Question,
    /// One type and the same option names.
    Names,
    /// One type and as many options.
    Size,
    Type,
    All,
}

impl Pool {
    /// The name of `example`'s pool. Profiles store it.
    pub fn key(self, example: &Example) -> String {
        match self {
            Self::Question => format!("question {}", example.question),
            Self::Names => format!("{} of {}", example.kind, serde_json::json!(example.options)),
            Self::Size => format!("{} of {}", example.kind, example.options.len()),
            Self::Type => example.kind.to_string(),
            Self::All => "all".into(),
        }
    }

    pub fn split<'a>(self, examples: &[&'a Example]) -> BTreeMap<String, Vec<&'a Example>> {
        let mut pools = BTreeMap::<_, Vec<_>>::new();
        for &example in examples {
            pools.entry(self.key(example)).or_default().push(example);
        }
        pools
    }

    pub fn scope(self) -> Scope {
        match self {
            Self::Question => Scope::Question,
            Self::Names | Self::Size | Self::Type => Scope::Type,
            Self::All => Scope::All,
        }
    }
}

/// The log of the softmax.
pub fn log_softmax(scores: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut scores: Vec<f64> = scores.into_iter().collect();
    let top = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let total = scores
        .iter()
        .map(|score| (score - top).exp())
        .sum::<f64>()
        .ln();
    scores
        .iter_mut()
        .for_each(|score| *score = *score - top - total);
    scores
}

/// The same, and always finite.
pub(super) fn log_probabilities(scores: impl IntoIterator<Item = f64>) -> Vec<f64> {
    log_softmax(scores)
        .into_iter()
        .map(|score| score.max(FLOOR))
        .collect()
}
