//! AVX2 with FMA.

use std::arch::x86_64::*;

use super::delta::{self, DeltaStep, Strip};
use super::tile::{self, vector};
use super::{Arithmetic, Lanes, Product};

pub fn detected() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")
}

vector! { __m256, 8,
    splat(word: f32) -> Self = _mm256_set1_ps(word);
    load(from: *const f32) -> Self = _mm256_loadu_ps(from);
    store(self, to: *mut f32) = _mm256_storeu_ps(to, self);
    mul(self, other: Self) -> Self = _mm256_mul_ps(self, other);
    add_f32(self, a: Self, b: Self) -> Self = _mm256_fmadd_ps(a, b, self);
    add_i16(self, a: Self, b: Self) -> Self = _mm256_castsi256_ps(_mm256_add_epi32(
        _mm256_castps_si256(self),
        _mm256_madd_epi16(_mm256_castps_si256(a), _mm256_castps_si256(b)),
    ));
    i32_to_f32(self) -> Self = _mm256_cvtepi32_ps(_mm256_castps_si256(self));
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
    unsafe { tile::spin::<__m256, 12>(arithmetic) }
}
