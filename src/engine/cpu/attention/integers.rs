//! Attention in 16-bit integers, which x86 multiplies twice as fast as floats.
//!
//! A value's step is a power of two, so it joins its key's score as one more term of the exponent.
//! All of a query's weights then share one scale, and the weighted values are one exact integer sum.

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;

use super::mask::{PanelMask, Reach, Source, find};
use super::rounded::{RoundedHead, RowScales, VALUE_BITS, round_queries};
use super::{SCORES, VALUE_BLOCK_BYTES};
use crate::engine::architecture::AttentionSpec;
use crate::engine::cpu::Cpu;
use crate::engine::cpu::activations::Activations;
use crate::engine::cpu::buffer::grown_to;
use crate::engine::cpu::kernels::{Arithmetic, Kernels, Product};
use crate::engine::cpu::lanes::{Lanes, ROUNDER};
use crate::engine::cpu::words::Words;
use crate::engine::ops::KeysAndValues;

/// The integer of a weight of 1, which is the largest. It leaves an i16 room for rounding.
const LARGEST_WEIGHT: f32 = 32_000.0;
/// Weights that add up to this, times any values, fit in an i32.
const LARGEST_TOTAL: f32 = ((1 << (31 - VALUE_BITS)) - 16) as f32;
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
        let tasks = tasks.into_par_iter().with_min_len(group).with_max_len(4 * group);
        tasks.for_each(|(mask, query, out)| {
            let task = HeadTask {
                kernels,
                spec,
                sources,
                mask,
            };
            SCORES.with_borrow_mut(|room| {
                kernels.vectorised(
                    #[inline(always)]
                    || task.run(query, room, out),
                );
            });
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
    #[inline(always)]
    fn run(&self, query: &[Lanes], room: &mut Vec<Lanes>, out: &mut [Lanes]) {
        let pairs_at_once = (VALUE_BLOCK_BYTES / size_of::<f32>() / self.spec.head_size).max(32);
        let keys = self.mask.reaches.iter().map(|reach| reach.rows.len()).sum();
        let room = grown_to(room, keys + pairs_at_once);
        let (scores, weights) = room.split_at_mut(keys);

        // The output's room is free until the values are summed.
        let query_words = &mut out[..query.len().div_ceil(2)];
        let step = round_queries(query, query_words);
        let scale = step * Lanes::splat(self.spec.scale * std::f32::consts::LOG2_E);
        let top = self.score(query_words, scale, scores);
        let denominator = self.exponentiate(top, scores);

        let total = scores[keys - 1];
        let scale = total.map(|total| (LARGEST_TOTAL / total).min(LARGEST_WEIGHT));
        self.sum_values(scores, scale, weights, out);
        let step = Lanes::splat(1.0) / (scale * denominator);
        for sum in out {
            *sum = Words::of_bits(*sum).to_f32() * step;
        }
    }

    /// Writes the base-2 logarithm of each key's weight times its value's step, and returns the
    /// largest.
    #[inline(always)]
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
                    ..self.product(head.keys(&rows), query)
                };
                self.kernels.multiply(&product, scores);
                top = scale_scores(scores, head.scales(&rows), scale, (reach, &rows), top);
            }
        }
        top
    }

    /// Replaces the scores by the running sum of their powers, and returns the denominator of the
    /// softmax.
    #[inline(always)]
    fn exponentiate(&self, top: Lanes, mut scores: &mut [Lanes]) -> Lanes {
        let (mut total, mut denominator) = (Lanes::default(), Lanes::default());
        for reach in &self.mask.reaches {
            let scales = self.sources[&reach.source].scales(&reach.rows);
            let scores = scores
                .split_off_mut(..scales.len())
                .expect("there is a score per key");
            for (score, scales) in scores.iter_mut().zip(scales) {
                let weight = (*score - top).rough_power_of_two();
                denominator = weight.mul_add(Lanes::splat(scales.inverse_value_step), denominator);
                total = total + weight;
                *score = total;
            }
        }
        denominator
    }

    /// Each integer weight is what its key adds to the rounded running sum. So the many small
    /// weights of a long prompt still count in full, where each alone would round to zero.
    #[inline(always)]
    fn sum_values(&self, mut totals: &[Lanes], scale: Lanes, room: &mut [Lanes], out: &mut [Lanes]) {
        let head_size = self.spec.head_size;
        let rounder = Lanes::splat(ROUNDER);
        let mut so_far = Words::of_bits(rounder);
        out.fill(Lanes::default());
        for reach in &self.mask.reaches {
            let (values, mut starts_late) = self.sources[&reach.source].values(&reach.rows);
            let mut totals = totals
                .split_off(..reach.rows.len())
                .expect("there is a total per key");
            for values in values.chunks(room.len() * head_size) {
                let weights = &mut room[..values.len() / head_size];
                for pair in weights.iter_mut() {
                    let mut halves = [Words::default(); 2];
                    for half in &mut halves {
                        if !std::mem::take(&mut starts_late)
                            && let Some(total) = totals.split_off_first()
                        {
                            let rounded = Words::of_bits(total.mul_add(scale, rounder));
                            (*half, so_far) = (rounded - so_far, rounded);
                        }
                    }
                    *pair = Words::pair(halves[0], halves[1]).bits();
                }
                let product = Product {
                    step_stride: head_size,
                    accumulate: true,
                    ..self.product(values, weights)
                };
                self.kernels.multiply(&product, out);
            }
        }
    }

    fn product<'p>(&self, scalars: &'p [f32], vectors: &'p [Lanes]) -> Product<'p> {
        Product {
            arithmetic: Arithmetic::I16,
            scalars,
            row_stride: 1,
            step_stride: 1,
            vectors,
            scales: None,
            live: self.mask.live,
            accumulate: false,
        }
    }
}

/// Turns the integer products of some `rows` into scores, and returns the largest of those and `top`.
#[inline(always)]
fn scale_scores(
    scores: &mut [Lanes],
    scales: &[RowScales],
    query_scale: Lanes,
    (reach, rows): (&Reach, &Range<usize>),
    mut top: Lanes,
) -> Lanes {
    for ((row, out), scales) in rows.clone().zip(scores).zip(scales) {
        let product = Words::of_bits(*out).to_f32() * Lanes::splat(scales.key_step);
        let mut score = product.mul_add(query_scale, Lanes::splat(scales.value_exponent));
        if !reach.unmasked.contains(&row) {
            score = reach.hide(row, score);
        }
        top = top.zip(score, |top, score| if score > top { score } else { top });
        *out = score;
    }
    top
}
