//! AVX2 with FMA.

use std::arch::asm;
use std::arch::x86_64::*;

use bytemuck::cast;

use super::coded_tile::{self, Bytes};
use super::delta::{self, DeltaStep, Strip};
use super::pair_tile::{self, Halves, integers};
use super::tile::{self, vector};
use super::{Arithmetic, CodedProduct, LANES, Lanes, PairProduct, Product, RowSums, Sums};

pub fn detected() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")
}

vector! { __m256, 8,
    splat(word: f32) -> Self = _mm256_set1_ps(word);
    load(from: *const f32) -> Self = _mm256_loadu_ps(from);
    store(self, to: *mut f32) = _mm256_storeu_ps(to, self);
    mul(self, other: Self) -> Self = _mm256_mul_ps(self, other);
    add_f32(self, a: Self, b: Self) -> Self = _mm256_fmadd_ps(a, b, self);
    i32_to_f32(self) -> Self = _mm256_cvtepi32_ps(_mm256_castps_si256(self));
    nibbles(self, bit: usize) -> Self = _mm256_castsi256_ps(_mm256_and_si256(
        _mm256_srlv_epi32(_mm256_castps_si256(self), _mm256_set1_epi32(bit as i32)),
        _mm256_set1_epi8(15),
    ));
}

/// Twelve sums, two vectors, a scalar and one product fill the 16 registers.
///
/// # Safety
/// As for [`tile::multiply`].
#[target_feature(enable = "avx2,fma")]
pub unsafe fn multiply(product: &Product, out: &mut [Lanes]) {
    // SAFETY: the caller's promises are passed on.
    unsafe {
        match product.live {
            ..=8 => tile::multiply::<__m256, 8, 1, 1>([(product, out)]),
            _ => tile::multiply::<__m256, 6, 2, 1>([(product, out)]),
        }
    }
}

integers! { __m256,
    add_products(self, a: Self, b: Self) = _mm256_add_epi32(cast(self), _mm256_madd_epi16(cast(a), cast(b)));
    add_i16(self, other: Self) = _mm256_add_epi16(cast(self), cast(other));
    add_i32(self, other: Self) = _mm256_add_epi32(cast(self), cast(other));
    negate_i32(self) = _mm256_sub_epi32(_mm256_setzero_si256(), cast(self));
    load_first(from: *const f32, count: usize) = _mm256_maskload_epi32(
        from.cast(),
        _mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)),
    );
}

/// Takes one panel, in the same tiles as [`multiply`].
///
/// # Safety
/// As for [`pair_tile::multiply`].
#[target_feature(enable = "avx2,fma")]
pub unsafe fn multiply_pairs<const P: usize>(product: &PairProduct<P>, out: &mut [[Lanes; P]]) {
    // SAFETY: the caller's promises are passed on.
    unsafe { multiply_pairs_in::<__m256, P>(product, out) }
}

/// The same in any vector of this width.
///
/// # Safety
/// As for [`pair_tile::multiply`].
#[inline(always)]
pub unsafe fn multiply_pairs_in<V: Halves, const P: usize>(
    product: &PairProduct<P>,
    out: &mut [[Lanes; P]],
) {
    // SAFETY: the caller's promises are passed on.
    unsafe {
        match product.live {
            ..=8 => pair_tile::multiply::<V, 8, 1, P, false>(product, out),
            _ => pair_tile::multiply::<V, 6, 2, P, false>(product, out),
        }
    }
}

struct Pairs;

impl Bytes for Pairs {
    type Vector = __m256;
    const SUMS: Sums = Sums::Pairs;

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn add(sums: __m256, codes: __m256, bytes: __m256) -> __m256 {
        let products = _mm256_maddubs_epi16(_mm256_castps_si256(codes), _mm256_castps_si256(bytes));
        in_order(_mm256_castsi256_ps(_mm256_add_epi16(
            _mm256_castps_si256(sums),
            products,
        )))
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn widen(totals: __m256, sums: __m256, factors: __m256) -> __m256 {
        // SAFETY: this function has the instructions.
        in_order(unsafe { totals.add_products(sums, factors) })
    }
}

/// Has `sums` computed at this point. Left to itself, the compiler regroups integer sums into more
/// than the registers can hold.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn in_order(mut sums: __m256) -> __m256 {
    // SAFETY: there is no instruction.
    unsafe { asm!("/* {0} */", inout(ymm_reg) sums, options(nomem, nostack, preserves_flags)) };
    sums
}

/// # Safety
/// As for [`coded_tile::multiply`].
#[target_feature(enable = "avx2,fma")]
pub unsafe fn multiply_codes(product: &CodedProduct, out: &mut [RowSums]) {
    // SAFETY: the caller's promises are passed on, and a block is two vectors.
    unsafe {
        match out.len() == 3 && !product.scheme.is_nested() {
            true => coded_tile::multiply::<Pairs, 3, 2>(product, out),
            false => coded_tile::multiply::<Pairs, 2, 4>(product, out),
        }
    }
}

#[target_feature(enable = "avx2,fma")]
pub fn look_up(table: [u8; 16], bytes: &mut [Lanes]) {
    for bytes in bytemuck::cast_slice_mut::<_, __m256i>(bytes) {
        let places = _mm256_and_si256(*bytes, _mm256_set1_epi8(15));
        *bytes = _mm256_shuffle_epi8(cast([table; 2]), places);
    }
}

/// Transposes four by four at a time in each half of a register.
#[inline]
#[target_feature(enable = "avx2,fma")]
pub fn transpose(square: &[Lanes; LANES]) -> [Lanes; LANES] {
    let fours: &[[__m128; 4]; LANES] = bytemuck::cast_ref(square);
    let mut out = [[_mm256_setzero_ps(); 2]; LANES];
    for (half, rows) in fours.as_chunks::<8>().0.iter().enumerate() {
        for (four, out) in out.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            let row = |row: usize| _mm256_set_m128(rows[row + 4][four], rows[row][four]);
            let low = [
                _mm256_unpacklo_ps(row(0), row(1)),
                _mm256_unpacklo_ps(row(2), row(3)),
            ];
            let high = [
                _mm256_unpackhi_ps(row(0), row(1)),
                _mm256_unpackhi_ps(row(2), row(3)),
            ];
            out[0][half] = _mm256_shuffle_ps::<0x44>(low[0], low[1]);
            out[1][half] = _mm256_shuffle_ps::<0xee>(low[0], low[1]);
            out[2][half] = _mm256_shuffle_ps::<0x44>(high[0], high[1]);
            out[3][half] = _mm256_shuffle_ps::<0xee>(high[0], high[1]);
        }
    }
    cast(out)
}

#[target_feature(enable = "avx2,fma")]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[target_feature(enable = "avx2,fma")]
pub fn delta_step(step: &DeltaStep, memory: &mut [Strip]) -> Strip {
    // SAFETY: this function has the instructions.
    unsafe { delta::tuned::<__m256, 4>(step, memory) }
}

#[target_feature(enable = "avx2,fma")]
pub fn spin(arithmetic: Arithmetic) -> usize {
    // SAFETY: this function has the instructions.
    unsafe { tile::spin::<Pairs, 12>(arithmetic) }
}
