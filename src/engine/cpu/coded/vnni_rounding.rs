//! Rounds activations to bytes for VNNI, in the groups that [`Note`] describes.
//!
//! Each rule gives up a little of a byte's range to save the kernel an instruction, and takes some
//! back by fitting the range to the values.

use crate::engine::cpu::kernels::{
    Codes, HALVED_WORDS, LEADING_BITS, LIFT, Note, Scheme, TableRow, ZERO_POINTS, prefetch_at,
};
use crate::engine::cpu::lanes::{Lanes, ROUNDER, end_turn};
use crate::engine::cpu::words::Words;

/// Beside eight-bit codes, steps lie between these, so that the kernel's powers of two are normal.
/// Features under 4e-25 then round to zero, and those over 2e32 count as infinite.
const STEPS: [f32; 2] = [1.0 / (1u128 << 80) as f32, (1u128 << 100) as f32];
/// While one stretch is rounded, the values this far on are fetched.
const LINES_AHEAD: usize = 128;

/// Writes the groups of `values`, which are whole stretches.
#[inline(always)]
pub fn round(codes: Codes, values: &[Lanes], groups: &mut [Lanes]) {
    // With the codes spelled out in each call, every size is a constant.
    macro_rules! stretches {
        ($codes:ident, $round:expr) => {{
            const SCHEME: Scheme = Scheme::of_fours(Codes::$codes as u8);
            let stretches = values.as_chunks::<{ SCHEME.stretch() }>().0;
            let groups = groups.chunks_exact_mut(SCHEME.words(SCHEME.stretch()));
            for (values, groups) in stretches.iter().zip(groups) {
                $round(SCHEME, values, groups);
            }
        }};
    }
    match codes {
        Codes::Signed8 => stretches!(Signed8, with_zero_point),
        Codes::Signed5 => stretches!(Signed5, with_zero_point),
        Codes::Centred4 => stretches!(Centred4, nested::<32>),
        Codes::Nested6 => stretches!(Nested6, nested::<16>),
        _ => unreachable!("other codes take the common rule"),
    }
}

/// Rounds one group. Its bytes stand for `(byte + zero point) * step`, and the step has the sign of
/// the value that is furthest from zero. So a large feature leaves no half of the range unused.
#[inline(always)]
fn with_zero_point(scheme: Scheme, values: &[Lanes; 32], group: &mut [Lanes]) {
    let is_wide = !scheme.can_be_halved();
    // A byte and a code that are added up must still be a byte.
    let (above, below) = if is_wide {
        (127.49, 128.49)
    } else {
        (112.0, 112.0)
    };
    let (far, near, sign) = extremes(values);
    let needed = |zero: i32| {
        let far = far * Lanes::splat((above + zero as f32).recip());
        far.larger_magnitude(near * Lanes::splat((below - zero as f32).recip()))
    };
    let mut step = needed(ZERO_POINTS[0]);
    let (mut choice, mut zero) = (Words::default(), Words::splat(ZERO_POINTS[0]));
    for (index, &other) in (0..).zip(&ZERO_POINTS).skip(1) {
        // Steps order as their bits do.
        let (needed, best) = (Words::of_bits(needed(other)), Words::of_bits(step));
        let is_finer = needed.zip(best, |needed, best| -i32::from(needed < best));
        choice = choice.zip(is_finer & index, i32::max);
        zero = zero.zip(is_finer & other, i32::max);
        step = needed.zip(best, i32::min).bits();
        end_turn();
    }
    if is_wide {
        step = shortened(step);
    }
    end_turn();
    let inverse = (Words::of_bits(step.inverse_or_zero()) | sign).bits();
    end_turn();
    let sums = to_bytes(scheme, values, inverse, zero.to_f32(), group);

    let notes = &mut group[8..];
    let step = Words::of_bits(step) | sign;
    let leading = step.field(23 - LEADING_BITS, LEADING_BITS);
    notes[Note::STEP] = step.bits();
    notes[Note::TABLE_ROWS] = TableRow::pair(choice, leading).bits();
    let start = Words::nearest(sums.all) * -scheme.bias();
    if is_wide {
        let power = (step & !0x7f_ffff).bits();
        // A step that is not a number has an infinite power. The sum is then infinite or not a number.
        let rounder = power * Lanes::splat(ROUNDER);
        notes[Note::ROUNDER] = rounder;
        notes[Note::START] = (start + Words::of_bits(rounder)).bits();
    } else {
        let start = start + Words::of_bits(Lanes::splat(ROUNDER));
        notes[Note::START] = start.bits();
        notes[Note::HALVED_START] = (start + Words::nearest(sums.halved)).bits();
    }
}

/// How far the values reach on the further side of zero and on the nearer, and the sign bit of the
/// further. A NaN is furthest.
#[inline(always)]
fn extremes(values: &[Lanes]) -> (Lanes, Lanes, Words) {
    // As signed integers the largest bits are those of a positive value, and as unsigned ones
    // those of a negative value.
    let (mut positive, mut negative) = (Words::default(), Words::splat(i32::MIN));
    for &value in values {
        positive = positive.zip(Words::of_bits(value), i32::max);
        negative = negative.zip(Words::of_bits(value), |a, b| {
            a.cast_unsigned().max(b.cast_unsigned()).cast_signed()
        });
        end_turn();
    }
    let negative = negative & i32::MAX;
    (
        positive.zip(negative, i32::max).bits(),
        positive.zip(negative, i32::min).bits(),
        (positive - negative) & i32::MIN,
    )
}

/// Rounds a step up to [`LEADING_BITS`] after its first, so that a table can hold the weights' scale
/// times each such step, but for a power of two.
#[inline(always)]
fn shortened(step: Lanes) -> Lanes {
    const REST: i32 = (1 << (23 - LEADING_BITS)) - 1;
    // Steps order as their bits do, and NaN above them all.
    let [least, most] = STEPS.map(|step| Words::of_bits(Lanes::splat(step)));
    let step = Words::of_bits(step)
        .zip(least, i32::max)
        .zip(most, i32::min);
    let is_too_large = step.zip(most, |step, most| -i32::from(step == most));
    ((step + REST) & !REST | is_too_large & f32::NAN.to_bits().cast_signed()).bits()
}

/// Rounds a stretch to one step, which is widened if a group's sum could pass its half of a word.
/// That takes values which are nearly all close to the largest.
#[inline(always)]
fn nested<const GROUP: usize>(scheme: Scheme, values: &[Lanes], groups: &mut [Lanes]) {
    let largest_byte = if scheme.can_be_halved() { 120.0 } else { 127.0 };
    let largest_sum = if scheme.has_whole_offsets() {
        LIFT - 1
    } else {
        i16::MAX.into()
    };
    // Rounding may add a half to the size of each value.
    let room = (largest_sum / scheme.bias()) as f32 - (GROUP / 2) as f32;
    let mut step = Lanes::largest_magnitude(values) / Lanes::splat(largest_byte);
    let values = values.as_chunks::<GROUP>().0;
    for values in values {
        let mut sizes = Lanes::default();
        for &[one, other] in values.as_chunks().0 {
            sizes = sizes + (one.map(f32::abs) + other.map(f32::abs));
            end_turn();
        }
        step = step.larger_magnitude(sizes * Lanes::splat(room.recip()));
    }

    let inverse = step.inverse_or_zero();
    for (values, group) in values
        .iter()
        .zip(groups.chunks_exact_mut(scheme.words(GROUP)))
    {
        let sums = to_bytes(scheme, values, inverse, Lanes::default(), group);
        let notes = &mut group[GROUP / 4..];
        notes[Note::STEP] = step;
        let total = Words::nearest(sums.all);
        let mut start = total * -scheme.bias();
        if scheme.has_whole_offsets() {
            start = start + (total << 16) + LIFT;
            notes[Note::HALVED_START] = (start + Words::nearest(sums.halved)).bits();
        }
        notes[Note::START] = start.bits();
    }
}

/// Whole numbers, which floats hold exactly.
struct ByteSums {
    all: Lanes,
    /// What a halved product's sums start from, beyond what a direct one's do.
    halved: Lanes,
}

#[inline(always)]
fn to_bytes<const GROUP: usize>(
    scheme: Scheme,
    values: &[Lanes; GROUP],
    inverse_step: Lanes,
    zero: Lanes,
    words: &mut [Lanes],
) -> ByteSums {
    let shift = Lanes::splat(ROUNDER) - zero;
    let [mut all, mut halved] = [Lanes::default(); 2];
    let eights = values.as_chunks::<8>().0.iter();
    for (pair, (eight, words)) in eights.zip(words.as_chunks_mut::<2>().0).enumerate() {
        let mut packed = [Words::default(); 2];
        let [mut sum, mut odd_sum, mut products] = [Lanes::default(); 3];
        for place in 0..4 {
            prefetch_at(eight, LINES_AHEAD + place);
            prefetch_at(eight, LINES_AHEAD + 4 + place);
            let even = eight[place].mul_add(inverse_step, shift);
            let odd = eight[4 + place].mul_add(inverse_step, shift);
            packed[0] = packed[0] | (Words::of_bits(even) & 0xff) << (8 * place as i32);
            packed[1] = packed[1] | (Words::of_bits(odd) & 0xff) << (8 * place as i32);
            let (even, odd) = (even - Lanes::splat(ROUNDER), odd - Lanes::splat(ROUNDER));
            sum = sum + even;
            odd_sum = odd_sum + odd;
            products = even.mul_add(odd, products);
            end_turn();
        }
        *words = [packed[0].bits(), packed[1].bits()];
        let sum = sum + odd_sum;
        all = all + sum;
        if scheme.can_be_halved() && 2 * pair < HALVED_WORDS {
            let excess = odd_sum.mul_add(Lanes::splat(128.0), products);
            halved = sum.mul_add(Lanes::splat(scheme.bias() as f32), halved - excess);
        }
        end_turn();
    }
    ByteSums { all, halved }
}
