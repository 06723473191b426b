//! One layer of the decoder: a mixer and an MLP, each added to the residual stream.

use super::context::PassContext;
use super::mixers::{self, Mixer};
use super::ops::{Mlp, Ops};
use super::per_layer_input::PerLayerInput;
use super::projection::{Norm, adapted_matrix, norm_if_any};
use super::weights::Loader;
use crate::Result;

pub struct Layer<O: Ops> {
    mixer_norm: Norm<O>,
    pub mixer: Box<dyn Mixer<O>>,
    after_mixer_norm: Option<Norm<O>>,
    mlp_norm: Norm<O>,
    mlp: Mlp<O::Matrix>,
    after_mlp_norm: Option<Norm<O>>,
    own_input: Option<PerLayerInput<O>>,
    output_scale: Option<f32>,
}

impl<O: Ops> Layer<O> {
    /// Takes the rows of `context.inputs`, and gives those of `context.outputs`.
    pub fn forward(
        &self,
        x: O::Activations,
        context: &mut PassContext<O>,
    ) -> Result<O::Activations> {
        let ops = context.ops;

        let mixed = self
            .mixer
            .forward(&self.mixer_norm.apply(ops, &x)?, context)?;
        let mut x = context.narrow(&x)?.unwrap_or(x);
        ops.add(
            &mut x,
            &norm_if_any(ops, self.after_mixer_norm.as_ref(), mixed)?,
        )?;

        let fed = ops.feed_forward(&self.mlp_norm.apply(ops, &x)?, &self.mlp)?;
        ops.add(
            &mut x,
            &norm_if_any(ops, self.after_mlp_norm.as_ref(), fed)?,
        )?;

        if let Some(own_input) = &self.own_input {
            let input = own_input.forward(&x, context)?;
            ops.add(&mut x, &input)?;
        }
        if let Some(scale) = self.output_scale {
            ops.scale(&mut x, scale)?;
        }
        Ok(x)
    }

    /// Does only as much as later passes need.
    pub fn keep_states(&self, x: &O::Activations, context: &mut PassContext<O>) -> Result<()> {
        self.mixer
            .keep_states(&self.mixer_norm.apply(context.ops, x)?, context)
    }

    pub fn load(
        ops: &O,
        weights: &Loader,
        index: usize,
        own_input: Option<PerLayerInput<O>>,
    ) -> Result<Self> {
        let architecture = weights.architecture;
        let (hidden, intermediate) = (architecture.hidden, architecture.layers[index].intermediate);
        let name = |part: &str| format!("layers.{index}.{part}");
        let matrix = |part, rows, columns| {
            adapted_matrix(ops, weights.unbiased(&name(part), rows, columns)?)
        };
        let norm = |part| Norm::load(ops, weights, &name(part), hidden);
        let after_norm = |part| architecture.after_norms.then(|| norm(part)).transpose();
        // Transformers gives one name to the norm after the mixer in Gemma, and to that before the
        // MLP elsewhere.
        let mlp_norm = if architecture.after_norms {
            "pre_feedforward_layernorm"
        } else {
            "post_attention_layernorm"
        };
        let output_scale = architecture
            .scaled_layers
            .then(|| weights.floats(&name("layer_scalar"), 1, 1))
            .transpose()?;
        Ok(Self {
            mixer_norm: norm("input_layernorm")?,
            mixer: mixers::load(ops, weights, index)?,
            after_mixer_norm: after_norm("post_attention_layernorm")?,
            mlp_norm: norm(mlp_norm)?,
            mlp: Mlp {
                gate: matrix("mlp.gate_proj", intermediate, hidden)?,
                up: matrix("mlp.up_proj", intermediate, hidden)?,
                down: matrix("mlp.down_proj", hidden, intermediate)?,
                activation: architecture.activation,
            },
            after_mlp_norm: after_norm("post_feedforward_layernorm")?,
            own_input,
            output_scale: output_scale.map(|values| values[0]),
        })
    }
}
