//! Packed weights that are multiplied by their own codes, against activations that are rounded to bytes.

mod product;
mod rounding;
#[cfg(test)]
mod tests;
mod unpack;
mod vnni_rounding;
mod whole_offsets;

pub use product::Factors;
use rayon::prelude::*;
pub use rounding::{LONGEST_RUN, round};
pub use unpack::scheme_of;

use super::kernels::Scheme;
use super::lanes::LANES;
use super::matrix::{M_BLOCK, k_blocks};
use crate::engine::weights::{StorageType, StoredMatrix};

/// The stored bytes in the order in which a product reads them: by `M_BLOCK` of rows, by `K_BLOCK`
/// of columns, and by sixteen rows, which are interleaved. Zeros fill out the last sixteen.
pub struct CodedMatrix {
    format: StorageType,
    pub scheme: Scheme,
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
}
