//! JevBench's arithmetic, on any set of graded tasks.

use std::collections::BTreeMap;

use serde::Serialize;

use super::GradedTask;
use crate::metrics::{Mean, percentile};

const BINS: usize = 10;
/// isolab knows no prices.
pub const COST_BASIS: &str = "unknown";

/// `rows` by their `key`.
pub fn by<'r, 'a, K: Ord>(
    rows: &[&'r GradedTask<'a>],
    key: impl Fn(&GradedTask) -> K,
) -> BTreeMap<K, Vec<&'r GradedTask<'a>>> {
    let mut groups = BTreeMap::<K, Vec<_>>::new();
    rows.iter()
        .for_each(|&row| groups.entry(key(row)).or_default().push(row));
    groups
}

pub fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    values.collect::<Mean>().value()
}

fn share(part: usize, whole: usize) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

pub fn macro_accuracy(rows: &[&GradedTask]) -> Option<f64> {
    mean(
        by(rows, |row| row.task.family.clone())
            .values()
            .filter_map(|family| Figures::of(family).accuracy),
    )
}

/// What the summary says of any set of tasks.
#[derive(Serialize)]
pub struct Figures {
    pub n_planned: usize,
    pub n_attempted: usize,
    pub n_scorable: usize,
    pub n_valid: usize,
    pub n_correct: usize,
    pub accuracy: Option<f64>,
    coverage: Option<f64>,
    schema_validity: Option<f64>,
    schema_validity_strict: Option<f64>,
    n_renormalized: usize,
    operational_success: Option<f64>,
    calibration_n: usize,
    pub brier_mean: Option<f64>,
    pub ece: Option<Ece>,
    pub ordinal_mae: Option<f64>,
    pub latency: Latency,
    latency_failures: Latency,
    price_per_1000_decisions_usd: Option<f64>,
    cost_basis: Vec<&'static str>,
}

impl Figures {
    pub fn of(rows: &[&GradedTask]) -> Self {
        let count = |is: fn(&GradedTask) -> bool| rows.iter().filter(|row| is(row)).count();
        let (n_attempted, n_valid) = (
            count(|row| row.attempt.is_some()),
            count(|row| row.valid.is_some()),
        );
        let (n_scorable, n_correct) = (
            count(|row| row.correct().is_some()),
            count(|row| row.correct() == Some(true)),
        );
        let n_renormalized =
            count(|row| row.valid.as_ref().is_some_and(|valid| valid.renormalized));
        let confidences: Vec<_> = rows.iter().filter_map(|row| row.confidence()).collect();
        Self {
            n_planned: rows.len(),
            n_attempted,
            n_scorable,
            n_valid,
            n_correct,
            accuracy: share(n_correct, n_scorable),
            coverage: share(n_attempted, rows.len()),
            schema_validity: share(n_valid, n_attempted),
            schema_validity_strict: share(n_valid - n_renormalized, n_attempted),
            n_renormalized,
            operational_success: share(n_attempted - count(|row| row.is_failed()), n_attempted),
            calibration_n: confidences.len(),
            brier_mean: mean(rows.iter().filter_map(|row| row.brier())),
            ece: Ece::of(&confidences),
            ordinal_mae: mean(rows.iter().filter_map(|row| row.ordinal_error())),
            latency: Latency::of(rows.iter()),
            latency_failures: Latency::of(rows.iter().filter(|row| row.is_failed())),
            price_per_1000_decisions_usd: None,
            cost_basis: vec![COST_BASIS; n_attempted.min(1)],
        }
    }
}

#[derive(Serialize)]
pub struct Ece {
    pub ece: f64,
    n: usize,
    pub bins: Vec<EceBin>,
}

#[derive(Serialize)]
pub struct EceBin {
    lo: f64,
    hi: f64,
    n: usize,
    pub mean_confidence: Option<f64>,
    pub accuracy: Option<f64>,
}

impl Ece {
    /// Upstream finds a bin by a product, which at an edge can differ from
    /// [`crate::metrics::Reliability`]'s.
    fn of(confidences: &[(f64, bool)]) -> Option<Self> {
        let bin = |index: usize| {
            let held = || {
                confidences
                    .iter()
                    .filter(|(top, _)| ((top * BINS as f64) as usize).min(BINS - 1) == index)
            };
            EceBin {
                lo: index as f64 / BINS as f64,
                hi: (index + 1) as f64 / BINS as f64,
                n: held().count(),
                mean_confidence: mean(held().map(|&(top, _)| top)),
                accuracy: mean(held().map(|&(_, right)| right.into())),
            }
        };
        let (bins, n): (Vec<EceBin>, _) = ((0..BINS).map(bin).collect(), confidences.len());
        let gaps = bins
            .iter()
            .filter_map(|bin| Some(bin.n as f64 * (bin.accuracy? - bin.mean_confidence?).abs()));
        let gaps: f64 = gaps.sum();
        (n > 0).then(|| Self {
            ece: gaps / n as f64,
            n,
            bins,
        })
    }
}

#[derive(Serialize)]
pub struct Latency {
    pub n: usize,
    pub p50_s: Option<f64>,
    pub p95_s: Option<f64>,
}

impl Latency {
    fn of<'r>(rows: impl Iterator<Item = &'r &'r GradedTask<'r>>) -> Self {
        let seconds: Vec<f64> = rows.filter_map(|row| row.attempt?.latency_s).collect();
        let at = |percent| percentile(seconds.iter().copied(), percent);
        Self {
            n: seconds.len(),
            p50_s: at(50.0),
            p95_s: at(95.0),
        }
    }
}

/// How the groups of exactly two tasks fared.
#[derive(Serialize)]
pub struct Paraphrases {
    pairs: usize,
    both_valid: usize,
    agree: usize,
    pub agreement: Option<f64>,
    both_correct_rate_all_pairs: Option<f64>,
}

impl Paraphrases {
    pub fn of(rows: &[&GradedTask]) -> Self {
        let mut pairs = by(rows, |row| row.state.group.clone());
        pairs.retain(|group, rows| group.is_some() && rows.len() == 2);
        let valid: Vec<_> = pairs
            .values()
            .filter(|pair| pair.iter().all(|row| row.valid.is_some()))
            .collect();
        let agree = valid
            .iter()
            .filter(|pair| pair[0].predicted() == pair[1].predicted())
            .count();
        let both_correct = valid
            .iter()
            .filter(|pair| pair.iter().all(|row| row.correct() == Some(true)))
            .count();
        Self {
            pairs: pairs.len(),
            both_valid: valid.len(),
            agree,
            agreement: share(agree, valid.len()),
            both_correct_rate_all_pairs: share(both_correct, pairs.len()),
        }
    }
}
