//! AUROC: the chance that a decision which expects an option gives it more probability than one
//! which does not.

use super::Mean;
use crate::decision::Distribution;

/// One question's decisions, sorted once for each option that is scored.
#[derive(Debug, Clone)]
pub struct Rankings(Vec<Vec<Ranked>>);

#[derive(Debug, Clone, Copy)]
struct Ranked {
    probability: f64,
    is_expected: bool,
    unit: usize,
}

impl Rankings {
    /// Each of `decisions` is a distribution, the expected option and a unit of evidence. With a
    /// `positive` option, that alone is scored.
    pub fn new(decisions: &[(&Distribution, usize, usize)], positive: Option<usize>) -> Self {
        let options = decisions
            .first()
            .map_or(0, |(found, ..)| found.probabilities().len());
        let ranking = |option: usize| {
            let rank = |&(found, expected, unit): &(&Distribution, usize, usize)| Ranked {
                probability: found.probabilities()[option],
                is_expected: expected == option,
                unit,
            };
            let mut ranked = Vec::from_iter(decisions.iter().map(rank));
            ranked.sort_by(|a, b| a.probability.total_cmp(&b.probability));
            ranked
        };
        Self(
            (0..options)
                .filter(|&option| positive.is_none_or(|yes| yes == option))
                .map(ranking)
                .collect(),
        )
    }

    /// Over the units that are `kept`: the mean, over the options that have one, of each against
    /// all the others.
    pub fn auroc(&self, kept: impl Fn(usize) -> bool) -> Option<f64> {
        self.0
            .iter()
            .filter_map(|ranked| area(ranked, &kept))
            .collect::<Mean>()
            .value()
    }
}

/// A tie counts as half a win. None unless the option is expected of some decisions and not of
/// others.
fn area(ranked: &[Ranked], kept: impl Fn(usize) -> bool) -> Option<f64> {
    let (mut wins, mut positives, mut negatives_below) = (0.0, 0.0, 0.0);
    for tied in ranked.chunk_by(|a, b| a.probability == b.probability) {
        let count = |wanted| {
            tied.iter()
                .filter(|one| one.is_expected == wanted && kept(one.unit))
                .count() as f64
        };
        let (tied_positives, tied_negatives) = (count(true), count(false));
        wins += tied_positives * (negatives_below + tied_negatives / 2.0);
        positives += tied_positives;
        negatives_below += tied_negatives;
    }
    (positives > 0.0 && negatives_below > 0.0).then(|| wins / (positives * negatives_below))
}
