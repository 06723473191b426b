//! Weights, and the ways in which they are multiplied.

use std::ops::Range;

use super::bytes::ByteMatrix;
use super::coded::CodedMatrix;
use super::dense::{DenseMatrix, Packed};
use super::floats::FloatMatrix;
use super::kernels::{Arithmetic, Scheme};
use crate::engine::weights::StoredMatrix;

/// Rows that are unpacked together: a multiple of every tile's height, and few enough to give each
/// core work.
pub const M_BLOCK: usize = 48;
/// Columns that are unpacked together: the largest stored block, and 16 KiB of activations, half a
/// first-level cache.
pub const K_BLOCK: usize = 256;

/// How a matrix is multiplied, which also says what its activations are turned into.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    F32,
    Bf16,
    /// Both sides go through a Hadamard transform, and are rounded to bytes.
    Transformed,
    /// The weights' own codes meet activations that are rounded to bytes.
    Coded(Scheme),
}

/// Weights, with the method by which they are multiplied.
pub struct Matrix {
    rows: usize,
    pub(super) weights: Weights,
    pub(super) update: Option<Box<Update>>,
}

pub(super) enum Weights {
    Floats(FloatMatrix),
    Dense(DenseMatrix),
    Coded(CodedMatrix),
}

/// An adapter adds `up * (down * x)` to each product.
pub(super) struct Update {
    pub down: Matrix,
    pub up: DenseMatrix,
}

impl Matrix {
    pub fn new(stored: StoredMatrix, method: Method) -> Self {
        Self {
            rows: stored.rows,
            weights: match method {
                Method::F32 if stored.format.is_float() => {
                    Weights::Floats(FloatMatrix::new(stored, Arithmetic::F32))
                }
                Method::F32 => Weights::Dense(DenseMatrix::F32(Packed::new(stored))),
                Method::Bf16 => Weights::Floats(FloatMatrix::new(stored, Arithmetic::Bf16)),
                Method::Transformed => Weights::Dense(DenseMatrix::Bytes(ByteMatrix::new(&stored))),
                Method::Coded(scheme) => Weights::Coded(CodedMatrix::new(stored, scheme)),
            },
            update: None,
        }
    }

    /// A matrix that is multiplied in f32, whatever it is stored in, and whose rows can be read.
    pub fn exact(stored: StoredMatrix) -> Self {
        Self {
            rows: stored.rows,
            weights: Weights::Dense(DenseMatrix::F32(Packed::new(stored))),
            update: None,
        }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub(super) fn method(&self) -> Method {
        match &self.weights {
            Weights::Floats(floats) if floats.arithmetic == Arithmetic::Bf16 => Method::Bf16,
            Weights::Floats(_) | Weights::Dense(DenseMatrix::F32(_)) => Method::F32,
            Weights::Dense(DenseMatrix::Bytes(_)) => Method::Transformed,
            Weights::Coded(coded) => Method::Coded(coded.scheme),
        }
    }

    /// # Panics
    /// Unless the matrix is [`Self::exact`].
    pub fn row(&self, row: usize, out: &mut [f32]) {
        let Weights::Dense(DenseMatrix::F32(packed)) = &self.weights else {
            panic!("only an exact matrix has its rows");
        };
        packed.row(row, out);
    }
}

pub fn k_blocks(columns: usize) -> impl Iterator<Item = Range<usize>> {
    (0..columns)
        .step_by(K_BLOCK)
        .map(move |start| start..columns.min(start + K_BLOCK))
}
