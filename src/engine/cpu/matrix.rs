//! Weights in their stored type, in the order in which a product reads them.

use std::ops::Range;

use rayon::prelude::*;

use super::bytes::ByteMatrix;
use super::coded::CodedMatrix;
use super::kernels::{Arithmetic, Scheme};
use crate::engine::weights::{StorageType, StoredMatrix};

/// Rows that are unpacked together: a multiple of every tile's height, and few enough to give each
/// core work.
pub const M_BLOCK: usize = 48;
/// Columns that are unpacked together: the largest stored block, and 16 KiB of activations, half a
/// first-level cache.
pub const K_BLOCK: usize = 256;

/// How a matrix is multiplied, which also says what its activations are turned into.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    F32,
    Bf16,
    /// Both sides go through a Hadamard transform, and are rounded to bytes.
    Transformed,
    /// The weights' own codes meet activations that are rounded to bytes.
    Coded(Scheme),
}

/// Weights, with the method by which they are multiplied.
pub struct Matrix {
    rows: usize,
    pub(super) columns: usize,
    pub(super) weights: Weights,
    pub(super) method: Method,
    pub(super) update: Option<Box<Update>>,
}

pub(super) enum Weights {
    Packed(Packed),
    Bytes(ByteMatrix),
    Coded(CodedMatrix),
}

/// An adapter adds `up * (down * x)` to each product.
pub(super) struct Update {
    pub down: Matrix,
    pub up: Matrix,
}

/// A `K_BLOCK` of columns in an `M_BLOCK` of rows, as a kernel takes them.
pub(super) struct WeightBlock<'a> {
    pub words: &'a [f32],
    pub row_stride: usize,
    /// For bytes, one for each row.
    pub scales: &'a [f32],
    /// The bytes that are read after these.
    pub next: &'a [u8],
}

impl Matrix {
    pub fn new(stored: StoredMatrix, method: Method) -> Self {
        Self {
            rows: stored.rows,
            columns: stored.columns,
            weights: match method {
                Method::F32 | Method::Bf16 => Weights::Packed(Packed::new(stored)),
                Method::Transformed => Weights::Bytes(ByteMatrix::new(&stored)),
                Method::Coded(scheme) => Weights::Coded(CodedMatrix::new(stored, scheme)),
            },
            method,
            update: None,
        }
    }

    /// A matrix that is multiplied in f32, whatever it is stored in.
    pub fn exact(stored: StoredMatrix) -> Self {
        Self::new(stored, Method::F32)
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// # Panics
    /// Unless the matrix is [`Self::exact`].
    pub fn row(&self, row: usize, out: &mut [f32]) {
        let Weights::Packed(packed) = &self.weights else {
            panic!("only an exact matrix has its rows");
        };
        for (columns, out) in k_blocks(self.columns).zip(out.chunks_mut(K_BLOCK)) {
            let bytes = packed.rows(row / M_BLOCK, &columns).nth(row % M_BLOCK);
            packed
                .stored
                .format
                .decode(bytes.expect("the row is in its block"), out);
        }
    }
}

pub fn k_blocks(columns: usize) -> impl Iterator<Item = Range<usize>> {
    (0..columns)
        .step_by(K_BLOCK)
        .map(move |start| start..columns.min(start + K_BLOCK))
}

/// A matrix in its stored type. Its bytes run by blocks of `M_BLOCK` rows, and within those by
/// blocks of `K_BLOCK` columns.
pub(super) struct Packed {
    stored: StoredMatrix,
}

impl Packed {
    fn new(mut stored: StoredMatrix) -> Self {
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

    /// Unpacks `columns`, one of the `k_blocks`, in the rows of `m_block`, to f32 or to pairs of
    /// bf16.
    #[inline(always)]
    pub fn block<'a>(
        &'a self,
        arithmetic: Arithmetic,
        m_block: usize,
        columns: &Range<usize>,
        room: &'a mut [f32],
    ) -> WeightBlock<'a> {
        let row_stride = arithmetic.words(K_BLOCK);
        for (bytes, words) in self.rows(m_block, columns).zip(room.chunks_mut(row_stride)) {
            let words = &mut words[..arithmetic.words(columns.len())];
            if arithmetic == Arithmetic::Bf16 {
                debug_assert_eq!(self.stored.format, StorageType::BF16);
                words[words.len() - 1] = 0.0;
                bytemuck::cast_slice_mut::<f32, u8>(words)[..bytes.len()].copy_from_slice(bytes);
            } else {
                self.stored.format.decode(bytes, words);
            }
        }
        WeightBlock {
            words: room,
            row_stride,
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
        let span = self.span(m_block, columns);
        &self.stored.bytes[span.end..self.stored.bytes.len().min(span.end + span.len())]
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
