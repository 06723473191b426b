//! The gated delta net of Qwen3.5: a recurrence in place of attention.
//!
//! Each head has a memory `S`, a matrix from keys to values. A token's query, key and value pass a
//! short causal convolution, and then:
//!
//! ```text
//! S = decay * S                       forget
//! S = S + k (write * (v - S' k))'     move what k recalls towards v
//! y = S' q                            recall
//! ```
//!
//! A segment's state is its last `S` and the last inputs of the convolution. Only its children need
//! that, and each continues a copy.

use super::Mixer;
use crate::Result;
use crate::engine::architecture::{Activation, DeltaNetSpec};
use crate::engine::context::PassContext;
use crate::engine::ops::{DeltaRule, Ops};
use crate::engine::projection::{Norm, Projection, project};
use crate::engine::state_store::StateStore;
use crate::engine::walk::Walk;
use crate::engine::weights::{LinearWeights, Loader};

pub struct DeltaNet<O: Ops> {
    spec: DeltaNetSpec,
    qkv: Projection<O>,
    decay: Projection<O>,
    write: Projection<O>,
    taps: O::Vector,
    decay_rates: O::Vector,
    gate: Projection<O>,
    norm: Norm<O>,
    output: Projection<O>,
    store: StateStore<O::Recurrent>,
}

impl<O: Ops> Mixer<O> for DeltaNet<O> {
    fn forward(&self, x: &O::Activations, context: &mut PassContext<O>) -> Result<O::Activations> {
        let ops = context.ops;
        let recalled = self.recall(x, context)?;
        let recalled = context.narrow(&recalled)?.unwrap_or(recalled);
        let gates = self
            .gate
            .apply(ops, context.narrow(x)?.as_ref().unwrap_or(x))?;
        let mut y = self.norm.apply(ops, &recalled)?;
        ops.gate(&mut y, &gates, Activation::Silu)?;
        self.output.apply(ops, &y)
    }

    fn keep_states(&self, x: &O::Activations, context: &mut PassContext<O>) -> Result<()> {
        self.recall(x, context).map(drop)
    }
}

impl<O: Ops> DeltaNet<O> {
    /// Runs the recurrence over every row, and keeps the state of each segment that a later pass
    /// continues.
    fn recall(&self, x: &O::Activations, context: &mut PassContext<O>) -> Result<O::Activations> {
        let [qkv, decay_logits, write_logits] =
            project(context.ops, x, [&self.qkv, &self.decay, &self.write])?;
        let continued = context.kept.iter().filter(|(_, kept)| kept.is_continued);
        let (recalled, end_states) = context.ops.delta_rule(&DeltaRule {
            spec: &self.spec,
            taps: &self.taps,
            decay_rates: &self.decay_rates,
            qkv,
            decay_logits,
            write_logits,
            walk: Walk::new(context.pass),
            earlier: self.store.find(&context.earlier),
            keep: continued.map(|(&segment, _)| segment).collect(),
        })?;
        for (segment, state) in end_states {
            let kept = context
                .kept
                .get_mut(&segment)
                .expect("only the states that were asked for come back");
            kept.end_leases
                .push(self.store.keep(kept.key, state, self.spec.state_bytes()));
        }
        Ok(recalled)
    }

    pub fn load(ops: &O, weights: &Loader, layer: usize, spec: &DeltaNetSpec) -> Result<Self> {
        let (hidden, heads) = (weights.architecture.hidden, spec.value_heads);
        let name = |part: &str| format!("layers.{layer}.linear_attn.{part}");
        // An adapter has its value heads in transformers' order, whatever order the base model has.
        let from_hidden =
            |part, keys_and_queries: usize, head_size: usize| -> Result<LinearWeights> {
                let mut linear =
                    weights.unbiased(&name(part), keys_and_queries + heads * head_size, hidden)?;
                if let Some(update) = &mut linear.update {
                    let values = spec
                        .untiled_features(head_size)
                        .map(|feature| keys_and_queries + feature);
                    update.up = update.up.select_rows((0..keys_and_queries).chain(values));
                }
                Ok(linear)
            };
        let mut output = weights.unbiased(&name("out_proj"), hidden, spec.value_width())?;
        if let Some(update) = &mut output.update {
            update.down = update
                .down
                .select_columns(&Vec::from_iter(spec.untiled_features(spec.value_size)));
        }
        let decay = LinearWeights {
            bias: Some(weights.floats(&name("dt_bias"), 1, heads)?),
            ..from_hidden("in_proj_a", 0, 1)?
        };
        let mut decay_rates = weights.floats(&name("A_log"), 1, heads)?;
        if !weights.is_gguf() {
            decay_rates.iter_mut().for_each(|rate| *rate = -rate.exp());
        }
        // This is the one norm of the family whose weights have no offset.
        let norm = weights.floats(&name("norm.weight"), 1, spec.value_size)?;
        Ok(Self {
            spec: spec.clone(),
            qkv: Projection::new(
                ops,
                from_hidden("in_proj_qkv", 2 * spec.key_width(), spec.value_size)?,
            )?,
            decay: Projection::new(ops, decay)?,
            write: Projection::new(ops, from_hidden("in_proj_b", 0, 1)?)?,
            taps: ops.vector(weights.floats(
                &name("conv1d.weight"),
                spec.qkv_width(),
                spec.taps,
            )?)?,
            decay_rates: ops.vector(decay_rates)?,
            gate: Projection::new(ops, from_hidden("in_proj_z", 0, spec.value_size)?)?,
            norm: Norm::new(ops, norm, weights.architecture.epsilon)?,
            output: Projection::new(ops, output)?,
            store: StateStore::default(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::cpu::{Cpu, Kernels};
    use crate::engine::pass::Pass;
    use crate::engine::tensor::Tensors;
    use crate::engine::{Plan, Precision};

    /// With `alike`, every token has the same key and writes it in full, which is the hardest case
    /// for chunks.
    fn recall<O: Ops>(ops: &O, alike: bool) -> Vec<f32> {
        let spec = DeltaNetSpec {
            key_heads: 2,
            value_heads: 4,
            key_size: 40,
            value_size: 136,
            taps: 4,
            tiled_heads: false,
        };
        let mut plan = Plan::default();
        let state = plan.extend(None, &[0; 150]);
        plan.extend(Some(state), &[0; 1]);
        plan.extend(Some(state), &[0; 70]);
        let noise = |seed: usize| ((seed * seed * 7919 + seed) % 2003) as f32 / 1001.0 - 1.0;
        let rows = |width: usize, value: &(dyn Fn(usize, usize) -> f32 + Sync)| {
            let fill = |row, out: &mut [f32]| {
                (0..width).for_each(|column| out[column] = value(row, column))
            };
            ops.upload(plan.tokens(), width, fill).unwrap()
        };
        let is_fixed = |column| alike && column < 2 * spec.key_width();
        let rule = DeltaRule {
            spec: &spec,
            taps: &ops
                .vector((0..spec.qkv_width() * spec.taps).map(noise).collect())
                .unwrap(),
            decay_rates: &ops.vector(vec![-0.001, -0.05, -1.0, -40.0]).unwrap(),
            qkv: rows(spec.qkv_width(), &|row, column| {
                noise(if is_fixed(column) {
                    column
                } else {
                    row * 709 + column
                })
            }),
            decay_logits: rows(4, &|row, head| 4.0 * noise(row * 4 + head)),
            write_logits: rows(4, &|row, head| {
                if alike {
                    9.0
                } else {
                    3.0 * noise(row * 5 + head)
                }
            }),
            walk: Walk::new(&Pass::new(&plan, 0)),
            earlier: StateStore::default().find(&[]),
            keep: Default::default(),
        };
        ops.download(&ops.delta_rule(&rule).unwrap().0)
            .unwrap()
            .concat()
    }

    /// The tiny models' heads are too narrow to need more than one strip of a memory.
    #[test]
    fn token_by_token_and_chunk_by_chunk_agree_on_wide_heads() {
        for alike in [false, true] {
            let by_chunk = recall(
                &Tensors::new(candle_core::Device::Cpu, Precision::F32),
                alike,
            );
            let plain = recall(&Cpu::new(Kernels::PLAIN, Precision::F32), alike);
            assert!(plain.iter().any(|value| value.abs() > 0.02));
            assert!(
                plain
                    .iter()
                    .zip(&by_chunk)
                    .all(|(a, b)| (a - b).abs() < 1e-5)
            );
            for kernels in Kernels::available() {
                assert!(
                    recall(&Cpu::new(kernels, Precision::F32), alike) == plain,
                    "{}",
                    kernels.name()
                );
            }
        }
    }
}
