//! How good a decision is given the expected option, and how well one can do without reading the
//! state.

use std::collections::BTreeMap;

use crate::decision::Distribution;

/// The squared error summed over all options, from 0 to 2.
pub fn brier(distribution: &Distribution, expected: usize) -> f64 {
    let errors = distribution
        .probabilities()
        .iter()
        .enumerate()
        .map(|(option, p)| p - f64::from(option == expected));
    errors.map(|error| error * error).sum()
}

/// The negative log-likelihood in nats. As in scikit-learn, a probability is at least 2^-52, so
/// this is finite.
///
/// # Panics
/// If `expected` is no option.
pub fn nll(distribution: &Distribution, expected: usize) -> f64 {
    distribution.probabilities()[expected]
        .max(f64::EPSILON)
        .ln()
        .abs()
}

/// How many levels a score's mean level is from the expected one.
pub fn ordinal_error(distribution: &Distribution, expected: usize) -> f64 {
    (distribution.expected_level() - expected as f64).abs()
}

/// The scores that need no model.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Floors {
    /// Of a uniform guess.
    pub chance: f64,
    /// Of always giving each question its commonest expected answer.
    pub majority: f64,
    /// The NLL of always giving each question its base rates: the shares of its expected answers.
    pub nll: f64,
    /// The Brier score of the same.
    pub brier: f64,
}

impl Floors {
    /// The commonest of a handful of labels is mostly luck, and that of one label is always right.
    /// So questions with fewer labels than this are pooled by their options, and pools that are
    /// still smaller by their length.
    const MIN_LABELS: usize = 20;

    /// The floors of `labels`: each question's id, its option names and the index of the expected
    /// one.
    pub fn of<'a>(
        labels: impl IntoIterator<Item = (&'a str, &'a [String], usize)>,
    ) -> Option<Self> {
        let groups = tally(labels);
        let total = groups.iter().map(|counts| size(counts)).sum::<usize>() as f64;
        let mean_loss = |loss: fn(f64) -> f64| {
            let seen = groups.iter().flat_map(|counts| {
                counts
                    .iter()
                    .map(|&count| (count as f64, size(counts) as f64))
            });
            seen.filter(|&(count, _)| count > 0.0)
                .map(|(count, all)| count * loss(count / all))
                .sum::<f64>()
                / total
        };
        (total > 0.0).then(|| Self {
            nll: mean_loss(|rate| rate.ln().abs()),
            brier: mean_loss(|rate| 1.0 - rate),
            chance: groups
                .iter()
                .map(|counts| size(counts) as f64 / counts.len() as f64)
                .sum::<f64>()
                / total,
            majority: groups
                .iter()
                .filter_map(|counts| counts.iter().max())
                .sum::<usize>() as f64
                / total,
        })
    }

    /// Whether `accuracy` gets no more than a fifth of the way from the majority floor, the higher
    /// one, to 100%.
    pub fn is_near(self, accuracy: f64) -> bool {
        accuracy - self.majority <= (1.0 - self.majority) / 5.0
    }
}

/// The mean distance of `labels`, given as to [`Floors::of`], from each question's median level. No
/// answer that ignores the state is closer.
pub fn level_error_floor<'a>(
    labels: impl IntoIterator<Item = (&'a str, &'a [String], usize)>,
) -> Option<f64> {
    let groups = tally(labels);
    let error = |counts: &Counts, guess: usize| {
        (0..counts.len())
            .map(|at| counts[at] * at.abs_diff(guess))
            .sum::<usize>()
    };
    let least = groups
        .iter()
        .filter_map(|counts| (0..counts.len()).map(|guess| error(counts, guess)).min());
    let total: usize = groups.iter().map(|counts| size(counts)).sum();
    (total > 0).then(|| least.sum::<usize>() as f64 / total as f64)
}

fn tally<'a>(labels: impl IntoIterator<Item = (&'a str, &'a [String], usize)>) -> Vec<Counts> {
    let mut by_question = BTreeMap::new();
    for (id, options, expected) in labels {
        by_question
            .entry((id, options))
            .or_insert_with(|| vec![0; options.len()])[expected] += 1;
    }
    let mut groups = Vec::new();
    let by_options = pool_rare(by_question, |(_, options)| options, &mut groups);
    let by_length = pool_rare(by_options, <[String]>::len, &mut groups);
    groups.extend(by_length.into_values());
    groups
}

/// How often each option is the expected one.
type Counts = Vec<usize>;

fn size(counts: &[usize]) -> usize {
    counts.iter().sum()
}

/// Moves the groups with enough labels to `settled`, and adds up the others under their `coarser`
/// key.
fn pool_rare<K, C: Ord>(
    groups: BTreeMap<K, Counts>,
    coarser: impl Fn(K) -> C,
    settled: &mut Vec<Counts>,
) -> BTreeMap<C, Counts> {
    let mut pools = BTreeMap::new();
    for (key, counts) in groups {
        if size(&counts) >= Floors::MIN_LABELS {
            settled.push(counts);
        } else {
            let pool = pools
                .entry(coarser(key))
                .or_insert_with(|| vec![0; counts.len()]);
            pool.iter_mut()
                .zip(counts)
                .for_each(|(pooled, count)| *pooled += count);
        }
    }
    pools
}
