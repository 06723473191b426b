//! AVX-512 with VNNI, and its BF16 extension.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::coded_tile::{self, Bytes};
use super::delta::{self, DeltaStep, Strip};
use super::tile::{self, Products, vector};
use super::{Arithmetic, CodedProduct, RowSums, Sums};
use crate::engine::cpu::matrix::K_BLOCK;

/// One vector holds a panel's lanes. Twelve sums cover the latency of two multiply-adds a cycle.
/// Alone, a panel needs a load for each of them, which is then the limit; two panels share those
/// loads.
const ROWS: usize = 12;

pub fn detected() -> bool {
    super::avx2::detected()
        && is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("avx512vnni")
}

pub fn bf16_detected() -> bool {
    detected() && is_x86_feature_detected!("avx512bf16")
}

vector! { __m512, 16,
    splat(word: f32) -> Self = _mm512_set1_ps(word);
    load(from: *const f32) -> Self = _mm512_loadu_ps(from);
    store(self, to: *mut f32) = _mm512_storeu_ps(to, self);
    mul(self, other: Self) -> Self = _mm512_mul_ps(self, other);
    add_f32(self, a: Self, b: Self) -> Self = _mm512_fmadd_ps(a, b, self);
    add_i16(self, a: Self, b: Self) -> Self = _mm512_castsi512_ps(
        _mm512_dpwssd_epi32(_mm512_castps_si512(self), _mm512_castps_si512(a), _mm512_castps_si512(b)),
    );
    i32_to_f32(self) -> Self = _mm512_cvtepi32_ps(_mm512_castps_si512(self));
    nibbles(self, bit: usize) -> Self = _mm512_castsi512_ps(_mm512_and_si512(
        _mm512_srlv_epi32(_mm512_castps_si512(self), _mm512_set1_epi32(bit as i32)),
        _mm512_set1_epi8(15),
    ));
}

/// # Safety
/// As for [`tile::multiply`].
#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vnni")]
pub unsafe fn multiply<const P: usize>(panels: Products<P>) {
    // SAFETY: the caller's promises are passed on.
    unsafe {
        match panels[0].0.arithmetic {
            Arithmetic::I8 => {
                tile::strided::<__m512, ROWS, P, P, true>(panels, K_BLOCK / 4, |sum, a, b| {
                    Fours::add(sum, a, b)
                })
            }
            _ => tile::multiply::<__m512, ROWS, P, P>(panels),
        }
    }
}

/// # Safety
/// As for [`tile::multiply`].
#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512bf16")]
pub unsafe fn multiply_bf16<const P: usize>(panels: Products<P>) {
    // SAFETY: the caller's promises are passed on.
    unsafe {
        tile::strided::<__m512, ROWS, P, P, false>(panels, K_BLOCK / 2, |sum, a, b| {
            add_bf16(sum, a, b)
        })
    }
}

#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vnni")]
pub fn delta_step(step: &DeltaStep, memory: &mut [Strip]) -> Strip {
    // SAFETY: this function has the instructions.
    unsafe { delta::tuned::<__m512, 4>(step, memory) }
}

#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vnni")]
pub fn spin(arithmetic: Arithmetic) -> usize {
    // SAFETY: this function has the instructions.
    unsafe { tile::spin::<Fours, 24>(arithmetic) }
}

#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512bf16")]
pub fn spin_bf16() -> usize {
    // SAFETY: this function has the instructions.
    unsafe { tile::spin_with::<__m512, 24>(|sum, a, b| add_bf16(sum, a, b)) }
}

struct Fours;

impl Bytes for Fours {
    type Vector = __m512;
    const SUMS: Sums = Sums::Fours;

    #[inline]
    #[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vnni")]
    unsafe fn add(sums: __m512, codes: __m512, bytes: __m512) -> __m512 {
        _mm512_castsi512_ps(_mm512_dpbusd_epi32(
            _mm512_castps_si512(sums),
            _mm512_castps_si512(codes),
            _mm512_castps_si512(bytes),
        ))
    }
}

/// A tile takes every block, each in one vector. Twelve integer sums and their twelve results stay
/// in registers.
///
/// # Safety
/// As for [`coded_tile::multiply`], with at most three blocks.
#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vnni")]
pub unsafe fn multiply_codes(product: &CodedProduct, out: &mut [RowSums]) {
    // SAFETY: the caller's promises are passed on.
    unsafe {
        match out.len() {
            3 => coded_tile::multiply::<Fours, 3, 4>(product, out),
            2 => coded_tile::multiply::<Fours, 2, 4>(product, out),
            _ => coded_tile::multiply::<Fours, 1, 8>(product, out),
        }
    }
}

#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512bf16")]
fn add_bf16(sum: __m512, a: __m512, b: __m512) -> __m512 {
    // SAFETY: any 512 bits are valid as either vector type.
    let [a, b] = unsafe { transmute::<[__m512; 2], [__m512bh; 2]>([a, b]) };
    _mm512_dpbf16_ps(sum, a, b)
}
