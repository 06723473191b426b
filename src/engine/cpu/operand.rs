//! Activations in the words of each arithmetic. A scale belongs to one token, never to several.

use rayon::prelude::*;

use super::activations::{Activations, Panels};
use super::buffer::Pool;
use super::bytes::{SMALLEST_BLOCK, activations_to_bytes};
use super::kernels::{Arithmetic, Kernels};
use super::lanes::{Lanes, ROUNDER};
use super::matrix::{ACTIVATION_RANGE, K_BLOCK, Matrix};

/// Rows that are converted once for all the matrices that multiply them.
pub struct Converted<'a> {
    pub exact: Panels<'a>,
    /// One for each arithmetic but f32 that some matrix has.
    narrowed: Vec<Narrowed>,
}

struct Narrowed {
    arithmetic: Arithmetic,
    words: Activations,
    /// For integers, two values for each `K_BLOCK` of features: its scale, and the integer from
    /// which its sums start.
    scales: Activations,
}

/// The right-hand side of a product.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub words: Panels<'a>,
    pub scales: Option<Panels<'a>>,
}

impl<'a> Converted<'a> {
    pub fn new(kernels: Kernels, pool: &Pool, exact: Panels<'a>, matrices: &[&Matrix]) -> Self {
        let is_needed = |arithmetic: &Arithmetic| {
            matrices
                .iter()
                .any(|matrix| matrix.arithmetic == *arithmetic)
        };
        let needed = [Arithmetic::Bf16, Arithmetic::I16, Arithmetic::I8]
            .into_iter()
            .filter(is_needed);
        Self {
            exact,
            narrowed: needed
                .map(|arithmetic| Narrowed::new(kernels, pool, exact, arithmetic))
                .collect(),
        }
    }

    /// The rows in the arithmetic of `matrix`, which is one of those that they were converted for.
    pub fn operand(&self, matrix: &Matrix) -> Operand<'_> {
        if matrix.arithmetic == Arithmetic::F32 {
            return Operand {
                words: self.exact,
                scales: None,
            };
        }
        let narrowed = self
            .narrowed
            .iter()
            .find(|narrowed| narrowed.arithmetic == matrix.arithmetic);
        let Narrowed { words, scales, .. } =
            narrowed.expect("the rows were converted for this matrix");
        Operand {
            words: words.panels(),
            scales: Some(scales.panels()),
        }
    }
}

impl Narrowed {
    fn new(kernels: Kernels, pool: &Pool, exact: Panels, arithmetic: Arithmetic) -> Self {
        let width = match arithmetic {
            Arithmetic::I8 => exact.width.next_multiple_of(SMALLEST_BLOCK),
            _ => exact.width,
        };
        let mut words = Activations::new(pool, exact.count, arithmetic.words(width));
        let mut scales = Activations::new(pool, exact.count, 2 * width.div_ceil(K_BLOCK));
        let panels = (
            exact.lanes.par_chunks(exact.width),
            words.lanes.par_chunks_mut(words.width),
            scales.lanes.par_chunks_mut(scales.width),
        );
        panels.into_par_iter().for_each(|(values, words, scales)| {
            for ((values, words), [scale, start]) in values
                .chunks(K_BLOCK)
                .zip(words.chunks_mut(arithmetic.words(K_BLOCK)))
                .zip(scales.as_chunks_mut().0)
            {
                kernels.vectorised(
                    #[inline(always)]
                    || match arithmetic {
                        Arithmetic::I8 => (*scale, *start) = activations_to_bytes(values, words),
                        Arithmetic::I16 => {
                            (*scale, *start) = (to_integers(values, words), Lanes::default())
                        }
                        _ => pair_up(
                            values,
                            words,
                            #[inline(always)]
                            |values| values.map(to_bf16),
                        ),
                    },
                );
            }
        });
        Self {
            arithmetic,
            words,
            scales,
        }
    }
}

#[inline(always)]
fn to_integers(values: &[Lanes], words: &mut [Lanes]) -> Lanes {
    let largest = Lanes::largest_magnitude(values);
    let inverse = largest.map(|largest| {
        if largest > 1e-30 {
            ACTIVATION_RANGE / largest
        } else {
            0.0
        }
    });
    pair_up(
        values,
        words,
        #[inline(always)]
        |values| values * inverse + Lanes::splat(ROUNDER),
    );
    largest / Lanes::splat(ACTIVATION_RANGE)
}

/// Rounds to the nearest bf16, ties to even, and leaves it in the low half.
#[inline(always)]
fn to_bf16(value: f32) -> f32 {
    let bits = value.to_bits();
    f32::from_bits(if value.is_nan() {
        0x7fc0
    } else {
        (bits + 0x7fff + (bits >> 16 & 1)) >> 16
    })
}

/// Packs the low halves of `narrow(values)` two to a word.
#[inline(always)]
fn pair_up(values: &[Lanes], words: &mut [Lanes], narrow: impl Fn(Lanes) -> Lanes) {
    for (pair, word) in values.chunks(2).zip(words) {
        let second = narrow(pair.get(1).copied().unwrap_or_default());
        *word = narrow(pair[0]).zip(second, |low, high| {
            f32::from_bits(low.to_bits() & 0xffff | high.to_bits() << 16)
        });
    }
}
