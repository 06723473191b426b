//! When the answers to one question may be acted on, under a target on errors, on misses or on
//! precision.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use statrs::distribution::{Binomial, DiscreteCDF};

use super::{Example, Judged, threshold_among};
use crate::decision::{Distribution, Kind, YES};
use crate::metrics::ALPHA;

/// What a rule must promise. With `misses` or `precision`, a yes/no question is held to those and
/// not to `error`.
#[derive(Debug, Clone, Copy)]
pub struct Targets {
    /// The highest share of wrong answers among those that are acted on.
    pub error: f64,
    /// The highest share of the true Yes answers that are dismissed as No.
    pub misses: Option<f64>,
    /// The least share of right answers among the Yes answers that are acted on, or among those of
    /// each other option.
    pub precision: Option<f64>,
}

impl Targets {
    pub fn is_on_errors(self) -> bool {
        self.misses.or(self.precision).is_none()
    }
}

/// An answer is acted on if any of these thresholds lets it through. One that could not be proven
/// is left out.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ActRule {
    /// The least top probability of any answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub top_from: Option<f64>,
    /// The least probability of a Yes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub yes_from: Option<f64>,
    /// A No is acted on while the probability of Yes is under this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub no_below: Option<f64>,
    /// For each option of a choice or a score, its least probability when it is selected.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub option_from: Vec<Option<f64>>,
}

impl ActRule {
    /// From one question's held-out `answers`. So many `candidates` were compared on them, and
    /// share the chance of a false promise.
    pub fn prove(
        answers: &[(&Example, &Distribution)],
        targets: Targets,
        candidates: usize,
    ) -> Self {
        let judged = |only: Option<usize>| -> Vec<Judged> {
            let kept = answers
                .iter()
                .filter(|(_, answer)| only.is_none_or(|option| answer.selected() == option));
            kept.filter_map(|(example, answer)| example.judge(answer))
                .collect()
        };
        let threshold_of = |only, error, promises| {
            Some(threshold_among(&judged(only), error, promises)?.threshold)
        };
        let threshold = |only, error| threshold_of(only, error, candidates);
        let is_noul = answers
            .iter()
            .all(|(example, _)| example.kind == Kind::Noul);
        if !is_noul && let Some(precision) = targets.precision {
            // Pooled, a common option that is right would carry a rare one that never is.
            let options = answers
                .first()
                .map_or(0, |(_, answer)| answer.probabilities().len());
            let of_option =
                |option| threshold_of(Some(option), 1.0 - precision, candidates * options);
            let option_from = Vec::from_iter((0..options).map(of_option));
            if option_from.iter().all(Option::is_none) {
                return Self::default();
            }
            return Self {
                option_from,
                ..Self::default()
            };
        }
        if !is_noul || targets.is_on_errors() {
            return Self {
                top_from: threshold(None, targets.error),
                ..Self::default()
            };
        }
        Self {
            yes_from: targets
                .precision
                .and_then(|precision| threshold(Some(YES), 1.0 - precision)),
            no_below: targets
                .misses
                .and_then(|misses| dismissal(answers, misses, ALPHA / candidates as f64)),
            ..Self::default()
        }
    }

    pub fn acts_on(&self, answer: &Distribution) -> bool {
        let (yes, says_yes) = (answer.probabilities()[YES], answer.selected() == YES);
        let of_option = self.option_from.get(answer.selected()).copied().flatten();
        self.top_from
            .or(of_option)
            .is_some_and(|least| answer.top() >= least)
            || self.yes_from.is_some_and(|least| says_yes && yes >= least)
            || self.no_below.is_some_and(|limit| !says_yes && yes < limit)
    }
}

/// The highest probability of Yes under which at most the share `misses` of the true Yes answers
/// lies, but for a chance of `alpha`. It is an order statistic, so the binomial distribution gives
/// that chance exactly.
fn dismissal(answers: &[(&Example, &Distribution)], misses: f64, alpha: f64) -> Option<f64> {
    // A unit with several true Yes answers counts once, by its least likely.
    let mut by_unit = BTreeMap::<usize, f64>::new();
    for (example, answer) in answers
        .iter()
        .filter(|(example, _)| example.expected == Some(YES))
    {
        let least = by_unit.entry(example.unit).or_insert(1.0);
        *least = least.min(answer.probabilities()[YES]);
    }
    let mut probabilities = Vec::from_iter(by_unit.into_values());
    probabilities.sort_by(f64::total_cmp);
    let missed = Binomial::new(misses, probabilities.len() as u64).ok()?;
    let allowed = (0..probabilities.len())
        .take_while(|&count| missed.cdf(count as u64) <= alpha)
        .last()?;
    Some(probabilities[allowed])
}

/// The fewest states with a true Yes on which a target on misses can be proven.
pub fn yes_answers_needed(misses: f64, candidates: usize) -> usize {
    ((ALPHA / candidates as f64).ln() / (-misses).ln_1p()).ceil() as usize
}
