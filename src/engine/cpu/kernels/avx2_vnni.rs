//! AVX2 with AVX-VNNI, as in Intel's Core processors since the 12th generation. Only the products of
//! integers differ from AVX2's.

use std::arch::asm;
use std::arch::x86_64::*;

use bytemuck::{Pod, Zeroable};

use super::avx2;
use super::pair_tile::integers;
use super::tile::{self, vector};
use super::vnni::{self, Fours, Vnni};
use super::{Arithmetic, CodeBlock, CodedProduct, Codes, Lanes, PairProduct, RowSums};

pub fn detected() -> bool {
    avx2::detected() && is_x86_feature_detected!("avxvnni")
}

/// AVX2's vector, with this set's products.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
struct Narrow(__m256);

vector! { Narrow, 8,
    splat(word: f32) -> Self = Self(__m256::splat(word));
    load(from: *const f32) -> Self = Self(__m256::load(from));
    store(self, to: *mut f32) = self.0.store(to);
    mul(self, other: Self) -> Self = Self(self.0.mul(other.0));
    add_f32(self, a: Self, b: Self) -> Self = Self(self.0.add_f32(a.0, b.0));
    i32_to_f32(self) -> Self = Self(self.0.i32_to_f32());
    nibbles(self, bit: usize) -> Self = Self(self.0.nibbles(bit));
}

integers! { Narrow,
    add_products(self, a: Self, b: Self) = add_pairs(self.0, a.0, b.0);
    add_i16(self, other: Self) = self.0.add_i16(other.0);
    add_i32(self, other: Self) = self.0.add_i32(other.0);
    negate_i32(self) = self.0.negate_i32();
    load_first(from: *const f32, count: usize) = __m256::load_first(from, count);
}

/// `_mm256_dpwssd_avx_epi32`, which the compiler would split into two instructions.
#[inline]
#[target_feature(enable = "avx2,fma,avxvnni")]
fn add_pairs(mut sums: __m256, a: __m256, b: __m256) -> __m256 {
    // SAFETY: this function has the instruction. The prefix asks for the form that needs no AVX-512.
    unsafe {
        asm!(
            "{{vex}} vpdpwssd {0}, {1}, {2}",
            inout(ymm_reg) sums,
            in(ymm_reg) a,
            in(ymm_reg) b,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}

impl Vnni for Narrow {
    const REGISTERS: usize = 16;

    #[inline]
    #[target_feature(enable = "avx2,fma,avxvnni")]
    unsafe fn add_fours(mut self, unsigned: Self, signed: Self) -> Self {
        // SAFETY: this function has the instruction.
        unsafe {
            asm!(
                "{{vex}} vpdpbusd {0}, {1}, {2}",
                inout(ymm_reg) self.0,
                in(ymm_reg) unsigned.0,
                in(ymm_reg) signed.0,
                options(nomem, nostack, preserves_flags),
            );
        }
        self
    }

    #[inline]
    #[target_feature(enable = "avx2,fma,avxvnni")]
    unsafe fn add_bytes(self, other: Self) -> Self {
        bytemuck::cast(_mm256_add_epi8(bytemuck::cast(self), bytemuck::cast(other)))
    }

    #[inline]
    #[target_feature(enable = "avx2,fma,avxvnni")]
    unsafe fn sub_f32(self, other: Self) -> Self {
        Self(_mm256_sub_ps(self.0, other.0))
    }

    #[inline(never)]
    #[target_feature(enable = "avx2,fma,avxvnni")]
    unsafe fn apart(work: impl FnOnce()) {
        work();
    }
}

/// # Safety
/// As for [`avx2::multiply_pairs_in`].
#[target_feature(enable = "avx2,fma,avxvnni")]
pub unsafe fn multiply_pairs<const P: usize>(product: &PairProduct<P>, out: &mut [[Lanes; P]]) {
    // SAFETY: the caller's promises are passed on.
    unsafe { avx2::multiply_pairs_in::<Narrow, P>(product, out) }
}

#[target_feature(enable = "avx2,fma,avxvnni")]
pub fn prepare_codes(codes: Codes, columns: usize, blocks: &mut [CodeBlock]) {
    // SAFETY: this function has the instructions.
    unsafe { vnni::prepare::<Narrow>(codes, false, columns, blocks) }
}

/// A tile takes one block, in two vectors.
///
/// # Safety
/// As for [`vnni::multiply`].
pub unsafe fn multiply_codes(product: &CodedProduct, out: &mut [RowSums]) {
    // SAFETY: the caller's promises are passed on.
    unsafe { vnni::multiply::<Narrow, 2, 4, false>(product, out) }
}

#[target_feature(enable = "avx2,fma,avxvnni")]
pub fn spin(arithmetic: Arithmetic) -> usize {
    // SAFETY: this function has the instructions.
    unsafe { tile::spin::<Fours<Narrow>, 12>(arithmetic) }
}
