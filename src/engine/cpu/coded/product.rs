//! One task's share of a product of codes.

use std::cell::RefCell;
use std::ops::Range;

use bytemuck::Zeroable;

use super::{CodedMatrix, unpack};
use crate::engine::architecture::Activation;
use crate::engine::cpu::activations::Panels;
use crate::engine::cpu::buffer::grown_to;
use crate::engine::cpu::kernels::{
    AHEAD, CodeBlock, CodedProduct, FETCHED_EARLY, Kernels, NIBBLES_START, NibbleBlock,
    OutputBlock, RowSums, Sums, prefetch, prefetch_at,
};
use crate::engine::cpu::lanes::{LANES, Lanes, end_turn};
use crate::engine::cpu::matrix::{K_BLOCK, M_BLOCK, k_blocks};
use crate::engine::cpu::row_sums::{SUMS, sixteens, write_panel};
use crate::engine::weights::{IQ4_LEVELS, StorageType};

/// Up to this many tokens take their weights as they come from memory.
const FEW_TOKENS: usize = 8;

thread_local! {
    static UNPACKED: RefCell<Vec<CodeBlock>> = RefCell::new(vec![CodeBlock::zeroed(); M_BLOCK / LANES]);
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
        SUMS.with_borrow_mut(|sums| {
            let sums = grown_to(sums, out.panels.len() * sixteens(out));
            let mut finish = |index: usize, sums: &mut [RowSums], out: &mut OutputBlock| {
                let units = self.units.panel(out.panels.start + index)[0];
                self.write_panel(sums, units, out, index);
            };
            if self.has_few_tokens(out) {
                self.stream(out, sums);
                return finish(0, sums, out);
            }
            for columns in k_blocks(self.matrix.columns) {
                self.step(
                    &columns,
                    sums,
                    out,
                    self.is_last(&columns).then_some(&mut finish),
                );
            }
        });
    }

    /// Writes one block of `activation(self) * up`.
    pub fn write_gated(&self, activation: Activation, up: &Self, out: &mut OutputBlock) {
        let size = out.panels.len() * sixteens(out);
        SUMS.with_borrow_mut(|sums| {
            let (gates, ups) = grown_to(sums, 2 * size).split_at_mut(size);
            let finish =
                |index: usize, gates: &[RowSums], ups: &mut [RowSums], out: &mut OutputBlock| {
                    let panel = out.panels.start + index;
                    self.gate(activation, panel, &gates[index * ups.len()..], ups);
                    self.write_panel(ups, up.units.panel(panel)[0], out, index);
                };
            if self.has_few_tokens(out) {
                self.stream(out, gates);
                up.stream(out, ups);
                return finish(0, gates, ups, out);
            }
            // They take turns, so that the second finds the rows in the cache.
            for columns in k_blocks(self.matrix.columns) {
                self.step(&columns, gates, out, None);
                let mut finish = |index, ups: &mut [RowSums], out: &mut OutputBlock| {
                    finish(index, gates, ups, out)
                };
                up.step(
                    &columns,
                    ups,
                    out,
                    self.is_last(&columns).then_some(&mut finish),
                );
            }
        });
    }

    /// Multiplies a panel's `ups` by the activations of its `gates`, which are this matrix's sums.
    fn gate(&self, activation: Activation, panel: usize, gates: &[RowSums], ups: &mut [RowSums]) {
        let units = &self.units.panel(panel)[0].0[..self.groups.live(panel)];
        self.kernels.vectorised(
            #[inline(always)]
            || {
                for (ups, gates) in ups.iter_mut().zip(gates) {
                    for ((up, &gate), &unit) in ups.iter_mut().zip(gates).zip(units) {
                        *up = *up * (gate * Lanes::splat(unit)).activate_roughly(activation);
                        end_turn();
                    }
                }
            },
        );
    }

    fn write_panel(&self, sums: &mut [RowSums], units: Lanes, out: &mut OutputBlock, index: usize) {
        let live = self.groups.live(out.panels.start + index);
        write_panel(self.kernels, sums, live, units, out.panel(index));
    }

    fn has_few_tokens(&self, block: &OutputBlock) -> bool {
        block.panels.len() == 1 && self.groups.live(block.panels.start) <= FEW_TOKENS
    }

    fn is_last(&self, columns: &Range<usize>) -> bool {
        columns.end == self.matrix.columns
    }

    /// The stored weights from those of a block's rows in the `K_BLOCK` at `column` on.
    fn stored_from(&self, block: &OutputBlock, column: usize) -> &[u8] {
        let CodedMatrix {
            format, columns, ..
        } = *self.matrix;
        let rows_before = block.features.start * format.bytes(columns);
        &self.matrix.bytes[rows_before + sixteens(block) * LANES * format.bytes(column)..]
    }

    /// The sums of a few tokens. Short steps keep the memory busy all the time.
    fn stream(&self, block: &OutputBlock, sums: &mut [RowSums]) {
        let CodedMatrix { format, scheme, .. } = *self.matrix;
        if format == StorageType::Q4_K {
            return self.stream_nibbles(block, sums);
        }
        let mut bytes = self.stored_from(block, 0);
        UNPACKED.with_borrow_mut(|unpacked| {
            let unpacked = &mut unpacked[..1];
            for columns in k_blocks(self.matrix.columns) {
                let size = LANES * format.bytes(columns.len());
                for sums in sums.chunks_mut(1) {
                    let ahead = bytes.get(AHEAD..AHEAD + size).unwrap_or_default();
                    let stored = bytes.split_off(..size).expect("the rows are whole");
                    // Each stage hides as much of the fetching as it takes of the time.
                    let (first, rest) = ahead.split_at(ahead.len() / 2);
                    let (second, third) = rest.split_at(ahead.len() / 5);
                    self.unpack(stored, first, &mut unpacked[0]);
                    prefetch(second);
                    self.kernels.prepare_codes(scheme, columns.len(), unpacked);
                    let product = CodedProduct {
                        later: third,
                        ..self.product(unpacked, block.panels.start, self.words(&columns))
                    };
                    self.kernels.multiply_codes(&product, sums);
                }
            }
        });
    }

    /// The same for Q4_K, whose codes the kernel reads as they are stored.
    fn stream_nibbles(&self, block: &OutputBlock, sums: &mut [RowSums]) {
        let blocks: &[NibbleBlock] = self.stored_from(block, 0).as_chunks().0;
        // AVX2's tile takes one block, and fetches all of a later one but its scales.
        let (at_once, fetched_early) = match self.matrix.scheme.sums {
            Sums::Pairs => (1, NIBBLES_START),
            _ => (sums.len(), FETCHED_EARLY),
        };
        let mut steps = blocks.chunks(at_once);
        UNPACKED.with_borrow_mut(|unpacked| {
            let unpacked = &mut unpacked[..at_once];
            for columns in k_blocks(self.matrix.columns) {
                for (sums, stored) in sums.chunks_mut(at_once).zip(&mut steps) {
                    self.kernels.vectorised(
                        #[inline(always)]
                        || {
                            for (stored, unpacked) in stored.iter().zip(&mut *unpacked) {
                                for line in (0..fetched_early).step_by(size_of::<Lanes>()) {
                                    prefetch_at(stored, AHEAD + line);
                                }
                                unpack::leave_nibbles(self.matrix.scheme, stored, unpacked);
                            }
                        },
                    );
                    let product = CodedProduct {
                        nibbles: Some(stored),
                        ..self.product(unpacked, block.panels.start, self.words(&columns))
                    };
                    self.kernels.multiply_codes(&product, sums);
                }
            }
        });
    }

    /// Adds one `K_BLOCK` of `columns` to the sums of more tokens. The weights are unpacked once, for
    /// every panel.
    fn step(
        &self,
        columns: &Range<usize>,
        sums: &mut [RowSums],
        block: &mut OutputBlock,
        mut finish: Option<Finish>,
    ) {
        let CodedMatrix { format, scheme, .. } = *self.matrix;
        let (panels, words) = (block.panels.clone(), self.words(columns));
        UNPACKED.with_borrow_mut(|unpacked| {
            let unpacked = &mut unpacked[..sixteens(block)];
            let stored = self.stored_from(block, columns.start);
            for (stored, unpacked) in stored
                .chunks(LANES * format.bytes(columns.len()))
                .zip(&mut *unpacked)
            {
                self.unpack(stored, &[], unpacked);
            }
            self.kernels.prepare_codes(scheme, columns.len(), unpacked);

            // Each panel hides the fetching of a part of the next weights.
            let next = self.stored_from(block, columns.end);
            let next = &next[..next
                .len()
                .min(unpacked.len() * LANES * format.bytes(K_BLOCK))];
            let mut next_weights = next.chunks(next.len().div_ceil(panels.len()).max(1));
            let (kernels, groups) = (self.kernels, self.groups);
            let mut product = self.product(unpacked, panels.start, words.clone());
            for (index, sums) in sums.chunks_mut(unpacked.len()).enumerate() {
                let panel = panels.start + index;
                product.live = groups.live(panel);
                product.groups = &groups.panel(panel)[words.clone()];
                product.next_groups = match panel + 1 < panels.end {
                    true => &groups.panel(panel + 1)[words.start..],
                    false => &groups.panel(panels.start)[words.end..],
                };
                let mut later = next_weights.next().unwrap_or_default();
                // A long pass waits more for the room of its output than for its weights.
                let output: &[u8] = bytemuck::cast_slice(block.panel(index));
                if finish.is_some() && later.len() < output.len() {
                    prefetch(later);
                    later = output;
                }
                kernels.multiply_codes(&CodedProduct { later, ..product }, sums);
                if let Some(finish) = &mut finish {
                    finish(index, sums, block);
                }
            }
        });
    }

    fn unpack(&self, stored: &[u8], later: &[u8], out: &mut CodeBlock) {
        let CodedMatrix { format, scheme, .. } = *self.matrix;
        self.kernels.vectorised(
            #[inline(always)]
            || unpack::unpack(format, scheme, stored, later, out),
        );
        if matches!(format, StorageType::IQ4_NL | StorageType::IQ4_XS) {
            let levels = IQ4_LEVELS.map(|level| level.cast_unsigned() ^ scheme.bias() as u8);
            self.kernels.look_up(levels, &mut out.codes);
        }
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
