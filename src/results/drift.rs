//! How much a set of decisions differs from its counterparts.

use super::{Extremes, Pair, questions, rates};
use crate::metrics::{self, Bounded, Estimate, Interval, Mean, Sample};

/// The sum of many [`Pair`]s.
#[derive(Debug, Clone)]
pub struct Drift {
    pub decisions: usize,
    pub flips: usize,
    /// The mean of the states' flip fractions.
    pub flip_rate: Estimate,
    /// The median of the base's margin, over the flips.
    pub flip_margin: Option<f64>,
    pub max_drift: f64,
    /// The mean of each decision's largest change in a probability.
    pub mean: Estimate,
    pub js_bits: Estimate,
    /// The mean move of a score's mean level.
    pub score: Option<f64>,
    /// None without expected answers.
    pub loss: Option<Loss>,
    /// What the bounds on the flip rate and on the divergence rest on.
    pub flips_by_state: Sample,
    pub js_bits_by_state: Sample,
    /// The flips among the decisions in which the base gave a rare answer. None if it gave none.
    pub rare_flips: Option<RareFlips>,
    pub basis: Basis,
    /// Set where a server left labels out, so that the figures above rest on estimates.
    pub extremes: Option<Extremes>,
}

/// An answer is rare if the base gives it less than half as often as an even split of the
/// question's options would.
#[derive(Debug, Clone)]
pub struct RareFlips {
    pub decisions: usize,
    pub flips: usize,
    pub by_state: Sample,
    pub rate: Estimate,
}

impl RareFlips {
    fn of(pairs: &[Pair]) -> Option<Self> {
        let mut rare: Vec<&Pair> = Vec::new();
        for (_, pairs) in questions::group(pairs, |pair| pair.question) {
            let mut uses = vec![0; pairs[0].question.options.len()];
            pairs
                .iter()
                .filter_map(|pair| pair.base.selected())
                .for_each(|option| uses[option] += 1);
            let is_rare = |option: usize| 2 * uses.len() * uses[option] < pairs.len();
            rare.extend(
                pairs
                    .iter()
                    .copied()
                    .filter(|pair| pair.base.selected().is_some_and(is_rare)),
            );
        }
        let by_state = rates::rate(rare.iter().map(|pair| (pair.state.unit, pair.is_flip())))?;
        let flips = rare.iter().filter(|pair| pair.is_flip()).count();
        Some(Self {
            decisions: rare.len(),
            flips,
            rate: by_state.estimate(),
            by_state,
        })
    }
}

/// What a drift's figures rest on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Basis {
    /// States that were drawn. Others may differ.
    Sample,
    /// The reference is compared with itself.
    Definition,
    /// No question sees another, the kernels are exact, and every decision bore that out to the
    /// bit.
    Identical,
}

/// What the flips did to accuracy.
#[derive(Debug, Clone)]
pub struct Loss {
    pub right_to_wrong: usize,
    pub wrong_to_right: usize,
    /// Each labelled state's loss of accuracy.
    pub by_state: Sample,
    /// Their mean.
    pub accuracy: Estimate,
}

impl Drift {
    /// Sums `pairs`, with the states of one unit as one. None if there are none.
    pub fn of<'a>(pairs: impl IntoIterator<Item = Pair<'a>>) -> Option<Self> {
        let mut pairs: Vec<Pair> = pairs.into_iter().collect();
        pairs.sort_by_key(|pair| pair.state.unit);
        let states = || pairs.chunk_by(|a, b| a.state.unit == b.state.unit);
        let means = |metric: fn(Pair) -> Option<f64>| {
            states().map(move |state| {
                state
                    .iter()
                    .filter_map(|&pair| metric(pair))
                    .collect::<Mean>()
            })
        };
        let shares =
            |metric| Sample::of_shares(&Vec::from_iter(means(metric).filter_map(Mean::value)));
        let flips = || pairs.iter().filter(|pair| pair.is_flip());
        let flips_by_state = shares(|pair| Some(pair.is_flip().into()))?;
        let js_bits = metrics::mean_by_state(means(|pair| Some(pair.js_bits())))?.value;
        let js_bits_by_state =
            shares(|pair| Some(pair.js_bits()))?.with_figure(js_bits.clamp(0.0, 1.0));
        let losses: Vec<f64> = means(|pair| pair.loss()).filter_map(Mean::value).collect();
        Some(Self {
            decisions: pairs.len(),
            flips: flips().count(),
            flip_rate: flips_by_state.estimate(),
            flip_margin: metrics::percentile(flips().filter_map(|pair| pair.base_margin()), 50.0),
            max_drift: pairs
                .iter()
                .map(|pair| pair.max_drift())
                .fold(0.0, f64::max),
            mean: metrics::mean_by_state(means(|pair| Some(pair.max_drift())))?
                .map(|mean| mean.clamp(0.0, 1.0)),
            js_bits: js_bits_by_state.estimate(),
            score: pairs
                .iter()
                .filter_map(|pair| pair.score_drift())
                .collect::<Mean>()
                .value(),
            loss: Sample::of_differences(&losses).map(|by_state| Loss {
                right_to_wrong: flips().filter(|pair| pair.loss() == Some(1.0)).count(),
                wrong_to_right: flips().filter(|pair| pair.loss() == Some(-1.0)).count(),
                accuracy: by_state.estimate(),
                by_state,
            }),
            flips_by_state,
            js_bits_by_state,
            rare_flips: RareFlips::of(&pairs),
            basis: Basis::Sample,
            extremes: Extremes::of(&pairs),
        })
    }

    /// The number of decisions, if they are [`Basis::Identical`].
    pub fn identical(&self) -> Option<usize> {
        (self.basis == Basis::Identical).then_some(self.decisions)
    }

    /// Zeros that hold for another reason than sampling have no interval around them.
    pub(super) fn resting_on(mut self, basis: Basis) -> Self {
        if basis == Basis::Sample {
            return self;
        }
        self.basis = basis;
        self.extremes = None;
        let accuracy = self.loss.as_mut().map(|loss| &mut loss.accuracy);
        let rare = self.rare_flips.as_mut().map(|rare| &mut rare.rate);
        for estimate in [&mut self.flip_rate, &mut self.mean, &mut self.js_bits]
            .into_iter()
            .chain(accuracy)
            .chain(rare)
        {
            estimate.interval = Some(Interval {
                low: 0.0,
                high: 0.0,
            });
        }
        self
    }
}
