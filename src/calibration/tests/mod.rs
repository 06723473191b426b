//! The fits against scipy and scikit-learn, against planted faults, and in simulation.

mod guarantee;
mod planted;
mod vectors;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;
use crate::decision::{Distribution, Kind};

struct Dice(ChaCha8Rng);

impl Dice {
    fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    fn uniform(&mut self) -> f64 {
        self.0.random()
    }

    fn normal(&mut self) -> f64 {
        (-2.0 * (1.0 - self.uniform()).ln()).sqrt() * (std::f64::consts::TAU * self.uniform()).cos()
    }

    /// Calibrated scores of this spread, and a label drawn from them.
    fn decision(&mut self, options: usize, spread: f64) -> (Vec<f64>, usize) {
        let scores: Vec<f64> = (0..options).map(|_| spread * self.normal()).collect();
        let gumbel: Vec<f64> = scores
            .iter()
            .map(|score| score - (-self.uniform().ln()).ln())
            .collect();
        (
            scores,
            Distribution::from_log_scores(&gumbel, 1.0)
                .unwrap()
                .selected(),
        )
    }
}

fn example(question: &str, log_scores: Vec<f64>, expected: usize, unit: usize) -> Example {
    Example {
        question: question.into(),
        kind: Kind::Choice,
        options: (0..log_scores.len())
            .map(|option| format!("{question}{option}"))
            .collect(),
        readings: vec![Reading {
            layer: 9,
            log_scores,
            hidden: None,
        }],
        expected: Some(expected),
        unit,
        listing: None,
    }
}

fn fit(
    examples: &[Example],
    debias: Debias,
    calibration: Calibration,
    probe: Probe,
) -> Result<Fit, TooFew> {
    Fit::new(
        &Vec::from_iter(examples),
        Method::new(debias, calibration, probe),
    )
}

fn calibrate(examples: &[Example], calibration: Calibration) -> Result<Fit, TooFew> {
    fit(examples, Debias::None, calibration, Probe::None)
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let close = found.len() == expected.len()
        && found
            .iter()
            .zip(expected)
            .all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(close, "{found:?} is not {expected:?}");
}
