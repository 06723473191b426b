//! SigLIP's encoder: layers in which every patch of a tile sees every other.

use super::TowerSpec;
use crate::Result;
use crate::engine::architecture::{Activation, AttentionSpec};
use crate::engine::ops::{KeysAndValues, Ops};
use crate::engine::projection::{Norm, Projection, project};
use crate::engine::state_store::StateStore;
use crate::engine::weights::Loader;

/// A norm that takes the mean out first, and has a bias.
pub struct LayerNorm<O: Ops> {
    norm: Norm<O>,
    bias: O::Vector,
}

pub struct TowerLayer<O: Ops> {
    attention: AttentionSpec,
    attention_norm: LayerNorm<O>,
    query: Projection<O>,
    key: Projection<O>,
    value: Projection<O>,
    output: Projection<O>,
    mlp_norm: LayerNorm<O>,
    up: Projection<O>,
    down: Projection<O>,
}

impl<O: Ops> LayerNorm<O> {
    pub fn load(ops: &O, weights: &Loader, name: &str, spec: &TowerSpec) -> Result<Self> {
        let vector = |part| weights.floats(&format!("{name}.{part}"), 1, spec.width);
        Ok(Self {
            norm: Norm::new(ops, vector("weight")?, spec.epsilon)?,
            bias: ops.vector(vector("bias")?)?,
        })
    }

    pub fn apply(&self, ops: &O, x: &O::Activations) -> Result<O::Activations> {
        let mut normed = self.norm.apply(ops, &ops.centre(x)?)?;
        ops.add_bias(&mut normed, &self.bias)?;
        Ok(normed)
    }
}

impl<O: Ops> TowerLayer<O> {
    pub fn forward(&self, ops: &O, x: &mut O::Activations, mask: &O::Mask) -> Result<()> {
        let normed = self.attention_norm.apply(ops, x)?;
        let [queries, keys, values] = project(ops, &normed, [&self.query, &self.key, &self.value])?;
        let kv = KeysAndValues {
            current: ops.kv(&keys, &values, self.attention.head_size)?,
            earlier: StateStore::default().find(&[]),
        };
        let mixed = ops.attend(&self.attention, &queries, &kv, mask)?;
        ops.add(x, &self.output.apply(ops, &mixed)?)?;

        let mut inner = self.up.apply(ops, &self.mlp_norm.apply(ops, x)?)?;
        ops.activate(&mut inner, Activation::GeluTanh)?;
        ops.add(x, &self.down.apply(ops, &inner)?)
    }

    pub fn load(ops: &O, weights: &Loader, index: usize, spec: &TowerSpec) -> Result<Self> {
        let &TowerSpec {
            width,
            intermediate,
            heads,
            ..
        } = spec;
        let name = |part: &str| format!("encoder.layers.{index}.{part}");
        let linear =
            |part, rows, columns| Projection::new(ops, weights.linear(&name(part), rows, columns)?);
        let head_size = width / heads;
        Ok(Self {
            attention: AttentionSpec {
                heads,
                kv_heads: heads,
                head_size,
                scale: (head_size as f32).sqrt().recip(),
                head_norms: false,
                value_norm: false,
                keys_as_values: false,
                rope: None,
                window: None,
                gated: false,
            },
            attention_norm: LayerNorm::load(ops, weights, &name("layer_norm1"), spec)?,
            query: linear("self_attn.q_proj", width, width)?,
            key: linear("self_attn.k_proj", width, width)?,
            value: linear("self_attn.v_proj", width, width)?,
            output: linear("self_attn.out_proj", width, width)?,
            mlp_norm: LayerNorm::load(ops, weights, &name("layer_norm2"), spec)?,
            up: linear("mlp.fc1", intermediate, width)?,
            down: linear("mlp.fc2", width, intermediate)?,
        })
    }
}
