//! The sizes and switches that turn the one decoder into a given model, layer by layer.

use super::plan::Plan;
use super::rope::Rope;
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Activation {
    Silu,
    GeluTanh,
    Sigmoid,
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
    /// The width of the embedding that each layer takes in beside the residual stream.
    pub per_layer_input: Option<usize>,
    /// Each layer ends by multiplying the residual stream by a number of its own.
    pub scaled_layers: bool,
    /// Logits become `cap * tanh(logit / cap)`.
    pub logit_cap: Option<f32>,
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
    /// It has no keys or values of its own, and reads those of the layer numbered `lender`.
    BorrowedAttention {
        attention: AttentionSpec,
        lender: usize,
    },
    DeltaNet(DeltaNetSpec),
}

#[derive(Debug, Clone, PartialEq)]
pub struct AttentionSpec {
    pub heads: usize,
    pub kv_heads: usize,
    pub head_size: usize,
    /// Multiplies the scores before their softmax.
    pub scale: f32,
    /// Each head of the queries and keys is normed.
    pub head_norms: bool,
    /// Each head of the values is normed, with no weights.
    pub value_norm: bool,
    /// The values come from the matrix of the keys.
    pub keys_as_values: bool,
    /// With none, the layer knows of positions only through its causal mask.
    pub rope: Option<Rope>,
    /// How many positions a token sees, its own included. With none, it sees all of its ancestors.
    pub window: Option<usize>,
    /// The query projection also gives a gate for each feature of the output.
    pub gated: bool,
}

#[derive(Debug, Clone)]
pub struct DeltaNetSpec {
    /// Several value heads may share the query and the key of one key head.
    pub key_heads: usize,
    pub value_heads: usize,
    pub key_size: usize,
    pub value_size: usize,
    /// The tokens that the convolution spans, the current one last.
    pub taps: usize,
    /// The value heads take the key heads in turn (0, 1, 0, 1), as in a GGUF file, and not in runs
    /// (0, 0, 1, 1).
    pub tiled_heads: bool,
}

impl Architecture {
    /// The attention of each layer that has it, with the layer's index.
    pub fn attention_mut(&mut self) -> impl Iterator<Item = (usize, &mut AttentionSpec)> {
        self.layers
            .iter_mut()
            .enumerate()
            .filter_map(|(index, layer)| match &mut layer.mixer {
                MixerSpec::Attention(attention)
                | MixerSpec::BorrowedAttention { attention, .. } => Some((index, attention)),
                MixerSpec::DeltaNet(_) => None,
            })
    }

    /// Whether a later layer borrows the keys and values of `layer`.
    pub fn lends(&self, layer: usize) -> bool {
        let borrows = |other: &LayerSpec| matches!(other.mixer, MixerSpec::BorrowedAttention { lender, .. } if lender == layer);
        self.layers.iter().any(borrows)
    }

    /// The number of layers that `plan` goes through.
    pub fn depth(&self, plan: &Plan) -> usize {
        plan.stop.map_or(self.layers.len(), usize::from)
    }

    /// The last of the first `depth` layers that needs every token. No token sees another's output
    /// of it or of a later layer, so from there on only the rows that are read are computed.
    pub fn narrowing_layer(&self, depth: usize) -> usize {
        let keeps_state =
            |layer: &LayerSpec| !matches!(layer.mixer, MixerSpec::BorrowedAttention { .. });
        self.layers[..depth]
            .iter()
            .rposition(keeps_state)
            .unwrap_or(0)
    }

    /// The most state that a pass of `tokens` through `depth` layers holds for its own use.
    pub fn working_bytes(&self, depth: usize, tokens: usize) -> usize {
        let (mut lent, mut most) = (0, 0);
        for (index, layer) in self.layers[..depth].iter().enumerate() {
            let own = match &layer.mixer {
                MixerSpec::Attention(attention) => attention.kv_bytes(tokens),
                MixerSpec::BorrowedAttention { .. } => 0,
                MixerSpec::DeltaNet(delta_net) => delta_net.state_bytes(),
            };
            most = most.max(lent + own);
            if self.lends(index) {
                lent += own;
            }
        }
        most
    }

    /// Refuses a plan that is longer than the context, or stops at a layer that is not there.
    pub fn admit(&self, plan: &Plan) -> Result<()> {
        let (layer, layers) = (self.depth(plan), self.layers.len());
        if layer > layers {
            return Err(Error::Request(format!(
                "there is no layer {layer}; this model has 1 to {layers}"
            )));
        }
        if plan
            .segments
            .iter()
            .any(|segment| segment.prepared.is_some())
        {
            self.check_can_freeze()?;
        }
        match plan.depth() {
            tokens if tokens > self.context => Err(Error::TooLong {
                tokens,
                context: self.context,
            }),
            _ => Ok(()),
        }
    }

    /// A recurrence passes through every token, so it has nothing that a mean could stand in for.
    pub fn check_can_freeze(&self) -> Result<()> {
        if self
            .layers
            .iter()
            .any(|layer| matches!(layer.mixer, MixerSpec::DeltaNet(_)))
        {
            return Err(Error::Request(format!(
                "the topology frozen cannot apply to the family {}, whose recurrent layers keep no keys and values; use tree",
                self.family
            )));
        }
        Ok(())
    }

    /// The multiplications and additions that `plan` needs, in matrices and in mixers.
    pub fn flops(&self, plan: &Plan) -> f64 {
        let windows = plan.windows(None);
        let read: Vec<usize> = plan
            .reads
            .iter()
            .map(|read| plan.segments[read.0].positions().end - 1)
            .collect();
        let depth = self.depth(plan);
        let narrowing = self.narrowing_layer(depth);
        let mut multiply_adds = 0.0;
        for (index, layer) in self.layers[..depth].iter().enumerate() {
            let in_layer = |layer: usize| {
                windows
                    .iter()
                    .filter(move |(_, window)| window.contains(&layer))
            };
            let live: Vec<usize> = in_layer(index).map(|&(position, _)| position).collect();
            let leaving =
                in_layer(index.saturating_sub(1)).filter(|(_, window)| window.end == index);
            let inputs = live.len() + leaving.count();
            let outputs = if index < narrowing { &live } else { &read };
            let mixer = match &layer.mixer {
                MixerSpec::Attention(attention) => {
                    attention.multiply_adds(self.hidden, inputs, outputs)
                }
                MixerSpec::BorrowedAttention { attention, .. } => {
                    attention.multiply_adds(self.hidden, 0, outputs)
                }
                MixerSpec::DeltaNet(delta_net) => {
                    delta_net.multiply_adds(self.hidden, inputs, outputs.len())
                }
            };
            let mlp = outputs.len()
                * 3
                * self.hidden
                * (layer.intermediate + self.per_layer_input.unwrap_or(0));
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
        let pairs: usize = positions
            .iter()
            .map(|position| window.min(position + 1))
            .sum();
        let keys_and_values = tokens * 2 * hidden * self.key_width();
        let queries_and_output =
            positions.len() * (2 + usize::from(self.gated)) * hidden * self.query_width();
        keys_and_values + queries_and_output + 2 * pairs * self.query_width()
    }
}

impl DeltaNetSpec {
    /// Added to the squared length of a query or a key before it is divided by its length.
    pub const LENGTH_EPSILON: f32 = 1e-6;

    pub fn key_width(&self) -> usize {
        self.key_heads * self.key_size
    }

    pub fn value_width(&self) -> usize {
        self.value_heads * self.value_size
    }

    /// All queries, then all keys, then all values.
    pub fn qkv_width(&self) -> usize {
        2 * self.key_width() + self.value_width()
    }

    pub fn key_head(&self, value_head: usize) -> usize {
        match self.tiled_heads {
            true => value_head % self.key_heads,
            false => value_head / (self.value_heads / self.key_heads),
        }
    }

    /// Where transformers has each feature of the value heads, if a head has `size` of them.
    pub fn untiled_features(&self, size: usize) -> impl Iterator<Item = usize> {
        let untiled = |head: usize| match self.tiled_heads {
            true => {
                head % self.key_heads * (self.value_heads / self.key_heads) + head / self.key_heads
            }
            false => head,
        };
        (0..self.value_heads)
            .map(untiled)
            .flat_map(move |head| head * size..(head + 1) * size)
    }

    /// The size of a segment's state, however long the segment is.
    pub fn state_bytes(&self) -> usize {
        (self.key_size * self.value_width() + (self.taps - 1) * self.qkv_width()) * size_of::<f32>()
    }

    /// For the recurrence over `tokens`, and for `outputs` of them.
    fn multiply_adds(&self, hidden: usize, tokens: usize, outputs: usize) -> usize {
        let projections = hidden * (self.qkv_width() + 2 * self.value_heads);
        let recurrence = self.taps * self.qkv_width() + 3 * self.key_size * self.value_width();
        tokens * (projections + recurrence) + outputs * 2 * hidden * self.value_width()
    }
}
