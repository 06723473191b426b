//! Gemma 4's per-layer embeddings: after its MLP, each layer takes in a small embedding of the
//! token that is its own.

use std::f32::consts::FRAC_1_SQRT_2;
use std::ops::Range;
use std::sync::Arc;

use super::architecture::Activation;
use super::context::PassContext;
use super::ops::Ops;
use super::projection::{Norm, Projection};
use super::weights::{Loader, StoredMatrix};
use crate::Result;

pub struct PerLayerInput<O: Ops> {
    /// A row for each token, of which `columns` are this layer's. It has billions of entries, so it
    /// stays on the host in its stored type, and only the parts that a pass needs are decoded.
    table: Arc<StoredMatrix>,
    columns: Range<usize>,
    from_embedding: Projection<O>,
    embedding_scale: f32,
    norm: Norm<O>,
    gate: Projection<O>,
    activation: Activation,
    output: Projection<O>,
}

impl<O: Ops> PerLayerInput<O> {
    /// What is added to `x`, which has the rows of `context.outputs`.
    pub fn forward(
        &self,
        x: &O::Activations,
        context: &mut PassContext<O>,
    ) -> Result<O::Activations> {
        let ops = context.ops;
        let mut projected = self.from_embedding.apply(ops, &*context.embeddings()?)?;
        ops.scale(&mut projected, self.embedding_scale)?;

        let mut input = self.norm.apply(ops, &projected)?;
        ops.add(&mut input, &self.look_up(context)?)?;
        ops.scale(&mut input, FRAC_1_SQRT_2)?;

        ops.gate(&mut input, &self.gate.apply(ops, x)?, self.activation)?;
        self.output.apply(ops, &input)
    }

    fn look_up(&self, context: &PassContext<O>) -> Result<O::Activations> {
        let (tokens, width) = (context.pass.tokens_of(&context.outputs), self.columns.len());
        let mut rows = context.ops.upload(tokens.len(), width, |row, out| {
            self.table
                .decode_part(tokens[row] as usize, self.columns.clone(), out);
        })?;
        context.ops.scale(&mut rows, (width as f32).sqrt())?;
        Ok(rows)
    }

    /// One for each layer, or none in a family that has no such thing.
    pub fn load_all(ops: &O, weights: &Loader) -> Result<Vec<Self>> {
        let architecture = weights.architecture;
        let Some(width) = architecture.per_layer_input else {
            return Ok(Vec::new());
        };
        let (hidden, layers) = (architecture.hidden, architecture.layers.len());
        let table = Arc::new(weights.token_table("embed_tokens_per_layer", layers * width)?);
        let from_embedding =
            weights.unbiased("per_layer_model_projection", layers * width, hidden)?;
        let load = |layer: usize| {
            let columns = layer * width..(layer + 1) * width;
            let name = |part: &str| format!("layers.{layer}.{part}");
            let projection = |part, rows, columns| {
                Projection::new(ops, weights.unbiased(&name(part), rows, columns)?)
            };
            let after_norm = Norm::load(ops, weights, &name("post_per_layer_input_norm"), hidden)?;
            Ok(Self {
                table: table.clone(),
                from_embedding: Projection::new(
                    ops,
                    from_embedding.select_rows(&Vec::from_iter(columns.clone())),
                )?,
                columns,
                embedding_scale: (hidden as f32).sqrt().recip(),
                norm: Norm::load(ops, weights, "per_layer_projection_norm", width)?,
                gate: projection("per_layer_input_gate", width, hidden)?,
                activation: architecture.activation,
                output: projection("per_layer_projection", hidden, width)?
                    .with_norm(Some(after_norm)),
            })
        };
        (0..layers).map(load).collect()
    }
}
