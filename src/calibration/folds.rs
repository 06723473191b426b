//! Splits the units of evidence for cross-validation.

use std::collections::{BTreeMap, BTreeSet};

use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Example, Fit, Method, TooFew};
use crate::decision::Distribution;

/// The fold of each of `units`. The `count` folds differ in size by one at most.
pub fn folds(units: usize, count: usize, seed: u64) -> Vec<usize> {
    // The generator's stream is the same in every release, which a library's shuffle is not.
    let (mut random, mut order) = (ChaCha8Rng::seed_from_u64(seed), Vec::from_iter(0..units));
    order.sort_by_cached_key(|_| random.next_u64());
    order.into_iter().map(|place| place % count).collect()
}

/// A fit for each fold that holds an example, trained on the other folds.
pub struct CrossFit {
    fold_of: Vec<usize>,
    fits: BTreeMap<usize, Fit>,
}

impl CrossFit {
    /// Fits `training` in order to answer `examples`, where `fold_of` is what [`folds`] gave for
    /// `count`.
    pub fn new(
        examples: &[&Example],
        training: &[&Example],
        method: Method,
        fold_of: Vec<usize>,
        count: usize,
    ) -> Result<Self, TooFew> {
        let fit = |fold| {
            let others = training
                .iter()
                .copied()
                .filter(|example| fold_of[example.unit] != fold);
            Ok((
                fold,
                Fit::new(&Vec::from_iter(others), method)
                    .map_err(|too_few| too_few.out_of(count))?,
            ))
        };
        let held_out = BTreeSet::from_iter(examples.iter().map(|example| fold_of[example.unit]));
        Ok(Self {
            fits: held_out.into_iter().map(fit).collect::<Result<_, _>>()?,
            fold_of,
        })
    }

    /// The answer to one of the examples, from the fit that has not seen its fold.
    pub fn apply(&self, example: &Example) -> Distribution {
        self.fits[&self.fold_of[example.unit]].apply(example)
    }

    /// The layer that each fold's probe reads.
    pub fn layers(&self) -> Vec<usize> {
        self.fits.values().filter_map(Fit::layer).collect()
    }
}

/// Each example's answer from a fit on the other folds.
pub fn out_of_fold(
    examples: &[Example],
    method: Method,
    count: usize,
    seed: u64,
) -> Result<Vec<Distribution>, TooFew> {
    let fold_of = folds(
        examples
            .iter()
            .map(|example| example.unit + 1)
            .max()
            .unwrap_or(0),
        count,
        seed,
    );
    let all = Vec::from_iter(examples);
    let fits = CrossFit::new(&all, &all, method, fold_of, count)?;
    Ok(examples.iter().map(|example| fits.apply(example)).collect())
}
