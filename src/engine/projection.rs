//! The two small parts that layers and mixers are built from: a projection and a norm.

use super::ops::Ops;
use super::weights::{LinearWeights, Loader};
use crate::Result;

/// An RMS norm over a row, or over each head of one.
pub struct Norm<O: Ops> {
    weight: O::Vector,
    epsilon: f32,
}

impl<O: Ops> Norm<O> {
    pub fn load(ops: &O, weights: &Loader, name: &str, width: usize) -> Result<Self> {
        Self::new(
            ops,
            weights.norm(name, width)?,
            weights.architecture.epsilon,
        )
    }

    pub fn new(ops: &O, weight: Vec<f32>, epsilon: f32) -> Result<Self> {
        Ok(Self {
            weight: ops.vector(weight)?,
            epsilon,
        })
    }

    pub fn apply(&self, ops: &O, x: &O::Activations) -> Result<O::Activations> {
        ops.norm(x, &self.weight, self.epsilon)
    }
}

/// Applies a norm that only some families have.
pub fn norm_if_any<O: Ops>(
    ops: &O,
    norm: Option<&Norm<O>>,
    x: O::Activations,
) -> Result<O::Activations> {
    match norm {
        Some(norm) => norm.apply(ops, &x),
        None => Ok(x),
    }
}

/// A matrix, with the bias and the norm that follow it in some families.
pub struct Projection<O: Ops> {
    matrix: O::Matrix,
    bias: Option<O::Vector>,
    norm: Option<Norm<O>>,
}

impl<O: Ops> Projection<O> {
    pub fn new(ops: &O, mut weights: LinearWeights) -> Result<Self> {
        let bias = weights
            .bias
            .take()
            .map(|bias| ops.vector(bias))
            .transpose()?;
        Ok(Self {
            matrix: adapted_matrix(ops, weights)?,
            bias,
            norm: None,
        })
    }

    pub fn with_norm(self, norm: Option<Norm<O>>) -> Self {
        Self { norm, ..self }
    }

    pub fn apply(&self, ops: &O, x: &O::Activations) -> Result<O::Activations> {
        let [projected] = project(ops, x, [self])?;
        Ok(projected)
    }
}

/// The matrix of `weights` on the device, with its update if an adapter has one.
pub fn adapted_matrix<O: Ops>(ops: &O, weights: LinearWeights) -> Result<O::Matrix> {
    let matrix = ops.matrix(weights.matrix)?;
    match weights.update {
        Some(update) => ops.with_update(matrix, update),
        None => Ok(matrix),
    }
}

/// Applies several projections to the same rows, which a backend then has to prepare only once.
pub fn project<O: Ops, const N: usize>(
    ops: &O,
    x: &O::Activations,
    projections: [&Projection<O>; N],
) -> Result<[O::Activations; N]> {
    let products = ops.project(x, &projections.map(|projection| &projection.matrix))?;
    let mut outputs = Vec::with_capacity(N);
    for (mut product, projection) in products.into_iter().zip(projections) {
        if let Some(bias) = &projection.bias {
            ops.add_bias(&mut product, bias)?;
        }
        outputs.push(norm_if_any(ops, projection.norm.as_ref(), product)?);
    }
    Ok(outputs
        .try_into()
        .unwrap_or_else(|_| unreachable!("there is a product for each matrix")))
}
