//! AVX-512 with VNNI, and its BF16 extension.

use std::arch::asm;
use std::arch::x86_64::*;
use std::mem::transmute;

use bytemuck::cast;

use super::delta::{self, DeltaStep, Strip};
use super::pair_tile::{self, integers};
use super::tile::{self, Products, vector};
use super::vnni::{self, Fours, Vnni};
use super::{Arithmetic, CodeBlock, CodedProduct, Codes, LANES, Lanes, PairProduct, RowSums, WIDE};
use crate::engine::cpu::matrix::K_BLOCK;

/// One vector holds a panel's lanes. Twelve sums cover the latency of two multiply-adds a cycle.
/// Alone, a panel needs a load for each of them, which is then the limit; two panels share those
/// loads. Three panels leave registers for eight rows.
const ROWS: usize = 12;
const ROWS_OF_THREE: usize = 8;

pub fn detected() -> bool {
    super::avx2::detected()
        && is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vnni")
}

pub fn bf16_detected() -> bool {
    detected() && is_x86_feature_detected!("avx512bf16")
}

pub fn is_amd() -> bool {
    __cpuid(0).ebx == u32::from_le_bytes(*b"Auth")
}

vector! { __m512, 16,
    splat(word: f32) -> Self = _mm512_set1_ps(word);
    load(from: *const f32) -> Self = _mm512_loadu_ps(from);
    store(self, to: *mut f32) = _mm512_storeu_ps(to, self);
    mul(self, other: Self) -> Self = _mm512_mul_ps(self, other);
    add_f32(self, a: Self, b: Self) -> Self = _mm512_fmadd_ps(a, b, self);
    i32_to_f32(self) -> Self = _mm512_cvtepi32_ps(_mm512_castps_si512(self));
    nibbles(self, bit: usize) -> Self = _mm512_castsi512_ps(_mm512_and_si512(
        _mm512_srlv_epi32(_mm512_castps_si512(self), _mm512_set1_epi32(bit as i32)),
        _mm512_set1_epi8(15),
    ));
}

integers! { __m512,
    add_products(self, a: Self, b: Self) = add_pairs(cast(self), cast(a), cast(b));
    add_i16(self, other: Self) = _mm512_add_epi16(cast(self), cast(other));
    add_i32(self, other: Self) = _mm512_add_epi32(cast(self), cast(other));
    negate_i32(self) = _mm512_sub_epi32(_mm512_setzero_si512(), cast(self));
    load_first(from: *const f32, count: usize) =
        _mm512_maskz_loadu_epi32(((1u32 << count) - 1) as u16, from.cast());
}

/// `_mm512_dpwssd_epi32`, which the compiler would split into two instructions.
#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vnni")]
fn add_pairs(mut sums: __m512i, a: __m512i, b: __m512i) -> __m512i {
    // SAFETY: this function has the instruction.
    unsafe {
        asm!(
            "vpdpwssd {0}, {1}, {2}",
            inout(zmm_reg) sums,
            in(zmm_reg) a,
            in(zmm_reg) b,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}

/// # Safety
/// As for [`pair_tile::multiply`], with one panel or [`WIDE`].
#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vnni")]
pub unsafe fn multiply_pairs<const P: usize>(
    product: &PairProduct<P>,
    halved: bool,
    out: &mut [[Lanes; P]],
) {
    // SAFETY: the caller's promises are passed on.
    unsafe {
        match (P, halved) {
            (WIDE, true) => pair_tile::multiply::<__m512, 4, P, P, true>(product, out),
            (WIDE, false) => pair_tile::multiply::<__m512, 6, P, P, false>(product, out),
            _ => pair_tile::multiply::<__m512, ROWS, P, P, false>(product, out),
        }
    }
}

/// Swaps ever larger blocks across the diagonal: single words, then twos, fours and eights.
#[inline]
#[target_feature(enable = "avx512f")]
pub fn transpose(square: &[Lanes; LANES]) -> [Lanes; LANES] {
    let mut rows: [__m512; LANES] = cast(*square);
    // Written out, so that every index is a constant.
    macro_rules! swap_blocks {
        ($($size:literal)+) => {$(
            let [upper, lower]: [__m512i; 2] = cast(const { swapped_places($size) });
            for pair in 0..LANES / 2 {
                let row = pair + (pair & !($size - 1));
                let (one, other) = (rows[row], rows[row + $size]);
                rows[row] = _mm512_permutex2var_ps(one, upper, other);
                rows[row + $size] = _mm512_permutex2var_ps(one, lower, other);
            }
        )+};
    }
    swap_blocks!(1 2 4 8);
    cast(rows)
}

/// Where each word of two rows comes from, when the upper one's odd blocks of `size` change places
/// with the lower one's even blocks. The lower row's words count from sixteen.
const fn swapped_places(size: usize) -> [[u32; LANES]; 2] {
    let (mut places, mut lane) = ([[0; LANES]; 2], 0);
    while lane < LANES {
        let upper = if lane & size == 0 {
            lane
        } else {
            LANES + lane - size
        };
        (places[0][lane], places[1][lane]) = (upper as u32, (upper + size) as u32);
        lane += 1;
    }
    places
}

#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512dq,avx512vnni")]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// # Safety
/// As for [`tile::multiply`].
#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vnni")]
pub unsafe fn multiply<const P: usize>(panels: Products<P>) {
    // SAFETY: the caller's promises are passed on.
    unsafe {
        match P {
            3 => multiply_in::<ROWS_OF_THREE, P>(panels),
            _ => multiply_in::<ROWS, P>(panels),
        }
    }
}

#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vnni")]
unsafe fn multiply_in<const ROWS: usize, const P: usize>(panels: Products<P>) {
    // SAFETY: the caller's promises are passed on.
    unsafe {
        match panels[0].0.arithmetic {
            Arithmetic::I8 => {
                tile::strided::<__m512, ROWS, P, P, true>(panels, K_BLOCK / 4, |sum, a, b| {
                    cast(_mm512_dpbusd_epi32(cast(sum), cast(a), cast(b)))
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
        let add = |sum, a, b| add_bf16(sum, a, b);
        match P {
            3 => tile::of_tokens::<__m512, ROWS_OF_THREE, P, P>(panels, add),
            _ => tile::of_tokens::<__m512, ROWS, P, P>(panels, add),
        }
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
    unsafe { tile::spin::<Fours<__m512>, 24>(arithmetic) }
}

#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512bf16")]
pub fn spin_bf16() -> usize {
    // SAFETY: this function has the instructions.
    unsafe { tile::spin_with::<__m512, 24>(|sum, a, b| add_bf16(sum, a, b)) }
}

impl Vnni for __m512 {
    const REGISTERS: usize = 32;

    #[inline]
    #[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vnni")]
    unsafe fn add_fours(mut self, unsigned: Self, signed: Self) -> Self {
        // SAFETY: this function has the instruction.
        unsafe {
            asm!(
                "vpdpbusd {0}, {1}, {2}",
                inout(zmm_reg) self,
                in(zmm_reg) unsigned,
                in(zmm_reg) signed,
                options(nomem, nostack, preserves_flags),
            );
        }
        self
    }

    #[inline]
    #[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vnni")]
    unsafe fn add_bytes(self, other: Self) -> Self {
        let sum;
        // SAFETY: this function has the instruction.
        unsafe {
            asm!(
                "vpaddb {0}, {1}, {2}",
                lateout(zmm_reg) sum,
                in(zmm_reg) self,
                in(zmm_reg) other,
                options(nomem, nostack, preserves_flags),
            );
        }
        sum
    }

    #[inline]
    #[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vnni")]
    unsafe fn sub_f32(self, other: Self) -> Self {
        _mm512_sub_ps(self, other)
    }

    #[inline(never)]
    #[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vnni")]
    unsafe fn apart(work: impl FnOnce()) {
        work();
    }
}

#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vnni")]
pub fn prepare_codes(codes: Codes, halved: bool, columns: usize, blocks: &mut [CodeBlock]) {
    // SAFETY: this function has the instructions.
    unsafe { vnni::prepare::<__m512>(codes, halved, columns, blocks) }
}

/// A tile takes every block, each in one vector.
///
/// # Safety
/// As for [`vnni::multiply`], with at most three blocks, and at least two if `halved`.
pub unsafe fn multiply_codes(product: &CodedProduct, halved: bool, out: &mut [RowSums]) {
    // SAFETY: the caller's promises are passed on.
    unsafe {
        match (out.len(), halved) {
            (3, true) => vnni::multiply::<__m512, 3, 4, true>(product, out),
            (3, false) => vnni::multiply::<__m512, 3, 4, false>(product, out),
            (2, true) => vnni::multiply::<__m512, 2, 4, true>(product, out),
            _ => vnni::multiply::<__m512, 1, 8, false>(product, out),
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
