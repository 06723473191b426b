//! The register tile of a product of 16-bit integers, for x86.
//!
//! AMD's cores have adders that a product leaves idle. Winograd's inner product (1968) puts them to
//! work, since `a1 * b1 + a2 * b2` is `(a1 + b2) * (a2 + b1) - a1 * a2 - b1 * b2`. The last two
//! terms each belong to one side, and are worked out once for all that they meet. So two steps take
//! one multiplication and two additions, and in integers the result is the same.

use super::tile::Vector;
use super::{LANES, Lanes, PairProduct};

/// Rows whose corrections are found together.
const STRIP: usize = 4 * LANES;

/// A vector of i16. Every method needs a processor that has its instruction set.
pub trait Halves: Vector {
    /// `self`, as i32, plus both products of each word's pair of i16.
    unsafe fn add_products(self, a: Self, b: Self) -> Self;
    unsafe fn add_i16(self, other: Self) -> Self;
    unsafe fn add_i32(self, other: Self) -> Self;
    unsafe fn negate_i32(self) -> Self;
    /// The first `count` words, and zeros after them.
    unsafe fn load_first(from: *const f32, count: usize) -> Self;
}

/// Runs `product` in tiles of `ROWS` rows by the first `N` vectors of its panels. If `HALVED`, the
/// first two of each three steps take one multiplication.
///
/// # Safety
/// The processor has `V`'s instructions, and the product holds a scalar for every row and step.
#[inline(always)]
pub unsafe fn multiply<
    V: Halves,
    const ROWS: usize,
    const N: usize,
    const P: usize,
    const HALVED: bool,
>(
    product: &PairProduct<P>,
    out: &mut [[Lanes; P]],
) {
    assert!(N * V::WIDTH <= P * LANES);
    // SAFETY: each tile lies within the strip, and each strip within the output.
    unsafe {
        let mut tile = Tile::<V, N, P> {
            product,
            triples: if HALVED { product.vectors.len() / 3 } else { 0 },
            vector_corrections: [V::splat(0.0); N],
            row_corrections: [0.0; STRIP],
        };
        if HALVED {
            tile.correct_vectors();
        }
        let strip = if HALVED { STRIP } else { out.len() };
        for (first, out) in (0..).step_by(strip).zip(out.chunks_mut(strip)) {
            if HALVED {
                tile.correct_rows(first, out.len());
            }
            let mut row = 0;
            while row < out.len() {
                row += match out.len() - row {
                    left if left >= ROWS => tile.run::<ROWS, HALVED>(first, row, out),
                    4.. => tile.run::<4, HALVED>(first, row, out),
                    2.. => tile.run::<2, HALVED>(first, row, out),
                    _ => tile.run::<1, HALVED>(first, row, out),
                };
            }
        }
    }
}

struct Tile<'a, V, const N: usize, const P: usize> {
    product: &'a PairProduct<'a, P>,
    /// The threes of steps that are halved.
    triples: usize,
    /// What the sums start from, to cancel each side's products with itself.
    vector_corrections: [V; N],
    row_corrections: [f32; STRIP],
}

#[allow(
    clippy::needless_range_loop,
    reason = "constant index loops are what keeps the sums in registers"
)]
impl<V: Halves, const N: usize, const P: usize> Tile<'_, V, N, P> {
    #[inline(always)]
    unsafe fn correct_vectors(&mut self) {
        // SAFETY: the triples lie within the steps.
        unsafe {
            let mut sums = [V::splat(0.0); N];
            for triple in 0..self.triples {
                let (one, other) = (self.vectors(3 * triple), self.vectors(3 * triple + 1));
                for n in 0..N {
                    sums[n] = sums[n].add_products(one[n], other[n]);
                }
            }
            for n in 0..N {
                self.vector_corrections[n] = sums[n].negate_i32();
            }
        }
    }

    /// For the strip of `count` rows from `first` on.
    #[inline(always)]
    unsafe fn correct_rows(&mut self, first: usize, count: usize) {
        // SAFETY: the caller bounds the rows, and no word past them is read.
        unsafe {
            for row in (0..count).step_by(V::WIDTH) {
                let (mut sum, here) = (V::splat(0.0), V::WIDTH.min(count - row));
                for triple in 0..self.triples {
                    let one = V::load_first(self.scalars(3 * triple, first + row), here);
                    let other = V::load_first(self.scalars(3 * triple + 1, first + row), here);
                    sum = sum.add_products(one, other);
                }
                let place = self.row_corrections.as_mut_ptr().add(row);
                sum.negate_i32().store(place);
            }
        }
    }

    /// Computes `ROWS` rows from `start` on, in the strip `out` that begins at the row `first`, and
    /// returns `ROWS`.
    #[inline(always)]
    unsafe fn run<const ROWS: usize, const HALVED: bool>(
        &self,
        first: usize,
        start: usize,
        out: &mut [[Lanes; P]],
    ) -> usize {
        // SAFETY: the caller bounds the rows, and `N` vectors lie within `P` panels.
        unsafe {
            let out = out.as_mut_ptr().add(start);
            let place = |row: usize, n: usize| out.add(row).cast::<f32>().add(n * V::WIDTH);
            let mut sums = [[V::splat(0.0); N]; ROWS];
            if HALVED {
                for row in 0..ROWS {
                    let correction = V::splat(*self.row_corrections.get_unchecked(start + row));
                    for n in 0..N {
                        sums[row][n] = self.vector_corrections[n].add_i32(correction);
                    }
                }
            }
            if self.product.accumulate {
                for row in 0..ROWS {
                    for n in 0..N {
                        sums[row][n] = sums[row][n].add_i32(V::load(place(row, n)));
                    }
                }
            }
            for triple in 0..self.triples {
                self.add_two_steps(3 * triple, first + start, &mut sums);
                self.add_step(3 * triple + 2, first + start, &mut sums);
            }
            for step in 3 * self.triples..self.product.vectors.len() {
                self.add_step(step, first + start, &mut sums);
            }
            for row in 0..ROWS {
                for n in 0..N {
                    sums[row][n].store(place(row, n));
                }
            }
        }
        ROWS
    }

    #[inline(always)]
    unsafe fn add_step<const ROWS: usize>(
        &self,
        step: usize,
        first: usize,
        sums: &mut [[V; N]; ROWS],
    ) {
        // SAFETY: the caller bounds the step and the rows.
        unsafe {
            let vectors = self.vectors(step);
            for row in 0..ROWS {
                let scalar = V::splat(*self.scalars(step, first + row));
                for n in 0..N {
                    sums[row][n] = sums[row][n].add_products(scalar, vectors[n]);
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn add_two_steps<const ROWS: usize>(
        &self,
        step: usize,
        first: usize,
        sums: &mut [[V; N]; ROWS],
    ) {
        // SAFETY: the caller bounds the steps and the rows.
        unsafe {
            let (vectors, next_vectors) = (self.vectors(step), self.vectors(step + 1));
            for row in 0..ROWS {
                let scalar = V::splat(*self.scalars(step, first + row));
                let next_scalar = V::splat(*self.scalars(step + 1, first + row));
                for n in 0..N {
                    let one = scalar.add_i16(next_vectors[n]);
                    let other = next_scalar.add_i16(vectors[n]);
                    sums[row][n] = sums[row][n].add_products(one, other);
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn scalars(&self, step: usize, row: usize) -> *const f32 {
        let product = self.product;
        // SAFETY: the caller bounds the step and the row.
        unsafe { product.scalars.as_ptr().add(step * product.stride + row) }
    }

    #[inline(always)]
    unsafe fn vectors(&self, step: usize) -> [V; N] {
        // SAFETY: the caller bounds the step, and `N` vectors lie within `P` panels.
        unsafe {
            let words = self.product.vectors.as_ptr().add(step).cast::<f32>();
            let mut vectors = [V::splat(0.0); N];
            for n in 0..N {
                vectors[n] = V::load(words.add(n * V::WIDTH));
            }
            vectors
        }
    }
}

/// Implements [`Halves`] from one expression per method, each of which gives a vector of integers.
macro_rules! integers {
    ($type:ty, $($name:ident($($argument:tt)*) = $body:expr;)+) => {
        impl $crate::engine::cpu::kernels::pair_tile::Halves for $type {
            $(
                #[inline(always)]
                unsafe fn $name($($argument)*) -> Self {
                    // SAFETY: the caller has the instruction set, and any pointer is good for the
                    // words that are read.
                    bytemuck::cast(unsafe { $body })
                }
            )+
        }
    };
}
pub(super) use integers;
