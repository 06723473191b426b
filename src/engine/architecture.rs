//! The sizes and switches that turn the one decoder into a given model, layer by layer.

use super::plan::Plan;
use super::rope::Rope;
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Activation {
    Silu,
    GeluTanh,
}

#[derive(Debug, Clone)]
pub struct Architecture {
    pub family: &'static str,
    pub layers: Vec<LayerSpec>,
    /// The width of the residual stream.
    pub hidden: usize,
    /// The most tokens on one path.
    pub context: usize,
    /// What every RMS norm adds to its mean square.
    pub epsilon: f32,
    /// That of the MLP.
    pub activation: Activation,
    pub embedding_scale: f32,
    /// What a safetensors checkpoint leaves out of its norm weights.
    pub norm_offset: f32,
    /// The mixer and the MLP are normed after as well as before.
    pub after_norms: bool,
    /// The embedding serves as the LM head.
    pub tied: bool,
}

#[derive(Debug, Clone)]
pub struct LayerSpec {
    pub mixer: MixerSpec,
    /// The inner width of the MLP.
    pub intermediate: usize,
}

/// The part of a layer through which a token learns of its ancestors.
#[derive(Debug, Clone)]
pub enum MixerSpec {
    Attention(AttentionSpec),
}

#[derive(Debug, Clone)]
pub struct AttentionSpec {
    pub heads: usize,
    pub kv_heads: usize,
    pub head_size: usize,
    /// Multiplies the scores before their softmax.
    pub scale: f32,
    /// Each head of the queries and keys is normed.
    pub head_norms: bool,
    /// With none, the layer knows of positions only through its causal mask.
    pub rope: Option<Rope>,
    /// How many positions a token sees, its own included. With none, it sees all of its ancestors.
    pub window: Option<usize>,
}

impl Architecture {
    /// The attention of each layer that has it, with the layer's index.
    pub fn attention_mut(&mut self) -> impl Iterator<Item = (usize, &mut AttentionSpec)> {
        self.layers.iter_mut().enumerate().map(|(index, layer)| match &mut layer.mixer {
            MixerSpec::Attention(attention) => (index, attention),
        })
    }

    /// The number of layers that `plan` goes through.
    pub fn depth(&self, plan: &Plan) -> usize {
        plan.stop.map_or(self.layers.len(), usize::from)
    }

    /// The last of the first `depth` layers that needs every token. Nothing attends to its output or to a later
    /// layer's, so from there on only the rows that are read are computed.
    pub fn narrowing_layer(&self, depth: usize) -> usize {
        depth - 1
    }

    /// The most state that a pass of `tokens` through `depth` layers holds for its own use.
    pub fn working_bytes(&self, depth: usize, tokens: usize) -> usize {
        let bytes = |layer: &LayerSpec| match &layer.mixer {
            MixerSpec::Attention(attention) => attention.kv_bytes(tokens),
        };
        self.layers[..depth].iter().map(bytes).max().unwrap_or(0)
    }

    /// Refuses a plan that is longer than the context, or stops at a layer that is not there.
    pub fn admit(&self, plan: &Plan) -> Result<()> {
        let (layer, layers) = (self.depth(plan), self.layers.len());
        if layer > layers {
            return Err(Error::Request(format!("there is no layer {layer}; this model has 1 to {layers}")));
        }
        match plan.longest_path() {
            tokens if tokens > self.context => Err(Error::TooLong { tokens, context: self.context }),
            _ => Ok(()),
        }
    }

    /// The multiplications and additions that `plan` needs, in matrices and in mixers.
    pub fn flops(&self, plan: &Plan) -> f64 {
        let every: Vec<usize> = plan.computed().flat_map(|segment| segment.positions()).collect();
        let read: Vec<usize> = plan.reads.iter().map(|read| plan.segments[read.0].positions().end - 1).collect();
        let depth = self.depth(plan);
        let narrowing = self.narrowing_layer(depth);
        let mut multiply_adds = 0.0;
        for (index, layer) in self.layers[..depth].iter().enumerate() {
            let outputs = if index < narrowing { &every } else { &read };
            let mixer = match &layer.mixer {
                MixerSpec::Attention(attention) => attention.multiply_adds(self.hidden, every.len(), outputs),
            };
            let mlp = outputs.len() * 3 * self.hidden * layer.intermediate;
            multiply_adds += (mixer + mlp) as f64;
        }
        2.0 * multiply_adds
    }
}

impl AttentionSpec {
    pub fn query_width(&self) -> usize {
        self.heads * self.head_size
    }

    pub fn key_width(&self) -> usize {
        self.kv_heads * self.head_size
    }

    /// The size of the keys and values of `tokens`.
    pub fn kv_bytes(&self, tokens: usize) -> usize {
        tokens * 2 * self.key_width() * size_of::<f32>()
    }

    /// For the keys and values of `tokens`, and for outputs at `positions`.
    fn multiply_adds(&self, hidden: usize, tokens: usize, positions: &[usize]) -> usize {
        let window = self.window.unwrap_or(usize::MAX);
        let pairs: usize = positions.iter().map(|position| window.min(position + 1)).sum();
        let keys_and_values = tokens * 2 * hidden * self.key_width();
        let queries_and_output = positions.len() * 2 * hidden * self.query_width();
        keys_and_values + queries_and_output + 2 * pairs * self.query_width()
    }
}
