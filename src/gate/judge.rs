//! The rule for one limit on one cell.

use super::{Limit, Metric, Verdict};
use crate::metrics::{self, Estimate};
use crate::results::{Difference, Drift, Noise, Summary};
use crate::spec::{Arm, Budget};

/// Resampling cannot see a kind of state that was never drawn, and divergence and ECE are driven by rare states.
const MIN_RESAMPLED_STATES: usize = 10;

/// What a cell is judged on.
#[derive(Default)]
pub struct Evidence<'a> {
    pub drift: Option<&'a Drift>,
    pub ece: Option<Estimate>,
    pub speedup: Option<Estimate>,
    /// Under `reference: tree`, only timed states are evidence on `tree` itself.
    pub is_stand_in: bool,
    /// See [`Summary::excuse`].
    pub excuse: Option<Noise>,
}

impl<'a> From<&'a Summary> for Evidence<'a> {
    fn from(summary: &'a Summary) -> Self {
        let ece = summary.quality.as_ref().and_then(|quality| quality.ece);
        let is_stand_in = summary.cell.topology == Arm::TREE && summary.stand_in_states > 0;
        Self { drift: summary.drift(), ece, speedup: summary.speedup, is_stand_in, excuse: summary.excuse() }
    }
}

impl<'a> From<&'a Difference<'_>> for Evidence<'a> {
    fn from(difference: &'a Difference) -> Self {
        Self { drift: Some(&difference.drift), ece: difference.ece, speedup: difference.speedup, ..Self::default() }
    }
}

/// One limit, judged.
#[derive(Debug, Clone, Copy)]
pub struct Finding {
    pub limit: Limit,
    /// None if the run could not measure the metric.
    pub observed: Option<Estimate>,
    pub verdict: Verdict,
    /// When inconclusive: about how many states in all would settle it, if they were like those so far.
    pub states_needed: Option<usize>,
    /// Whether only timed states count towards it.
    pub needs_timed_states: bool,
    /// The limit is broken, but this could be the cause.
    pub excuse: Option<Noise>,
}

impl Finding {
    /// Whether what was observed is inside the limit, however wide its bounds.
    pub fn is_promising(&self) -> bool {
        self.observed.is_some_and(|observed| self.limit.admits(observed.value))
    }
}

impl Evidence<'_> {
    /// One finding per limit of `budget`.
    pub fn judge(&self, budget: &Budget) -> Vec<Finding> {
        let finding = |limit| {
            let observed = self.observed(limit);
            let verdict = observed.map_or(Verdict::Inconclusive, |observed| verdict(limit, observed));
            let unsettled = observed.filter(|_| verdict == Verdict::Inconclusive);
            let is_drift = ![Metric::Ece, Metric::Speedup].contains(&limit.metric);
            let excuse = self.excuse.filter(|_| is_drift && verdict == Verdict::Fail);
            let verdict = if excuse.is_some() { Verdict::Inconclusive } else { verdict };
            let states_needed = unsettled.and_then(|observed| self.states_needed(limit, observed));
            let needs_timed_states = limit.metric == Metric::Speedup || self.is_stand_in && limit.metric != Metric::Ece;
            Finding { limit, observed, verdict, states_needed, needs_timed_states, excuse }
        };
        Limit::all(budget).map(finding).collect()
    }

    fn observed(&self, limit: Limit) -> Option<Estimate> {
        match limit.metric {
            Metric::FlipRate => Some(self.drift?.flip_rate),
            Metric::MaxDrift => Some(Estimate { value: self.drift?.max_drift, interval: None, ..self.drift?.mean }),
            Metric::JsBitsMean => Some(self.drift?.js_bits),
            Metric::AccuracyLoss => Some(self.drift?.loss.as_ref()?.accuracy),
            Metric::Ece => self.ece,
            Metric::Speedup => self.speedup,
        }
    }

    fn states_needed(&self, limit: Limit, observed: Estimate) -> Option<usize> {
        let needed = match limit.metric {
            Metric::FlipRate => metrics::states_to_bound_rate(observed.value, limit.value)?,
            Metric::AccuracyLoss => {
                metrics::states_to_bound_difference(&self.drift?.loss.as_ref()?.by_state, limit.value)?
            }
            Metric::JsBitsMean | Metric::Ece => states_to_narrow(observed, limit.value)?.max(MIN_RESAMPLED_STATES),
            Metric::Speedup | Metric::MaxDrift => states_to_narrow(observed, limit.value)?,
        };
        Some(needed.max(observed.states + 1))
    }
}

/// A pass needs both bounds inside the limit, and a failure both outside.
pub(super) fn verdict(limit: Limit, observed: Estimate) -> Verdict {
    let settled = |found| if limit.admits(found) { Verdict::Pass } else { Verdict::Fail };
    match (limit.metric, observed.interval) {
        (Metric::MaxDrift, _) => settled(observed.value),
        // One change disproves "never", however few the states.
        (Metric::FlipRate | Metric::JsBitsMean, _) if limit.value == 0.0 && observed.value > 0.0 => Verdict::Fail,
        (Metric::JsBitsMean | Metric::Ece, _) if observed.states < MIN_RESAMPLED_STATES => Verdict::Inconclusive,
        (_, Some(bounds)) if settled(bounds.low) == settled(bounds.high) => settled(bounds.low),
        _ => Verdict::Inconclusive,
    }
}

/// A resampled interval narrows with the square root of the states.
fn states_to_narrow(observed: Estimate, limit: f64) -> Option<usize> {
    let Some(bounds) = observed.interval else { return Some(2) };
    let reach = if observed.value <= limit { bounds.high - observed.value } else { observed.value - bounds.low };
    let factor = if reach == 0.0 { 0.0 } else { (reach / (limit - observed.value)).powi(2) };
    factor.is_finite().then(|| (observed.states as f64 * factor).ceil() as usize)
}
