//! Eight-bit operands, for processors that multiply bytes twice as fast as pairs of them.
//!
//! Eight bits on one scale cannot hold a block in which one feature is a hundred times the rest, as
//! in these models. So both sides of a product first go through the same Hadamard transform, which
//! leaves the product as it is and spreads a large feature over the whole block. QuaRot (Ashkboos
//! et al., 2024) uses the same idea.

use std::ops::Range;

use rayon::prelude::*;

use super::coded::LONGEST_RUN;
use super::dense::WeightBlock;
use super::lanes::{LANES, Lanes, end_turn};
use super::matrix::{K_BLOCK, M_BLOCK};
use super::words::Words;
use crate::engine::weights::StoredMatrix;

const RANGE: f32 = 127.0;
/// The instruction takes one side without a sign, so this is added to each weight.
const OFFSET: i32 = 128;

/// Transformed weights, four to a word. They run in the order in which a product reads them.
pub struct ByteMatrix {
    rows: usize,
    pub columns: usize,
    words: Vec<f32>,
    /// For each `M_BLOCK` of rows and each `K_BLOCK` of columns, one for each row.
    scales: Vec<[f32; M_BLOCK]>,
}

impl ByteMatrix {
    pub fn new(stored: &StoredMatrix) -> Self {
        let &StoredMatrix {
            format,
            rows,
            columns,
            ..
        } = stored;
        let k_blocks = columns.div_ceil(K_BLOCK);
        let mut words = vec![0.0; rows * columns / 4];
        let mut scales = vec![[0.0; M_BLOCK]; rows.div_ceil(M_BLOCK) * k_blocks];
        let m_blocks = (
            stored.bytes.par_chunks(M_BLOCK * format.bytes(columns)),
            words.par_chunks_mut(M_BLOCK * columns / 4),
            scales.par_chunks_mut(k_blocks),
        );
        m_blocks
            .into_par_iter()
            .for_each(|(bytes, mut words, scales)| {
                let mut values = vec![0.0; 4 * words.len()];
                format.decode(bytes, &mut values);
                for (start, scales) in (0..columns).step_by(K_BLOCK).zip(scales) {
                    let parts = values
                        .chunks(columns)
                        .map(|row| &row[start..columns.min(start + K_BLOCK)]);
                    let parts: Vec<&[f32]> = parts.collect();
                    for (parts, scales) in parts.chunks(LANES).zip(scales.chunks_mut(LANES)) {
                        let length = parts.len() * parts[0].len() / 4;
                        let out = words
                            .split_off_mut(..length)
                            .expect("there is a word for four weights");
                        scales.copy_from_slice(&weights_to_bytes(parts, out).0);
                    }
                }
            });
        Self {
            rows,
            columns,
            words,
            scales,
        }
    }

    pub fn block(&self, m_block: usize, columns: &Range<usize>) -> WeightBlock<'_> {
        let height = M_BLOCK.min(self.rows - m_block * M_BLOCK);
        let start = (m_block * M_BLOCK * self.columns + height * columns.start) / 4;
        let (words, later) = self.words[start..].split_at(height * columns.len() / 4);
        WeightBlock {
            words,
            row_stride: columns.len() / 4,
            scales: &self.scales
                [m_block * self.columns.div_ceil(K_BLOCK) + columns.start / K_BLOCK],
            next: bytemuck::cast_slice(&later[..later.len().min(words.len())]),
        }
    }
}

/// Writes up to [`LANES`] equally long `rows` to `out`, one after another, and returns their scales.
fn weights_to_bytes(rows: &[&[f32]], out: &mut [f32]) -> Lanes {
    let length = rows[0].len();
    let mut values = [Lanes::default(); K_BLOCK];
    for (lane, row) in rows.iter().enumerate() {
        values
            .iter_mut()
            .zip(*row)
            .for_each(|(lanes, &value)| lanes.0[lane] = value);
    }
    let mut words = [Lanes::default(); K_BLOCK / 4];
    let (scale, _) = to_bytes(&mut values[..length], &mut words, OFFSET);
    for (lane, out) in out.chunks_mut(length / 4).enumerate() {
        out.iter_mut()
            .zip(&words)
            .for_each(|(out, word)| *out = word.0[lane]);
    }
    // The transform on both sides multiplies the product by its size.
    scale / Lanes::splat(transform_size(length) as f32)
}

/// Writes a `K_BLOCK` of activations to `words`. Returns their scale, and the integer from which
/// their sums must start to undo the weights' offset.
#[inline(always)]
pub fn activations_to_bytes(values: &[Lanes], words: &mut [Lanes]) -> (Lanes, Lanes) {
    let mut padded = [Lanes::default(); K_BLOCK];
    padded[..values.len()].copy_from_slice(values);
    let length = values.len().next_multiple_of(LONGEST_RUN);
    let (scale, totals) = to_bytes(&mut padded[..length], words, 0);
    (scale, (totals * -OFFSET).bits())
}

/// Transforms and rounds each lane, and adds `offset`. Returns the scales and the sums of the
/// integers.
#[inline(always)]
fn to_bytes(values: &mut [Lanes], words: &mut [Lanes], offset: i32) -> (Lanes, Words) {
    transform(values);
    let largest = Lanes::largest_magnitude(values);
    let inverse = largest.map(|largest| {
        if largest > 1e-30 {
            RANGE / largest
        } else {
            0.0
        }
    });
    let mut totals = Words::default();
    for (four, word) in values.as_chunks::<4>().0.iter().zip(words) {
        let mut packed = Words::default();
        for (place, &value) in four.iter().enumerate() {
            let integer = Words::nearest(value * inverse);
            totals = totals + integer;
            packed = packed | ((integer + offset) & 0xff) << (8 * place as i32);
            end_turn();
        }
        *word = packed.bits();
    }
    (largest / Lanes::splat(RANGE), totals)
}

/// The largest power of two that divides `length`.
#[inline(always)]
fn transform_size(length: usize) -> usize {
    1 << length.trailing_zeros()
}

/// The fast Walsh-Hadamard transform of each lane, without its normalising factor.
#[inline(always)]
fn transform(values: &mut [Lanes]) {
    for stage in 0..transform_size(values.len()).ilog2() {
        for run in values.chunks_exact_mut(2 << stage) {
            let (first, second) = run.split_at_mut(1 << stage);
            for (x, y) in first.iter_mut().zip(second) {
                (*x, *y) = (*x + *y, *x - *y);
                end_turn();
            }
        }
    }
}
