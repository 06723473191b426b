//! The divergence of two distributions over the same options.

use crate::decision::Distribution;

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
    (a.beside(b)
        .map(|(p, q)| term(p, q) + term(q, p))
        .sum::<f64>()
        / 2.0)
        .clamp(0.0, 1.0)
}
