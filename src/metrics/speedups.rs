//! Each timed state's own speedup: what a limit rests on, and what two arms are ranked by.

use std::collections::BTreeMap;

use statrs::statistics::Statistics;

use super::latency::ratio_of_medians;
use super::resample::student_factor;
use super::{Bounded, Sample, Tail, Timings};

/// Its bounds are on the median state's speedup. They bet on how many states lie on each side of a
/// limit, so they assume nothing about how times are spread.
#[derive(Debug, Clone)]
pub struct Speedups {
    by_state: BTreeMap<usize, f64>,
    overall: f64,
}

impl Speedups {
    /// None if no state was timed in both arms.
    pub fn of(states: &[Timings]) -> Option<Self> {
        let own = states
            .iter()
            .filter_map(|timings| Some((timings.state, ratio_of_medians(&[timings])?)));
        let by_state: BTreeMap<usize, f64> = own.collect();
        let paired: Vec<_> = states
            .iter()
            .filter(|timings| by_state.contains_key(&timings.state))
            .collect();
        Some(Self {
            overall: ratio_of_medians(&paired)?,
            by_state,
        })
    }

    /// Whether it is faster than `other` by more than chance, by Student's t on the states that
    /// both were timed on. Each is measured against the reference beside it, so they need not have
    /// been timed together.
    pub fn beats(&self, other: &Self, alpha: f64) -> bool {
        let leads = self
            .by_state
            .iter()
            .filter_map(|(state, own)| Some((own / other.by_state.get(state)?).ln()));
        let leads: Vec<f64> = leads.collect();
        let standard_error = (&leads).std_dev() / (leads.len() as f64).sqrt();
        student_factor(leads.len().saturating_sub(1), alpha)
            .is_some_and(|t| (&leads).mean() > t * standard_error)
    }

    /// 1 for each of `agreeing` states, and 0 for the rest.
    fn votes(&self, agreeing: usize) -> Option<Sample> {
        Sample::of_shares(&Vec::from_iter(
            (0..self.states()).map(|state| f64::from(state < agreeing)),
        ))
    }

    fn is_majority(&self, agreeing: usize, alpha: f64) -> bool {
        self.votes(agreeing)
            .is_some_and(|votes| votes.shows(Tail::Above, 0.5, alpha))
    }

    fn agreeing(&self, side: Tail, limit: f64) -> usize {
        self.by_state
            .values()
            .filter(|&&speedup| side.holds(speedup, limit))
            .count()
    }
}

impl Bounded for Speedups {
    fn figure(&self) -> f64 {
        self.overall
    }

    fn states(&self) -> usize {
        self.by_state.len()
    }

    fn shows(&self, side: Tail, limit: f64, alpha: f64) -> bool {
        side.holds(self.overall, limit) && self.is_majority(self.agreeing(side, limit), alpha)
    }

    fn bound(&self, side: Tail, alpha: f64) -> Option<f64> {
        let mut speedups: Vec<f64> = self.by_state.values().copied().collect();
        speedups.sort_by(|a, b| {
            if side == Tail::Below {
                a.total_cmp(b)
            } else {
                b.total_cmp(a)
            }
        });
        let counts = Vec::from_iter(1..=self.states());
        let too_few = counts.partition_point(|&agreeing| !self.is_majority(agreeing, alpha));
        Some(side.widen(*speedups.get(too_few)?, self.overall))
    }

    fn states_to_show(&self, side: Tail, limit: f64, alpha: f64) -> Option<usize> {
        self.votes(self.agreeing(side, limit))?
            .states_to_show(Tail::Above, 0.5, alpha)
    }
}
