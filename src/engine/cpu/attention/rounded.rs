//! One head's keys, values and queries as 16-bit integers. Each token has scales of its own.

use std::ops::Range;

use crate::engine::cpu::kernels::Kernels;
use crate::engine::cpu::kv::Kv;
use crate::engine::cpu::lanes::{LANES, Lanes, ROUNDER, end_turn};
use crate::engine::cpu::words::Words;

/// No value's integer is larger than 2 to this power.
pub const VALUE_BITS: i32 = 11;
/// Smaller values than 2 to this power have its step, so that no scale is far from the others.
const LEAST_EXPONENT: i32 = -40;

/// The keys and values of some rows.
pub struct RoundedHead {
    first_row: usize,
    head_size: usize,
    /// Two features to a word. The same word of all the rows lies together, in `key_stride` lines.
    keys: Vec<Lanes>,
    key_stride: usize,
    /// One feature of two rows to a word.
    values: Vec<f32>,
    scales: Vec<RowScales>,
}

#[derive(Clone, Copy, Default)]
pub struct RowScales {
    pub key_step: f32,
    /// The value's step is 2 to this power.
    pub value_exponent: f32,
    pub inverse_value_step: f32,
}

impl RoundedHead {
    pub fn new(
        kernels: Kernels,
        kv: &Kv,
        head: usize,
        head_size: usize,
        rows: &Range<usize>,
    ) -> Self {
        // An odd stride spreads a key's words over all the sets of a cache.
        let key_stride = rows.len().div_ceil(LANES) | 1;
        let mut rounded = Self {
            first_row: rows.start,
            head_size,
            keys: vec![Lanes::default(); head_size.div_ceil(2) * key_stride],
            key_stride,
            values: vec![0.0; rows.len().div_ceil(2) * head_size],
            scales: vec![RowScales::default(); rows.len()],
        };
        kernels.vectorised(
            #[inline(always)]
            || rounded.round_keys(kernels, kv.keys.head(head, rows)),
        );
        kernels.vectorised(
            #[inline(always)]
            || rounded.round_values(kv.values.head(head, rows)),
        );
        rounded
    }

    #[inline(always)]
    fn round_keys(&mut self, kernels: Kernels, keys: &[f32]) {
        let head_size = self.head_size;
        let mut features = vec![[Lanes::default(); LANES]; head_size.div_ceil(LANES)];
        let mut square = [Lanes::default(); LANES];
        for (line, keys) in keys.chunks(LANES * head_size).enumerate() {
            for (part, features) in features.iter_mut().enumerate() {
                for (row, key) in square.iter_mut().zip(keys.chunks_exact(head_size)) {
                    match &key[part * LANES..] {
                        rest if rest.len() >= LANES => row.0.copy_from_slice(&rest[..LANES]),
                        rest => row.0[..rest.len()].copy_from_slice(rest),
                    }
                }
                *features = kernels.transpose(&square);
            }
            let steps = round_to_pairs(&features.as_flattened()[..head_size], |at, word| {
                self.keys[at * self.key_stride + line] = word;
            });
            for (scales, step) in self.scales[line * LANES..].iter_mut().zip(steps.0) {
                scales.key_step = step;
            }
        }
    }

    #[inline(always)]
    fn round_values(&mut self, values: &[f32]) {
        let rows = values.chunks_exact(self.head_size).zip(&mut self.scales);
        for (row, (value, scales)) in rows.enumerate() {
            let words = &mut self.values[row / 2 * self.head_size..][..self.head_size];
            (scales.value_exponent, scales.inverse_value_step) = round_value(value, row % 2, words);
        }
    }

    /// The keys' words from the first of `rows` on, and the distance from each word to the next.
    pub fn keys(&self, rows: &Range<usize>) -> (&[f32], usize) {
        let words: &[f32] = bytemuck::cast_slice(&self.keys);
        (
            &words[rows.start - self.first_row..],
            self.key_stride * LANES,
        )
    }

    pub fn scales(&self, rows: &Range<usize>) -> &[RowScales] {
        &self.scales[rows.start - self.first_row..][..rows.len()]
    }

    /// The words that hold the values of `rows`, and whether another row shares the first of them.
    pub fn values(&self, rows: &Range<usize>) -> (&[f32], bool) {
        let (start, end) = (rows.start - self.first_row, rows.end - self.first_row);
        let words = start / 2 * self.head_size..end.div_ceil(2) * self.head_size;
        (&self.values[words], start % 2 == 1)
    }
}

/// Gives `write` a panel's queries or keys, two features to a word, and returns their steps.
#[inline(always)]
pub fn round_to_pairs(features: &[Lanes], mut write: impl FnMut(usize, Lanes)) -> Lanes {
    let step = Lanes::largest_magnitude(features) / Lanes::splat(key_range(features.len()));
    let inverse = step.inverse_or_zero();
    let (pairs, last) = features.as_chunks::<2>();
    for (at, &[one, other]) in pairs.iter().enumerate() {
        let low = Words::nearest(one * inverse);
        let high = Words::nearest(other * inverse);
        write(at, Words::pair(low, high).bits());
        end_turn();
    }
    if let &[last] = last {
        write(
            pairs.len(),
            (Words::nearest(last * inverse) & 0xffff).bits(),
        );
    }
    step
}

/// The largest integer of a key or a query at which their product cannot overflow an i32, nor the
/// sum of two features an i16.
#[inline(always)]
fn key_range(head_size: usize) -> f32 {
    (i32::MAX as usize / head_size)
        .isqrt()
        .min(i16::MAX as usize / 2) as f32
}

/// Magnitudes order as their bits do, and NaN above them all.
#[inline(always)]
fn largest_magnitude(values: &[f32]) -> f32 {
    let bits = values.iter().map(|value| value.abs().to_bits());
    f32::from_bits(bits.fold(0, u32::max))
}

/// Writes a value to one `half` of `words`. Returns the exponent and the inverse of its step.
#[inline(always)]
fn round_value(value: &[f32], half: usize, words: &mut [f32]) -> (f32, f32) {
    let largest = largest_magnitude(value);
    if !largest.is_finite() {
        // This reaches the queries that see the value, and no others.
        return (f32::NAN, 1.0);
    }
    let above = (largest.to_bits() >> 23).cast_signed() - 126;
    let exponent = above.max(LEAST_EXPONENT) - VALUE_BITS;
    let inverse = f32::from_bits((127 - exponent).cast_unsigned() << 23);
    for (word, feature) in words.iter_mut().zip(value) {
        let integer = (feature * inverse + ROUNDER).to_bits() & 0xffff;
        *word = f32::from_bits(word.to_bits() | integer << (16 * half));
    }
    (exponent as f32, inverse)
}
