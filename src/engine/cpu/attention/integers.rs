//! Attention in 16-bit integers, which x86 multiplies twice as fast as floats.
//!
//! A value's step is a power of two, so it joins its key's score as one more term of the exponent.
//! A query's weights in one block of keys then share one scale, and the weighted values are one
//! exact integer sum. The blocks are added up in floats.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use super::SCORES;
use super::band::{BLOCK, Band, Piece};
use super::mask::{PanelMask, Source, find};
use super::rounded::{RoundedHead, round_to_pairs};
use super::softmax::{BlockSums, Softmax, Weights};
use crate::engine::architecture::AttentionSpec;
use crate::engine::cpu::Cpu;
use crate::engine::cpu::activations::Activations;
use crate::engine::cpu::buffer::grown_to;
use crate::engine::cpu::kernels::{Kernels, PairProduct, WIDE};
use crate::engine::cpu::lanes::Lanes;
use crate::engine::cpu::tasks::share;
use crate::engine::ops::KeysAndValues;

/// One head of one panel: its queries, and the room for what they get.
type PanelHead<'a> = (&'a [Lanes], &'a mut [Lanes]);

pub fn attend(
    kernels: Kernels,
    spec: &AttentionSpec,
    queries: &Activations,
    kv: &KeysAndValues<Cpu>,
    masks: &[PanelMask],
) -> Activations {
    let mut out = queries.with_width(queries.width);
    let rows = &rows_in_reach(masks);
    let bands = Band::cover(masks, kernels.panels_at_once());

    let mut heads = Vec::from_iter((0..spec.heads).map(|_| Vec::<PanelHead>::new()));
    let outs = out.lanes.chunks_mut(spec.head_size);
    for (index, panel) in queries.lanes.chunks(spec.head_size).zip(outs).enumerate() {
        heads[index % spec.heads].push(panel);
    }
    let mut tasks = Vec::new();
    for (kv_head, heads) in heads.chunks_mut(spec.heads / spec.kv_heads).enumerate() {
        let round = move |(&source, rows): (&Source, &Range<usize>)| {
            let kv = find(kv, source);
            let rounded = RoundedHead::new(kernels, kv, kv_head, spec.head_size, rows);
            (source, rounded)
        };
        // A head of keys is rounded by the first of its tasks, and freed by the last.
        let sources: Arc<LazyLock<BTreeMap<_, _>, _>> =
            Arc::new(LazyLock::new(move || rows.iter().map(round).collect()));
        for mut panels in heads.iter_mut().map(Vec::as_mut_slice) {
            // The first bands see the fewest keys. Taken last, they let the threads end together.
            for band in bands.iter().rev() {
                let (earlier, own) = panels.split_at_mut(panels.len() - band.panels);
                tasks.push((sources.clone(), band, own));
                panels = earlier;
            }
        }
    }
    share(tasks, |(sources, band, panels)| {
        let task = HeadTask {
            kernels,
            spec,
            sources: &sources,
            band,
        };
        SCORES.with_borrow_mut(|room| match band.panels {
            1 => task.run::<1>(panels, room),
            _ => task.run::<WIDE>(panels, room),
        });
    });
    out
}

/// The rows of each source that any panel reaches.
fn rows_in_reach(masks: &[PanelMask]) -> BTreeMap<Source, Range<usize>> {
    let mut rows = BTreeMap::new();
    for reach in masks.iter().flat_map(|mask| &mask.reaches) {
        let all = rows.entry(reach.source).or_insert(reach.rows.clone());
        *all = all.start.min(reach.rows.start)..all.end.max(reach.rows.end);
    }
    rows
}

/// One head of one band.
struct HeadTask<'a> {
    kernels: Kernels,
    spec: &'a AttentionSpec,
    sources: &'a BTreeMap<Source, RoundedHead>,
    band: &'a Band<'a>,
}

impl HeadTask<'_> {
    fn run<const P: usize>(&self, panels: &mut [PanelHead], room: &mut Vec<Lanes>) {
        let (kernels, head_size) = (self.kernels, self.spec.head_size);
        let keys_in = |block: &[Piece]| block.iter().map(|piece| piece.rows.len()).sum();
        let most_keys = self.band.blocks.iter().map(|block| keys_in(block)).max();
        let sizes = [
            head_size.div_ceil(2),
            head_size,
            head_size,
            BLOCK / 2 + 1,
            most_keys.unwrap_or(0),
        ];
        let room = grown_to(room, P * sizes.iter().sum::<usize>());
        let mut room = room.as_chunks_mut::<P>().0;
        let [queries, sums, totals, weights, scores] =
            sizes.map(|size| room.split_off_mut(..size).expect("the room holds them all"));

        let scale = Lanes::splat(self.spec.scale * std::f32::consts::LOG2_E);
        let scales: [Lanes; P] = std::array::from_fn(|panel| {
            kernels.vectorised(
                #[inline(always)]
                || scale * round_to_pairs(panels[panel].0, |at, word| queries[at][panel] = word),
            )
        });
        let mut softmax = Softmax::new(totals);
        for block in &self.band.blocks {
            let scores = &mut scores[..keys_in(block)];
            let mut block_sums = BlockSums::new();
            self.score(block, queries, &scales, scores, &mut block_sums);
            self.exponentiate(block, scores, &mut block_sums);
            self.sum_values(block, scores, &block_sums, weights, sums);
            kernels.vectorised(
                #[inline(always)]
                || softmax.add_block(&block_sums, sums),
            );
        }
        for (panel, (_, out)) in panels.iter_mut().enumerate() {
            kernels.vectorised(
                #[inline(always)]
                || softmax.write(panel, out),
            );
        }
    }

    /// Writes the base-2 logarithm of each key's weight times its value's step.
    fn score<const P: usize>(
        &self,
        block: &[Piece],
        queries: &[[Lanes; P]],
        query_scales: &[Lanes; P],
        mut scores: &mut [[Lanes; P]],
        sums: &mut BlockSums<P>,
    ) {
        for piece in block {
            let head = &self.sources[&piece.source];
            let scores = scores.split_off_mut(..piece.rows.len());
            let scores = scores.expect("there is a score per key");
            let (scalars, stride) = head.keys(&piece.rows);
            let product = PairProduct {
                scalars,
                stride,
                vectors: queries,
                live: self.band.live,
                accumulate: false,
            };
            self.kernels.multiply_pairs(&product, scores);
            self.kernels.vectorised(
                #[inline(always)]
                || sums.scale_scores(scores, head.scales(&piece.rows), query_scales, piece),
            );
        }
    }

    /// Replaces the scores by the running sum of their powers.
    fn exponentiate<const P: usize>(
        &self,
        block: &[Piece],
        mut scores: &mut [[Lanes; P]],
        sums: &mut BlockSums<P>,
    ) {
        for piece in block {
            let scales = self.sources[&piece.source].scales(&piece.rows);
            let scores = scores.split_off_mut(..scales.len());
            let scores = scores.expect("there is a score per key");
            self.kernels.vectorised(
                #[inline(always)]
                || sums.add_powers(scores, scales),
            );
        }
    }

    fn sum_values<const P: usize>(
        &self,
        block: &[Piece],
        mut totals: &[[Lanes; P]],
        sums: &BlockSums<P>,
        room: &mut [[Lanes; P]],
        out: &mut [[Lanes; P]],
    ) {
        let head_size = self.spec.head_size;
        let mut weights = self.kernels.vectorised(
            #[inline(always)]
            || Weights::new(sums),
        );
        for (index, piece) in block.iter().enumerate() {
            let (values, starts_late) = self.sources[&piece.source].values(&piece.rows);
            let totals = totals.split_off(..piece.rows.len());
            let totals = totals.expect("there is a total per key");
            let pairs = &mut room[..values.len() / head_size];
            self.kernels.vectorised(
                #[inline(always)]
                || weights.write(totals, usize::from(starts_late), pairs),
            );
            let product = PairProduct {
                scalars: values,
                stride: head_size,
                vectors: pairs,
                live: self.band.live,
                accumulate: index > 0,
            };
            self.kernels.multiply_pairs(&product, out);
        }
    }
}
