//! Act or escalate: the error among the surest answers, and a threshold that is proven to keep it
//! low.
//!
//! Each threshold of a grid that is fixed beforehand is a test of "the error above it is over the
//! target". They are tried from the strictest down. Some start with a share of the allowed chance
//! of a false proof, and a test that passes hands its chance on to the next (the fallback
//! procedure), so all of them together stay within it.

use std::collections::BTreeMap;

use statrs::distribution::{Binomial, DiscreteCDF};

use crate::metrics::ALPHA;

/// The grid lies around `1 - target`, with this many thresholds to a unit of log-odds.
const STEPS: i32 = 16;
const GRID: std::ops::RangeInclusive<i32> = -16 * STEPS..=13 * STEPS;
/// Calibrated answers give their strongest evidence at about `1 - target`, so half the chance
/// starts there.
const CENTRE_SHARE: f64 = 0.5;
/// The other half is spread over 20 whole units of log-odds, for answers that are too sure or not
/// sure enough.
const STARTS: std::ops::RangeInclusive<i32> = -6 * STEPS..=13 * STEPS;
const START_SHARE: f64 = 0.5 / 20.0;
/// The purse is split evenly between these. Errors that scatter over the units reward the highest.
const STAKES: [f64; 4] = [0.99, 0.75, 0.5, 0.25];

/// A held-out answer to a labelled question.
#[derive(Debug, Clone, Copy)]
pub struct Judged {
    /// Its top probability.
    pub confidence: f64,
    pub right: bool,
    /// See [`Example::unit`](super::Example::unit).
    pub unit: usize,
}

/// What was seen when acting on every answer of at least some confidence.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct OperatingPoint {
    pub threshold: f64,
    /// The share of the answers that are acted on.
    pub coverage: f64,
    /// The share of those that is wrong.
    pub risk: f64,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    acted: usize,
    wrong: usize,
}

impl Tally {
    fn add(&mut self, answer: &Judged) {
        self.acted += 1;
        self.wrong += usize::from(!answer.right);
    }

    fn point(self, threshold: f64, answers: usize) -> OperatingPoint {
        OperatingPoint {
            threshold,
            coverage: self.acted as f64 / answers as f64,
            risk: self.wrong as f64 / self.acted as f64,
        }
    }
}

/// A point for each distinct confidence, by rising coverage.
pub fn risk_coverage(answers: &[Judged]) -> Vec<OperatingPoint> {
    let mut all = Tally::default();
    let point = |tied: &[Judged]| {
        tied.iter().for_each(|answer| all.add(answer));
        all.point(tied[0].confidence, answers.len())
    };
    surest_first(answers)
        .chunk_by(|a, b| a.confidence == b.confidence)
        .map(point)
        .collect()
}

/// The threshold of most coverage whose true error is at most `target`, but for a chance of
/// [`ALPHA`].
pub fn threshold(answers: &[Judged], target: f64) -> Option<OperatingPoint> {
    threshold_among(answers, target, 1)
}

/// The same for the best of some `candidates`, which were compared on these labels and so share
/// that chance.
pub fn threshold_among(
    answers: &[Judged],
    target: f64,
    candidates: usize,
) -> Option<OperatingPoint> {
    let (sorted, mut units) = (surest_first(answers), BTreeMap::<usize, Tally>::new());
    sorted
        .iter()
        .for_each(|answer| units.entry(answer.unit).or_default().add(answer));
    let largest = units.values().map(|unit| unit.acted).max()?;
    units.clear();

    let (mut all, mut level, mut best) = (Tally::default(), 0.0, None::<OperatingPoint>);
    for step in GRID.rev() {
        let threshold =
            1.0 / (1.0 + target / (1.0 - target) * (-f64::from(step) / f64::from(STEPS)).exp());
        for answer in sorted[all.acted..]
            .iter()
            .take_while(|answer| answer.confidence >= threshold)
        {
            all.add(answer);
            units.entry(answer.unit).or_default().add(answer);
        }
        level += share(step) * ALPHA / candidates as f64;
        let p_value = || {
            if largest == 1 {
                binomial(all, target)
            } else {
                betting(&units, largest, target)
            }
        };
        if level == 0.0 || all.acted == 0 || p_value() > level {
            level = 0.0;
            continue;
        }
        let point = all.point(threshold, answers.len());
        best = best
            .filter(|best| best.coverage == point.coverage)
            .or(Some(point));
    }
    best
}

/// The fewest units that can prove any threshold, if they are all sure and all right.
pub fn units_to_guarantee(target: f64) -> usize {
    ((share(0) * ALPHA).ln() / (-target).ln_1p()).ceil() as usize
}

fn share(step: i32) -> f64 {
    CENTRE_SHARE * f64::from(step == 0)
        + START_SHARE * f64::from(step % STEPS == 0 && STARTS.contains(&step))
}

/// The exact chance of so few errors, for independent answers.
fn binomial(all: Tally, target: f64) -> f64 {
    Binomial::new(target, all.acted as u64).map_or(1.0, |errors| errors.cdf(all.wrong as u64))
}

/// A bound on that chance however errors cluster in units of up to `largest` answers.
///
/// A gambler bets that each unit has fewer errors than the target allows. If the true error is over
/// it, the game is at best fair, and by Markov's inequality the chance of a purse of `x` is at most
/// `1 / x`.
fn betting(units: &BTreeMap<usize, Tally>, largest: usize, target: f64) -> f64 {
    let gain = |unit: &Tally| {
        (target * unit.acted as f64 - unit.wrong as f64) / (largest as f64 * (1.0 - target))
    };
    let purse = |stake: &f64| {
        units
            .values()
            .map(|unit| (stake * gain(unit)).ln_1p())
            .sum::<f64>()
            .exp()
    };
    STAKES.len() as f64 / STAKES.iter().map(purse).sum::<f64>()
}

fn surest_first(answers: &[Judged]) -> Vec<Judged> {
    let mut sorted = answers.to_vec();
    sorted.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
    sorted
}
