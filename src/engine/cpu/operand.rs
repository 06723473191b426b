//! Activations in the form that each method multiplies. A scale belongs to one token, never to
//! several.

use super::activations::{Activations, Panels};
use super::buffer::Pool;
use super::bytes::activations_to_bytes;
use super::coded::{self, LONGEST_RUN};
use super::kernels::Kernels;
use super::lanes::{Lanes, end_turn};
use super::matrix::{K_BLOCK, Matrix, Method};
use super::tasks::share;
use super::words::Words;

/// Rows that are converted once for all the matrices that multiply them.
pub struct Converted<'a> {
    pub exact: Panels<'a>,
    /// One for each method but f32 that some matrix has.
    narrowed: Vec<Narrowed>,
}

struct Narrowed {
    method: Method,
    words: Activations,
    scales: Activations,
}

/// The right-hand side of a product.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub words: Panels<'a>,
    /// For codes, a token's unit. For transformed bytes, two values for each `K_BLOCK` of features:
    /// its scale, and the integer from which its sums start.
    pub scales: Option<Panels<'a>>,
}

impl<'a> Converted<'a> {
    pub fn new(kernels: Kernels, pool: &Pool, exact: Panels<'a>, matrices: &[&Matrix]) -> Self {
        let mut narrowed: Vec<Narrowed> = Vec::new();
        for method in matrices.iter().map(|matrix| matrix.method()) {
            if method != Method::F32 && narrowed.iter().all(|done| done.method != method) {
                narrowed.push(Narrowed::new(kernels, pool, exact, method));
            }
        }
        Self { exact, narrowed }
    }

    /// The rows in the form for `matrix`, which is one of those that they were converted for.
    pub fn operand(&self, matrix: &Matrix) -> Operand<'_> {
        let method = matrix.method();
        if method == Method::F32 {
            return Operand {
                words: self.exact,
                scales: None,
            };
        }
        let narrowed = self
            .narrowed
            .iter()
            .find(|narrowed| narrowed.method == method);
        let Narrowed { words, scales, .. } =
            narrowed.expect("the rows were converted for this matrix");
        Operand {
            words: words.panels(),
            scales: (method != Method::Bf16).then(|| scales.panels()),
        }
    }
}

impl Narrowed {
    fn new(kernels: Kernels, pool: &Pool, exact: Panels, method: Method) -> Self {
        let filled_out = exact.width.next_multiple_of(LONGEST_RUN);
        let (words, scales) = match method {
            Method::Coded(scheme) => (scheme.words(filled_out), 1),
            Method::Transformed => (filled_out / 4, 2 * filled_out.div_ceil(K_BLOCK)),
            Method::Bf16 | Method::F32 => (exact.width.div_ceil(2), 1),
        };
        let mut words = Activations::uncleared(pool, exact.count, words);
        let mut scales = Activations::new(pool, exact.count, scales);
        let outs = words
            .lanes
            .chunks_mut(words.width)
            .zip(scales.lanes.chunks_mut(scales.width));
        share(
            exact.lanes.chunks(exact.width).zip(outs),
            |(values, (words, scales))| {
                kernels.vectorised(
                    #[inline(always)]
                    || match method {
                        Method::Coded(scheme) => scales[0] = coded::round(scheme, values, words),
                        Method::Transformed => transform(values, words, scales),
                        Method::Bf16 | Method::F32 => to_bf16_pairs(values, words),
                    },
                );
            },
        );
        Self {
            method,
            words,
            scales,
        }
    }
}

#[inline(always)]
fn transform(values: &[Lanes], words: &mut [Lanes], scales: &mut [Lanes]) {
    let blocks = values.chunks(K_BLOCK).zip(words.chunks_mut(K_BLOCK / 4));
    for ((values, words), [scale, start]) in blocks.zip(scales.as_chunks_mut().0) {
        (*scale, *start) = activations_to_bytes(values, words);
    }
}

#[inline(always)]
fn to_bf16_pairs(values: &[Lanes], words: &mut [Lanes]) {
    for (pair, word) in values.chunks(2).zip(words) {
        let low = Words::of_bits(pair[0].map(to_bf16));
        let high = Words::of_bits(pair.get(1).copied().unwrap_or_default().map(to_bf16));
        *word = Words::pair(low, high).bits();
        end_turn();
    }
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
