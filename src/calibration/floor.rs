//! The ECE that luck alone can give.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::metrics::Reliability;

const DRAWS: usize = 1000;

/// The 99th percentile of the ECE of a model that is right exactly as often as its `confidences`
/// say.
pub fn ece_floor(confidences: &[f64], seed: u64) -> Option<f64> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let draw = |_| {
        let mut reliability = Reliability::default();
        confidences.iter().for_each(|&confidence| {
            reliability.push(confidence, random.random::<f64>() < confidence)
        });
        reliability.ece()
    };
    let mut eces: Vec<f64> = (0..DRAWS).map(draw).collect::<Option<_>>()?;
    Some(
        *eces
            .select_nth_unstable_by(DRAWS * 99 / 100, f64::total_cmp)
            .1,
    )
}
