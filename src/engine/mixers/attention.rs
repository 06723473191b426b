//! Grouped-query attention. A segment's state is its keys and values, which all of its descendants
//! read.

use std::rc::Rc;

use super::Mixer;
use crate::Result;
use crate::engine::architecture::{Activation, AttentionSpec};
use crate::engine::context::PassContext;
use crate::engine::means::{LayerMeans, MeanRow};
use crate::engine::ops::{KeysAndValues, Ops};
use crate::engine::pass::RowSet;
use crate::engine::projection::{Norm, Projection, project};
use crate::engine::state_store::{Lease, StateKey, StateStore};
use crate::engine::weights::{LinearWeights, Loader};

pub struct Attention<O: Ops> {
    queries: Queries<O>,
    key: Projection<O>,
    value: Projection<O>,
    store: StateStore<O::Kv>,
    /// The number of this layer, if later ones borrow its keys and values.
    lends_as: Option<usize>,
}

/// The half of attention that is computed only for the rows whose output is wanted.
pub struct Queries<O: Ops> {
    spec: AttentionSpec,
    pub projection: Projection<O>,
    gate: Option<Projection<O>>,
    output: Projection<O>,
}

impl<O: Ops> Mixer<O> for Attention<O> {
    fn forward(&self, x: &O::Activations, context: &mut PassContext<O>) -> Result<O::Activations> {
        let ops = context.ops;
        let narrowed = context.narrow(x)?;
        let [queries, keys, values] = match &narrowed {
            None => project(ops, x, [&self.queries.projection, &self.key, &self.value])?,
            // Every row has a key and a value, but only the rows that are read need a query.
            Some(read) => {
                let [keys, values] = project(ops, x, [&self.key, &self.value])?;
                [self.queries.projection.apply(ops, read)?, keys, values]
            }
        };
        let kv = self.keep(keys, values, context)?;
        self.queries
            .attend(narrowed.as_ref().unwrap_or(x), queries, &kv, context)
    }

    fn keep_states(&self, x: &O::Activations, context: &mut PassContext<O>) -> Result<()> {
        let [keys, values] = project(context.ops, x, [&self.key, &self.value])?;
        self.keep(keys, values, context).map(drop)
    }

    fn freeze(&self, ops: &O, key: StateKey, means: &LayerMeans) -> Result<Option<Lease>> {
        let (spec, tokens) = (&self.queries.spec, means.keys.len());
        let upload = |rows: &[MeanRow]| {
            ops.upload(tokens, spec.key_width(), |row, out| {
                out.copy_from_slice(&rows[row].mean)
            })
        };
        let kv = ops.kv(
            &upload(&means.keys)?,
            &upload(&means.values)?,
            spec.head_size,
        )?;
        Ok(Some(self.store.keep(
            key,
            ops.copy_kv(&kv, 0..tokens)?,
            spec.kv_bytes(tokens),
        )))
    }
}

impl<O: Ops> Attention<O> {
    /// Rotates this pass's keys, keeps those that later passes and layers need, and returns all
    /// that this pass may see.
    fn keep(
        &self,
        mut keys: O::Activations,
        values: O::Activations,
        context: &mut PassContext<O>,
    ) -> Result<Rc<KeysAndValues<O>>> {
        let spec = &self.queries.spec;
        context.average(|means| &mut means.keys, &keys)?;
        context.average(|means| &mut means.values, &values)?;
        let current = if context.inputs.len() == context.pass.tokens.len() {
            rotate(spec, &mut keys, context.inputs.clone(), context)?;
            context.ops.kv(&keys, &values, spec.head_size)?
        } else {
            self.with_frozen(&context.ops.kv(&keys, &values, spec.head_size)?, context)?
        };
        for (segment, kept) in &mut context.kept {
            let rows = context.pass.rows_of_segment[segment].clone();
            let bytes = spec.kv_bytes(rows.len());
            let own = context.ops.copy_kv(&current, rows)?;
            kept.leases.push(self.store.keep(kept.key, own, bytes));
        }
        let kv = Rc::new(KeysAndValues {
            current,
            earlier: self.store.find(&context.earlier),
        });
        if let Some(layer) = self.lends_as {
            context.lent.insert(layer, kv.clone());
        }
        Ok(kv)
    }

    /// The keys and values of every row: `fresh` for the layer's inputs, and means for the rest.
    fn with_frozen(&self, fresh: &O::Kv, context: &mut PassContext<O>) -> Result<O::Kv> {
        let (mut keys, mut rows) = (Vec::new(), Vec::new());
        for (segment, own_rows) in context.pass.segments() {
            let frozen = segment.frozen();
            keys.extend(frozen.map(|(frozen, _)| Some(frozen.stored.key)));
            let first = frozen.map_or(0, |(_, first)| first);
            rows.extend(own_rows.zip(first..).map(|(row, token)| {
                match context.inputs.binary_search(&row) {
                    Ok(place) => (0, place),
                    Err(_) => (keys.len(), token),
                }
            }));
        }
        let stored = self.store.find(&keys);
        let sources: Vec<&O::Kv> = [fresh]
            .into_iter()
            .chain((0..keys.len()).map(|place| &stored[place]))
            .collect();
        let rope = self.queries.spec.rope.as_ref();
        let angles = rope
            .map(|rope| context.angles(rope, context.pass.every_row()))
            .transpose()?;
        context.ops.splice_kv(&sources, &rows, angles.as_deref())
    }

    pub fn load(ops: &O, weights: &Loader, layer: usize, spec: &AttentionSpec) -> Result<Self> {
        let architecture = weights.architecture;
        let projection = |part| {
            let linear = weights.linear(
                &tensor_name(layer, part),
                spec.key_width(),
                architecture.hidden,
            )?;
            Projection::new(ops, linear)
        };
        let key_norm = head_norm(ops, weights, &tensor_name(layer, "k_norm"), spec)?;
        let value_norm = spec
            .value_norm
            .then(|| Norm::new(ops, vec![1.0; spec.head_size], architecture.epsilon));
        Ok(Self {
            queries: Queries::load(ops, weights, layer, spec)?,
            key: projection("k_proj")?.with_norm(key_norm),
            value: projection(if spec.keys_as_values {
                "k_proj"
            } else {
                "v_proj"
            })?
            .with_norm(value_norm.transpose()?),
            store: StateStore::default(),
            lends_as: architecture.lends(layer).then_some(layer),
        })
    }
}

impl<O: Ops> Queries<O> {
    /// The output for the rows `x`, whose projection is `queries`.
    pub fn attend(
        &self,
        x: &O::Activations,
        mut queries: O::Activations,
        kv: &KeysAndValues<O>,
        context: &mut PassContext<O>,
    ) -> Result<O::Activations> {
        let ops = context.ops;
        rotate(&self.spec, &mut queries, context.outputs.clone(), context)?;
        let mask = context.mask(self.spec.window)?;
        let mut mixed = ops.attend(&self.spec, &queries, kv, &mask)?;
        // The output takes their room.
        drop(queries);
        if let Some(gate) = &self.gate {
            ops.gate(&mut mixed, &gate.apply(ops, x)?, Activation::Sigmoid)?;
        }
        self.output.apply(ops, &mixed)
    }

    pub fn load(ops: &O, weights: &Loader, layer: usize, spec: &AttentionSpec) -> Result<Self> {
        let (query, gate) = query_and_gate(weights, &tensor_name(layer, "q_proj"), spec)?;
        let norm = head_norm(ops, weights, &tensor_name(layer, "q_norm"), spec)?;
        let output = weights.linear(
            &tensor_name(layer, "o_proj"),
            weights.architecture.hidden,
            spec.query_width(),
        )?;
        Ok(Self {
            spec: spec.clone(),
            projection: Projection::new(ops, query)?.with_norm(norm),
            gate: gate.map(|gate| Projection::new(ops, gate)).transpose()?,
            output: Projection::new(ops, output)?,
        })
    }
}

fn rotate<O: Ops>(
    spec: &AttentionSpec,
    x: &mut O::Activations,
    rows: RowSet,
    context: &mut PassContext<O>,
) -> Result<()> {
    let Some(rope) = &spec.rope else {
        return Ok(());
    };
    let angles = context.angles(rope, rows)?;
    context.ops.rotate(x, spec.head_size, &angles)
}

fn tensor_name(layer: usize, part: &str) -> String {
    format!("layers.{layer}.self_attn.{part}")
}

fn head_norm<O: Ops>(
    ops: &O,
    weights: &Loader,
    name: &str,
    spec: &AttentionSpec,
) -> Result<Option<Norm<O>>> {
    spec.head_norms
        .then(|| Norm::load(ops, weights, name, spec.head_size))
        .transpose()
}

/// Where there is a gate, each head's rows of it follow that head's rows of the query, in one
/// matrix.
fn query_and_gate(
    weights: &Loader,
    name: &str,
    spec: &AttentionSpec,
) -> Result<(LinearWeights, Option<LinearWeights>)> {
    let hidden = weights.architecture.hidden;
    if !spec.gated {
        return Ok((weights.linear(name, spec.query_width(), hidden)?, None));
    }
    let both = weights.linear(name, 2 * spec.query_width(), hidden)?;
    let (query_rows, gate_rows): (Vec<usize>, Vec<usize>) =
        (0..2 * spec.query_width()).partition(|row| (row / spec.head_size).is_multiple_of(2));
    Ok((
        both.select_rows(&query_rows),
        Some(both.select_rows(&gate_rows)),
    ))
}
