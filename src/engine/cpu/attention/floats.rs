//! Attention in f32.

use super::SCORES;
use super::mask::{PanelMask, Reach, find};
use crate::engine::architecture::AttentionSpec;
use crate::engine::cpu::Cpu;
use crate::engine::cpu::activations::Activations;
use crate::engine::cpu::buffer::grown_to;
use crate::engine::cpu::kernels::{Kernels, Product};
use crate::engine::cpu::lanes::{Lanes, end_turn};
use crate::engine::cpu::tasks::share;
use crate::engine::ops::KeysAndValues;

/// Values are summed this many bytes at a time, so that they stay in the first-level cache across a
/// head's tiles.
const VALUE_BLOCK_BYTES: usize = 16 << 10;

pub fn attend(
    kernels: Kernels,
    spec: &AttentionSpec,
    queries: &Activations,
    kv: &KeysAndValues<Cpu>,
    masks: &[PanelMask],
) -> Activations {
    let mut out = queries.with_width(queries.width);
    let heads = out
        .lanes
        .chunks_mut(spec.head_size)
        .zip(queries.lanes.chunks(spec.head_size));
    let mut tasks = Vec::from_iter(heads.enumerate());
    // Later panels see more keys, so each thread takes whole heads.
    tasks.sort_by_key(|(task, _)| task % spec.heads);
    share(tasks, |(task, (out, query))| {
        let (panel, head) = (task / spec.heads, task % spec.heads);
        let kv_head = head / (spec.heads / spec.kv_heads);
        let task = HeadTask {
            kernels,
            spec,
            kv,
            kv_head,
            mask: &masks[panel],
        };
        SCORES.with_borrow_mut(|scores| {
            let keys = task.mask.keys();
            let scores = grown_to(scores, keys);
            task.score(query, scores);
            let total = kernels.vectorised(
                #[inline(always)]
                || exponentiate(scores, spec.scale),
            );
            task.sum_values(scores, out);
            kernels.vectorised(
                #[inline(always)]
                || {
                    for sum in out {
                        *sum = *sum / total;
                        end_turn();
                    }
                },
            );
        });
    });
    out
}

/// One head of one panel.
struct HeadTask<'a> {
    kernels: Kernels,
    spec: &'a AttentionSpec,
    kv: &'a KeysAndValues<Cpu>,
    kv_head: usize,
    mask: &'a PanelMask,
}

impl HeadTask<'_> {
    /// Each segment that the panel sees, with the keys and the values of it that are in reach.
    fn spans(&self) -> impl Iterator<Item = (&Reach, &[f32], &[f32])> {
        self.mask.reaches.iter().map(|reach| {
            let kv = find(self.kv, reach.source);
            (
                reach,
                kv.keys.head(self.kv_head, &reach.rows),
                kv.values.head(self.kv_head, &reach.rows),
            )
        })
    }

    /// Writes the product of each key with the queries, or minus infinity where a query does not
    /// see it.
    fn score(&self, query: &[Lanes], mut scores: &mut [Lanes]) {
        for (reach, keys, _) in self.spans() {
            let scores = scores
                .split_off_mut(..reach.rows.len())
                .expect("there is a score per key");
            let product = Product {
                row_stride: self.spec.head_size,
                ..self.mask.product(keys, query)
            };
            self.kernels.multiply(&product, scores);
            self.kernels.vectorised(
                #[inline(always)]
                || mask(scores, reach),
            );
        }
    }

    fn sum_values(&self, mut weights: &[Lanes], out: &mut [Lanes]) {
        let head_size = self.spec.head_size;
        let block = (VALUE_BLOCK_BYTES / size_of::<f32>() / head_size).max(32);
        out.fill(Lanes::default());
        for values in self
            .spans()
            .flat_map(|(_, _, values)| values.chunks(block * head_size))
        {
            let weights = weights
                .split_off(..values.len() / head_size)
                .expect("there is a weight per value");
            let product = Product {
                step_stride: head_size,
                accumulate: true,
                ..self.mask.product(values, weights)
            };
            self.kernels.multiply(&product, out);
        }
    }
}

#[inline(always)]
fn mask(scores: &mut [Lanes], reach: &Reach) {
    for (row, score) in reach.rows.clone().zip(scores) {
        if !reach.unmasked.contains(&row) {
            *score = reach.hide(row, *score);
        }
        end_turn();
    }
}

/// Replaces scores by the numerators of their softmax, and returns the denominators.
#[inline(always)]
fn exponentiate(scores: &mut [Lanes], scale: f32) -> Lanes {
    let mut top = Lanes::splat(f32::NEG_INFINITY);
    for &score in scores.iter() {
        top = top.zip(score, |top, score| if score > top { score } else { top });
        end_turn();
    }
    let mut total = Lanes::default();
    for score in scores {
        *score = ((*score - top) * Lanes::splat(scale)).exp();
        total = total + *score;
        end_turn();
    }
    total
}
