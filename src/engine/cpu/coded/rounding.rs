//! Rounds activations to bytes, in the groups that a [`Scheme`] describes.
//!
//! Sixteen-bit sums are what AVX2 makes fastest, and the products of whole bytes would overflow
//! them. So each eight or sixteen values that meet in one sum get a step of their own, wide enough
//! that no codes can overflow it. A large feature then coarsens only those few neighbours, which
//! makes up for the wider step.

use super::vnni_rounding;
use crate::engine::cpu::kernels::{Note, Scheme, Sums};
use crate::engine::cpu::lanes::{Lanes, end_turn};
use crate::engine::cpu::words::Words;

/// Zeros fill a row out to a multiple of this, as they do in Q8_0.
pub const LONGEST_RUN: usize = 32;
const LARGEST_BYTE: f32 = 127.0;
/// A run's four 16-bit sums, each times such a factor, fit in an i32.
const LARGEST_FACTOR: f32 = 16_383.0;

/// Writes the groups of a panel's `values`, and returns what multiplies each token's sums.
#[inline(always)]
pub fn round(scheme: Scheme, values: &[Lanes], groups: &mut [Lanes]) -> Lanes {
    let (whole, rest) = values.as_chunks::<LONGEST_RUN>();
    let mut last = [Lanes::default(); LONGEST_RUN];
    last[..rest.len()].copy_from_slice(rest);
    let parts = [
        whole.as_flattened(),
        &last[..rest.len().next_multiple_of(LONGEST_RUN)],
    ];
    if scheme.is_tuned_for_vnni() {
        let (whole, rest) = groups.split_at_mut(scheme.words(parts[0].len()));
        for (values, groups) in parts.into_iter().zip([whole, rest]) {
            vnni_rounding::round(scheme.codes, values, groups);
        }
        return Lanes::splat(1.0);
    }
    match (scheme.has_factors(), scheme.group()) {
        (true, 16) => with_factors::<16>(scheme, parts, groups),
        (true, _) => with_factors::<32>(scheme, parts, groups),
        (false, 16) => with_steps::<16>(scheme, parts, groups),
        (false, _) => with_steps::<32>(scheme, parts, groups),
    }
}

/// Each `GROUP` of the values in `parts`.
#[inline(always)]
fn by_group<const GROUP: usize>(parts: [&[Lanes]; 2]) -> impl Iterator<Item = &[Lanes; GROUP]> {
    parts[0].as_chunks().0.iter().chain(parts[1].as_chunks().0)
}

/// A stretch has one step, which takes its largest value to the largest byte. Nested codes are too
/// small to overflow a sum.
#[inline(always)]
fn with_steps<const GROUP: usize>(
    scheme: Scheme,
    parts: [&[Lanes]; 2],
    groups: &mut [Lanes],
) -> Lanes {
    let stretches = parts[0]
        .chunks(scheme.stretch())
        .chain(parts[1].chunks(scheme.stretch()));
    for (values, groups) in stretches.zip(groups.chunks_mut(scheme.words(scheme.stretch()))) {
        let step = Lanes::largest_magnitude(values) / Lanes::splat(LARGEST_BYTE);
        let inverse = step.inverse_or_zero();
        let groups = groups.chunks_exact_mut(GROUP / 4 + 2);
        for (values, group) in values.as_chunks::<GROUP>().0.iter().zip(groups) {
            let [low, high] = to_bytes(values, [inverse; 2], group);
            group[GROUP / 4 + Note::STEP] = step;
            group[GROUP / 4 + scheme.sum_note()] = match (scheme.has_offsets(), scheme.sums) {
                (true, _) => (low + high).to_f32() * step,
                (false, Sums::Pairs) => {
                    Words::pair(low * -scheme.bias(), high * -scheme.bias()).bits()
                }
                (false, _) => ((low + high) * -scheme.bias()).bits(),
            };
        }
    }
    Lanes::splat(1.0)
}

/// A group has two steps. Every step of a token is a whole number of one unit, which is returned.
#[inline(always)]
fn with_factors<const GROUP: usize>(
    scheme: Scheme,
    parts: [&[Lanes]; 2],
    groups: &mut [Lanes],
) -> Lanes {
    // The steps wait in each group's last two words until the unit is known.
    let mut widest = Lanes::default();
    for (values, group) in by_group::<GROUP>(parts).zip(groups.chunks_exact_mut(GROUP / 4 + 2)) {
        for half in 0..2 {
            let step = finest_step(scheme, values, half);
            widest = widest.larger_magnitude(step);
            group[GROUP / 4 + half] = step;
        }
    }
    let unit = widest / Lanes::splat(LARGEST_FACTOR - 1.0);
    let per_unit = unit.inverse_or_zero();

    for (values, group) in by_group::<GROUP>(parts).zip(groups.chunks_exact_mut(GROUP / 4 + 2)) {
        let mut factors = [Words::default(); 2];
        let mut inverses = [Lanes::default(); 2];
        for half in 0..2 {
            // This rounds up, and never to zero.
            factors[half] = Words::nearest(group[GROUP / 4 + half] * per_unit + Lanes::splat(0.51));
            inverses[half] = per_unit / factors[half].to_f32();
        }
        let [low, high] = to_bytes(values, inverses, group);
        group[GROUP / 4 + Note::STEP] = Words::pair(factors[0], factors[1]).bits();
        group[GROUP / 4 + scheme.sum_note()] = match scheme.has_offsets() {
            true => (low * factors[0] + high * factors[1]).to_f32(),
            false => Words::pair(low * -scheme.bias(), high * -scheme.bias()).bits(),
        };
    }
    unit
}

/// The finest step at which no codes can overflow the 16-bit sum of one `half` of a group: the
/// first two values of each four, or the last two.
#[inline(always)]
fn finest_step<const GROUP: usize>(scheme: Scheme, values: &[Lanes; GROUP], half: usize) -> Lanes {
    let [mut largest, mut largest_pair, mut sum, mut sizes] = [Lanes::default(); 4];
    for four in values.as_chunks::<4>().0 {
        let (one, other) = (four[2 * half], four[2 * half + 1]);
        largest = largest.larger_magnitude(one).larger_magnitude(other);
        largest_pair = largest_pair.larger_magnitude(one + other);
        sum = sum + (one + other);
        sizes = sizes + (one.map(f32::abs) + other.map(f32::abs));
    }
    let (least, most) = scheme.range();
    // Rounding may add a half to the size of each value.
    let room = (i32::from(i16::MAX) / most.max(-least)) as f32 - (GROUP / 4) as f32;
    if scheme.has_offsets() {
        // Codes without a sign do their worst when they meet only the values of one sign.
        sizes = (sizes + sum.map(f32::abs)) * Lanes::splat(0.5);
    }
    if scheme.bias() == 128 {
        // The instruction saturates if two bytes that meet such codes add up to more than 128.
        largest = largest.larger_magnitude(largest_pair);
    }
    (largest * Lanes::splat(LARGEST_BYTE.recip()))
        .larger_magnitude(sizes * Lanes::splat(room.recip()))
}

/// Writes each half of a group in its own steps, and returns the sums of each half's bytes.
#[inline(always)]
fn to_bytes<const GROUP: usize>(
    values: &[Lanes; GROUP],
    inverse_steps: [Lanes; 2],
    words: &mut [Lanes],
) -> [Words; 2] {
    let mut sums = [Words::default(); 2];
    for (four, word) in values.as_chunks::<4>().0.iter().zip(words) {
        let mut packed = Words::default();
        for (place, &value) in four.iter().enumerate() {
            let byte = Words::nearest(value * inverse_steps[place / 2]);
            sums[place / 2] = sums[place / 2] + byte;
            packed = packed | (byte & 0xff) << (8 * place as i32);
            end_turn();
        }
        *word = packed.bits();
        end_turn();
    }
    sums
}
