//! Percentiles of timings, and the speedup of one arm over another.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use statrs::statistics::Statistics;

use super::resample::{student, student_factor};
use super::{ALPHA, Estimate};

/// Enough for a standard error to be within about 3% of its limit.
const RESAMPLES: usize = 500;

/// The value below which `percent` of `values` lie, interpolated as numpy does by default (statrs
/// does it another way).
///
/// # Panics
/// If `percent` is not from 0 to 100.
pub fn percentile(values: impl IntoIterator<Item = f64>, percent: f64) -> Option<f64> {
    assert!(
        (0.0..=100.0).contains(&percent),
        "{percent} is no percentage"
    );
    let mut values: Vec<f64> = values.into_iter().collect();
    let rank = values.len().checked_sub(1)? as f64 * percent / 100.0;
    let (_, &mut below, rest) = values.select_nth_unstable_by(rank as usize, f64::total_cmp);
    let above = rest.iter().copied().min_by(f64::total_cmp).unwrap_or(below);
    Some(below + (above - below) * rank.fract())
}

/// Every repeat of one state's request, in two arms.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Timings {
    /// The state's place in its run.
    pub state: usize,
    /// The latencies of the arm that is compared with.
    pub reference: Vec<f64>,
    /// The latencies of the arm that is judged.
    pub candidate: Vec<f64>,
}

/// The reference's median latency over the candidate's, on the states that were timed in both.
///
/// Leaving out one state says little about a median, so the interval comes from a seeded bootstrap
/// of the states, on the logarithm of the ratio.
pub fn speedup(states: &[Timings]) -> Option<Estimate> {
    let paired: Vec<_> = states
        .iter()
        .filter(|s| !s.reference.is_empty() && !s.candidate.is_empty())
        .collect();
    let value = ratio_of_medians(&paired)?;
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let resampled = (0..RESAMPLES).filter_map(|_| {
        let drawn: Vec<_> = paired
            .iter()
            .map(|_| paired[random.random_range(0..paired.len())])
            .collect();
        ratio_of_medians(&drawn).map(f64::ln)
    });
    // A bootstrap's variance is short by the factor (n - 1) / n.
    let count = paired.len() as f64;
    let standard_error = || (resampled.variance() * count / (count - 1.0)).sqrt();
    Some(student(0.0, paired.len(), standard_error).map(|log| value * log.exp()))
}

/// How far noise alone may have moved the speedup, as a logarithm, going by how each state's
/// repeats differ. The latencies must be in pairs. None without a repeat.
pub fn timing_error(states: &[Timings]) -> Option<f64> {
    let (mut squares, mut freedom, mut rounds) = (0.0, 0, 0);
    for state in states.iter().filter(|state| !state.candidate.is_empty()) {
        let ratios = Vec::from_iter(
            state
                .reference
                .iter()
                .zip(&state.candidate)
                .map(|(base, own)| (base / own).ln()),
        );
        squares += (&ratios).population_variance() * ratios.len() as f64;
        freedom += ratios.len() - 1;
        rounds += ratios.len();
    }
    Some(student_factor(freedom, ALPHA)? * (squares / freedom as f64 / rounds as f64).sqrt())
}

pub(super) fn ratio_of_medians(states: &[&Timings]) -> Option<f64> {
    let reference = percentile(
        states.iter().flat_map(|state| &state.reference).copied(),
        50.0,
    )?;
    let candidate = percentile(
        states.iter().flat_map(|state| &state.candidate).copied(),
        50.0,
    )?;
    (reference > 0.0 && candidate > 0.0).then(|| reference / candidate)
}
