//! Probabilities over a question's options.

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Finite probabilities that sum to 1, in the order of
/// [`Question::options`](super::Question::options).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<f64>")]
pub struct Distribution(Vec<f64>);

impl Distribution {
    /// The softmax of `log_scores / temperature`. A NaN is an error, never an answer.
    pub fn from_log_scores(log_scores: &[f64], temperature: f64) -> Result<Self> {
        if !(temperature > 0.0 && temperature.is_finite()) {
            return Err(Error::Request(format!(
                "the temperature is {temperature}; give a number above 0"
            )));
        }
        let top = log_scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let weights: Vec<f64> = log_scores
            .iter()
            .map(|score| ((score - top) / temperature).exp())
            .collect();
        let total: f64 = weights.iter().sum();
        if !total.is_normal() {
            return Err(Error::Model(format!(
                "the model's scores {log_scores:?} are not finite"
            )));
        }
        Ok(Self(weights.iter().map(|weight| weight / total).collect()))
    }

    /// One probability per option.
    pub fn probabilities(&self) -> &[f64] {
        &self.0
    }

    /// The likeliest option. An exact tie goes to the first as given, however they were listed.
    pub fn selected(&self) -> usize {
        (0..self.0.len()).fold(0, |best, option| {
            if self.0[option] > self.0[best] {
                option
            } else {
                best
            }
        })
    }

    /// The probability of the selected option.
    pub fn top(&self) -> f64 {
        self.0[self.selected()]
    }

    /// The lead of the selected option over the next.
    pub fn margin(&self) -> f64 {
        let selected = self.selected();
        let others = self
            .0
            .iter()
            .enumerate()
            .filter(|(option, _)| *option != selected);
        self.top() - others.map(|(_, &p)| p).fold(0.0, f64::max)
    }

    /// The largest difference in any option's probability.
    ///
    /// # Panics
    /// If the two have different numbers of options.
    pub fn max_drift(&self, other: &Self) -> f64 {
        self.beside(other)
            .map(|(p, q)| (p - q).abs())
            .fold(0.0, f64::max)
    }

    /// Each option's probability here and in `other`.
    pub(crate) fn beside(&self, other: &Self) -> impl Iterator<Item = (f64, f64)> {
        assert_eq!(
            self.0.len(),
            other.0.len(),
            "only distributions over the same options can be compared"
        );
        self.0.iter().copied().zip(other.0.iter().copied())
    }

    /// The mean level, for a score.
    pub fn expected_level(&self) -> f64 {
        self.0
            .iter()
            .enumerate()
            .map(|(level, p)| level as f64 * p)
            .sum()
    }
}

impl TryFrom<Vec<f64>> for Distribution {
    type Error = Error;

    fn try_from(probabilities: Vec<f64>) -> Result<Self> {
        let sums_to_one = (probabilities.iter().sum::<f64>() - 1.0).abs() <= 1e-9;
        if sums_to_one && probabilities.iter().all(|p| (0.0..=1.0).contains(p)) {
            Ok(Self(probabilities))
        } else {
            Err(Error::Request(format!(
                "{probabilities:?} are not probabilities that sum to 1"
            )))
        }
    }
}
