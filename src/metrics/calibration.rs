//! Whether confidence matches accuracy: top-label reliability in ten equal-width bins.

use std::f64::consts::FRAC_2_PI;
use std::ops::{Add, Sub};

use super::{Estimate, jackknife};

pub(super) const BINS: usize = 10;

/// The decisions whose top probability fell in one range.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Bin {
    /// How many there are.
    pub decisions: usize,
    /// Their mean top probability.
    pub confidence: f64,
    /// The share that was right.
    pub accuracy: f64,
}

/// Decisions counted by confidence. A bin holds its lower edge, and the last one holds 1 too.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Reliability {
    decisions: [usize; BINS],
    right: [usize; BINS],
    confidence: [f64; BINS],
}

impl Reliability {
    /// Counts a decision whose top probability is `confidence`.
    pub fn push(&mut self, confidence: f64, right: bool) {
        // Compared with the edges themselves: a product can round across one.
        let bin = (1..BINS)
            .filter(|&edge| confidence >= edge as f64 / BINS as f64)
            .count();
        self.decisions[bin] += 1;
        self.right[bin] += usize::from(right);
        self.confidence[bin] += confidence;
    }

    /// The bins that hold anything, from the least confident.
    pub fn bins(&self) -> impl Iterator<Item = Bin> {
        (0..BINS)
            .filter(|&bin| self.decisions[bin] > 0)
            .map(|bin| Bin {
                decisions: self.decisions[bin],
                confidence: self.confidence[bin] / self.decisions[bin] as f64,
                accuracy: self.right[bin] as f64 / self.decisions[bin] as f64,
            })
    }

    /// The expected calibration error: the gap between confidence and accuracy, averaged over
    /// decisions.
    pub fn ece(&self) -> Option<f64> {
        let total: usize = self.decisions.iter().sum();
        let gaps = self
            .bins()
            .map(|bin| bin.decisions as f64 * (bin.confidence - bin.accuracy).abs());
        (total > 0).then(|| gaps.sum::<f64>() / total as f64)
    }

    /// Each bin's confidence less its accuracy, weighted by its share of the decisions.
    pub(super) fn gaps(&self) -> Option<[f64; BINS]> {
        let total: usize = self.decisions.iter().sum();
        (total > 0).then(|| {
            std::array::from_fn(|bin| {
                (self.confidence[bin] - self.right[bin] as f64) / total as f64
            })
        })
    }

    /// About the ECE that a perfectly calibrated model would show on these decisions, by luck
    /// alone.
    fn luck(&self) -> f64 {
        let gap = |bin: Bin| {
            (FRAC_2_PI * bin.decisions as f64 * bin.confidence * (1.0 - bin.confidence)).sqrt()
        };
        self.bins().map(gap).sum::<f64>() / self.decisions.iter().sum::<usize>() as f64
    }
}

impl Add for Reliability {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            decisions: std::array::from_fn(|bin| self.decisions[bin] + other.decisions[bin]),
            right: std::array::from_fn(|bin| self.right[bin] + other.right[bin]),
            confidence: std::array::from_fn(|bin| self.confidence[bin] + other.confidence[bin]),
        }
    }
}

impl Sub for Reliability {
    type Output = Self;

    /// Takes out decisions that were added before.
    fn sub(self, part: Self) -> Self {
        Self {
            decisions: std::array::from_fn(|bin| self.decisions[bin] - part.decisions[bin]),
            right: std::array::from_fn(|bin| self.right[bin] - part.right[bin]),
            confidence: std::array::from_fn(|bin| self.confidence[bin] - part.confidence[bin]),
        }
    }
}

/// The ECE of all the states' decisions together, with an interval from leaving out one state at a
/// time.
///
/// Luck can only add to a sum of absolute gaps, so the lower bound is lowered by what luck alone
/// would give.
pub fn ece_by_state(states: &[Reliability]) -> Option<Estimate> {
    let labelled: Vec<_> = states
        .iter()
        .filter(|state| state.ece().is_some())
        .collect();
    let all = labelled
        .iter()
        .fold(Reliability::default(), |all, &&state| all + state);
    let without_each = labelled.iter().filter_map(|&&state| (all - state).ece());
    let mut estimate = jackknife(all.ece()?, labelled.len(), without_each);
    if let Some(interval) = &mut estimate.interval {
        interval.low -= all.luck();
    }
    Some(estimate.map(|ece| ece.clamp(0.0, 1.0)))
}
