//! A small matrix product. Either tokens or rows of weights lie across the lanes of a vector.

use super::Lanes;

/// What one 32-bit word of a product's operands holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    /// One f32.
    F32,
    /// Two bf16, whose products are summed in f32.
    Bf16,
    /// Four bytes, whose products are summed exactly and then scaled. Those of the scalars have no sign.
    I8,
}

impl Arithmetic {
    /// The number of words that hold `values`.
    #[inline(always)]
    pub fn words(self, values: usize) -> usize {
        match self {
            Self::F32 => values,
            Self::Bf16 => values.div_ceil(2),
            Self::I8 => values.div_ceil(4),
        }
    }
}

/// What turns the sums of bytes' products into numbers.
#[derive(Clone, Copy)]
pub struct Scales<'a> {
    /// What multiplies the sum in each row.
    pub rows: &'a [f32],
    /// What multiplies it in each lane.
    pub lanes: &'a Lanes,
    /// The i32 from which each lane's sum starts.
    pub start: &'a Lanes,
}

/// `out[row] (+)= sum over step of scalars[row * row_stride + step * step_stride] * vectors[step]`.
pub struct Product<'a> {
    pub arithmetic: Arithmetic,
    pub scalars: &'a [f32],
    pub row_stride: usize,
    pub step_stride: usize,
    pub vectors: &'a [Lanes],
    /// Only bytes have them.
    pub scales: Option<Scales<'a>>,
    /// Memory that is needed after this product, which brings it into the second-level cache.
    pub later: &'a [u8],
    /// Lanes from this one on hold no token, and may be left as they are.
    pub live: usize,
    /// Continues the sums that `out` holds.
    pub accumulate: bool,
}

impl Product<'_> {
    /// Whether there is anything to do. Panics unless there is a scalar and a scale for every row
    /// of `out`.
    pub(super) fn is_runnable(&self, out: &[Lanes]) -> bool {
        let Some((row, step)) = out
            .len()
            .checked_sub(1)
            .zip(self.vectors.len().checked_sub(1))
        else {
            return false;
        };
        assert!(row * self.row_stride + step * self.step_stride < self.scalars.len());
        assert!(
            self.arithmetic != Arithmetic::I8
                || self.scales.is_some_and(|scales| row < scales.rows.len())
        );
        true
    }
}
