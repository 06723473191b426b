//! Bounds on a weighted mean of several rates, such as the recalls of a question's options.

use super::{Bounded, Sample, Tail};

/// Each rate gets an equal share of the chance of a false claim, so the mean of their bounds bounds
/// their mean.
#[derive(Debug, Clone)]
pub struct Average {
    /// The weights add up to 1. A rate that no state bears on could be anything, and counts as 0 in
    /// the figure.
    parts: Vec<(f64, Option<Sample>)>,
    /// What is averaged, as a function of a rate. It must rise from 0 at 0 to 1 at 1.
    scale: fn(f64) -> f64,
    states: usize,
}

impl Average {
    /// None unless some part has a sample. `states` is how many states the rates were found among.
    pub fn new(
        mut parts: Vec<(f64, Option<Sample>)>,
        scale: fn(f64) -> f64,
        states: usize,
    ) -> Option<Self> {
        let total: f64 = parts.iter().map(|(weight, _)| weight).sum();
        parts.iter_mut().for_each(|(weight, _)| *weight /= total);
        parts
            .iter()
            .any(|(_, sample)| sample.is_some())
            .then_some(Self {
                parts,
                scale,
                states,
            })
    }

    /// The bound that so many `copies` of every sample would give.
    fn bound_on(&self, copies: f64, side: Tail, alpha: f64) -> f64 {
        let own_alpha = alpha / self.parts.len() as f64;
        let unknown = if side == Tail::Below { 1.0 } else { 0.0 };
        let bound = |sample: &Sample| sample.bound_on(copies, side, own_alpha);
        let bounds = self
            .parts
            .iter()
            .map(|(weight, sample)| weight * (self.scale)(sample.as_ref().map_or(unknown, bound)));
        bounds.sum::<f64>().clamp(0.0, 1.0)
    }
}

impl Bounded for Average {
    fn figure(&self) -> f64 {
        let figures = self
            .parts
            .iter()
            .filter_map(|(weight, sample)| Some(weight * (self.scale)(sample.as_ref()?.figure())));
        figures.sum::<f64>().clamp(0.0, 1.0)
    }

    fn states(&self) -> usize {
        self.states
    }

    fn shows(&self, side: Tail, limit: f64, alpha: f64) -> bool {
        // Every figure is at most 1, so it takes one that is under 1 to break a least value of 1.
        let is_vacuous = side == Tail::Below && self.figure() >= limit;
        !is_vacuous && side.holds(self.bound_on(1.0, side, alpha), limit)
    }

    fn bound(&self, side: Tail, alpha: f64) -> Option<f64> {
        Some(self.bound_on(1.0, side, alpha))
    }

    fn states_to_show(&self, side: Tail, limit: f64, alpha: f64) -> Option<usize> {
        const GROWTH: f64 = 1.2;
        const MOST_COPIES: f64 = 1e6;
        let is_enough = |copies: &f64| side.holds(self.bound_on(*copies, side, alpha), limit);
        let mut copies = std::iter::successors(Some(1.0), |copies| Some(copies * GROWTH));
        let copies = is_enough(&MOST_COPIES).then(|| copies.find(is_enough))??;
        Some((copies * self.states as f64).ceil() as usize)
    }
}
