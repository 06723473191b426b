//! The narrow interface to the instruction sets: one small matrix product in three arithmetics, the
//! products of packed weights' codes and of attention's integers, and one step of the delta rule.
//!
//! No sum mixes two tokens, so a token's result cannot depend on its neighbours. Every sum
//! runs once from its first term to its last, so it cannot depend on how the work is cut up.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx2_vnni;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod choice;
mod coded;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod coded_tile;
mod delta;
mod disjoint;
#[cfg(target_arch = "aarch64")]
mod i8mm;
#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(target_arch = "x86_64")]
mod pair_tile;
mod pairs;
mod plain;
mod prefetch;
mod product;
mod scheme;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod tile;
mod twin;
#[cfg(target_arch = "x86_64")]
mod vnni;

pub use coded::{CodeBlock, CodedProduct, FETCHED_EARLY, NIBBLES_START, NibbleBlock, RowSums};
pub use delta::{DeltaStep, STRIP_LANES, Strip};
pub use disjoint::{OutputBlock, blocks_of};
pub use pairs::{PairProduct, WIDE};
pub use prefetch::{AHEAD, prefetch, prefetch_at};
pub use product::{Arithmetic, Product, Scales};
pub use scheme::{
    Codes, HALVED_WORDS, LEADING_BITS, LIFT, Note, Scheme, Sums, TableRow, ZERO_POINTS,
};

use super::lanes::{LANES, Lanes};
use super::matrix::{K_BLOCK, M_BLOCK};

/// An instruction set that this processor has. That is the safety argument of every call into one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Kernels(InstructionSet);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum InstructionSet {
    Plain,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx2Vnni,
    #[cfg(target_arch = "x86_64")]
    Avx512 {
        bf16: bool,
        /// Whether integer products trade multiplications for additions. The bits are the same.
        halved: bool,
    },
    #[cfg(target_arch = "aarch64")]
    Neon,
    #[cfg(target_arch = "aarch64")]
    NeonDot,
    #[cfg(target_arch = "aarch64")]
    NeonI8mm,
}

impl Kernels {
    pub const PLAIN: Self = Self(InstructionSet::Plain);

    /// Whether [`Arithmetic::Bf16`] has an instruction. Without one it falls to the plain kernel.
    pub fn has_bf16(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        return matches!(self.0, InstructionSet::Avx512 { bf16: true, .. });
        #[cfg(not(target_arch = "x86_64"))]
        false
    }

    /// The same for [`Arithmetic::I8`].
    pub fn has_i8(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        return matches!(self.0, InstructionSet::Avx512 { .. });
        #[cfg(not(target_arch = "x86_64"))]
        false
    }

    /// Whether [`Self::multiply_pairs`] is faster than f32. NEON has no instruction for it.
    pub fn has_i16(self) -> bool {
        cfg!(target_arch = "x86_64") && self != Self::PLAIN
    }

    /// How [`Self::multiply_codes`] wants its products summed. The plain set takes any.
    pub fn sums(self) -> Sums {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => Sums::Pairs,
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2Vnni | InstructionSet::Avx512 { .. } => Sums::Fours,
            _ => Sums::SignedFours,
        }
    }

    /// Readies the first `columns` of unpacked blocks, which [`Self::multiply_codes`] must then
    /// take all together.
    pub fn prepare_codes(self, _scheme: Scheme, columns: usize, blocks: &mut [CodeBlock]) {
        // SAFETY: the processor has the set.
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2Vnni => unsafe {
                avx2_vnni::prepare_codes(_scheme.codes, columns, blocks)
            },
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 { .. } => unsafe {
                avx512::prepare_codes(_scheme.codes, self.halves(blocks), columns, blocks)
            },
            #[cfg(target_arch = "aarch64")]
            InstructionSet::NeonI8mm if blocks.len() > 1 => unsafe {
                i8mm::prepare_codes(columns, blocks)
            },
            _ => {}
        }
    }

    /// Whether a product with these blocks is halved. A lone one is for a few tokens, which would
    /// not repay the work. Stored nibbles take the shared tile, which is never halved.
    #[cfg(target_arch = "x86_64")]
    fn halves(self, blocks: &[CodeBlock]) -> bool {
        matches!(self.0, InstructionSet::Avx512 { halved: true, .. }) && blocks.len() > 1
    }

    /// The sums are right only if [`Self::prepare_codes`] took the same blocks, together and once.
    /// Stored nibbles need no preparing.
    pub fn multiply_codes(self, product: &CodedProduct, out: &mut [RowSums]) {
        assert!(self == Self::PLAIN || product.scheme.sums == self.sums());
        assert!(
            product.groups.len() <= product.scheme.words(K_BLOCK)
                && (1..=LANES).contains(&product.live)
        );
        assert!(product.weights.len() == out.len() && (1..=M_BLOCK / LANES).contains(&out.len()));
        assert!(
            product
                .nibbles
                .is_none_or(|stored| stored.len() == out.len())
        );
        // SAFETY: the processor has the set, and the checks bound every index that a kernel forms.
        match self.0 {
            InstructionSet::Plain => coded::plain(product, out),
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => unsafe { avx2::multiply_codes(product, out) },
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2Vnni => unsafe { avx2_vnni::multiply_codes(product, out) },
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 { .. } => unsafe {
                avx512::multiply_codes(product, self.halves(product.weights), out)
            },
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => unsafe { neon::multiply_codes::<neon::Widening>(product, out) },
            #[cfg(target_arch = "aarch64")]
            InstructionSet::NeonI8mm if out.len() > 1 && product.nibbles.is_none() => unsafe {
                i8mm::multiply_codes(product, out)
            },
            #[cfg(target_arch = "aarch64")]
            InstructionSet::NeonDot | InstructionSet::NeonI8mm => unsafe {
                neon::multiply_codes_with_dot(product, out)
            },
        }
    }

    /// Replaces each byte by the entry of `table` that its low four bits name.
    pub fn look_up(self, table: [u8; 16], bytes: &mut [Lanes]) {
        // SAFETY: the processor has the set, and each on x86 has AVX2.
        match self.0 {
            InstructionSet::Plain => coded::look_up(table, bytes),
            #[cfg(target_arch = "x86_64")]
            _ => unsafe { avx2::look_up(table, bytes) },
            #[cfg(target_arch = "aarch64")]
            _ => neon::look_up(table, bytes),
        }
    }

    /// The panels that [`Self::multiply_pairs`] is fastest with: one, or [`WIDE`].
    pub fn panels_at_once(self) -> usize {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 { .. } => WIDE,
            _ => 1,
        }
    }

    pub fn multiply_pairs<const P: usize>(self, product: &PairProduct<P>, out: &mut [[Lanes; P]]) {
        assert!(!out.is_empty() && !product.vectors.is_empty());
        let last_step = product.stride.saturating_mul(product.vectors.len() - 1);
        assert!(last_step.saturating_add(out.len()) <= product.scalars.len());
        // SAFETY: the processor has the set, and the checks bound every index that a kernel forms.
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 if P == 1 => unsafe { avx2::multiply_pairs(product, out) },
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2Vnni if P == 1 => unsafe {
                avx2_vnni::multiply_pairs(product, out)
            },
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 { halved, .. } => unsafe {
                avx512::multiply_pairs(product, halved, out)
            },
            _ => pairs::plain(product, out),
        }
    }

    /// Swaps the lanes and the places of sixteen vectors.
    #[inline(always)]
    pub fn transpose(self, square: &[Lanes; LANES]) -> [Lanes; LANES] {
        self.with_transposed(
            square,
            #[inline(always)]
            |turned| turned,
        )
    }

    /// Hands the same to `take`, which must be `#[inline(always)]`, while it is still in registers.
    #[inline(always)]
    pub fn with_transposed<T>(
        self,
        square: &[Lanes; LANES],
        take: impl FnOnce([Lanes; LANES]) -> T,
    ) -> T {
        // SAFETY: the processor has the set.
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 | InstructionSet::Avx2Vnni => {
                take(unsafe { avx2::transpose(square) })
            }
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 { .. } => take(unsafe { avx512::transpose(square) }),
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon | InstructionSet::NeonDot | InstructionSet::NeonI8mm => {
                take(neon::transpose(square))
            }
            InstructionSet::Plain => take(std::array::from_fn(|place| {
                Lanes::from_fn(|lane| square[lane].0[place])
            })),
        }
    }

    /// Two or three products that differ only in their vectors, their lanes' scales and their later
    /// memory, with the bits of each on its own.
    pub fn multiply_all<const P: usize>(self, panels: [(&Product, &mut [Lanes]); P]) {
        #[cfg(target_arch = "x86_64")]
        if panels.iter().all(|(product, out)| product.is_runnable(out)) {
            let shapes = panels
                .each_ref()
                .map(|(product, out)| (product.arithmetic, product.vectors.len(), out.len()));
            assert!(shapes.iter().all(|&shape| shape == shapes[0]));
            // SAFETY: the processor has the set, and the checks bound every index that a kernel
            // forms.
            match (self.0, shapes[0].0) {
                (InstructionSet::Avx512 { bf16: true, .. }, Arithmetic::Bf16) => {
                    return unsafe { avx512::multiply_bf16(panels) };
                }
                (_, Arithmetic::Bf16) => {}
                (InstructionSet::Avx512 { .. }, _) => {
                    return unsafe { avx512::multiply(panels) };
                }
                _ => {}
            }
        }
        panels
            .into_iter()
            .for_each(|(product, out)| self.multiply(product, out));
    }

    pub fn multiply(self, product: &Product, out: &mut [Lanes]) {
        if !product.is_runnable(out) {
            return;
        }
        // SAFETY: the processor has the set, and the check bounds every index that a kernel forms.
        match (self.0, product.arithmetic) {
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Avx512 { bf16: true, .. }, Arithmetic::Bf16) => unsafe {
                avx512::multiply_bf16([(product, out)])
            },
            (InstructionSet::Plain, _) | (_, Arithmetic::Bf16) => plain::multiply(product, out),
            (_, Arithmetic::I8) if !self.has_i8() => plain::multiply(product, out),
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Avx2 | InstructionSet::Avx2Vnni, _) => unsafe {
                avx2::multiply(product, out)
            },
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Avx512 { .. }, _) => unsafe { avx512::multiply([(product, out)]) },
            #[cfg(target_arch = "aarch64")]
            (InstructionSet::Neon | InstructionSet::NeonDot | InstructionSet::NeonI8mm, _) => unsafe {
                neon::multiply(product, out)
            },
        }
    }

    /// Takes a strip of a memory through one token, and returns what the token's query recalls.
    pub fn delta_step(self, step: &DeltaStep, memory: &mut [Strip]) -> Strip {
        // SAFETY: the processor has the set.
        match self.0 {
            InstructionSet::Plain => delta::plain(step, memory),
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 | InstructionSet::Avx2Vnni => unsafe {
                avx2::delta_step(step, memory)
            },
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 { .. } => unsafe { avx512::delta_step(step, memory) },
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon | InstructionSet::NeonDot | InstructionSet::NeonI8mm => unsafe {
                delta::tuned::<std::arch::aarch64::float32x4_t, 8>(step, memory)
            },
        }
    }

    /// Keeps the multipliers busy for a moment, and returns the number of words multiplied. The
    /// plain set has none.
    pub fn spin(self, arithmetic: Arithmetic) -> usize {
        // SAFETY: the processor has the set.
        match self.0 {
            InstructionSet::Plain => 0,
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => unsafe { avx2::spin(arithmetic) },
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2Vnni => unsafe { avx2_vnni::spin(arithmetic) },
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 { bf16: true, .. } if arithmetic == Arithmetic::Bf16 => unsafe {
                avx512::spin_bf16()
            },
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 { .. } => unsafe { avx512::spin(arithmetic) },
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => unsafe { tile::spin::<neon::Widening, 24>(arithmetic) },
            #[cfg(target_arch = "aarch64")]
            InstructionSet::NeonDot => unsafe { neon::spin_with_dot(arithmetic) },
            #[cfg(target_arch = "aarch64")]
            InstructionSet::NeonI8mm => unsafe { i8mm::spin(arithmetic) },
        }
    }

    /// Compiles `work`, which must be `#[inline(always)]`, with wide vectors for its loops.
    /// A loop over [`Lanes`] needs [`end_turn`](super::lanes::end_turn).
    #[inline(always)]
    pub fn vectorised<T>(self, work: impl FnOnce() -> T) -> T {
        // SAFETY: the processor has the set.
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 | InstructionSet::Avx2Vnni => unsafe { avx2::vectorised(work) },
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 { .. } => unsafe { avx512::vectorised(work) },
            _ => work(),
        }
    }

    /// The same for decoding rows of weights, where AVX-512 takes AVX2's vectors. Given its own,
    /// the compiler scatters across a row's blocks instead of working within one.
    #[inline(always)]
    pub fn vectorised_for_rows<T>(self, work: impl FnOnce() -> T) -> T {
        // SAFETY: every set but the plain one has AVX2.
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 | InstructionSet::Avx2Vnni | InstructionSet::Avx512 { .. } => unsafe {
                avx2::vectorised(work)
            },
            _ => work(),
        }
    }
}
