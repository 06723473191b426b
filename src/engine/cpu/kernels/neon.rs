//! NEON, which every 64-bit Arm processor has, and the dot product that most have.

use std::arch::aarch64::*;
use std::arch::asm;

use super::coded_tile::{self, Bytes};
use super::tile::{self, vector};
use super::{Arithmetic, CodedProduct, LANES, Lanes, Product, RowSums, Sums};

pub fn dot_detected() -> bool {
    std::arch::is_aarch64_feature_detected!("dotprod")
}

vector! { float32x4_t, 4,
    splat(word: f32) -> Self = vdupq_n_f32(word);
    load(from: *const f32) -> Self = vreinterpretq_f32_u8(vld1q_u8(from.cast()));
    store(self, to: *mut f32) = vst1q_f32(to, self);
    mul(self, other: Self) -> Self = vmulq_f32(self, other);
    add_f32(self, a: Self, b: Self) -> Self = vfmaq_f32(self, a, b);
    i32_to_f32(self) -> Self = vcvtq_f32_s32(vreinterpretq_s32_f32(self));
    nibbles(self, bit: usize) -> Self = vreinterpretq_f32_u8(vandq_u8(
        vshlq_u8(vreinterpretq_u8_f32(self), vdupq_n_s8(-(bit as i8))),
        vdupq_n_u8(15),
    ));
}

/// Twenty-four sums, four vectors and a scalar leave three of the 32 registers for products.
///
/// # Safety
/// As for [`tile::multiply`].
pub unsafe fn multiply(product: &Product, out: &mut [Lanes]) {
    // SAFETY: the caller's promises are passed on.
    unsafe {
        match product.live {
            ..=8 => tile::multiply::<float32x4_t, 8, 2, 1>([(product, out)]),
            _ => tile::multiply::<float32x4_t, 6, 4, 1>([(product, out)]),
        }
    }
}

/// Transposes four by four at a time.
#[inline(always)]
pub fn transpose(square: &[Lanes; LANES]) -> [Lanes; LANES] {
    let rows: &[[float32x4_t; 4]; LANES] = bytemuck::cast_ref(square);
    let mut out: [[float32x4_t; 4]; LANES] = bytemuck::Zeroable::zeroed();
    for (down, rows) in rows.as_chunks::<4>().0.iter().enumerate() {
        for (across, out) in out.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            // SAFETY: every 64-bit Arm processor has these.
            unsafe {
                let even = vzipq_f32(rows[0][across], rows[2][across]);
                let odd = vzipq_f32(rows[1][across], rows[3][across]);
                let (early, late) = (vzipq_f32(even.0, odd.0), vzipq_f32(even.1, odd.1));
                (out[0][down], out[1][down]) = (early.0, early.1);
                (out[2][down], out[3][down]) = (late.0, late.1);
            }
        }
    }
    bytemuck::cast(out)
}

pub fn look_up(table: [u8; 16], bytes: &mut [Lanes]) {
    for bytes in bytemuck::cast_slice_mut::<_, uint8x16_t>(bytes) {
        // SAFETY: every 64-bit Arm processor has these.
        *bytes = unsafe { vqtbl1q_u8(bytemuck::cast(table), vandq_u8(*bytes, vdupq_n_u8(15))) };
    }
}

/// Sums of four products without the instruction for them. Two fit in 16 bits, since no activation
/// is -128.
pub struct Widening;

impl Bytes for Widening {
    type Vector = float32x4_t;
    const SUMS: Sums = Sums::SignedFours;

    #[inline(always)]
    unsafe fn add(sums: float32x4_t, codes: float32x4_t, bytes: float32x4_t) -> float32x4_t {
        // SAFETY: every 64-bit Arm processor has these.
        unsafe {
            let (codes, bytes) = (vreinterpretq_s8_f32(codes), vreinterpretq_s8_f32(bytes));
            let low = vmull_s8(vget_low_s8(codes), vget_low_s8(bytes));
            let pairs = vpaddq_s16(low, vmull_high_s8(codes, bytes));
            vreinterpretq_f32_s32(vpadalq_s16(vreinterpretq_s32_f32(sums), pairs))
        }
    }
}

struct Dot;

impl Bytes for Dot {
    type Vector = float32x4_t;
    const SUMS: Sums = Sums::SignedFours;

    #[inline]
    #[target_feature(enable = "dotprod")]
    unsafe fn add(mut sums: float32x4_t, codes: float32x4_t, bytes: float32x4_t) -> float32x4_t {
        // SAFETY: this function has the instruction, for which stable Rust has no intrinsic.
        unsafe {
            asm!(
                "sdot {0:v}.4s, {1:v}.16b, {2:v}.16b",
                inout(vreg) sums,
                in(vreg) codes,
                in(vreg) bytes,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        sums
    }

    /// Four tokens take one load, since the instruction can pick a word from a vector.
    #[inline]
    #[target_feature(enable = "dotprod")]
    unsafe fn add_tokens<const N: usize, const TOKENS: usize>(
        sums: &mut [[float32x4_t; N]; TOKENS],
        codes: [float32x4_t; N],
        words: *const f32,
    ) {
        // SAFETY: the caller has a word for each token.
        unsafe {
            let [first, second, third, fourth] = sums.as_mut_slice() else {
                return coded_tile::add_each_token::<Self, N, TOKENS>(sums, codes, words);
            };
            let words = vld1q_f32(words);
            add_token::<N, 0>(first, codes, words);
            add_token::<N, 1>(second, codes, words);
            add_token::<N, 2>(third, codes, words);
            add_token::<N, 3>(fourth, codes, words);
        }
    }
}

#[inline]
#[target_feature(enable = "dotprod")]
fn add_token<const N: usize, const TOKEN: usize>(
    sums: &mut [float32x4_t; N],
    codes: [float32x4_t; N],
    words: float32x4_t,
) {
    for (sums, codes) in sums.iter_mut().zip(codes) {
        // SAFETY: this function has the instruction.
        unsafe {
            asm!(
                "sdot {0:v}.4s, {1:v}.16b, {2:v}.4b[{token}]",
                inout(vreg) *sums,
                in(vreg) codes,
                in(vreg) words,
                token = const TOKEN,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
    }
}

/// A tile is one block, in four vectors, by four tokens.
///
/// # Safety
/// As for [`coded_tile::multiply`].
#[inline(always)]
pub unsafe fn multiply_codes<B: Bytes>(product: &CodedProduct, out: &mut [RowSums]) {
    // SAFETY: the caller's promises are passed on.
    unsafe { coded_tile::multiply::<B, 4, 4>(product, out) }
}

/// # Safety
/// As for [`coded_tile::multiply`].
#[target_feature(enable = "dotprod")]
pub unsafe fn multiply_codes_with_dot(product: &CodedProduct, out: &mut [RowSums]) {
    // SAFETY: the caller's promises are passed on.
    unsafe { multiply_codes::<Dot>(product, out) }
}

#[target_feature(enable = "dotprod")]
pub fn spin_with_dot(arithmetic: Arithmetic) -> usize {
    // SAFETY: this function has the instructions.
    unsafe { tile::spin::<Dot, 24>(arithmetic) }
}
