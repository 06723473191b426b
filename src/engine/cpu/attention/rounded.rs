//! One head's keys, values and queries as 16-bit integers. Each token has scales of its own.

use std::ops::Range;

use crate::engine::cpu::kv::Kv;
use crate::engine::cpu::lanes::{Lanes, ROUNDER, end_turn};
use crate::engine::cpu::words::Words;

/// No value's integer is larger than 2 to this power.
pub const VALUE_BITS: i32 = 11;
/// Smaller values than 2 to this power have its step, so that no scale is far from the others.
const LEAST_EXPONENT: i32 = -40;

/// The keys and values of some rows.
pub struct RoundedHead {
    first_row: usize,
    head_size: usize,
    /// Two features to a word.
    keys: Vec<f32>,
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
    #[inline(always)]
    pub fn new(kv: &Kv, head: usize, head_size: usize, rows: &Range<usize>) -> Self {
        let (key_words, range) = (head_size.div_ceil(2), key_range(head_size));
        let mut rounded = Self {
            first_row: rows.start,
            head_size,
            keys: vec![0.0; rows.len() * key_words],
            values: vec![0.0; rows.len().div_ceil(2) * head_size],
            scales: vec![RowScales::default(); rows.len()],
        };
        let keys = kv.keys.head(head, rows).chunks_exact(head_size);
        let values = kv.values.head(head, rows).chunks_exact(head_size);
        for (row, (key, value)) in keys.zip(values).enumerate() {
            let words = &mut rounded.keys[row * key_words..][..key_words];
            let key_step = round_key(key, range, bytemuck::cast_slice_mut(words));
            let words = &mut rounded.values[row / 2 * head_size..][..head_size];
            let (value_exponent, inverse_value_step) = round_value(value, row % 2, words);
            rounded.scales[row] = RowScales {
                key_step,
                value_exponent,
                inverse_value_step,
            };
        }
        rounded
    }

    pub fn keys(&self, rows: &Range<usize>) -> &[f32] {
        let words = self.head_size.div_ceil(2);
        &self.keys[(rows.start - self.first_row) * words..][..rows.len() * words]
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

/// Writes a panel's queries two features to a word, and returns their steps.
#[inline(always)]
pub fn round_queries(queries: &[Lanes], words: &mut [Lanes]) -> Lanes {
    let step = Lanes::largest_magnitude(queries) / Lanes::splat(key_range(queries.len()));
    let inverse = step.inverse_or_zero();
    let (pairs, last) = queries.as_chunks::<2>();
    for (&[one, other], word) in pairs.iter().zip(&mut *words) {
        *word = Words::pair(
            Words::nearest(one * inverse),
            Words::nearest(other * inverse),
        )
        .bits();
        end_turn();
    }
    if let &[last] = last {
        words[pairs.len()] = (Words::nearest(last * inverse) & 0xffff).bits();
    }
    step
}

/// The largest integer of a key or a query at which their product cannot overflow an i32.
#[inline(always)]
fn key_range(head_size: usize) -> f32 {
    (i32::MAX as usize / head_size)
        .isqrt()
        .min(i16::MAX as usize) as f32
}

/// Magnitudes order as their bits do, and NaN above them all.
#[inline(always)]
fn largest_magnitude(values: &[f32]) -> f32 {
    let bits = values.iter().map(|value| value.abs().to_bits());
    f32::from_bits(bits.fold(0, u32::max))
}

/// Returns the key's step.
#[inline(always)]
fn round_key(key: &[f32], range: f32, out: &mut [i16]) -> f32 {
    let step = largest_magnitude(key) / range;
    let inverse = if step > 1e-33 { step.recip() } else { 0.0 };
    for (out, feature) in out.iter_mut().zip(key) {
        *out = (feature * inverse + ROUNDER).to_bits() as i16;
    }
    step
}

/// Writes a value to one `half` of `words`. Returns the exponent and the inverse of its step.
#[inline(always)]
fn round_value(value: &[f32], half: usize, words: &mut [f32]) -> (f32, f32) {
    let largest = largest_magnitude(value);
    let above = (largest.to_bits() >> 23).cast_signed() - 126;
    let exponent = above.max(LEAST_EXPONENT) - VALUE_BITS;
    let inverse = f32::from_bits((127 - exponent).cast_unsigned() << 23);
    for (word, feature) in words.iter_mut().zip(value) {
        let integer = (feature * inverse + ROUNDER).to_bits() & 0xffff;
        *word = f32::from_bits(word.to_bits() | integer << (16 * half));
    }
    // A NaN here reaches the queries that see the value, and no others.
    let exponent = if largest.is_finite() {
        exponent as f32
    } else {
        f32::NAN
    };
    (exponent, inverse)
}
