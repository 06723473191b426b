//! The narrow interface to the instruction sets: one small matrix product in four arithmetics, and
//! one step of the delta rule.
//!
//! In a product, tokens lie across the lanes of a vector and no instruction mixes lanes, so a
//! token's result cannot depend on its neighbours. Every sum runs once from its first term to its
//! last, so it cannot depend on how the work is cut up.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod delta;
mod disjoint;
#[cfg(target_arch = "aarch64")]
mod neon;
mod plain;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod tile;
mod twin;

pub use delta::{DeltaStep, STRIP_LANES, Strip};
pub use disjoint::{OutputBlock, for_each_block};

use super::lanes::Lanes;
use crate::{Error, Result, error};

/// What one 32-bit word of a product's operands holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    /// One f32.
    F32,
    /// Two bf16, whose products are summed in f32.
    Bf16,
    /// Two i16, whose products are summed exactly in i32 and then scaled.
    I16,
    /// Four bytes, summed and scaled in the same way. Those of the scalars have no sign.
    I8,
}

/// What turns an integer product's sums into numbers.
#[derive(Clone, Copy)]
pub struct Scales<'a> {
    /// What multiplies the sum in each row.
    pub rows: &'a [f32],
    /// What multiplies it in each lane.
    pub lanes: &'a Lanes,
    /// The i32 from which each lane's sum starts.
    pub start: &'a Lanes,
}

/// `out[row] (+)= sum over step of scalars[row * row_stride + step * step_stride] * vectors[step]`.
pub struct Product<'a> {
    pub arithmetic: Arithmetic,
    pub scalars: &'a [f32],
    pub row_stride: usize,
    pub step_stride: usize,
    pub vectors: &'a [Lanes],
    /// Only integers have them.
    pub scales: Option<Scales<'a>>,
    /// Lanes from this one on hold no token, and may be left as they are.
    pub live: usize,
    /// Continues the sums that `out` holds.
    pub accumulate: bool,
}

/// Starts to bring `bytes` into the second-level cache, where the processor has a way to ask.
#[inline(always)]
pub fn prefetch(bytes: &[u8]) {
    for _line in bytes.chunks(size_of::<Lanes>()) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 has the instruction, which reads nothing.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(
                _line.as_ptr().cast(),
            );
        }
    }
}

impl Product<'_> {
    /// Whether there is anything to do. Panics unless there is a scalar and a scale for every row
    /// of `out`.
    fn is_runnable(&self, out: &[Lanes]) -> bool {
        let Some((row, step)) = out
            .len()
            .checked_sub(1)
            .zip(self.vectors.len().checked_sub(1))
        else {
            return false;
        };
        assert!(row * self.row_stride + step * self.step_stride < self.scalars.len());
        assert!(
            !matches!(self.arithmetic, Arithmetic::I16 | Arithmetic::I8)
                || self.scales.is_some_and(|scales| row < scales.rows.len())
        );
        true
    }
}

/// An instruction set that this processor has. That is the safety argument of every call into one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Kernels(InstructionSet);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum InstructionSet {
    Plain,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx512Bf16,
    #[cfg(target_arch = "aarch64")]
    Neon,
}

impl Kernels {
    pub const PLAIN: Self = Self(InstructionSet::Plain);

    /// Every set that this processor has, slowest first.
    pub fn available() -> Vec<Self> {
        let sets = [
            (InstructionSet::Plain, true),
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Avx2, avx2::detected()),
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Avx512, avx512::detected()),
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Avx512Bf16, avx512::bf16_detected()),
            #[cfg(target_arch = "aarch64")]
            (InstructionSet::Neon, true),
        ];
        sets.into_iter()
            .filter_map(|(set, found)| found.then_some(Self(set)))
            .collect()
    }

    /// The fastest set, or the one that `ISOLAB_KERNELS` names, once it has matched the plain
    /// kernel here.
    pub fn choose() -> Result<Self> {
        let available = Self::available();
        let names = available.iter().map(|kernels| kernels.name());
        let chosen = match std::env::var("ISOLAB_KERNELS")
            .ok()
            .filter(|name| !name.is_empty())
        {
            None => available[available.len() - 1],
            Some(name) => *available
                .iter()
                .find(|kernels| kernels.name() == name)
                .ok_or_else(|| {
                    Error::Model(format!(
                        "ISOLAB_KERNELS: {}",
                        error::unknown("kernels for this processor:", &name, names)
                    ))
                })?,
        };
        if twin::agrees(chosen, 19, 5) && twin::delta_agrees(chosen, 5) {
            return Ok(chosen);
        }
        let (name, slower) = (
            chosen.name(),
            available[available.len().saturating_sub(2)].name(),
        );
        Err(Error::Model(format!(
            "the {name} kernels compute wrongly here; report it and set ISOLAB_KERNELS={slower}"
        )))
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            InstructionSet::Plain => "plain",
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => "avx2",
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => "avx512",
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512Bf16 => "avx512-bf16",
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => "neon",
        }
    }

    /// Whether [`Arithmetic::Bf16`] has an instruction. Without one it falls to the plain kernel.
    pub fn has_bf16(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        return self.0 == InstructionSet::Avx512Bf16;
        #[cfg(not(target_arch = "x86_64"))]
        false
    }

    /// The same for [`Arithmetic::I8`].
    pub fn has_i8(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        return matches!(self.0, InstructionSet::Avx512 | InstructionSet::Avx512Bf16);
        #[cfg(not(target_arch = "x86_64"))]
        false
    }

    /// Two products that differ only in their vectors and their lanes' scales, with the bits of
    /// each on its own.
    pub fn multiply_two(self, panels: [(&Product, &mut [Lanes]); 2]) {
        #[cfg(target_arch = "x86_64")]
        if panels.iter().all(|(product, out)| product.is_runnable(out)) {
            let [one, other] = panels
                .each_ref()
                .map(|(product, out)| (product.arithmetic, product.vectors.len(), out.len()));
            assert!(one == other);
            // SAFETY: the processor has the set, and the checks bound every index that a kernel
            // forms.
            match (self.0, one.0) {
                (InstructionSet::Avx512Bf16, Arithmetic::Bf16) => {
                    return unsafe { avx512::multiply_bf16(panels) };
                }
                (_, Arithmetic::Bf16) => {}
                (InstructionSet::Avx512 | InstructionSet::Avx512Bf16, _) => {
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
            (InstructionSet::Avx512Bf16, Arithmetic::Bf16) => unsafe {
                avx512::multiply_bf16([(product, out)])
            },
            (InstructionSet::Plain, _) | (_, Arithmetic::Bf16) => plain::multiply(product, out),
            (_, Arithmetic::I8) if !self.has_i8() => plain::multiply(product, out),
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Avx2, _) => unsafe { avx2::multiply(product, out) },
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Avx512 | InstructionSet::Avx512Bf16, _) => unsafe {
                avx512::multiply([(product, out)])
            },
            #[cfg(target_arch = "aarch64")]
            (InstructionSet::Neon, _) => unsafe { neon::multiply(product, out) },
        }
    }

    /// Takes a strip of a memory through one token, and returns what the token's query recalls.
    pub fn delta_step(self, step: &DeltaStep, memory: &mut [Strip]) -> Strip {
        // SAFETY: the processor has the set.
        match self.0 {
            InstructionSet::Plain => delta::plain(step, memory),
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => unsafe { avx2::delta_step(step, memory) },
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 | InstructionSet::Avx512Bf16 => unsafe {
                avx512::delta_step(step, memory)
            },
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => unsafe {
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
            InstructionSet::Avx512Bf16 if arithmetic == Arithmetic::Bf16 => unsafe {
                avx512::spin_bf16()
            },
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 | InstructionSet::Avx512Bf16 => unsafe {
                avx512::spin(arithmetic)
            },
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => unsafe {
                tile::spin::<std::arch::aarch64::float32x4_t, 24>(arithmetic)
            },
        }
    }

    /// Compiles `work`, which must be `#[inline(always)]`, with wide vectors for its loops.
    /// AVX-512 takes AVX2's here: given its own, the compiler gathers across [`Lanes`] instead of
    /// working within one.
    #[inline(always)]
    pub fn vectorised<T>(self, work: impl FnOnce() -> T) -> T {
        // SAFETY: the processor has the set.
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 | InstructionSet::Avx512 | InstructionSet::Avx512Bf16 => unsafe {
                avx2::vectorised(work)
            },
            _ => work(),
        }
    }
}
