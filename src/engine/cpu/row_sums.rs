//! The sums of a product in which rows of weights have the lanes, and their way into the output.

use std::cell::RefCell;

use super::kernels::{Kernels, OutputBlock, RowSums};
use super::lanes::{LANES, Lanes, end_turn};

thread_local! {
    /// A task's sums, panel by panel.
    pub static SUMS: RefCell<Vec<RowSums>> = const { RefCell::new(Vec::new()) };
}

/// Turns a panel's sums around, so that tokens have the lanes again, and multiplies them by `units`.
pub fn write_panel(
    kernels: Kernels,
    sums: &mut [RowSums],
    live: usize,
    units: Lanes,
    out: &mut [Lanes],
) {
    kernels.vectorised(
        #[inline(always)]
        || {
            for (sums, out) in sums.iter_mut().zip(out.chunks_mut(LANES)) {
                if live < LANES {
                    sums[live..].fill(Lanes::default());
                }
                // With a known length, the square stays in registers.
                match out.first_chunk_mut::<LANES>() {
                    Some(out) => kernels.with_transposed(
                        sums,
                        #[inline(always)]
                        |turned| scale(&turned, units, out),
                    ),
                    None => scale(&kernels.transpose(sums), units, out),
                }
            }
        },
    );
}

/// The sixteens of rows that hold a block's features.
pub fn sixteens(block: &OutputBlock) -> usize {
    block.features.len().div_ceil(LANES)
}

#[inline(always)]
fn scale(values: &[Lanes], factor: Lanes, out: &mut [Lanes]) {
    for (out, &value) in out.iter_mut().zip(values) {
        *out = value * factor;
        end_turn();
    }
}
