//! Attention for one head of one panel at a time. A hidden key adds an exact zero, so it changes no
//! bit.

use std::cell::RefCell;
use std::ops::Range;

use rayon::prelude::*;

use super::Cpu;
use super::activations::Activations;
use super::buffer::grown_to;
use super::kernels::{Arithmetic, Kernels, Product};
use super::lanes::{LANES, Lanes};
use crate::engine::architecture::AttentionSpec;
use crate::engine::ops::KeysAndValues;
use crate::engine::pass::{Chunk, Span};

/// Values are summed this many bytes at a time, so that they stay in the first-level cache across a
/// head's tiles.
const VALUE_BLOCK_BYTES: usize = 16 << 10;

thread_local! {
    static SCORES: RefCell<Vec<Lanes>> = const { RefCell::new(Vec::new()) };
}

/// A panel's queries, and for each of its spans the keys that any of them sees.
pub struct PanelMask {
    chunk: Chunk,
    reaches: Vec<Reach>,
}

struct Reach {
    keys: Range<usize>,
    /// The keys that every query sees, which need no mask.
    unmasked: Range<usize>,
    /// The first and one past the last key of each lane.
    from: Lanes,
    until: Lanes,
}

impl PanelMask {
    pub fn new(chunk: Chunk, window: Option<usize>) -> Self {
        let reach = |span: &Span| {
            // A lane with no token copies the last one, which keeps its sums finite.
            let seen: [_; LANES] = std::array::from_fn(|lane| {
                chunk.visible(span, lane.min(chunk.positions.len() - 1), window)
            });
            Reach {
                keys: chunk.reach(span, window),
                unmasked: seen
                    .iter()
                    .fold(0..usize::MAX, |a, b| a.start.max(b.start)..a.end.min(b.end)),
                from: Lanes::from_fn(|lane| seen[lane].start as f32),
                until: Lanes::from_fn(|lane| seen[lane].end as f32),
            }
        };
        Self {
            reaches: chunk.spans.iter().map(reach).collect(),
            chunk,
        }
    }
}

pub fn attend(
    kernels: Kernels,
    spec: &AttentionSpec,
    queries: &Activations,
    kv: &KeysAndValues<Cpu>,
    masks: &[PanelMask],
) -> Activations {
    let mut out = queries.with_width(queries.width);
    let tasks = out
        .lanes
        .par_chunks_mut(spec.head_size)
        .zip(queries.lanes.par_chunks(spec.head_size));
    tasks
        .enumerate()
        .with_max_len(spec.heads)
        .for_each(|(task, (out, query))| {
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
                let keys = task.mask.reaches.iter().map(|reach| reach.keys.len()).sum();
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
        self.mask
            .chunk
            .spans
            .iter()
            .zip(&self.mask.reaches)
            .map(|(span, reach)| {
                let (kv, first) = match span.first_row {
                    Some(row) => (&self.kv.current, row),
                    None => (&self.kv.earlier[span.segment.0], 0),
                };
                let tokens = first + reach.keys.start..first + reach.keys.end;
                (
                    reach,
                    kv.keys.head(self.kv_head, &tokens),
                    kv.values.head(self.kv_head, &tokens),
                )
            })
    }

    /// Writes the product of each key with the queries, or minus infinity where a query does not
    /// see it.
    fn score(&self, query: &[Lanes], mut scores: &mut [Lanes]) {
        for (reach, keys, _) in self.spans() {
            let scores = scores
                .split_off_mut(..reach.keys.len())
                .expect("there is a score per key");
            let product = Product {
                row_stride: self.spec.head_size,
                ..self.product(keys, query)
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
                ..self.product(values, weights)
            };
            self.kernels.multiply(&product, out);
        }
    }

    fn product<'p>(&self, scalars: &'p [f32], vectors: &'p [Lanes]) -> Product<'p> {
        Product {
            arithmetic: Arithmetic::F32,
            scalars,
            row_stride: 1,
            step_stride: 1,
            vectors,
            scales: None,
            live: self.mask.chunk.positions.len(),
            accumulate: false,
        }
    }
}

#[inline(always)]
fn mask(scores: &mut [Lanes], reach: &Reach) {
    for (key, score) in reach.keys.clone().zip(scores) {
        if !reach.unmasked.contains(&key) {
            let seen = |lane: usize| {
                (reach.from.0[lane] <= key as f32) & ((key as f32) < reach.until.0[lane])
            };
            *score = Lanes::from_fn(|lane| {
                if seen(lane) {
                    score.0[lane]
                } else {
                    f32::NEG_INFINITY
                }
            });
        }
    }
}

/// Replaces scores by the numerators of their softmax, and returns the denominators.
#[inline(always)]
fn exponentiate(scores: &mut [Lanes], scale: f32) -> Lanes {
    let mut top = Lanes::splat(f32::NEG_INFINITY);
    for &score in scores.iter() {
        top = top.zip(score, |top, score| if score > top { score } else { top });
    }
    let mut total = Lanes::default();
    for score in scores {
        *score = ((*score - top) * Lanes::splat(scale)).exp();
        total = total + *score;
    }
    total
}
