//! When the answers to one question may be acted on, under a target on errors, on misses or on precision.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use statrs::distribution::{Binomial, DiscreteCDF};

use super::{Example, Judged, threshold_among};
use crate::decision::{Distribution, Kind, YES};
use crate::metrics::ALPHA;

/// What a rule must promise. With `misses` or `precision`, a yes/no question is held to those and not to `error`.
#[derive(Debug, Clone, Copy)]
pub struct Targets {
    /// The highest share of wrong answers among those that are acted on.
    pub error: f64,
    /// The highest share of the true Yes answers that are dismissed as No.
    pub misses: Option<f64>,
    /// The least share of right answers among the Yes answers that are acted on, or among a choice's or a score's.
    pub precision: Option<f64>,
}

/// An answer is acted on if any of these thresholds lets it through. One that could not be proven is left out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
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
}

impl ActRule {
    /// From one question's held-out `answers`. So many `candidates` were compared on them, and share the chance of a
    /// false promise.
    pub fn prove(answers: &[(&Example, &Distribution)], targets: Targets, candidates: usize) -> Self {
        let judged = |only: Option<usize>| -> Vec<Judged> {
            let kept = answers.iter().filter(|(_, answer)| only.is_none_or(|option| answer.selected() == option));
            kept.filter_map(|(example, answer)| example.judge(answer)).collect()
        };
        let threshold = |only, error| Some(threshold_among(&judged(only), error, candidates)?.threshold);
        let is_noul = answers.iter().all(|(example, _)| example.kind == Kind::Noul);
        if !is_noul || targets.misses.or(targets.precision).is_none() {
            let error = targets.precision.map_or(targets.error, |precision| 1.0 - precision);
            return Self { top_from: threshold(None, error), ..Self::default() };
        }
        Self {
            top_from: None,
            yes_from: targets.precision.and_then(|precision| threshold(Some(YES), 1.0 - precision)),
            no_below: targets.misses.and_then(|misses| dismissal(answers, misses, ALPHA / candidates as f64)),
        }
    }

    pub fn acts_on(&self, answer: &Distribution) -> bool {
        let (yes, says_yes) = (answer.probabilities()[YES], answer.selected() == YES);
        self.top_from.is_some_and(|least| answer.top() >= least)
            || self.yes_from.is_some_and(|least| says_yes && yes >= least)
            || self.no_below.is_some_and(|limit| !says_yes && yes < limit)
    }
}

/// The highest probability of Yes under which at most the share `misses` of the true Yes answers lies, but for a chance
/// of `alpha`. It is an order statistic, as in Tong, Feng and Li's Neyman-Pearson classification (2018).
fn dismissal(answers: &[(&Example, &Distribution)], misses: f64, alpha: f64) -> Option<f64> {
    // A unit with several true Yes answers counts once, by its least likely.
    let mut by_unit = BTreeMap::<usize, f64>::new();
    for (example, answer) in answers.iter().filter(|(example, _)| example.expected == Some(YES)) {
        let least = by_unit.entry(example.unit).or_insert(1.0);
        *least = least.min(answer.probabilities()[YES]);
    }
    let mut probabilities = Vec::from_iter(by_unit.into_values());
    probabilities.sort_by(f64::total_cmp);
    let missed = Binomial::new(misses, probabilities.len() as u64).ok()?;
    let allowed = (0..probabilities.len()).take_while(|&count| missed.cdf(count as u64) <= alpha).last()?;
    Some(probabilities[allowed])
}

/// The fewest states with a true Yes on which a target on misses can be proven.
pub fn yes_answers_needed(misses: f64, candidates: usize) -> usize {
    ((ALPHA / candidates as f64).ln() / (-misses).ln_1p()).ceil() as usize
}
