//! Products of codes with VNNI, which multiplies bytes by fours. Vectors of either width give the
//! same bits.

mod tables;
mod tile;
mod totals;

use std::marker::PhantomData;

pub use tables::prepare;

use super::coded_tile::{self, Bytes};
use super::pair_tile::Halves;
use super::{CodedProduct, RowSums, Sums};

/// A vector of bytes. Every method needs a processor that has its instruction set.
pub trait Vnni: Halves {
    /// The vector registers that the instruction set has.
    const REGISTERS: usize;

    /// `self`, as i32, plus the four products of each word's bytes. It is written as an
    /// instruction, so that the compiler keeps the products in their order.
    unsafe fn add_fours(self, unsigned: Self, signed: Self) -> Self;
    unsafe fn add_bytes(self, other: Self) -> Self;
    unsafe fn sub_f32(self, other: Self) -> Self;
    /// Compiles `work`, which must be `#[inline(always)]`, as a function of its own.
    unsafe fn apart(work: impl FnOnce());
}

/// Runs `product` in tiles of `N` vectors of rows. The shared tile takes `TOKENS` tokens at a time.
///
/// # Safety
/// As for [`coded_tile::multiply`].
#[inline(always)]
pub unsafe fn multiply<V: Vnni, const N: usize, const TOKENS: usize, const HALVED: bool>(
    product: &CodedProduct,
    out: &mut [RowSums],
) {
    // SAFETY: the caller's promises are passed on.
    unsafe {
        match product.scheme.is_tuned_for_vnni() && product.nibbles.is_none() {
            true => tile::multiply::<V, N, HALVED>(product, out),
            false => multiply_in_shared_tile::<V, N, TOKENS>(product, out),
        }
    }
}

#[inline(always)]
unsafe fn multiply_in_shared_tile<V: Vnni, const N: usize, const TOKENS: usize>(
    product: &CodedProduct,
    out: &mut [RowSums],
) {
    // SAFETY: the caller's promises are passed on.
    unsafe {
        V::apart(
            #[inline(always)]
            || coded_tile::multiply::<Fours<V>, N, TOKENS>(product, out),
        );
    }
}

/// VNNI in the tile that all instruction sets share.
pub struct Fours<V>(PhantomData<V>);

impl<V: Vnni> Bytes for Fours<V> {
    type Vector = V;
    const SUMS: Sums = Sums::Fours;

    #[inline(always)]
    unsafe fn add(sums: V, codes: V, bytes: V) -> V {
        // SAFETY: the caller has the instructions.
        unsafe { sums.add_fours(codes, bytes) }
    }

    #[inline(always)]
    unsafe fn widen(totals: V, sums: V, factors: V) -> V {
        // SAFETY: the caller has the instructions.
        unsafe { totals.add_products(sums, factors) }
    }
}
