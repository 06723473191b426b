//! Attention in 16-bit integers, which x86 multiplies twice as fast as floats.
//!
//! A value's step is a power of two, so it joins its key's score as one more term of the exponent.
//! All of a query's weights then share one scale, and the weighted values are one exact integer sum.

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;

use super::mask::{PanelMask, Source, find};
use super::rounded::{RoundedHead, round_queries};
use super::softmax::{Sums, Weights, scale_scores, weight_scale};
use super::{SCORES, value_rows_at_once};
use crate::engine::architecture::AttentionSpec;
use crate::engine::cpu::Cpu;
use crate::engine::cpu::activations::Activations;
use crate::engine::cpu::buffer::grown_to;
use crate::engine::cpu::kernels::{Arithmetic, Kernels, Product};
use crate::engine::cpu::lanes::Lanes;
use crate::engine::cpu::words::Words;
use crate::engine::ops::KeysAndValues;

/// Scores are made this many at a time, so that they are scaled while in the first-level cache.
const KEY_BLOCK: usize = 96;

pub fn attend(
    kernels: Kernels,
    spec: &AttentionSpec,
    queries: &Activations,
    kv: &KeysAndValues<Cpu>,
    masks: &[PanelMask],
) -> Activations {
    let mut out = queries.with_width(queries.width);
    let rows = rows_in_reach(masks);
    let group = spec.heads / spec.kv_heads;

    // The tasks of one head of keys run together, so that only that head need be rounded at a time.
    let mut tasks_by_kv_head = Vec::from_iter((0..spec.kv_heads).map(|_| Vec::new()));
    let outs = out.lanes.chunks_mut(spec.head_size);
    for (task, (out, query)) in outs.zip(queries.lanes.chunks(spec.head_size)).enumerate() {
        let (panel, head) = (task / spec.heads, task % spec.heads);
        tasks_by_kv_head[head / group].push((&masks[panel], query, out));
    }
    let by_kv_head = tasks_by_kv_head.into_par_iter().enumerate();
    by_kv_head.for_each(|(kv_head, tasks)| {
        let round = |(&source, rows): (&Source, &Range<usize>)| {
            let rounded = kernels.vectorised(
                #[inline(always)]
                || RoundedHead::new(find(kv, source), kv_head, spec.head_size, rows),
            );
            (source, rounded)
        };
        let sources = &rows.iter().map(round).collect();
        let tasks = tasks
            .into_par_iter()
            .with_min_len(group)
            .with_max_len(4 * group);
        tasks.for_each(|(mask, query, out)| {
            let task = HeadTask {
                kernels,
                spec,
                sources,
                mask,
            };
            SCORES.with_borrow_mut(|room| task.run(query, room, out));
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

/// One head of one panel.
struct HeadTask<'a> {
    kernels: Kernels,
    spec: &'a AttentionSpec,
    sources: &'a BTreeMap<Source, RoundedHead>,
    mask: &'a PanelMask,
}

impl HeadTask<'_> {
    fn run(&self, query: &[Lanes], room: &mut Vec<Lanes>, out: &mut [Lanes]) {
        let pairs_at_once = value_rows_at_once(self.spec.head_size);
        let keys = self.mask.keys();
        let room = grown_to(room, keys + pairs_at_once);
        let (scores, weights) = room.split_at_mut(keys);

        // The output's room is free until the values are summed.
        let query_words = &mut out[..query.len().div_ceil(2)];
        let step = self.kernels.vectorised(
            #[inline(always)]
            || round_queries(query, query_words),
        );
        let scale = step * Lanes::splat(self.spec.scale * std::f32::consts::LOG2_E);
        let top = self.score(query_words, scale, scores);
        let denominator = self.exponentiate(top, scores);

        let scale = weight_scale(scores[keys - 1]);
        self.sum_values(scores, scale, weights, out);
        let step = Lanes::splat(1.0) / (scale * denominator);
        self.kernels.vectorised(
            #[inline(always)]
            || {
                for sum in out {
                    *sum = Words::of_bits(*sum).to_f32() * step;
                }
            },
        );
    }

    /// Writes the base-2 logarithm of each key's weight times its value's step, and returns the
    /// largest.
    fn score(&self, query: &[Lanes], scale: Lanes, mut scores: &mut [Lanes]) -> Lanes {
        let mut top = Lanes::splat(f32::NEG_INFINITY);
        for reach in &self.mask.reaches {
            let head = &self.sources[&reach.source];
            for start in reach.rows.clone().step_by(KEY_BLOCK) {
                let rows = start..reach.rows.end.min(start + KEY_BLOCK);
                let scores = scores
                    .split_off_mut(..rows.len())
                    .expect("there is a score per key");
                let product = Product {
                    row_stride: query.len(),
                    ..self.mask.product(Arithmetic::I16, head.keys(&rows), query)
                };
                self.kernels.multiply(&product, scores);
                self.kernels.vectorised(
                    #[inline(always)]
                    || scale_scores(scores, head.scales(&rows), scale, (reach, &rows), &mut top),
                );
            }
        }
        top
    }

    /// Replaces the scores by the running sum of their powers, and returns the denominator of the
    /// softmax.
    fn exponentiate(&self, top: Lanes, mut scores: &mut [Lanes]) -> Lanes {
        let mut sums = Sums::default();
        for reach in &self.mask.reaches {
            let scales = self.sources[&reach.source].scales(&reach.rows);
            let scores = scores
                .split_off_mut(..scales.len())
                .expect("there is a score per key");
            self.kernels.vectorised(
                #[inline(always)]
                || sums.add_powers(scores, scales, &top),
            );
        }
        sums.denominator
    }

    fn sum_values(
        &self,
        mut totals: &[Lanes],
        scale: Lanes,
        room: &mut [Lanes],
        out: &mut [Lanes],
    ) {
        let head_size = self.spec.head_size;
        let mut weights = Weights::new(scale);
        out.fill(Lanes::default());
        for reach in &self.mask.reaches {
            let (values, starts_late) = self.sources[&reach.source].values(&reach.rows);
            let mut totals = totals
                .split_off(..reach.rows.len())
                .expect("there is a total per key");
            let mut skipped = usize::from(starts_late);
            for values in values.chunks(room.len() * head_size) {
                let pairs = &mut room[..values.len() / head_size];
                let (now, later) = totals.split_at(totals.len().min(2 * pairs.len() - skipped));
                self.kernels.vectorised(
                    #[inline(always)]
                    || weights.write(now, skipped, pairs),
                );
                (totals, skipped) = (later, 0);
                let product = Product {
                    step_stride: head_size,
                    accumulate: true,
                    ..self.mask.product(Arithmetic::I16, values, pairs)
                };
                self.kernels.multiply(&product, out);
            }
        }
    }
}
