//! Temperature and vector scaling, by maximum likelihood.

use std::f64::consts::LN_2;

use nalgebra::{DMatrix, DVector};

use super::example::{Labelled, log_softmax};
use super::newton;

/// The search for a temperature runs from e^-10 to e^10, as scikit-learn's does.
const LOG_RANGE: f64 = 10.0;
const NEWTON_STEPS: usize = 100;

/// The summed negative log-likelihood of `rows` at `temperature`, and its slope in 1 /
/// `temperature`.
pub fn loss(rows: &[Labelled], temperature: f64) -> (f64, f64) {
    rows.iter()
        .fold((0.0, 0.0), |(loss, slope), (scores, expected)| {
            let logs = log_softmax(scores.iter().map(|score| score / temperature));
            let lead: f64 = logs
                .iter()
                .zip(scores)
                .map(|(log, score)| log.exp() * (score - scores[*expected]))
                .sum();
            (loss - logs[*expected], slope + lead)
        })
}

/// The temperature under which `rows` are likeliest. The loss is convex in its inverse, so
/// bisection finds it.
pub fn temperature(rows: &[Labelled]) -> f64 {
    let (mut cold, mut hot) = (-LOG_RANGE, LOG_RANGE);
    for _ in 0..40 {
        let middle = (cold + hot) / 2.0;
        let (loss, slope) = loss(rows, middle.exp());
        // A sample with no error would go on to certainty. It stops at ln 2, the least that one
        // error costs.
        *(if slope > 0.0 || loss < LN_2 {
            &mut cold
        } else {
            &mut hot
        }) = middle;
    }
    hot.exp()
}

/// A scale and a shift for each option, by Newton's method.
///
/// A unit Gaussian prior around the best temperature keeps them finite where the options can be
/// told apart without error.
pub fn vector(rows: &[Labelled]) -> (Vec<f64>, Vec<f64>) {
    let (options, scale) = (rows[0].0.len(), 1.0 / temperature(rows));
    let start = DVector::from_fn(
        2 * options,
        |index, _| if index < options { scale } else { 0.0 },
    );
    let logs = |at: &DVector<f64>, scores: &[f64]| {
        log_softmax((0..options).map(|k| at[k] * scores[k] + at[options + k]))
    };
    let loss = |at: &DVector<f64>| {
        (at - &start).norm_squared() / 2.0
            - rows
                .iter()
                .map(|(scores, right)| logs(at, scores)[*right])
                .sum::<f64>()
    };
    let mut at = start.clone();
    for _ in 0..NEWTON_STEPS {
        let (mut gradient, mut hessian) = (
            &at - &start,
            DMatrix::<f64>::identity(2 * options, 2 * options),
        );
        let mut means = DMatrix::<f64>::zeros(2 * options, rows.len());
        for (row, (scores, right)) in rows.iter().enumerate() {
            for (option, p) in logs(&at, scores).into_iter().map(f64::exp).enumerate() {
                let inputs = [(option, scores[option]), (options + option, 1.0)];
                for (index, input) in inputs {
                    gradient[index] += (p - f64::from(option == *right)) * input;
                    means[(index, row)] = p * input;
                    inputs
                        .iter()
                        .for_each(|&(other, by)| hessian[(index, other)] += p * input * by);
                }
            }
        }
        hessian -= &means * means.transpose();
        match newton::step(&at, &gradient, hessian, loss) {
            Some(next) => at = next,
            None => break,
        }
    }
    let (scales, shifts) = at.as_slice().split_at(options);
    (scales.to_vec(), shifts.to_vec())
}
