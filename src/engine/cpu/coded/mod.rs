//! Packed weights that are multiplied by their own codes, so that only the activations are rounded.

mod rounding;
#[cfg(test)]
mod tests;
mod unpack;

use std::cell::RefCell;
use std::ops::Range;

use bytemuck::Zeroable;
use rayon::prelude::*;
pub use rounding::{LONGEST_RUN, round};
pub use unpack::scheme_of;

use super::activations::Panels;
use super::buffer::grown_to;
use super::kernels::{
    AHEAD, CodeBlock, CodedProduct, Kernels, NIBBLE_BYTES, OutputBlock, RowSums, Scheme, prefetch,
};
use super::lanes::LANES;
use super::matrix::{M_BLOCK, k_blocks};
use crate::engine::weights::{StorageType, StoredMatrix};

/// The sixteens of rows in an `M_BLOCK`.
const SIXTEENS: usize = M_BLOCK / LANES;

/// Up to this many tokens wait for the weights to come from memory.
const FEW_TOKENS: usize = 8;

thread_local! {
    static ROOM: RefCell<(Vec<CodeBlock>, Vec<RowSums>)> =
        RefCell::new((vec![CodeBlock::zeroed(); SIXTEENS], Vec::new()));
}

/// The stored bytes in the order in which a product reads them: by `M_BLOCK` of rows, by `K_BLOCK`
/// of columns, and by sixteen rows, which are interleaved. Zeros fill out the last sixteen.
pub struct CodedMatrix {
    format: StorageType,
    scheme: Scheme,
    columns: usize,
    bytes: Vec<u8>,
}

impl CodedMatrix {
    pub fn new(stored: StoredMatrix, scheme: Scheme) -> Self {
        let StoredMatrix {
            format,
            rows,
            columns,
            mut bytes,
        } = stored;
        let (row_bytes, block_bytes) = (format.bytes(columns), format.block().1);
        bytes.resize(rows.next_multiple_of(LANES) * row_bytes, 0);
        let reorder = |reordered: &mut Vec<u8>, m_block: &mut [u8]| {
            reordered.clear();
            for columns in k_blocks(columns) {
                for sixteen in m_block.chunks(LANES * row_bytes) {
                    let span = format.bytes(columns.start)..format.bytes(columns.end);
                    for at in span.step_by(block_bytes) {
                        let blocks = std::array::from_fn(|row| &sixteen[row * row_bytes + at..]);
                        unpack::interleave(format, blocks, reordered);
                    }
                }
            }
            m_block.copy_from_slice(reordered);
        };
        let m_blocks = bytes.par_chunks_mut(M_BLOCK * row_bytes);
        m_blocks.for_each_init(Vec::new, reorder);
        Self {
            format,
            scheme,
            columns,
            bytes,
        }
    }

    /// Writes one block of the product with `groups`. Each token's sums are multiplied by its unit.
    pub fn multiply(&self, kernels: Kernels, groups: Panels, units: Panels, out: &mut OutputBlock) {
        let sixteens = out.features.len().div_ceil(LANES);
        let bytes = &self.bytes[out.features.start * self.format.bytes(self.columns)..];
        ROOM.with_borrow_mut(|(unpacked, sums)| {
            let sums = grown_to(sums, out.panels.len() * sixteens);
            sums.fill(RowSums::default());
            match out.panels.len() == 1 && groups.live(out.panels.start) <= FEW_TOKENS {
                true => self.stream(
                    kernels,
                    bytes,
                    groups,
                    out.panels.start,
                    &mut unpacked[0],
                    sums,
                ),
                false => self.reuse(kernels, bytes, groups, out, &mut unpacked[..sixteens], sums),
            }
            for (index, sums) in sums.chunks(sixteens).enumerate() {
                let unit = units.panel(out.panels.start + index)[0];
                kernels.vectorised(
                    #[inline(always)]
                    || {
                        for (sums, out) in sums.iter().zip(out.panel(index).chunks_mut(LANES)) {
                            for (out, &sums) in out.iter_mut().zip(&kernels.transpose(sums)) {
                                *out = sums * unit;
                            }
                        }
                    },
                );
            }
        });
    }

    /// For a few tokens, whose speed is that of memory. Short steps keep it busy all the time.
    fn stream(
        &self,
        kernels: Kernels,
        mut bytes: &[u8],
        groups: Panels,
        panel: usize,
        unpacked: &mut CodeBlock,
        sums: &mut [RowSums],
    ) {
        for columns in k_blocks(self.columns) {
            let size = LANES * self.format.bytes(columns.len());
            for sums in sums.chunks_mut(1) {
                let ahead = bytes.get(AHEAD..AHEAD + size).unwrap_or_default();
                let stored = bytes.split_off(..size).expect("the rows are whole");
                let nibbles = if self.format == StorageType::Q4_K {
                    prefetch(&ahead[..ahead.len().saturating_sub(NIBBLE_BYTES)]);
                    Some(kernels.vectorised(
                        #[inline(always)]
                        || unpack::leave_nibbles(self.scheme, stored, unpacked),
                    ))
                } else {
                    let (early, late) = ahead.split_at(ahead.len() / 2);
                    prefetch(early);
                    self.unpack(kernels, stored, unpacked);
                    prefetch(late);
                    None
                };
                let weights = std::slice::from_ref(unpacked);
                let product = CodedProduct {
                    nibbles,
                    ..self.product(weights, groups, panel, &columns)
                };
                kernels.multiply_codes(&product, sums);
            }
        }
    }

    /// For more tokens. Each `K_BLOCK` of all the rows is unpacked once, for every panel.
    fn reuse(
        &self,
        kernels: Kernels,
        mut bytes: &[u8],
        groups: Panels,
        block: &mut OutputBlock,
        unpacked: &mut [CodeBlock],
        sums: &mut [RowSums],
    ) {
        for columns in k_blocks(self.columns) {
            let size = LANES * self.format.bytes(columns.len());
            for unpacked in unpacked.iter_mut() {
                let stored = bytes.split_off(..size).expect("the rows are whole");
                self.unpack(kernels, stored, unpacked);
            }
            // Each panel hides the fetching of a part of the next weights.
            let next = &bytes[..bytes.len().min(size * unpacked.len())];
            let mut to_prefetch = next.chunks(next.len().div_ceil(block.panels.len()).max(1));
            for (index, sums) in sums.chunks_mut(unpacked.len()).enumerate() {
                prefetch(to_prefetch.next().unwrap_or_default());
                if columns.end == self.columns {
                    prefetch(bytemuck::cast_slice(block.panel(index)));
                }
                let panel = block.panels.start + index;
                kernels.multiply_codes(&self.product(unpacked, groups, panel, &columns), sums);
            }
        }
    }

    fn unpack(&self, kernels: Kernels, stored: &[u8], out: &mut CodeBlock) {
        kernels.vectorised(
            #[inline(always)]
            || unpack::unpack(self.format, self.scheme, stored, out),
        );
    }

    fn product<'a>(
        &self,
        weights: &'a [CodeBlock],
        groups: Panels<'a>,
        panel: usize,
        columns: &Range<usize>,
    ) -> CodedProduct<'a> {
        let words = self.scheme.words(columns.start)..self.scheme.words(columns.end);
        CodedProduct {
            scheme: self.scheme,
            weights,
            groups: &groups.panel(panel)[words],
            live: groups.live(panel),
            nibbles: None,
        }
    }
}
