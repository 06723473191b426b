//! Linear heads on a hidden row, in closed form.

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use crate::calibration::Probe;

/// A feature that varies less than this is constant, and is left unscaled.
const CONSTANT: f64 = 1e-6;

/// A hidden row, and the option that was right.
pub type TrainingRow<'a> = (&'a [f32], usize);

/// Each option's weights and bias.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LinearHead {
    biases: Vec<f64>,
    weights: Vec<Vec<f64>>,
}

impl LinearHead {
    /// A head for each of `strengths`: ridge's penalty per feature, or LDA's shrinkage.
    pub fn fit(probe: Probe, rows: &[TrainingRow], options: usize, strengths: &[f64]) -> Vec<Self> {
        // An example is a column.
        let (width, count) = (rows[0].0.len(), rows.len() as f64);
        let mut x = DMatrix::from_fn(width, rows.len(), |feature, row| {
            f64::from(rows[row].0[feature])
        });
        let centre = x.column_mean();
        x.column_iter_mut().for_each(|mut column| column -= &centre);
        let spread = x.map(|value| value * value).column_mean().map(f64::sqrt);
        let spread = spread.map(|spread| if spread > CONSTANT { spread } else { 1.0 });
        x.column_iter_mut()
            .for_each(|mut column| column.component_div_assign(&spread));

        let right = DMatrix::from_fn(rows.len(), options, |row, option| {
            f64::from(rows[row].1 == option)
        });
        let (sizes, mut targets) = (right.row_sum(), &x * &right);
        if probe == Probe::Lda {
            targets
                .column_iter_mut()
                .zip(&sizes)
                .for_each(|(mut sum, size)| sum /= size.max(1.0));
            x -= &targets * right.transpose();
        }
        let (variance, scatter) = (
            (x.norm_squared() / x.len() as f64).max(CONSTANT),
            Scatter::new(x),
        );
        let head = |&strength: &f64| {
            let (mut weights, mut biases): (_, Vec<f64>) = if probe == Probe::Lda {
                let scale = count / (1.0 - strength);
                let weights = scatter.solve(scale * strength * variance, &targets) * scale;
                let bias = |k: usize| {
                    (sizes[k] / count).ln() - weights.column(k).dot(&targets.column(k)) / 2.0
                };
                let biases = (0..options).map(bias).collect();
                (weights, biases)
            } else {
                (
                    scatter.solve(strength * width as f64, &targets),
                    sizes.iter().map(|size| size / count).collect(),
                )
            };
            // An option with no example takes the mean of the others' scores, so it never leads.
            let (seen, unseen): (Vec<usize>, Vec<usize>) =
                (0..options).partition(|&option| sizes[option] > 0.0);
            for option in unseen {
                weights.set_column(option, &weights.select_columns(&seen).column_mean());
                biases[option] =
                    seen.iter().map(|&option| biases[option]).sum::<f64>() / seen.len() as f64;
            }
            let weights: Vec<_> = weights
                .column_iter()
                .map(|column| column.component_div(&spread))
                .collect();
            biases
                .iter_mut()
                .zip(&weights)
                .for_each(|(bias, weights)| *bias -= weights.dot(&centre));
            Self {
                biases,
                weights: weights
                    .iter()
                    .map(|weights| weights.as_slice().to_vec())
                    .collect(),
            }
        };
        strengths.iter().map(head).collect()
    }

    /// A score for each option whose weights are as wide as `hidden`.
    pub fn scores(&self, hidden: &[f32]) -> Vec<f64> {
        let dot = |weights: &[f64]| {
            weights
                .iter()
                .zip(hidden)
                .map(|(weight, &x)| weight * f64::from(x))
                .sum::<f64>()
        };
        let options = self
            .weights
            .iter()
            .zip(&self.biases)
            .filter(|(weights, _)| weights.len() == hidden.len());
        options.map(|(weights, bias)| dot(weights) + bias).collect()
    }
}

/// `X Xᵀ`, held as `Xᵀ X` when there are fewer examples than features.
struct Scatter {
    gram: DMatrix<f64>,
    /// `X` and `Xᵀ`, if the Gram matrix is that of the examples.
    sides: Option<(DMatrix<f64>, DMatrix<f64>)>,
}

impl Scatter {
    fn new(x: DMatrix<f64>) -> Self {
        let transposed = x.transpose();
        if x.ncols() < x.nrows() {
            Self {
                gram: &transposed * &x,
                sides: Some((x, transposed)),
            }
        } else {
            Self {
                gram: x * transposed,
                sides: None,
            }
        }
    }

    /// `(X Xᵀ + ridge I)⁻¹ targets`, by Woodbury's identity where that is the smaller problem.
    fn solve(&self, ridge: f64, targets: &DMatrix<f64>) -> DMatrix<f64> {
        let mut gram = self.gram.clone();
        gram.set_diagonal(&self.gram.diagonal().add_scalar(ridge));
        let factor = gram
            .cholesky()
            .expect("a ridge makes a Gram matrix positive");
        match &self.sides {
            Some((x, transposed)) => (targets - x * factor.solve(&(transposed * targets))) / ridge,
            None => factor.solve(targets),
        }
    }
}
