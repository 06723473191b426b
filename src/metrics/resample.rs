//! Intervals from resampling states. Student's t keeps them wide when states are few.

use std::collections::BTreeSet;

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use super::{ALPHA, Estimate, Interval};

/// A running mean.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Mean {
    sum: f64,
    count: usize,
}

impl Mean {
    /// The mean of the values so far.
    pub fn value(self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
    }
}

impl Extend<f64> for Mean {
    fn extend<I: IntoIterator<Item = f64>>(&mut self, values: I) {
        for value in values {
            self.sum += value;
            self.count += 1;
        }
    }
}

impl FromIterator<f64> for Mean {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut mean = Self::default();
        mean.extend(values);
        mean
    }
}

/// The mean of all the states' values together, with an interval from leaving out one state at a
/// time. When every state has as many values, this is the t interval of the states' means.
pub fn mean_by_state(states: impl IntoIterator<Item = Mean>) -> Option<Estimate> {
    let states: Vec<Mean> = states.into_iter().filter(|state| state.count > 0).collect();
    let all = Mean {
        sum: states.iter().map(|s| s.sum).sum(),
        count: states.iter().map(|s| s.count).sum(),
    };
    let without = |state: &Mean| {
        Mean {
            sum: all.sum - state.sum,
            count: all.count - state.count,
        }
        .value()
    };
    Some(jackknife(
        all.value()?,
        states.len(),
        states.iter().filter_map(without),
    ))
}

/// A share that is computed from the `units` which its argument keeps, with an interval from
/// leaving each out in turn. Over 100 units are left out in 100 blocks.
pub fn leave_out_states(
    units: &BTreeSet<usize>,
    share: impl Fn(&dyn Fn(usize) -> bool) -> Option<f64>,
) -> Option<Estimate> {
    const MOST_BLOCKS: usize = 100;
    let blocks = units.len().min(MOST_BLOCKS);
    let mut block_of = vec![0; units.last()? + 1];
    units
        .iter()
        .enumerate()
        .for_each(|(place, &unit)| block_of[unit] = place % blocks);
    let value = share(&|_| true)?;
    let without_each: Option<Vec<f64>> = (0..blocks)
        .map(|block| share(&|unit| block_of[unit] != block))
        .collect();
    // Where one block holds all the evidence, nothing says how far the figure could move.
    let interval =
        without_each.and_then(|values| jackknife(value, blocks, values.into_iter()).interval);
    Some(
        Estimate {
            value,
            interval,
            states: units.len(),
        }
        .map(|share| share.clamp(0.0, 1.0)),
    )
}

/// The interval of a smooth statistic, from its `value` on all states and its value without each of
/// them.
pub(crate) fn jackknife(
    value: f64,
    states: usize,
    without_each: impl Iterator<Item = f64>,
) -> Estimate {
    student(value, states, || {
        (without_each.population_variance() * (states - 1) as f64).sqrt()
    })
}

/// `value` give or take Student's t times its standard error, which only two states or more can
/// have.
pub(super) fn student(value: f64, states: usize, standard_error: impl FnOnce() -> f64) -> Estimate {
    let interval = student_factor(states.saturating_sub(1), ALPHA).map(|t| {
        let reach = t * standard_error();
        Interval {
            low: value - reach,
            high: value + reach,
        }
    });
    Estimate {
        value,
        interval,
        states,
    }
}

/// How many standard errors chance exceeds with the probability `alpha`. None without a degree of
/// freedom.
pub(super) fn student_factor(freedom: usize, alpha: f64) -> Option<f64> {
    Some(
        StudentsT::new(0.0, 1.0, freedom as f64)
            .ok()?
            .inverse_cdf(1.0 - alpha),
    )
}
