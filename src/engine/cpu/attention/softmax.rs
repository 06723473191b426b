//! The three sweeps that take integer products of queries and keys to integer weights of values.

use std::ops::Range;

use super::mask::Reach;
use super::rounded::{RowScales, VALUE_BITS};
use crate::engine::cpu::lanes::{Lanes, ROUNDER, end_turn};
use crate::engine::cpu::words::Words;

/// The integer of a weight of 1, which is the largest. It leaves an i16 room for rounding.
const LARGEST_WEIGHT: f32 = 32_000.0;
/// Weights that add up to this, times any values, fit in an i32.
const LARGEST_TOTAL: f32 = ((1 << (31 - VALUE_BITS)) - 16) as f32;

/// Turns the integer products of some `rows` into scores, and raises `top` to the largest.
#[inline(always)]
pub fn scale_scores(
    scores: &mut [Lanes],
    scales: &[RowScales],
    query_scale: Lanes,
    (reach, rows): (&Reach, &Range<usize>),
    top: &mut Lanes,
) {
    let mut largest = *top;
    for ((row, out), scales) in rows.clone().zip(scores).zip(scales) {
        let product = Words::of_bits(*out).to_f32() * Lanes::splat(scales.key_step);
        let mut score = product.mul_add(query_scale, Lanes::splat(scales.value_exponent));
        if !reach.unmasked.contains(&row) {
            score = reach.hide(row, score);
        }
        largest = largest.zip(score, |top, score| if score > top { score } else { top });
        *out = score;
    }
    *top = largest;
}

/// Sums over the keys so far.
#[derive(Default)]
pub struct Sums {
    /// Of the weights, each of which includes its value's step.
    total: Lanes,
    /// Of the same without the steps.
    pub denominator: Lanes,
}

impl Sums {
    /// Replaces each score by the total up to and including its key.
    #[inline(always)]
    pub fn add_powers(&mut self, scores: &mut [Lanes], scales: &[RowScales], top: &Lanes) {
        let (mut total, mut denominator) = (self.total, self.denominator);
        for (score, scales) in scores.iter_mut().zip(scales) {
            let weight = (*score - *top).rough_power_of_two();
            denominator = weight.mul_add(Lanes::splat(scales.inverse_value_step), denominator);
            total = total + weight;
            *score = total;
        }
        (self.total, self.denominator) = (total, denominator);
    }
}

/// What multiplies weights that add up to `total` before they are rounded.
pub fn weight_scale(total: Lanes) -> Lanes {
    total.map(|total| (LARGEST_TOTAL / total).min(LARGEST_WEIGHT))
}

/// A key's integer weight is what it adds to the rounded total. So the many small weights of a long
/// prompt still count in full, where each alone would round to zero.
pub struct Weights {
    scale: Lanes,
    /// The rounded total so far, in the low bits.
    rounded: Words,
}

impl Weights {
    pub fn new(scale: Lanes) -> Self {
        Self {
            scale,
            rounded: Words::of_bits(Lanes::splat(ROUNDER)),
        }
    }

    /// Writes the weights of the next keys two to a word, after `skipped` zeros, which is 0 or 1.
    #[inline(always)]
    pub fn write(&mut self, totals: &[Lanes], skipped: usize, pairs: &mut [Lanes]) {
        let (scale, mut rounded) = (self.scale, self.rounded);
        let (first, totals) = totals.split_at(skipped);
        let (whole, last) = totals.as_chunks::<2>();
        if let [total] = first {
            pairs[0] = (next_weight(total, scale, &mut rounded) << 16).bits();
        }
        for ([one, other], pair) in whole.iter().zip(&mut pairs[skipped..]) {
            let low = next_weight(one, scale, &mut rounded);
            *pair = (low + (next_weight(other, scale, &mut rounded) << 16)).bits();
            end_turn();
        }
        if let [total] = last {
            pairs[skipped + whole.len()] = next_weight(total, scale, &mut rounded).bits();
        }
        self.rounded = rounded;
    }
}

#[inline(always)]
fn next_weight(total: &Lanes, scale: Lanes, rounded: &mut Words) -> Words {
    let before = *rounded;
    *rounded = Words::of_bits(total.mul_add(scale, Lanes::splat(ROUNDER)));
    *rounded - before
}
