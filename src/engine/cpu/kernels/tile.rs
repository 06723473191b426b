//! The register tile that all instruction sets share.

use super::coded_tile::Bytes;
use super::prefetch::Trickle;
use super::{Arithmetic, Lanes, Product, Scales};
use crate::engine::cpu::lanes::LANES;
use crate::engine::cpu::matrix::K_BLOCK;

/// Products of the same scalars, each with its output. The names here are for weights as the rows,
/// and panels of tokens as the vectors. With float weights the two swap: tokens are the rows, and
/// each panel is sixteen rows of weights.
pub type Products<'a, const P: usize> = [(&'a Product<'a>, &'a mut [Lanes]); P];

/// One instruction set's vector of 32-bit words. Every method needs a processor that has the set.
pub trait Vector: Copy {
    const WIDTH: usize;

    unsafe fn splat(word: f32) -> Self;
    /// The address need not be aligned.
    unsafe fn load(from: *const f32) -> Self;
    unsafe fn store(self, to: *mut f32);
    unsafe fn mul(self, other: Self) -> Self;
    /// `self + a * b`, rounded once.
    unsafe fn add_f32(self, a: Self, b: Self) -> Self;
    unsafe fn i32_to_f32(self) -> Self;
    /// The four bits of each byte from `bit` on.
    unsafe fn nibbles(self, bit: usize) -> Self;
}

/// Runs f32 products in tiles of `ROWS` rows by `N` vectors.
///
/// # Safety
/// As for `tiles`.
#[inline(always)]
pub unsafe fn multiply<V: Vector, const ROWS: usize, const N: usize, const P: usize>(
    panels: Products<P>,
) {
    // SAFETY: the caller's promises are passed on.
    unsafe {
        let add = |sum: V, a, b| sum.add_f32(a, b);
        // The first is that of a panel's tokens, and of attention's values, which are read down
        // their columns. Most of its heads are 64 or 128 wide.
        match (P, panels[0].0.row_stride, panels[0].0.step_stride) {
            (_, 1, step) => tiles::<V, ROWS, N, P, false>(panels, (1, step), add),
            (1, 64, 1) => tiles::<V, ROWS, N, P, false>(panels, (64, 1), add),
            (1, 128, 1) => tiles::<V, ROWS, N, P, false>(panels, (128, 1), add),
            _ => strided::<V, ROWS, N, P, false>(panels, K_BLOCK, add),
        }
    }
}

/// Spells out the strides of a panel whose tokens are the rows, so that their addresses cost no
/// instructions.
///
/// # Safety
/// As for `tiles`.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub unsafe fn of_tokens<V: Vector, const ROWS: usize, const N: usize, const P: usize>(
    panels: Products<P>,
    add: impl Fn(V, V, V) -> V + Copy,
) {
    // SAFETY: the caller's promises are passed on.
    unsafe {
        match (panels[0].0.row_stride, panels[0].0.step_stride) {
            (1, LANES) => tiles::<V, ROWS, N, P, false>(panels, (1, LANES), add),
            strides => tiles::<V, ROWS, N, P, false>(panels, strides, add),
        }
    }
}

/// Spells out the `usual` row stride, that of unpacked weights, so that their addresses cost no
/// instructions.
///
/// # Safety
/// As for `tiles`.
#[inline(always)]
pub unsafe fn strided<
    V: Vector,
    const ROWS: usize,
    const N: usize,
    const P: usize,
    const SCALED: bool,
>(
    panels: Products<P>,
    usual: usize,
    add: impl Fn(V, V, V) -> V + Copy,
) {
    // SAFETY: the caller's promises are passed on.
    unsafe {
        match (panels[0].0.row_stride, panels[0].0.step_stride) {
            (stride, 1) if stride == usual => {
                tiles::<V, ROWS, N, P, SCALED>(panels, (usual, 1), add)
            }
            strides => tiles::<V, ROWS, N, P, SCALED>(panels, strides, add),
        }
    }
}

/// Covers the outputs with tiles of `ROWS` rows, then smaller ones. A tile's `N` vectors run on
/// through the panels.
///
/// # Safety
/// The processor has `V`'s instructions, the panels have the same numbers of rows and steps, and
/// the first product holds a scalar for every row and step.
#[inline(always)]
unsafe fn tiles<
    V: Vector,
    const ROWS: usize,
    const N: usize,
    const P: usize,
    const SCALED: bool,
>(
    mut panels: Products<P>,
    strides: (usize, usize),
    add: impl Fn(V, V, V) -> V + Copy,
) {
    const { assert!(N * V::WIDTH <= P * LANES) };
    let (mut row, rows) = (0, panels[0].1.len());
    let later = &mut panels.each_ref().map(|(product, _)| {
        let turns = rows.div_ceil(ROWS) * product.vectors.len();
        // A prefetch of no memory at all is slow.
        match product.later {
            [] => Trickle::new(bytemuck::cast_slice(&product.vectors[..1]), turns),
            later => Trickle::new(later, turns),
        }
    });
    while row < rows {
        // SAFETY: each tile lies within the outputs.
        row += unsafe {
            match rows - row {
                left if left >= ROWS => {
                    tile::<V, ROWS, N, P, SCALED>(&mut panels, strides, row, later, add)
                }
                4.. => tile::<V, 4, N, P, SCALED>(&mut panels, strides, row, later, add),
                2.. => tile::<V, 2, N, P, SCALED>(&mut panels, strides, row, later, add),
                _ => tile::<V, 1, N, P, SCALED>(&mut panels, strides, row, later, add),
            }
        };
    }
}

/// Computes `ROWS` rows from `first` on with every sum in a register, and returns `ROWS`.
#[inline(always)]
#[allow(
    clippy::needless_range_loop,
    reason = "constant index loops are what keeps the sums in registers"
)]
unsafe fn tile<V: Vector, const ROWS: usize, const N: usize, const P: usize, const SCALED: bool>(
    panels: &mut Products<P>,
    (row_stride, step_stride): (usize, usize),
    first: usize,
    later: &mut [Trickle; P],
    add: impl Fn(V, V, V) -> V,
) -> usize {
    let product = panels[0].0;
    let (mut inputs, mut outs) = ([std::ptr::null(); P], [std::ptr::null_mut(); P]);
    for panel in 0..P {
        inputs[panel] = panels[panel].0.vectors.as_ptr();
        outs[panel] = panels[panel].1[first..first + ROWS].as_mut_ptr();
    }
    let (panel, lane) = (
        |n: usize| n * V::WIDTH / LANES,
        |n: usize| n * V::WIDTH % LANES,
    );
    // SAFETY: `row < ROWS` and `n < N` keep to the slices above and to one `Lanes`; the caller
    // bounds the rest.
    unsafe {
        let place = |row: usize, n: usize| outs[panel(n)].add(row).cast::<f32>().add(lane(n));
        let mut sums = [[V::splat(0.0); N]; ROWS];
        if SCALED {
            for n in 0..N {
                let start = panels[panel(n)].0.scales.unwrap_unchecked().start;
                for row in 0..ROWS {
                    sums[row][n] = V::load(start.0.as_ptr().add(lane(n)));
                }
            }
        } else if product.accumulate {
            for row in 0..ROWS {
                for n in 0..N {
                    sums[row][n] = V::load(place(row, n));
                }
            }
        }

        let mut scalars = product.scalars.as_ptr().add(first * row_stride);
        for step in 0..product.vectors.len() {
            let mut vectors = [V::splat(0.0); N];
            for n in 0..N {
                vectors[n] = V::load(inputs[panel(n)].add(step).cast::<f32>().add(lane(n)));
            }
            for row in 0..ROWS {
                let scalar = V::splat(*scalars.add(row * row_stride));
                for n in 0..N {
                    sums[row][n] = add(sums[row][n], scalar, vectors[n]);
                }
            }
            scalars = scalars.wrapping_add(step_stride);
            later.iter_mut().for_each(Trickle::turn);
        }

        for row in 0..ROWS {
            for n in 0..N {
                let mut sum = sums[row][n];
                if SCALED {
                    let Scales { rows, lanes, .. } = panels[panel(n)].0.scales.unwrap_unchecked();
                    let scale = V::splat(*rows.get_unchecked(first + row))
                        .mul(V::load(lanes.0.as_ptr().add(lane(n))));
                    let before = if product.accumulate {
                        V::load(place(row, n))
                    } else {
                        V::splat(0.0)
                    };
                    sum = before.add_f32(sum.i32_to_f32(), scale);
                }
                sum.store(place(row, n));
            }
        }
    }
    ROWS
}

/// [`spin_with`] in f32 or in bytes.
///
/// # Safety
/// The processor has `B`'s instructions.
#[inline(always)]
pub unsafe fn spin<B: Bytes, const SUMS: usize>(arithmetic: Arithmetic) -> usize {
    // SAFETY: the caller's promise is passed on.
    unsafe {
        match arithmetic {
            Arithmetic::I8 => spin_with::<B::Vector, SUMS>(
                #[inline(always)]
                |sum, a, b| B::add(sum, a, b),
            ),
            _ => spin_with::<B::Vector, SUMS>(
                #[inline(always)]
                |sum, a, b| sum.add_f32(a, b),
            ),
        }
    }
}

/// Runs `SUMS` independent chains of `add` with no memory traffic, and returns the number of words
/// multiplied.
///
/// # Safety
/// The processor has `V`'s instructions.
#[inline(always)]
pub unsafe fn spin_with<V: Vector, const SUMS: usize>(add: impl Fn(V, V, V) -> V) -> usize {
    const STEPS: usize = 10_000_000;
    // SAFETY: the caller has the instructions.
    let zero = unsafe { V::splat(0.0) };
    let (mut sums, factor) = std::hint::black_box(([zero; SUMS], zero));
    for _ in 0..STEPS {
        for sum in &mut sums {
            // Multiplying the sum itself keeps the compiler from lifting the product out of the
            // loop.
            *sum = add(*sum, *sum, factor);
        }
    }
    std::hint::black_box(sums);
    STEPS * SUMS * V::WIDTH
}

/// Implements [`Vector`] from one expression per method.
macro_rules! vector {
    ($type:ty, $width:literal, $($name:ident($($argument:tt)*) $(-> $result:ty)? = $body:expr;)+) => {
        impl $crate::engine::cpu::kernels::tile::Vector for $type {
            const WIDTH: usize = $width;
            $(
                #[inline(always)]
                unsafe fn $name($($argument)*) $(-> $result)? {
                    // SAFETY: the caller has the instruction set, and any pointer is good for one
                    // vector.
                    unsafe { $body }
                }
            )+
        }
    };
}
pub(super) use vector;
