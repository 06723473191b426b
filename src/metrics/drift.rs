//! How far apart two distributions over the same options are.

use crate::decision::Distribution;

/// The largest change in any option's probability.
///
/// # Panics
/// If the two have different numbers of options.
pub fn max_drift(a: &Distribution, b: &Distribution) -> f64 {
    pairs(a, b).map(|(p, q)| (p - q).abs()).fold(0.0, f64::max)
}

/// The Jensen-Shannon divergence in bits, from 0 to 1. scipy's `jensenshannon(a, b, base=2)` is its
/// square root.
///
/// # Panics
/// If the two have different numbers of options.
pub fn js_bits(a: &Distribution, b: &Distribution) -> f64 {
    // Halving a subnormal `p + q` would give 0 and an infinite ratio, so `p` is doubled instead.
    let term = |p: f64, q: f64| {
        if p > 0.0 {
            p * (2.0 * p / (p + q)).log2()
        } else {
            0.0
        }
    };
    (pairs(a, b)
        .map(|(p, q)| term(p, q) + term(q, p))
        .sum::<f64>()
        / 2.0)
        .clamp(0.0, 1.0)
}

/// The lead of the selected option over the next. A flip of a decision with a tiny margin is a near
/// tie.
pub fn margin(distribution: &Distribution) -> f64 {
    let selected = distribution.selected();
    let others = distribution
        .probabilities()
        .iter()
        .enumerate()
        .filter(|(option, _)| *option != selected);
    distribution.top() - others.map(|(_, &p)| p).fold(0.0, f64::max)
}

fn pairs<'a>(a: &'a Distribution, b: &'a Distribution) -> impl Iterator<Item = (f64, f64)> + 'a {
    let (a, b) = (a.probabilities(), b.probabilities());
    assert_eq!(
        a.len(),
        b.len(),
        "only distributions over the same options can be compared"
    );
    a.iter().copied().zip(b.iter().copied())
}
