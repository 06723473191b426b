//! The delta rule, token by token, with a task for each head.
//!
//! Chunked forms round differently wherever a path is cut. This one does the same arithmetic for a
//! token whatever came in the same pass, so a branch that continues a copy of its parent's state
//! has the bits of a whole prompt.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::Cpu;
use super::activations::Activations;
use super::kernels::{DeltaStep, Kernels, OutputBlock, STRIP_LANES, Strip, blocks_of};
use super::lanes::{LANES, Lanes, end_turn};
use super::tasks::share;
use crate::engine::architecture::{Activation, DeltaNetSpec};
use crate::engine::ops::DeltaRule;
use crate::engine::plan::SegmentId;

/// Tokens that are prepared together, and then go through each strip of the memory while it is in
/// the cache.
const BATCH: usize = 32;
/// A smaller decay forgets everything, and would only make slow subnormal numbers.
const LEAST_DECAY: f32 = 1e-20;

/// What a segment leaves in one head.
#[derive(Clone)]
pub struct HeadState {
    /// The inputs of the convolution for the last tokens, one fewer than it has taps.
    recent: Vec<Lanes>,
    /// Strip by strip, and within a strip by the features of a key.
    memory: Vec<Strip>,
}

/// What each query recalls, and the end state of each segment in `rule.keep`.
pub fn run(
    kernels: Kernels,
    rule: &DeltaRule<Cpu>,
) -> (Activations, BTreeMap<SegmentId, Vec<HeadState>>) {
    let spec = rule.spec;
    let mut out = rule.qkv.with_width(spec.value_width());
    let kept = Mutex::new(BTreeMap::new());
    let size = (rule.qkv.panels().len(), spec.value_size);
    let heads = blocks_of(&mut out.lanes, spec.value_width(), size);
    share(heads, |mut block| {
        let index = block.features.start / spec.value_size;
        let mut head = Head::new(kernels, rule, index);
        let fresh = head.fresh_state();
        let start = |parent: Option<SegmentId>| {
            Ok(parent
                .map_or(&fresh, |id| &rule.earlier[id.0][index])
                .clone())
        };
        let walked = rule.walk.run(start, |segment, rows, state| {
            for first in rows.clone().step_by(BATCH) {
                head.advance(first..rows.end.min(first + BATCH), state, &mut block);
            }
            if rule.keep.contains(&segment) {
                kept.lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .insert((segment, index), state.clone());
            }
            Ok(())
        });
        walked.expect("no step here can fail");
    });
    let mut end_states: BTreeMap<SegmentId, Vec<HeadState>> = BTreeMap::new();
    for ((segment, _), state) in kept.into_inner().unwrap_or_else(PoisonError::into_inner) {
        end_states.entry(segment).or_default().push(state);
    }
    (out, end_states)
}

/// One value head. It works on a row for each token: a query, a key and a value, each filled out
/// with zeros.
struct Head<'a> {
    kernels: Kernels,
    rule: &'a DeltaRule<'a, Cpu>,
    index: usize,
    /// The length of a query or a key in such a row, and that of the whole row.
    key_lanes: usize,
    row_lanes: usize,
    /// A row for each tap of the convolution.
    taps: Vec<Lanes>,
    /// The rows of a batch before the convolution, behind the recent ones; and after it.
    inputs: Vec<Lanes>,
    convolved: Vec<Lanes>,
}

impl<'a> Head<'a> {
    fn new(kernels: Kernels, rule: &'a DeltaRule<'a, Cpu>, index: usize) -> Self {
        let spec = rule.spec;
        let key_lanes = spec.key_size.div_ceil(LANES);
        let row_lanes = 2 * key_lanes
            + spec
                .value_size
                .div_ceil(LANES)
                .next_multiple_of(STRIP_LANES);
        let rows = |count: usize| vec![Lanes::default(); count * row_lanes];
        let mut taps = rows(spec.taps);
        for (tap, row) in taps.chunks_mut(row_lanes).enumerate() {
            for (features, out) in parts(spec, index, row) {
                features
                    .zip(out)
                    .for_each(|(feature, out)| *out = rule.taps[feature * spec.taps + tap]);
            }
        }
        let (inputs, convolved) = (rows(spec.taps - 1 + BATCH), rows(BATCH));
        Self {
            kernels,
            rule,
            index,
            key_lanes,
            row_lanes,
            taps,
            inputs,
            convolved,
        }
    }

    fn fresh_state(&self) -> HeadState {
        let spec = self.rule.spec;
        let strips = (self.row_lanes - 2 * self.key_lanes) / STRIP_LANES;
        HeadState {
            recent: vec![Lanes::default(); (spec.taps - 1) * self.row_lanes],
            memory: vec![Strip::default(); strips * spec.key_size],
        }
    }

    /// Takes `state` through `rows`, which are at most a batch, and writes what they recall.
    fn advance(&mut self, rows: Range<usize>, state: &mut HeadState, out: &mut OutputBlock) {
        let key_size = self.rule.spec.key_size;
        self.gather(rows.clone(), &mut state.recent);
        self.kernels.vectorised(
            #[inline(always)]
            || self.convolve(rows.len()),
        );
        let mut gates = [(0.0, 0.0); BATCH];
        gates
            .iter_mut()
            .zip(rows.clone())
            .for_each(|(gates, row)| *gates = self.decay_and_write(row));

        for (strip, memory) in state.memory.chunks_mut(key_size).enumerate() {
            for ((row, convolved), &(decay, write)) in rows
                .clone()
                .zip(self.convolved.chunks(self.row_lanes))
                .zip(&gates)
            {
                let (query, rest) = convolved.split_at(self.key_lanes);
                let (key, value) = rest.split_at(self.key_lanes);
                let step = DeltaStep {
                    query: &bytemuck::cast_slice(query)[..key_size],
                    key: &bytemuck::cast_slice(key)[..key_size],
                    value: &value.as_chunks().0[strip],
                    decay,
                    write,
                };
                let recalled = self.kernels.delta_step(&step, memory);
                let features = &mut out.panel(row / LANES)[strip * STRIP_LANES * LANES..];
                for (feature, &value) in features
                    .iter_mut()
                    .zip(bytemuck::cast_slice::<_, f32>(&recalled))
                {
                    feature.0[row % LANES] = value;
                }
            }
        }
    }

    /// Puts this head's part of `rows` behind the `recent` rows, and leaves the last of them all
    /// there for next time.
    fn gather(&mut self, rows: Range<usize>, recent: &mut [Lanes]) {
        let (before, batch) = self.inputs.split_at_mut(recent.len());
        before.copy_from_slice(recent);
        for (row, input) in rows.clone().zip(batch.chunks_mut(self.row_lanes)) {
            let panel = self.rule.qkv.panels().panel(row / LANES);
            for (features, out) in parts(self.rule.spec, self.index, input) {
                panel[features]
                    .iter()
                    .zip(out)
                    .for_each(|(feature, out)| *out = feature.0[row % LANES]);
            }
        }
        recent.copy_from_slice(&self.inputs[rows.len() * self.row_lanes..][..recent.len()]);
    }

    /// The convolution and SiLU of the first `tokens` rows, with each query and key then brought to
    /// its length.
    #[inline(always)]
    fn convolve(&mut self, tokens: usize) {
        let query_length = (self.rule.spec.key_size as f32).sqrt().recip();
        for (token, out) in self
            .convolved
            .chunks_mut(self.row_lanes)
            .take(tokens)
            .enumerate()
        {
            out.fill(Lanes::default());
            let window = self.inputs[token * self.row_lanes..].chunks(self.row_lanes);
            for (inputs, weights) in window.zip(self.taps.chunks(self.row_lanes)) {
                for ((sum, &input), &weight) in out.iter_mut().zip(inputs).zip(weights) {
                    *sum = *sum + input * weight;
                    end_turn();
                }
            }
            for sum in out.iter_mut() {
                *sum = sum.activate(Activation::Silu);
                end_turn();
            }
            set_length(&mut out[..self.key_lanes], query_length);
            set_length(&mut out[self.key_lanes..2 * self.key_lanes], 1.0);
        }
    }

    fn decay_and_write(&self, row: usize) -> (f32, f32) {
        let logit =
            |logits: &Activations| logits.panels().panel(row / LANES)[self.index].0[row % LANES];
        let softplus = |x: f32| if x > 20.0 { x } else { x.exp().ln_1p() };
        let decay =
            (self.rule.decay_rates[self.index] * softplus(logit(&self.rule.decay_logits))).exp();
        let write = (1.0 + (-logit(&self.rule.write_logits)).exp()).recip();
        (if decay < LEAST_DECAY { 0.0 } else { decay }, write)
    }
}

/// Where a value head's query, key and value lie among the projected features, each with its place
/// in `row`.
fn parts<'r>(
    spec: &DeltaNetSpec,
    head: usize,
    row: &'r mut [Lanes],
) -> [(Range<usize>, &'r mut [f32]); 3] {
    let padded_key = spec.key_size.next_multiple_of(LANES);
    let (query_out, rest) = bytemuck::cast_slice_mut(row).split_at_mut(padded_key);
    let (key_out, value_out) = rest.split_at_mut(padded_key);
    let query = spec.key_head(head) * spec.key_size;
    let key = spec.key_width() + query;
    let value = 2 * spec.key_width() + head * spec.value_size;
    [
        (query..query + spec.key_size, query_out),
        (key..key + spec.key_size, key_out),
        (value..value + spec.value_size, value_out),
    ]
}

#[inline(always)]
fn set_length(vector: &mut [Lanes], length: f32) {
    let mut squares = Lanes::default();
    for &part in vector.iter() {
        squares = squares + part * part;
        end_turn();
    }
    let scale = length / (squares.0.iter().sum::<f32>() + DeltaNetSpec::LENGTH_EPSILON).sqrt();
    for part in vector {
        *part = *part * Lanes::splat(scale);
        end_turn();
    }
}
