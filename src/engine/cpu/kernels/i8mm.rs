//! Arm's i8mm, whose one instruction multiplies eight columns of two tokens by those of two rows.
//!
//! The four sums are exact and apart, so the bits are those of [the dot product](super::neon).
//! That takes a lone block, which is for a few tokens.
#![allow(
    clippy::needless_range_loop,
    reason = "constant index loops are what keeps the sums in registers"
)]

use std::arch::aarch64::*;
use std::arch::asm;

use bytemuck::{cast, cast_mut, cast_ref};

use super::{Arithmetic, CodeBlock, CodedProduct, Codes, Note, RowSums, Scheme, Sums, neon, tile};
use crate::engine::cpu::lanes::{LANES, Lanes};
use crate::engine::cpu::matrix::K_BLOCK;

/// Apple's cores are reported to multiply bytes no faster this way than with the dot product.
pub const IS_FASTER: bool = !cfg!(target_vendor = "apple");

/// A tile is this many twos of tokens by this many twos of rows. Its eight sums and their eight
/// totals stay in registers.
const TOKEN_TWOS: usize = 2;
const ROW_TWOS: usize = 4;

/// Eight columns of sixteen rows or tokens. Each vector holds two of them, one after the other.
type Eights = [float32x4_t; LANES / 2];
/// For each two tokens and two rows, the first token's sums and then the second's.
type Squares = [[float32x4_t; ROW_TWOS]; TOKEN_TWOS];

pub fn detected() -> bool {
    neon::dot_detected() && std::arch::is_aarch64_feature_detected!("i8mm")
}

/// Turns the codes of each block's first `columns` into [`Eights`].
#[target_feature(enable = "neon")]
pub fn prepare_codes(columns: usize, blocks: &mut [CodeBlock]) {
    for block in blocks {
        for words in block.codes[..columns / 4].as_chunks_mut().0 {
            *words = cast(to_eights(words));
        }
    }
}

#[inline]
#[target_feature(enable = "neon")]
fn to_eights([early, late]: &[Lanes; 2]) -> Eights {
    let mut eights = [vdupq_n_f32(0.0); LANES / 2];
    for four in 0..LANES / 4 {
        let (early, late) = (fours(early)[four], fours(late)[four]);
        eights[2 * four] = vzip1q_f32(early, late);
        eights[2 * four + 1] = vzip2q_f32(early, late);
    }
    eights
}

#[target_feature(enable = "neon,i8mm")]
pub fn multiply_codes(product: &CodedProduct, out: &mut [RowSums]) {
    match product.scheme.codes {
        Codes::Signed8 => tiles::<{ Codes::Signed8 as u8 }>(product, out),
        Codes::Signed5 => tiles::<{ Codes::Signed5 as u8 }>(product, out),
        Codes::Offset5 => tiles::<{ Codes::Offset5 as u8 }>(product, out),
        Codes::Offset6 => tiles::<{ Codes::Offset6 as u8 }>(product, out),
        _ => unreachable!("signed fours have no nested codes"),
    }
}

#[target_feature(enable = "neon,i8mm")]
fn tiles<const CODES: u8>(product: &CodedProduct, out: &mut [RowSums]) {
    let scheme = Tile::<CODES>::SCHEME;
    let mut room = [[vdupq_n_f32(0.0); LANES / 2]; K_BLOCK / 8];
    let groups = product.groups.chunks_exact(scheme.words(scheme.group()));
    for (group, bytes) in groups.zip(room.chunks_exact_mut(scheme.group() / 8)) {
        for (words, bytes) in group.as_chunks().0.iter().zip(bytes) {
            *bytes = to_eights(words);
        }
    }
    for (weights, out) in product.weights.iter().zip(out) {
        for token in (0..product.live).step_by(2 * TOKEN_TWOS) {
            for row in (0..LANES).step_by(2 * ROW_TWOS) {
                let tile = Tile::<CODES> {
                    weights,
                    groups: product.groups,
                    bytes: &room,
                    token,
                    row,
                };
                tile.run(product, out);
            }
        }
    }
}

/// Four tokens from `token` on, and eight rows from `row` on.
struct Tile<'a, const CODES: u8> {
    weights: &'a CodeBlock,
    groups: &'a [Lanes],
    bytes: &'a [Eights; K_BLOCK / 8],
    token: usize,
    row: usize,
}

impl<const CODES: u8> Tile<'_, CODES> {
    const SCHEME: Scheme = Scheme {
        sums: Sums::SignedFours,
        ..Scheme::of_fours(CODES)
    };
    const WORDS: usize = Self::SCHEME.group() / 4;

    #[inline]
    #[target_feature(enable = "neon,i8mm")]
    fn run(&self, product: &CodedProduct, out: &mut RowSums) {
        let mut results = match product.accumulate {
            true => self.load(out),
            false => [[vdupq_n_f32(0.0); ROW_TWOS]; TOKEN_TWOS],
        };
        let groups = self
            .groups
            .chunks_exact(Self::SCHEME.words(Self::SCHEME.group()));
        let codes = self.weights.codes.chunks_exact(Self::WORDS);
        let bytes = self.bytes.chunks_exact(Self::WORDS / 2);
        let runs = codes.zip(bytes).zip(&self.weights.scales);
        for (group, ((codes, bytes), scales)) in groups.clone().zip(runs) {
            let sums = self.sums(group, codes, bytes);
            let (steps, scales) = (self.note(group, Note::STEP), self.by_row(scales));
            for t in 0..TOKEN_TWOS {
                for r in 0..ROW_TWOS {
                    let sum = vcvtq_f32_s32(cast(sums[t][r]));
                    results[t][r] = vfmaq_f32(results[t][r], sum, vmulq_f32(scales[r], steps[t]));
                }
            }
        }
        if Self::SCHEME.has_offsets() {
            for (group, offsets) in groups.zip(&self.weights.offsets) {
                let (totals, offsets) = (self.note(group, Note::TOTAL), self.by_row(offsets));
                for t in 0..TOKEN_TWOS {
                    for r in 0..ROW_TWOS {
                        results[t][r] = vfmaq_f32(results[t][r], offsets[r], totals[t]);
                    }
                }
            }
        }
        self.store(results, product.live, out);
    }

    /// The integer sums over one group.
    #[inline]
    #[target_feature(enable = "neon,i8mm")]
    fn sums(&self, group: &[Lanes], codes: &[Lanes], bytes: &[Eights]) -> Squares {
        let starts = match Self::SCHEME.bias() {
            0 => [vdupq_n_f32(0.0); TOKEN_TWOS],
            _ => self.note(group, Note::START),
        };
        let mut sums = [[starts[0]; ROW_TWOS], [starts[1]; ROW_TWOS]];
        for (codes, bytes) in codes.as_chunks::<2>().0.iter().zip(bytes) {
            let codes: &Eights = cast_ref(codes);
            for t in 0..TOKEN_TWOS {
                for r in 0..ROW_TWOS {
                    let (tokens, rows) = (bytes[self.token / 2 + t], codes[self.row / 2 + r]);
                    sums[t][r] = add_square(sums[t][r], tokens, rows);
                }
            }
        }
        sums
    }

    /// Each token's note, in both of its places in a square.
    #[inline]
    #[target_feature(enable = "neon,i8mm")]
    fn note(&self, group: &[Lanes], note: usize) -> [float32x4_t; TOKEN_TWOS] {
        let notes = fours(&group[Self::WORDS + note])[self.token / 4];
        [vzip1q_f32(notes, notes), vzip2q_f32(notes, notes)]
    }

    /// The same for each row's value.
    #[inline]
    #[target_feature(enable = "neon,i8mm")]
    fn by_row(&self, values: &Lanes) -> [float32x4_t; ROW_TWOS] {
        let twos: &[u64; LANES / 2] = cast_ref(values);
        let mut rows = [vdupq_n_f32(0.0); ROW_TWOS];
        for r in 0..ROW_TWOS {
            rows[r] = cast(vdupq_n_u64(twos[self.row / 2 + r]));
        }
        rows
    }

    #[inline]
    #[target_feature(enable = "neon,i8mm")]
    fn load(&self, out: &RowSums) -> Squares {
        let twos: &[[u64; LANES / 2]; LANES] = cast_ref(out);
        let mut squares = [[vdupq_n_f32(0.0); ROW_TWOS]; TOKEN_TWOS];
        for t in 0..TOKEN_TWOS {
            for r in 0..ROW_TWOS {
                let (token, two) = (self.token + 2 * t, self.row / 2 + r);
                squares[t][r] = cast([twos[token][two], twos[token + 1][two]]);
            }
        }
        squares
    }

    /// Leaves the sums of tokens that are not `live` as they are.
    #[inline]
    #[target_feature(enable = "neon,i8mm")]
    fn store(&self, squares: Squares, live: usize, out: &mut RowSums) {
        let twos: &mut [[u64; LANES / 2]; LANES] = cast_mut(out);
        for token in 0..2 * TOKEN_TWOS {
            if self.token + token < live {
                for r in 0..ROW_TWOS {
                    let halves: [u64; 2] = cast(squares[token / 2][r]);
                    twos[self.token + token][self.row / 2 + r] = halves[token % 2];
                }
            }
        }
    }
}

#[inline(always)]
fn fours(lanes: &Lanes) -> &[float32x4_t; LANES / 4] {
    cast_ref(lanes)
}

#[inline]
#[target_feature(enable = "neon,i8mm")]
fn add_square(mut sums: float32x4_t, tokens: float32x4_t, rows: float32x4_t) -> float32x4_t {
    // SAFETY: this function has the instruction, for which stable Rust has no intrinsic.
    unsafe {
        asm!(
            "smmla {0:v}.4s, {1:v}.16b, {2:v}.16b",
            inout(vreg) sums,
            in(vreg) tokens,
            in(vreg) rows,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}

#[target_feature(enable = "neon,dotprod,i8mm")]
pub fn spin(arithmetic: Arithmetic) -> usize {
    if arithmetic != Arithmetic::I8 {
        return neon::spin_with_dot(arithmetic);
    }
    // SAFETY: this function has the instructions.
    let words = unsafe { tile::spin_with::<float32x4_t, 24>(|sums, a, b| add_square(sums, a, b)) };
    // Each word meets two others.
    2 * words
}
