//! The three sweeps that take a block's integer products of queries and keys to integer weights of
//! values, and the sum over the blocks. Each works on `P` panels.
#![allow(
    clippy::needless_range_loop,
    reason = "constant index loops are what keeps the sums in registers"
)]

use super::band::Piece;
use super::rounded::{RowScales, VALUE_BITS};
use crate::engine::cpu::lanes::{Lanes, ROUNDER, end_turn};
use crate::engine::cpu::words::Words;

/// The integer of a weight of 1, which is the largest. It leaves an i16 room for rounding, and for
/// the sum with a value.
const LARGEST_WEIGHT: f32 = 30_000.0;
/// Weights that add up to this, times any values, fit in an i32.
const LARGEST_TOTAL: f32 = ((1 << (31 - VALUE_BITS)) - 16) as f32;

/// Sums over the keys of one block so far.
pub struct BlockSums<const P: usize> {
    /// The largest score, which gets the weight 1. It stays finite for a query that sees no key.
    top: [Lanes; P],
    /// Of the weights, each of which includes its value's step.
    total: [Lanes; P],
    /// Of the same without the steps.
    denominator: [Lanes; P],
}

impl<const P: usize> BlockSums<P> {
    pub fn new() -> Self {
        Self {
            top: [Lanes::splat(f32::MIN); P],
            total: [Lanes::default(); P],
            denominator: [Lanes::default(); P],
        }
    }

    /// Turns the integer products of a piece into scores.
    #[inline(always)]
    pub fn scale_scores(
        &mut self,
        scores: &mut [[Lanes; P]],
        scales: &[RowScales],
        query_scales: &[Lanes; P],
        piece: &Piece,
    ) {
        let (mut top, query_scales) = (self.top, *query_scales);
        let unmasked = piece.unmasked.clone();
        for ((row, out), scales) in piece.rows.clone().zip(scores).zip(scales) {
            let key_step = Lanes::splat(scales.key_step);
            let value_exponent = Lanes::splat(scales.value_exponent);
            let mut scores = *out;
            for panel in 0..P {
                let product = Words::of_bits(scores[panel]).to_f32() * key_step;
                scores[panel] = product.mul_add(query_scales[panel], value_exponent);
                end_turn();
            }
            if !unmasked.contains(&row) {
                for panel in 0..P {
                    scores[panel] = piece.hide(panel, row, scores[panel]);
                    end_turn();
                }
            }
            for panel in 0..P {
                top[panel] = larger(top[panel], scores[panel]);
                end_turn();
            }
            *out = scores;
            end_turn();
        }
        self.top = top;
    }

    /// Replaces each score by the total up to and including its key.
    #[inline(always)]
    pub fn add_powers(&mut self, scores: &mut [[Lanes; P]], scales: &[RowScales]) {
        let (top, mut total, mut denominator) = (self.top, self.total, self.denominator);
        for (scores, scales) in scores.iter_mut().zip(scales) {
            let inverse_step = Lanes::splat(scales.inverse_value_step);
            for panel in 0..P {
                let weight = (scores[panel] - top[panel]).rough_power_of_two();
                denominator[panel] = weight.mul_add(inverse_step, denominator[panel]);
                total[panel] = total[panel] + weight;
                scores[panel] = total[panel];
                end_turn();
            }
        }
        (self.total, self.denominator) = (total, denominator);
    }

    /// What multiplies a panel's weights before they are rounded.
    #[inline(always)]
    fn weight_scale(&self, panel: usize) -> Lanes {
        self.total[panel].map(|total| (LARGEST_TOTAL / total).min(LARGEST_WEIGHT))
    }
}

/// A NaN leaves `top` as it is.
#[inline(always)]
fn larger(top: Lanes, score: Lanes) -> Lanes {
    top.zip(score, |top, score| if score > top { score } else { top })
}

/// A key's integer weight is what it adds to the rounded total. So the many small weights of a long
/// prompt still count in full, where each alone would round to zero.
pub struct Weights<const P: usize> {
    scale: [Lanes; P],
    /// The rounded total so far, in the low bits.
    rounded: [Words; P],
}

impl<const P: usize> Weights<P> {
    #[inline(always)]
    pub fn new(sums: &BlockSums<P>) -> Self {
        let mut scale = [Lanes::default(); P];
        for panel in 0..P {
            scale[panel] = sums.weight_scale(panel);
            end_turn();
        }
        let rounded = [Words::of_bits(Lanes::splat(ROUNDER)); P];
        Self { scale, rounded }
    }

    /// Writes the weights of the next keys two to a word, after `skipped` zeros, which is 0 or 1.
    #[inline(always)]
    pub fn write(&mut self, totals: &[[Lanes; P]], skipped: usize, pairs: &mut [[Lanes; P]]) {
        let (first, totals) = totals.split_at(skipped);
        let (whole, last) = totals.as_chunks::<2>();
        for panel in 0..P {
            let (scale, mut rounded) = (self.scale[panel], self.rounded[panel]);
            if let [total] = first {
                pairs[0][panel] = (next_weight(&total[panel], scale, &mut rounded) << 16).bits();
            }
            for ([one, other], pair) in whole.iter().zip(&mut pairs[skipped..]) {
                let low = next_weight(&one[panel], scale, &mut rounded);
                let high = next_weight(&other[panel], scale, &mut rounded);
                pair[panel] = (low + (high << 16)).bits();
                end_turn();
            }
            if let [total] = last {
                let low = next_weight(&total[panel], scale, &mut rounded);
                pairs[skipped + whole.len()][panel] = low.bits();
            }
            self.rounded[panel] = rounded;
        }
    }
}

#[inline(always)]
fn next_weight(total: &Lanes, scale: Lanes, rounded: &mut Words) -> Words {
    let before = *rounded;
    *rounded = Words::of_bits(total.mul_add(scale, Lanes::splat(ROUNDER)));
    *rounded - before
}

/// The same sums over all the blocks so far. A block in which a query sees no key leaves its sums
/// as they are, to the bit.
pub struct Softmax<'a, const P: usize> {
    top: [Lanes; P],
    denominator: [Lanes; P],
    /// The weighted values.
    totals: &'a mut [[Lanes; P]],
}

impl<'a, const P: usize> Softmax<'a, P> {
    pub fn new(totals: &'a mut [[Lanes; P]]) -> Self {
        totals.fill([Lanes::default(); P]);
        Self {
            top: [Lanes::splat(f32::MIN); P],
            denominator: [Lanes::default(); P],
            totals,
        }
    }

    /// Adds a block, whose weighted values are the integers `sums`.
    #[inline(always)]
    pub fn add_block(&mut self, block: &BlockSums<P>, sums: &[[Lanes; P]]) {
        for panel in 0..P {
            let top = larger(self.top[panel], block.top[panel]);
            let kept = (self.top[panel] - top).rough_power_of_two();
            let share = (block.top[panel] - top).rough_power_of_two();
            let earlier = self.denominator[panel] * kept;
            self.denominator[panel] = block.denominator[panel].mul_add(share, earlier);
            self.top[panel] = top;
            end_turn();

            let step = share / block.weight_scale(panel);
            for (totals, sums) in self.totals.iter_mut().zip(sums) {
                let sum = Words::of_bits(sums[panel]).to_f32();
                totals[panel] = sum.mul_add(step, totals[panel] * kept);
                end_turn();
            }
        }
    }

    #[inline(always)]
    pub fn write(&self, panel: usize, out: &mut [Lanes]) {
        let inverse = Lanes::splat(1.0) / self.denominator[panel];
        for (out, totals) in out.iter_mut().zip(&*self.totals) {
            // Adding zero takes the sign from a zero, as a block without keys would.
            *out = totals[panel].mul_add(inverse, Lanes::default());
            end_turn();
        }
    }
}
