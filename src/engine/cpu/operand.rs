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
        let (word_width, scale_width) = widths(method, exact.width);
        let mut words = Activations::uncleared(pool, exact.count, word_width);
        let mut scales = Activations::new(pool, exact.count, scale_width);

        let features = features_of_task(method, exact);
        let (task_words, task_scales) = widths(method, features);
        let mut tasks = Vec::new();
        let outs = words
            .lanes
            .chunks_mut(word_width)
            .zip(scales.lanes.chunks_mut(scale_width));
        for (values, (words, scales)) in exact.lanes.chunks(exact.width).zip(outs) {
            let mut scales = scales.chunks_mut(task_scales);
            for (values, words) in values.chunks(features).zip(words.chunks_mut(task_words)) {
                tasks.push((values, words, scales.next().unwrap_or_default()));
            }
        }
        share(tasks, |(values, words, scales)| {
            kernels.vectorised(
                #[inline(always)]
                || match method {
                    Method::Coded(scheme) => scales.fill(coded::round(scheme, values, words)),
                    Method::Transformed => transform(values, words, scales),
                    Method::Bf16 | Method::F32 => to_bf16_pairs(values, words),
                },
            );
        });
        Self {
            method,
            words,
            scales,
        }
    }
}

/// The words and the scales that hold so many `features`.
fn widths(method: Method, features: usize) -> (usize, usize) {
    let filled_out = features.next_multiple_of(LONGEST_RUN);
    match method {
        Method::Coded(scheme) => (scheme.words(filled_out), 1),
        Method::Transformed => (filled_out / 4, 2 * filled_out.div_ceil(K_BLOCK)),
        Method::Bf16 | Method::F32 => (features.div_ceil(2), 1),
    }
}

/// With fewer panels than threads, a panel is cut between its `K_BLOCK`s, which changes no bit.
/// Steps with factors share one unit, and so cannot be cut.
fn features_of_task(method: Method, rows: Panels) -> usize {
    let parts = match method {
        Method::Coded(scheme) if scheme.has_factors() => 1,
        _ => rayon::current_num_threads().div_ceil(rows.len().max(1)),
    };
    rows.width.div_ceil(parts).next_multiple_of(K_BLOCK)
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

#[test]
fn a_panel_that_is_cut_between_threads_is_converted_to_the_same_bits() {
    use super::kernels::Sums;
    use crate::engine::weights::StorageType::{Q2_K, Q4_K, Q5_0, Q8_0};

    let mut cases = vec![(Method::Bf16, 45), (Method::Transformed, 45)];
    for sums in [Sums::Pairs, Sums::Fours, Sums::SignedFours] {
        for (format, rest) in [(Q8_0, 45), (Q5_0, 32), (Q2_K, 0), (Q4_K, 0)] {
            cases.push((Method::Coded(coded::scheme_of(format, sums)), rest));
        }
    }
    let fill = |token: usize, out: &mut [f32]| {
        for (at, out) in out.iter_mut().enumerate() {
            *out = ((at * at + token) % 2003) as f32 - at as f32;
        }
    };
    for (method, rest) in cases {
        let rows = Activations::from_fn(&Pool::default(), 19, 5 * K_BLOCK + rest, fill);
        let [whole, cut] = [1, 7].map(|threads| {
            let threads = rayon::ThreadPoolBuilder::new().num_threads(threads);
            let convert = || Narrowed::new(Kernels::PLAIN, &Pool::default(), rows.panels(), method);
            let Narrowed { words, scales, .. } = threads.build().unwrap().install(convert);
            [words, scales].map(|rows| bytemuck::cast_slice::<_, u32>(&rows.lanes).to_vec())
        });
        assert!(whole == cut, "{method:?}");
    }
}
