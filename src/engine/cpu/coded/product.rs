//! One task's share of a product of codes.

use std::cell::RefCell;
use std::ops::Range;

use bytemuck::Zeroable;

use super::{CodedMatrix, unpack};
use crate::engine::architecture::Activation;
use crate::engine::cpu::activations::Panels;
use crate::engine::cpu::buffer::grown_to;
use crate::engine::cpu::kernels::{
    AHEAD, CodeBlock, CodedProduct, Kernels, NIBBLE_BYTES, OutputBlock, RowSums, prefetch,
};
use crate::engine::cpu::lanes::{LANES, Lanes, end_turn};
use crate::engine::cpu::matrix::{K_BLOCK, M_BLOCK, k_blocks};
use crate::engine::weights::StorageType;

/// Up to this many tokens wait for the weights to come from memory.
const FEW_TOKENS: usize = 8;

thread_local! {
    static UNPACKED: RefCell<Vec<CodeBlock>> = RefCell::new(vec![CodeBlock::zeroed(); M_BLOCK / LANES]);
    static SUMS: RefCell<Vec<RowSums>> = const { RefCell::new(Vec::new()) };
}

/// A matrix, and the rounded rows that it multiplies.
pub struct Factors<'a> {
    pub kernels: Kernels,
    pub matrix: &'a CodedMatrix,
    pub groups: Panels<'a>,
    /// What multiplies each token's sums.
    pub units: Panels<'a>,
}

/// What to do with the finished sums of the block's panel at an index.
type Finish<'a> = &'a mut dyn FnMut(usize, &mut [RowSums], &mut OutputBlock);

impl Factors<'_> {
    /// Writes one block of the product.
    pub fn write(&self, out: &mut OutputBlock) {
        let size = out.panels.len() * sixteens(out);
        SUMS.with_borrow_mut(|sums| {
            let mut finish = |index: usize, sums: &mut [RowSums], out: &mut OutputBlock| {
                let units = self.units.panel(out.panels.start + index)[0];
                self.write_panel(sums, units, out, index);
            };
            self.sum(grown_to(sums, size), out, Some(&mut finish));
        });
    }

    /// Writes one block of `activation(self) * up`.
    pub fn write_gated(&self, activation: Activation, up: &Self, out: &mut OutputBlock) {
        let size = out.panels.len() * sixteens(out);
        SUMS.with_borrow_mut(|sums| {
            let (gates, ups) = grown_to(sums, 2 * size).split_at_mut(size);
            self.sum(gates, out, None);
            let mut finish = |index: usize, ups: &mut [RowSums], out: &mut OutputBlock| {
                let panel = out.panels.start + index;
                let units = &self.units.panel(panel)[0].0[..self.groups.live(panel)];
                let gates = &gates[index * ups.len()..];
                self.kernels.vectorised(
                    #[inline(always)]
                    || {
                        for (ups, gates) in ups.iter_mut().zip(gates) {
                            for ((up, &gate), &unit) in ups.iter_mut().zip(gates).zip(units) {
                                *up =
                                    *up * (gate * Lanes::splat(unit)).activate_roughly(activation);
                                end_turn();
                            }
                        }
                    },
                );
                self.write_panel(ups, up.units.panel(panel)[0], out, index);
            };
            up.sum(ups, out, Some(&mut finish));
        });
    }

    /// Turns a panel's sums around, so that tokens have the lanes again.
    fn write_panel(&self, sums: &mut [RowSums], units: Lanes, out: &mut OutputBlock, index: usize) {
        let live = self.groups.live(out.panels.start + index);
        self.kernels.vectorised(
            #[inline(always)]
            || {
                for (sums, out) in sums.iter_mut().zip(out.panel(index).chunks_mut(LANES)) {
                    sums[live..].fill(Lanes::default());
                    let turned = self.kernels.transpose(sums);
                    // With a known length, the square stays in registers.
                    match out.first_chunk_mut::<LANES>() {
                        Some(out) => scale(&turned, units, out),
                        None => scale(&turned, units, out),
                    }
                }
            },
        );
    }

    /// Computes the sums of each of the block's panels, one sixteen of rows after another.
    fn sum(&self, sums: &mut [RowSums], block: &mut OutputBlock, finish: Option<Finish>) {
        let CodedMatrix {
            format, columns, ..
        } = *self.matrix;
        let bytes = &self.matrix.bytes[block.features.start * format.bytes(columns)..];
        let first = block.panels.start;
        UNPACKED.with_borrow_mut(|unpacked| {
            if block.panels.len() > 1 || self.groups.live(first) > FEW_TOKENS {
                return self.reuse(bytes, &mut unpacked[..sixteens(block)], sums, block, finish);
            }
            self.stream(bytes, first, &mut unpacked[..1], sums);
            if let Some(finish) = finish {
                finish(0, sums, block);
            }
        });
    }

    /// For a few tokens, whose speed is that of memory. Short steps keep it busy all the time.
    fn stream(
        &self,
        mut bytes: &[u8],
        panel: usize,
        unpacked: &mut [CodeBlock],
        sums: &mut [RowSums],
    ) {
        let CodedMatrix { format, scheme, .. } = *self.matrix;
        for columns in k_blocks(self.matrix.columns) {
            let size = LANES * format.bytes(columns.len());
            for sums in sums.chunks_mut(1) {
                let ahead = bytes.get(AHEAD..AHEAD + size).unwrap_or_default();
                let stored = bytes.split_off(..size).expect("the rows are whole");
                let nibbles = if format == StorageType::Q4_K {
                    prefetch(&ahead[..ahead.len().saturating_sub(NIBBLE_BYTES)]);
                    Some(self.kernels.vectorised(
                        #[inline(always)]
                        || unpack::leave_nibbles(scheme, stored, &mut unpacked[0]),
                    ))
                } else {
                    let (early, late) = ahead.split_at(ahead.len() / 2);
                    prefetch(early);
                    self.unpack(stored, &mut unpacked[0]);
                    prefetch(late);
                    self.kernels.prepare_codes(scheme, columns.len(), unpacked);
                    None
                };
                let product = CodedProduct {
                    nibbles,
                    ..self.product(unpacked, panel, self.words(&columns))
                };
                self.kernels.multiply_codes(&product, sums);
            }
        }
    }

    /// For more tokens. Each `K_BLOCK` of all the rows is unpacked once, for every panel.
    fn reuse(
        &self,
        mut bytes: &[u8],
        unpacked: &mut [CodeBlock],
        sums: &mut [RowSums],
        block: &mut OutputBlock,
        mut finish: Option<Finish>,
    ) {
        let CodedMatrix { format, scheme, .. } = *self.matrix;
        let panels = block.panels.clone();
        for columns in k_blocks(self.matrix.columns) {
            let size = LANES * format.bytes(columns.len());
            for unpacked in unpacked.iter_mut() {
                let stored = bytes.split_off(..size).expect("the rows are whole");
                self.unpack(stored, unpacked);
            }
            self.kernels.prepare_codes(scheme, columns.len(), unpacked);

            // Each panel hides the fetching of a part of the next weights.
            let next = &bytes[..bytes
                .len()
                .min(unpacked.len() * LANES * format.bytes(K_BLOCK))];
            let mut next_weights = next.chunks(next.len().div_ceil(panels.len()).max(1));
            let words = self.words(&columns);
            let mut finish = finish
                .as_mut()
                .filter(|_| columns.end == self.matrix.columns);
            for (index, sums) in sums.chunks_mut(unpacked.len()).enumerate() {
                let panel = panels.start + index;
                let next_groups = match panel + 1 < panels.end {
                    true => &self.groups.panel(panel + 1)[words.start..],
                    false => &self.groups.panel(panels.start)[words.end..],
                };
                let mut later = next_weights.next().unwrap_or_default();
                if finish.is_some() {
                    prefetch(later);
                    later = bytemuck::cast_slice(block.panel(index));
                }
                let product = CodedProduct {
                    next_groups,
                    later,
                    ..self.product(unpacked, panel, words.clone())
                };
                self.kernels.multiply_codes(&product, sums);
                if let Some(finish) = &mut finish {
                    finish(index, sums, block);
                }
            }
        }
    }

    fn unpack(&self, stored: &[u8], out: &mut CodeBlock) {
        self.kernels.vectorised(
            #[inline(always)]
            || unpack::unpack(self.matrix.format, self.matrix.scheme, stored, out),
        );
    }

    /// Where the groups for `columns` lie in a panel.
    fn words(&self, columns: &Range<usize>) -> Range<usize> {
        let scheme = self.matrix.scheme;
        scheme.words(columns.start)..scheme.words(columns.end)
    }

    fn product<'a>(
        &'a self,
        weights: &'a [CodeBlock],
        panel: usize,
        words: Range<usize>,
    ) -> CodedProduct<'a> {
        CodedProduct {
            scheme: self.matrix.scheme,
            accumulate: words.start > 0,
            weights,
            groups: &self.groups.panel(panel)[words],
            next_groups: &[],
            later: &[],
            live: self.groups.live(panel),
            nibbles: None,
        }
    }
}

/// The sixteens of rows that hold a block's features.
fn sixteens(block: &OutputBlock) -> usize {
    block.features.len().div_ceil(LANES)
}

#[inline(always)]
fn scale(values: &[Lanes], factor: Lanes, out: &mut [Lanes]) {
    for (out, &value) in out.iter_mut().zip(values) {
        *out = value * factor;
        end_turn();
    }
}
