//! Bounds on a mean over states, by betting (Waudby-Smith and Ramdas, 2024).
//!
//! A gambler bets, state after state, that the mean is below some limit. If it is not, the game is
//! at best fair, and by Ville's inequality the chance that the purse ever grows `1 / alpha` times
//! is at most `alpha`. That holds when changes are rare and large, and the bounds still gain from
//! states that differ little.

use super::interval::bisect;
use super::{Bounded, Estimate, Mean, Tail};

/// Each stake, and its share of the purse. They are constant, so the order of the states does not
/// matter.
///
/// Staking everything is best where nothing changes, and small stakes are best on many states that
/// vary.
const STAKES: [(f64, f64); 11] = [
    (1.0, 0.55),
    (0.75, 0.09),
    (0.5, 0.09),
    (0.25, 0.07),
    (0.125, 0.05),
    (1.0 / 16.0, 0.05),
    (1.0 / 32.0, 0.04),
    (1.0 / 64.0, 0.02),
    (1.0 / 128.0, 0.02),
    (1.0 / 256.0, 0.01),
    (1.0 / 1024.0, 0.01),
];

/// One value for each state, none above 1.
#[derive(Debug, Clone)]
pub struct Sample {
    /// Each distinct value, and how many states had it.
    tally: Vec<(f64, f64)>,
    /// The lowest value that a state can have.
    least: f64,
    states: usize,
    mean: f64,
    figure: f64,
}

/// The mean of the states' `fractions`, each in [0, 1], with its bounds.
pub fn rate(fractions: &[f64]) -> Option<Estimate> {
    Some(Sample::of_shares(fractions)?.estimate())
}

/// The mean of the states' `differences`, each in [-1, 1], with its bounds.
pub fn rate_difference(differences: &[f64]) -> Option<Estimate> {
    Some(Sample::of_differences(differences)?.estimate())
}

impl Sample {
    /// Of values in [0, 1].
    pub fn of_shares(shares: &[f64]) -> Option<Self> {
        Self::new(shares, 0.0)
    }

    /// Of values in [-1, 1].
    pub fn of_differences(differences: &[f64]) -> Option<Self> {
        Self::new(differences, -1.0)
    }

    fn new(values: &[f64], least: f64) -> Option<Self> {
        let mut values: Vec<f64> = values.iter().map(|value| value.clamp(least, 1.0)).collect();
        let mean = values.iter().copied().collect::<Mean>().value()?;
        values.sort_by(f64::total_cmp);
        let tally = values
            .chunk_by(|a, b| a == b)
            .map(|equal| (equal[0], equal.len() as f64))
            .collect();
        Some(Self {
            tally,
            least,
            states: values.len(),
            mean,
            figure: mean,
        })
    }

    /// For a figure that weighs states by their questions, and so may differ from the mean of the
    /// states.
    pub fn with_figure(self, figure: f64) -> Self {
        Self { figure, ..self }
    }

    /// The bound that so many `copies` of the sample would give.
    pub(super) fn bound_on(&self, copies: f64, side: Tail, alpha: f64) -> f64 {
        let bound = bisect(self.mean, self.worst(side), |limit| {
            self.wins(side, limit, alpha, copies)
        });
        side.widen(bound, self.figure)
    }

    /// The value that would cost a bet on `side` its whole stake.
    fn worst(&self, side: Tail) -> f64 {
        if side == Tail::Below { 1.0 } else { self.least }
    }

    /// Whether the bet that the mean is on `side` of `limit` is won on `copies` of the sample.
    fn wins(&self, side: Tail, limit: f64, alpha: f64, copies: f64) -> bool {
        let worst = self.worst(side);
        if limit == worst {
            // No mean is above 1, and one change disproves "never".
            return side == Tail::Below || self.mean > limit;
        }
        let mut purse = 0.0;
        STAKES.iter().any(|&(stake, share)| {
            let growth = |value: f64| (stake * (limit - value) / (worst - limit)).ln_1p();
            purse += share
                * (copies
                    * self
                        .tally
                        .iter()
                        .map(|&(value, states)| states * growth(value))
                        .sum::<f64>())
                .exp();
            purse >= 1.0 / alpha
        })
    }
}

impl Bounded for Sample {
    fn figure(&self) -> f64 {
        self.figure
    }

    fn states(&self) -> usize {
        self.states
    }

    fn shows(&self, side: Tail, limit: f64, alpha: f64) -> bool {
        side.holds(self.figure, limit) && self.wins(side, limit, alpha, 1.0)
    }

    fn bound(&self, side: Tail, alpha: f64) -> Option<f64> {
        Some(self.bound_on(1.0, side, alpha))
    }

    fn states_to_show(&self, side: Tail, limit: f64, alpha: f64) -> Option<usize> {
        const MOST: f64 = 1e9;
        let enough = |states: f64| self.wins(side, limit, alpha, states / self.states as f64);
        enough(MOST).then(|| bisect(0.0, MOST, enough).ceil() as usize)
    }
}
