//! Newton's method, for the fits whose loss is convex.

use nalgebra::{DMatrix, DVector};

const MOST_HALVINGS: i32 = 30;

/// The next point from `at`, with the step halved until it lowers `loss`. None at the minimum.
pub fn step(
    at: &DVector<f64>,
    gradient: &DVector<f64>,
    hessian: DMatrix<f64>,
    loss: impl Fn(&DVector<f64>) -> f64,
) -> Option<DVector<f64>> {
    let factors = hessian
        .cholesky()
        .expect("the prior keeps the Hessian positive");
    let whole_step = factors.solve(gradient);
    let before = loss(at);
    (0..MOST_HALVINGS)
        .map(|halvings| at - &whole_step * 0.5_f64.powi(halvings))
        .find(|next| loss(next) < before)
}
