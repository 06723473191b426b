//! Puts the scales and offsets of a block of Q4_K on one step, for [`Codes::Centred4`].
//!
//! The file gives them a step each. The common one is that of the scales times a power of two, and
//! each offset moves by at most half of it. In a trained model that is about a 10,000th of the
//! distance between two codes, and the scales stay exact.
//!
//! [`Codes::Centred4`]: crate::engine::cpu::kernels::Codes::Centred4

use crate::engine::cpu::lanes::{Lanes, ROUNDER, end_turn};
use crate::engine::cpu::words::Words;

/// With no more parts than this to a step, the sum over a stretch fits in an i32.
const MOST_PARTS: f32 = 128.0;
/// The least f16.
const LEAST_STEP: f32 = 1.0 / (1 << 24) as f32;
/// Rounding cannot take this past an i16.
const LARGEST_OFFSET: f32 = 32_766.0;
/// The stored code that becomes zero.
const CENTRE: f32 = 8.0;
const ONE: i32 = 1f32.to_bits().cast_signed();
const MANTISSA: i32 = (1 << 23) - 1;

/// Takes runs whose weights are `step * multiple * code + offset`. Writes each one's whole scale and
/// offset to `pairs`, and returns their step.
#[inline(always)]
pub fn make_whole(
    step: Lanes,
    multiples: &[Words; 8],
    offsets: &[Lanes],
    pairs: &mut [Lanes],
) -> Lanes {
    let (mut scales, mut centres) = ([Lanes::default(); 8], [Lanes::default(); 8]);
    let mut furthest = Lanes::default();
    for run in 0..8 {
        scales[run] = step * multiples[run].to_f32();
        centres[run] = scales[run].mul_add(Lanes::splat(CENTRE), offsets[run]);
        furthest = furthest.larger_magnitude(centres[run]);
        end_turn();
    }
    let step = Lanes::splat(LEAST_STEP).larger_magnitude(step);
    let per_step = Lanes::splat(1.0) / step;
    let power = power_for(furthest * per_step);
    // The exponents of a power of two and of its inverse add up to those of two ones.
    let inverse = per_step * (Words::splat(2 * ONE) - power).bits();
    for run in 0..8 {
        // The nearest integers are in the low bits.
        let scale = Words::of_bits(scales[run].mul_add(inverse, Lanes::splat(ROUNDER)));
        let offset = Words::of_bits(centres[run].mul_add(inverse, Lanes::splat(ROUNDER)));
        pairs[run] = Words::pair(scale, offset).bits();
        end_turn();
    }
    step * power.bits()
}

/// The bits of the least power of two at which an offset of so many `steps` fits. It is over 1, and
/// the scales are rounded too, only where the weights are nearly all offset. A NaN gives infinity.
#[inline(always)]
fn power_for(steps: Lanes) -> Words {
    let needed = Lanes::splat(MOST_PARTS.recip())
        .larger_magnitude(steps * Lanes::splat(LARGEST_OFFSET.recip()));
    let needed = Words::of_bits(needed).zip(Words::of_bits(Lanes::splat(f32::INFINITY)), i32::min);
    (needed + MANTISSA) & !MANTISSA
}

#[cfg(test)]
mod tests {
    use super::*;

    const MULTIPLES: [i32; 8] = [63, 0, 1, 17, 40, 62, 63, 5];
    const MINIMUMS: [f32; 8] = [63.0, 63.0, 0.0, 20.0, 33.0, 1.0, 0.0, 6.0];

    /// Each weight of a block as the file defines it, and as its whole numbers give it.
    fn weights(step: f32, min_step: f32) -> Vec<(f64, f64)> {
        let offsets = MINIMUMS.map(|minimum| Lanes::splat(-min_step * minimum));
        let (multiples, mut pairs) = (MULTIPLES.map(Words::splat), [Lanes::default(); 8]);
        let common = make_whole(Lanes::splat(step), &multiples, &offsets, &mut pairs).0[0];
        let weight = |run: usize, code: i32| {
            let scaled = f64::from(step) * f64::from(MULTIPLES[run] * code);
            let [scale, offset] = bytemuck::cast::<_, [i16; 2]>(pairs[run].0[0]).map(i32::from);
            (
                scaled - f64::from(min_step) * f64::from(MINIMUMS[run]),
                f64::from(common) * f64::from(scale * (code - 8) + offset),
            )
        };
        Vec::from_iter((0..128).map(|at| weight(at / 16, at as i32 % 16)))
    }

    /// The common step is at most a 16,383rd of the largest weight. An offset is off by half of
    /// one, and a rounded scale by as much for each of eight codes.
    #[test]
    fn a_weight_moves_by_a_tiny_part_of_the_largest_however_the_two_steps_compare() {
        let steps = [0.0, LEAST_STEP, 1e-5, -3.1e-4, 2.5e-3, 1.0, 65_504.0];
        for (step, min_step) in steps
            .into_iter()
            .flat_map(|one| steps.map(|other| (one, other)))
        {
            let weights = weights(step, min_step);
            let largest = weights
                .iter()
                .fold(0f64, |top, (stored, _)| top.max(stored.abs()));
            let halves = if min_step.abs() <= 500.0 * step.abs() {
                1.0
            } else {
                9.0
            };
            for (stored, ours) in weights {
                let is_close = (ours - stored).abs() <= halves * largest / 32_766.0;
                assert!(is_close, "{step} and {min_step}: {ours} for {stored}");
            }
        }
    }

    #[test]
    fn a_step_that_is_not_finite_leaves_no_weight_finite() {
        for damaged in [f32::NAN, f32::INFINITY] {
            let weights = [weights(damaged, 1.0), weights(1.0, damaged)].concat();
            assert!(weights.iter().all(|(_, ours)| !ours.is_finite()));
        }
    }
}
