//! Weights in their stored type, in the order in which a product reads them.

use std::ops::Range;

use rayon::prelude::*;

use super::bytes::ByteMatrix;
use super::kernels::Arithmetic;
use super::lanes::ROUNDER;
use crate::engine::weights::{StorageType, StoredMatrix};

/// Rows that are unpacked together: a multiple of every tile's height, and few enough to give each
/// core work.
pub const M_BLOCK: usize = 48;
/// Columns that are unpacked together: the largest stored block, and 16 KiB of activations, half a
/// first-level cache.
pub const K_BLOCK: usize = 256;

/// The largest integers of a weight and an activation. A block of their products cannot overflow an
/// i32.
const WEIGHT_RANGE: f32 = 2047.0;
pub const ACTIVATION_RANGE: f32 = 4095.0;
const _: () =
    assert!(K_BLOCK as f64 * WEIGHT_RANGE as f64 * (ACTIVATION_RANGE as f64) < i32::MAX as f64);

/// Weights, with the arithmetic in which they are multiplied.
pub struct Matrix {
    rows: usize,
    columns: usize,
    weights: Weights,
    pub(super) arithmetic: Arithmetic,
    pub(super) update: Option<Box<Update>>,
}

enum Weights {
    Packed(Packed),
    Bytes(ByteMatrix),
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
    /// For integers, one for each row.
    pub scales: &'a [f32],
    /// The bytes that are read after these.
    pub next: &'a [u8],
}

/// Where a block is unpacked to.
pub(super) struct Unpacked {
    words: Vec<f32>,
    scales: [f32; M_BLOCK],
}

impl Default for Unpacked {
    fn default() -> Self {
        Self {
            words: vec![0.0; M_BLOCK * K_BLOCK],
            scales: [0.0; M_BLOCK],
        }
    }
}

impl Matrix {
    pub fn new(stored: StoredMatrix, arithmetic: Arithmetic) -> Self {
        Self {
            rows: stored.rows,
            columns: stored.columns,
            weights: match arithmetic {
                Arithmetic::I8 => Weights::Bytes(ByteMatrix::new(&stored)),
                _ => Weights::Packed(Packed::new(stored)),
            },
            arithmetic,
            update: None,
        }
    }

    /// A matrix that is multiplied in f32, whatever it is stored in.
    pub fn exact(stored: StoredMatrix) -> Self {
        Self::new(stored, Arithmetic::F32)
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
        for (columns, out) in self.k_blocks().zip(out.chunks_mut(K_BLOCK)) {
            let bytes = packed.rows(row / M_BLOCK, &columns).nth(row % M_BLOCK);
            packed
                .stored
                .format
                .decode(bytes.expect("the row is in its block"), out);
        }
    }

    pub(super) fn k_blocks(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.columns)
            .step_by(K_BLOCK)
            .map(|start| start..self.columns.min(start + K_BLOCK))
    }

    /// `columns`, which is one of the `k_blocks`, in the rows of `m_block`.
    #[inline(always)]
    pub(super) fn block<'a>(
        &'a self,
        m_block: usize,
        columns: &Range<usize>,
        room: &'a mut Unpacked,
    ) -> WeightBlock<'a> {
        let packed = match &self.weights {
            Weights::Bytes(bytes) => return bytes.block(m_block, columns),
            Weights::Packed(packed) => packed,
        };
        packed.unpack(self.arithmetic, m_block, columns, room);
        WeightBlock {
            words: &room.words,
            row_stride: self.arithmetic.words(K_BLOCK),
            scales: &room.scales,
            next: packed.next(m_block, columns),
        }
    }
}

/// A matrix in its stored type. Its bytes run by blocks of `M_BLOCK` rows, and within those by
/// blocks of `K_BLOCK` columns.
struct Packed {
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

    /// Unpacks `columns` of an `M_BLOCK` of rows into the words of `arithmetic`, with a scale a row
    /// for integers.
    #[inline(always)]
    fn unpack(
        &self,
        arithmetic: Arithmetic,
        m_block: usize,
        columns: &Range<usize>,
        Unpacked { words, scales }: &mut Unpacked,
    ) {
        let (format, count) = (self.stored.format, columns.len());
        let mut values = [0.0; K_BLOCK];
        let rows = words.chunks_mut(arithmetic.words(K_BLOCK));
        for ((bytes, words), scale) in self.rows(m_block, columns).zip(rows).zip(scales) {
            let words = &mut words[..arithmetic.words(count)];
            match arithmetic {
                Arithmetic::F32 => format.decode(bytes, words),
                Arithmetic::Bf16 => {
                    debug_assert_eq!(format, StorageType::BF16);
                    words[words.len() - 1] = 0.0;
                    bytemuck::cast_slice_mut::<f32, u8>(words)[..bytes.len()]
                        .copy_from_slice(bytes);
                }
                Arithmetic::I8 => unreachable!("bytes are converted once, when they are loaded"),
                Arithmetic::I16 => {
                    format.decode(bytes, &mut values[..count]);
                    *scale = to_integers(&values[..count], bytemuck::cast_slice_mut(words));
                }
            }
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

impl Arithmetic {
    /// The number of words that hold `values`.
    #[inline(always)]
    pub(super) fn words(self, values: usize) -> usize {
        match self {
            Self::F32 => values,
            Self::Bf16 | Self::I16 => values.div_ceil(2),
            Self::I8 => values.div_ceil(4),
        }
    }
}

/// Puts the stored blocks of a `K_BLOCK` on one scale, which it returns, so that the kernel never
/// stops between blocks. The new step is a sixteenth of that of the widest 8-bit block among them.
#[inline(always)]
fn to_integers(values: &[f32], out: &mut [i16]) -> f32 {
    // Magnitudes order as their bits do, and NaN above them all, from where it reaches the scale.
    let largest = f32::from_bits(
        values
            .iter()
            .fold(0, |largest, value| largest.max(value.abs().to_bits())),
    );
    let inverse = if largest > 0.0 {
        WEIGHT_RANGE / largest
    } else {
        0.0
    };
    for (out, value) in out.iter_mut().zip(values) {
        *out = (value * inverse + ROUNDER).to_bits() as i16;
    }
    largest / WEIGHT_RANGE
}
