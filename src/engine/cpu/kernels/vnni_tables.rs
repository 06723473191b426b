//! Readies a block of unpacked codes for [VNNI's tile](super::vnni_tile).

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{CodeBlock, Codes, HALVED_WORDS, LEADING_BITS, Scheme, ZERO_POINTS};
use crate::engine::cpu::lanes::ROUNDER;

/// Fills the tables of a block's first `columns`. For a `halved` product, it also centres the codes
/// that are added to bytes, and takes the sign from those in odd words.
#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vnni")]
pub fn prepare(codes: Codes, halved: bool, columns: usize, block: &mut CodeBlock) {
    match (codes, halved) {
        (Codes::Signed8, _) => fill_tables::<{ Codes::Signed8 as u8 }, false>(columns, block),
        (Codes::Signed5, true) => fill_tables::<{ Codes::Signed5 as u8 }, true>(columns, block),
        (Codes::Signed5, _) => fill_tables::<{ Codes::Signed5 as u8 }, false>(columns, block),
        (Codes::Nested4, true) => fill_tables::<{ Codes::Nested4 as u8 }, true>(columns, block),
        _ => {}
    }
}

#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vnni")]
fn fill_tables<const CODES: u8, const HALVED: bool>(columns: usize, block: &mut CodeBlock) {
    let scheme = const { Scheme::of_fours(CODES) };
    let zero = _mm512_setzero_si512();
    let groups = block.codes.as_chunks_mut::<8>().0.iter_mut();
    let mut nested_excess = zero;
    for (group, codes) in groups.take(columns / 32).enumerate() {
        let mut row_sums = _mm512_set1_epi32(-32 * scheme.bias());
        if scheme.has_zero_points() {
            for &codes in &*codes {
                row_sums = _mm512_dpbusd_epi32(row_sums, cast(codes), _mm512_set1_epi8(1));
            }
        }
        // What the halved product adds to each row's sum.
        let mut excess = zero;
        if HALVED {
            let middle = scheme.middle() as i8;
            for [even, odd] in codes[..HALVED_WORDS].as_chunks_mut().0 {
                *even = cast(_mm512_sub_epi8(cast(*even), _mm512_set1_epi8(middle)));
                *odd = cast(_mm512_sub_epi8(
                    cast(*odd),
                    _mm512_set1_epi8(middle ^ i8::MIN),
                ));
                excess = _mm512_dpbusd_epi32(excess, cast(*odd), cast(*even));
            }
        }

        let scale = block.scales[group];
        if scheme.is_nested() {
            let weighted = _mm512_madd_epi16(excess, cast(scale));
            nested_excess = _mm512_sub_epi32(nested_excess, weighted);
            if (32 * (group + 1)).is_multiple_of(scheme.stretch()) {
                block.starts[32 * group / scheme.stretch()][0] = cast(nested_excess);
                nested_excess = zero;
            }
            continue;
        }
        for (start, zero_point) in block.starts[group].iter_mut().zip(ZERO_POINTS) {
            let missing = _mm512_mullo_epi32(row_sums, _mm512_set1_epi32(zero_point));
            *start = match scheme.can_be_halved() {
                // This one is taken from the sum, as a float.
                true => {
                    let rounder = _mm512_add_epi32(cast(_mm512_set1_ps(ROUNDER)), excess);
                    cast(_mm512_sub_epi32(rounder, missing))
                }
                false => cast(missing),
            };
        }
        if !scheme.can_be_halved() {
            for (leading, scaled) in block.scaled[group].iter_mut().enumerate() {
                let step = 1.0 + leading as f32 / (1 << LEADING_BITS) as f32;
                *scaled = cast(_mm512_mul_ps(cast(scale), _mm512_set1_ps(step)));
            }
        }
    }
}
