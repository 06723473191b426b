//! Weights that stay in rows, and meet activations whose tokens have the lanes. These are the bytes of
//! `w8a8`, adapters, and packed weights that are multiplied in f32.

use std::cell::RefCell;
use std::ops::Range;

use rayon::prelude::*;

use super::bytes::ByteMatrix;
use super::kernels::{Arithmetic, Kernels, OutputBlock, Product, Scales};
use super::matrix::{K_BLOCK, M_BLOCK, k_blocks};
use super::operand::Operand;
use crate::engine::weights::StoredMatrix;

thread_local! {
    static UNPACKED: RefCell<Vec<f32>> = RefCell::new(vec![0.0; M_BLOCK * K_BLOCK]);
}

/// A matrix, by the arithmetic of its products.
pub enum DenseMatrix {
    F32(Packed),
    Bytes(ByteMatrix),
}

/// A `K_BLOCK` of columns in an `M_BLOCK` of rows, as a kernel takes them.
pub struct WeightBlock<'a> {
    pub words: &'a [f32],
    pub row_stride: usize,
    /// For bytes, one for each row.
    pub scales: &'a [f32],
    /// The bytes that are read after these.
    pub next: &'a [u8],
}

impl DenseMatrix {
    /// Writes `self * input` to one block of the output, or adds it there.
    pub fn multiply(
        &self,
        kernels: Kernels,
        input: Operand,
        accumulate: bool,
        block: &mut OutputBlock,
    ) {
        let (arithmetic, width) = match self {
            Self::F32(packed) => (Arithmetic::F32, packed.stored.columns),
            Self::Bytes(bytes) => (Arithmetic::I8, bytes.columns),
        };
        let m_block = block.features.start / M_BLOCK;
        UNPACKED.with_borrow_mut(|room| {
            for (k_block, columns) in k_blocks(width).enumerate() {
                let weights = match self {
                    Self::F32(packed) => kernels.vectorised_for_rows(
                        #[inline(always)]
                        || packed.block(m_block, &columns, room),
                    ),
                    Self::Bytes(bytes) => bytes.block(m_block, &columns),
                };
                // A quantised row may end in zeros that the input has no features for.
                let words = arithmetic.words(columns.start)
                    ..arithmetic.words(columns.end).min(input.words.width);
                // Each panel hides the fetching of a part of the next weights.
                let (first, part) = (block.panels.start, weights.next.len() / block.panels.len());
                let product = |index: usize| Product {
                    arithmetic,
                    scalars: weights.words,
                    row_stride: weights.row_stride,
                    step_stride: 1,
                    vectors: &input.words.panel(first + index)[words.clone()],
                    scales: input.scales.map(|scales| Scales {
                        rows: weights.scales,
                        lanes: &scales.panel(first + index)[2 * k_block],
                        start: &scales.panel(first + index)[2 * k_block + 1],
                    }),
                    later: &weights.next[index * part..][..part],
                    live: input.words.live(first + index),
                    accumulate: accumulate || k_block > 0,
                };
                for index in (0..block.panels.len()).step_by(2) {
                    if index + 1 < block.panels.len() {
                        let [one, other] = block.run(index);
                        kernels
                            .multiply_all([(&product(index), one), (&product(index + 1), other)]);
                    } else {
                        kernels.multiply(&product(index), block.panel(index));
                    }
                }
            }
        });
    }
}

/// A matrix in its stored type. Its bytes run by blocks of `M_BLOCK` rows, and within those by
/// blocks of `K_BLOCK` columns.
pub struct Packed {
    stored: StoredMatrix,
}

impl Packed {
    pub fn new(mut stored: StoredMatrix) -> Self {
        let (row_bytes, k_block_bytes) = (
            stored.format.bytes(stored.columns),
            stored.format.bytes(K_BLOCK),
        );
        stored
            .bytes
            .par_chunks_mut(M_BLOCK * row_bytes)
            .for_each_init(Vec::new, |reordered, m_block| {
                reordered.clear();
                for start in (0..row_bytes).step_by(k_block_bytes) {
                    for row in m_block.chunks(row_bytes) {
                        reordered
                            .extend_from_slice(&row[start..row_bytes.min(start + k_block_bytes)]);
                    }
                }
                m_block.copy_from_slice(reordered);
            });
        Self { stored }
    }

    pub fn row(&self, row: usize, out: &mut [f32]) {
        for (columns, out) in k_blocks(self.stored.columns).zip(out.chunks_mut(K_BLOCK)) {
            let bytes = self.rows(row / M_BLOCK, &columns).nth(row % M_BLOCK);
            let bytes = bytes.expect("the row is in its block");
            self.stored.format.decode(bytes, out);
        }
    }

    /// Unpacks `columns`, one of the `k_blocks`, in the rows of `m_block`.
    #[inline(always)]
    fn block<'a>(
        &'a self,
        m_block: usize,
        columns: &Range<usize>,
        room: &'a mut [f32],
    ) -> WeightBlock<'a> {
        for (bytes, values) in self.rows(m_block, columns).zip(room.chunks_mut(K_BLOCK)) {
            self.stored
                .format
                .decode(bytes, &mut values[..columns.len()]);
        }
        WeightBlock {
            words: room,
            row_stride: K_BLOCK,
            scales: &[],
            next: self.next(m_block, columns),
        }
    }

    /// The bytes of `columns`, one of the `k_blocks`, in each row of `m_block`.
    #[inline(always)]
    fn rows(&self, m_block: usize, columns: &Range<usize>) -> std::slice::ChunksExact<'_, u8> {
        self.stored.bytes[self.span(m_block, columns)]
            .chunks_exact(self.stored.format.bytes(columns.len()))
    }

    /// The bytes that are unpacked after those of `columns` in `m_block`.
    fn next(&self, m_block: usize, columns: &Range<usize>) -> &[u8] {
        let later = &self.stored.bytes[self.span(m_block, columns).end..];
        &later[..later.len().min(M_BLOCK * self.stored.format.bytes(K_BLOCK))]
    }

    #[inline(always)]
    fn span(&self, m_block: usize, columns: &Range<usize>) -> Range<usize> {
        let StoredMatrix {
            format,
            rows,
            columns: width,
            ..
        } = self.stored;
        let height = M_BLOCK.min(rows - m_block * M_BLOCK);
        let start = m_block * M_BLOCK * format.bytes(width) + height * format.bytes(columns.start);
        start..start + height * format.bytes(columns.len())
    }
}
