//! Bounds on ECE that a limit can rest on.
//!
//! ECE adds up each bin's gap without its sign. That is the largest of the plain means that come
//! from giving each bin a sign, and each of those can be bet on. ECE is under a limit if all of
//! them are. Only one is the true ECE, so testing them all costs nothing. It is over a limit if any
//! is, and there the error is split between them.

use super::calibration::BINS;
use super::{Bounded, Reliability, Sample, Tail};

/// A bit for each bin whose gap is negated.
type Signs = u32;
const ALL_SIGNS: Signs = 1 << BINS;

/// Each labelled state's confidence less its accuracy, bin by bin, per decision.
#[derive(Debug, Clone)]
pub struct Gaps {
    states: Vec<[f64; BINS]>,
    ece: f64,
}

impl Gaps {
    /// None if no state has a labelled decision.
    pub fn of(states: &[Reliability]) -> Option<Self> {
        let ece = states
            .iter()
            .fold(Reliability::default(), |all, &state| all + state)
            .ece()?;
        Some(Self {
            states: states.iter().filter_map(Reliability::gaps).collect(),
            ece,
        })
    }

    fn bins_where(&self, test: impl Fn(&[f64]) -> bool) -> Signs {
        let gaps = |bin: usize| Vec::from_iter(self.states.iter().map(|state| state[bin]));
        (0..BINS)
            .filter(|&bin| test(&gaps(bin)))
            .map(|bin| 1 << bin)
            .sum()
    }

    fn sample(&self, signs: Signs) -> Option<Sample> {
        let signed = |(bin, gap): (usize, &f64)| if signs >> bin & 1 == 1 { -gap } else { *gap };
        let sums: Vec<f64> = self
            .states
            .iter()
            .map(|state| state.iter().enumerate().map(signed).sum())
            .collect();
        Some(Sample::of_differences(&sums)?.with_figure(self.ece))
    }

    /// The samples that a claim of `side` must hold for, those with the observed signs first, and
    /// the error of each.
    fn samples(&self, side: Tail, alpha: f64) -> (impl Iterator<Item = Sample>, f64) {
        let observed = self.bins_where(|gaps| gaps.iter().sum::<f64>() < 0.0);
        let (free, alpha) = match side {
            Tail::Below => (
                self.bins_where(|gaps| gaps.iter().any(|&gap| gap != 0.0)),
                alpha,
            ),
            Tail::Above => (0, alpha / f64::from(ALL_SIGNS)),
        };
        let changes = (0..ALL_SIGNS).filter(move |changed| changed & !free == 0);
        (
            changes.filter_map(move |changed| self.sample(observed ^ changed)),
            alpha,
        )
    }
}

impl Bounded for Gaps {
    fn figure(&self) -> f64 {
        self.ece
    }

    fn states(&self) -> usize {
        self.states.len()
    }

    fn shows(&self, side: Tail, limit: f64, alpha: f64) -> bool {
        let (mut samples, alpha) = self.samples(side, alpha);
        samples.all(|sample| sample.shows(side, limit, alpha))
    }

    fn bound(&self, side: Tail, alpha: f64) -> Option<f64> {
        let (mut samples, alpha) = self.samples(side, alpha);
        let mut bound = samples.next()?.bound(side, alpha)?;
        for sample in samples {
            if !sample.shows(side, bound, alpha) {
                bound = sample.bound(side, alpha)?;
            }
        }
        Some(bound.max(0.0))
    }

    fn states_to_show(&self, side: Tail, limit: f64, alpha: f64) -> Option<usize> {
        let (mut samples, alpha) = self.samples(side, alpha);
        samples.next()?.states_to_show(side, limit, alpha)
    }
}
