//! Float weights, of which sixteen rows take the lanes of a vector. No lane is left empty
//! for want of a token, so a short pass costs only what its tokens do.

use std::cell::RefCell;
use std::ops::Range;

use rayon::prelude::*;

use super::activations::Panels;
use super::buffer::grown_to;
use super::kernels::{Arithmetic, Kernels, OutputBlock, Product, RowSums};
use super::lanes::{LANES, Lanes};
use super::matrix::{K_BLOCK, M_BLOCK, k_blocks};
use super::row_sums::{SUMS, sixteens, write_panel};
use crate::engine::weights::{StorageType, StoredMatrix};

/// A task of no more panels than this is short.
const FEW_PANELS: usize = 4;

thread_local! {
    static WIDENED: RefCell<Vec<Lanes>> = const { RefCell::new(Vec::new()) };
}

/// The stored values in the order in which a product reads them: by `M_BLOCK` of rows, by `K_BLOCK`
/// of columns, by sixteen rows, and by step. A step is one value of each row, or a pair in
/// [`Arithmetic::Bf16`]. Zeros fill out the last sixteen and the last pair.
pub struct FloatMatrix {
    format: StorageType,
    pub arithmetic: Arithmetic,
    columns: usize,
    /// The size of one row's part of a step.
    step_bytes: usize,
    bytes: Vec<u8>,
    /// Where the values start, which is at the start of a cache line.
    start: usize,
}

impl FloatMatrix {
    /// Reuses the stored bytes' memory. A copy of every matrix would leave holes in the heap.
    pub fn new(stored: StoredMatrix, arithmetic: Arithmetic) -> Self {
        let StoredMatrix {
            format,
            rows,
            columns,
            mut bytes,
        } = stored;
        let step_bytes = format.bytes(K_BLOCK) / arithmetic.words(K_BLOCK);
        let row_bytes = arithmetic.words(columns) * step_bytes;
        if row_bytes > format.bytes(columns) {
            let rows = bytes.chunks(format.bytes(columns));
            bytes = rows.flat_map(|row| [row, &[0; 2]].concat()).collect();
        }
        let size = rows.next_multiple_of(LANES) * row_bytes;
        bytes.reserve_exact(size + align_of::<Lanes>() - bytes.len());
        let start = bytes.as_ptr().align_offset(align_of::<Lanes>());
        bytes.resize(start + size, 0);
        bytes.copy_within(..size, start);

        let reorder = |rows: &mut Vec<u8>, m_block: &mut [u8]| {
            m_block.clone_into(rows);
            let mut outs = m_block;
            for columns in k_blocks(columns) {
                let span = format.bytes(columns.start)..arithmetic.words(columns.end) * step_bytes;
                for sixteen in rows.chunks(LANES * row_bytes) {
                    let out = outs.split_off_mut(..LANES * span.len());
                    let out = out.expect("there is room for every row");
                    for (lane, row) in sixteen.chunks(row_bytes).enumerate() {
                        match step_bytes {
                            2 => write_lane::<2>(&row[span.clone()], lane, out),
                            _ => write_lane::<4>(&row[span.clone()], lane, out),
                        }
                    }
                }
            }
        };
        let m_blocks = bytes[start..].par_chunks_mut(M_BLOCK * row_bytes);
        m_blocks.for_each_init(Vec::new, reorder);
        Self {
            format,
            arithmetic,
            columns,
            step_bytes,
            bytes,
            start,
        }
    }

    /// Writes one block of `self * input`.
    pub fn multiply(&self, kernels: Kernels, input: Panels, out: &mut OutputBlock) {
        let (arithmetic, sixteens) = (self.arithmetic, sixteens(out));
        let row_bytes = arithmetic.words(self.columns) * self.step_bytes;
        let mut unread = &self.bytes[self.start + out.features.start * row_bytes..];
        SUMS.with_borrow_mut(|sums| {
            let sums = grown_to(sums, out.panels.len() * sixteens);
            for columns in k_blocks(self.columns) {
                let steps = arithmetic.words(columns.start)..arithmetic.words(columns.end);
                let stored = unread.split_off(..steps.len() * sixteens * LANES * self.step_bytes);
                let stored = stored.expect("the rows are whole");
                let next = &unread[..unread.len().min(M_BLOCK * self.format.bytes(K_BLOCK))];
                self.with_words(kernels, stored, |weights| {
                    let block = Block {
                        kernels,
                        arithmetic,
                        weights,
                        next,
                        input,
                        steps,
                    };
                    block.add_to(sums, columns.end == self.columns, out);
                });
            }
        });
    }

    /// Hands `take` the `stored` steps as the words of the arithmetic.
    fn with_words(&self, kernels: Kernels, stored: &[u8], take: impl FnOnce(&[Lanes])) {
        if self.step_bytes == size_of::<f32>() {
            return take(bytemuck::cast_slice(stored));
        }
        WIDENED.with_borrow_mut(|room| {
            let words = grown_to(room, stored.len() / (LANES * self.step_bytes));
            kernels.vectorised_for_rows(
                #[inline(always)]
                || self.format.decode(stored, bytemuck::cast_slice_mut(words)),
            );
            take(words);
        });
    }
}

/// Writes each `SIZE` bytes of `row` to one `lane` of a step.
fn write_lane<const SIZE: usize>(row: &[u8], lane: usize, steps: &mut [u8]) {
    let steps = steps.as_chunks_mut::<SIZE>().0.as_chunks_mut::<LANES>().0;
    for (step, &part) in steps.iter_mut().zip(row.as_chunks().0) {
        step[lane] = part;
    }
}

/// One `K_BLOCK` of columns in an `M_BLOCK` of rows.
struct Block<'a> {
    kernels: Kernels,
    arithmetic: Arithmetic,
    /// The steps of each sixteen rows in turn.
    weights: &'a [Lanes],
    /// The stored weights that come after these.
    next: &'a [u8],
    input: Panels<'a>,
    steps: Range<usize>,
}

impl Block<'_> {
    /// Adds to the sums of each of the task's panels. The last block writes them `out`.
    fn add_to(&self, sums: &mut [RowSums], is_last: bool, out: &mut OutputBlock) {
        let panels = out.panels.clone();
        let part = self.next.len() / panels.len();
        for (index, sums) in sums.chunks_mut(sixteens(out)).enumerate() {
            let panel = panels.start + index;
            // Each sixteen rows hide the fetching of one run of memory. A short task waits for its
            // weights. A long one waits as much for its next panel, and for the room of its output.
            let weights = &self.next[index * part..][..part];
            let later = if panels.len() <= FEW_PANELS {
                std::array::from_fn(|third| &weights[third * (part / 3)..][..part / 3])
            } else {
                let next_panel = self.panel((panel + 1).min(panels.end - 1));
                let room = if is_last { &*out.panel(index) } else { &[] };
                [
                    weights,
                    bytemuck::cast_slice(next_panel),
                    bytemuck::cast_slice(room),
                ]
            };
            self.add_panel(panel, later, sums);
            if is_last {
                let live = self.input.live(panel);
                write_panel(
                    self.kernels,
                    sums,
                    live,
                    Lanes::splat(1.0),
                    out.panel(index),
                );
            }
        }
    }

    fn add_panel(&self, panel: usize, later: [&[u8]; 3], sums: &mut [RowSums]) {
        let (kernels, length) = (self.kernels, self.steps.len());
        let product = |sixteen: usize| Product {
            arithmetic: self.arithmetic,
            scalars: bytemuck::cast_slice(self.panel(panel)),
            row_stride: 1,
            step_stride: LANES,
            vectors: &self.weights[sixteen * length..][..length],
            scales: None,
            later: later[sixteen],
            live: LANES,
            accumulate: self.steps.start > 0,
        };
        // A tile of four takes no longer than two smaller ones.
        let tokens = match self.input.live(panel) {
            live if live % 4 == 3 => live + 1,
            live => live,
        };
        match sums {
            [first, second, third] => kernels.multiply_all([
                (&product(0), &mut first[..tokens]),
                (&product(1), &mut second[..tokens]),
                (&product(2), &mut third[..tokens]),
            ]),
            [first, second] => kernels.multiply_all([
                (&product(0), &mut first[..tokens]),
                (&product(1), &mut second[..tokens]),
            ]),
            [only] => kernels.multiply(&product(0), &mut only[..tokens]),
            _ => unreachable!("a block has at most three sixteens of rows"),
        }
    }

    fn panel(&self, panel: usize) -> &[Lanes] {
        &self.input.panel(panel)[self.steps.clone()]
    }
}
