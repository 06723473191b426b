//! Grouped-query attention. A segment's state is its keys and values, which all of its descendants read.

use super::Mixer;
use crate::Result;
use crate::engine::architecture::{Activation, AttentionSpec};
use crate::engine::context::{PassContext, RowSet};
use crate::engine::ops::{KeysAndValues, Ops};
use crate::engine::projection::{Norm, Projection, project};
use crate::engine::state_store::StateStore;
use crate::engine::weights::{LinearWeights, Loader};

pub struct Attention<O: Ops> {
    spec: AttentionSpec,
    query: Projection<O>,
    key: Projection<O>,
    value: Projection<O>,
    gate: Option<Projection<O>>,
    output: Projection<O>,
    store: StateStore<O::Kv>,
}

impl<O: Ops> Mixer<O> for Attention<O> {
    fn forward(&self, x: &O::Activations, context: &mut PassContext<O>) -> Result<O::Activations> {
        let ops = context.ops;
        let narrowed = context.narrow(x)?;
        let [mut queries, keys, values] = match &narrowed {
            None => project(ops, x, [&self.query, &self.key, &self.value])?,
            // Every row has a key and a value, but only the rows that are read need a query.
            Some(read) => {
                let [keys, values] = project(ops, x, [&self.key, &self.value])?;
                [self.query.apply(ops, read)?, keys, values]
            }
        };
        self.rotate(&mut queries, context.outputs, context)?;
        let kv = self.keep(keys, &values, context)?;
        let mask = context.mask(self.spec.window)?;
        let mut mixed = ops.attend(&self.spec, &queries, &kv, &mask)?;
        if let Some(gate) = &self.gate {
            let gates = gate.apply(ops, narrowed.as_ref().unwrap_or(x))?;
            ops.gate(&mut mixed, &gates, Activation::Sigmoid)?;
        }
        self.output.apply(ops, &mixed)
    }

    fn keep_states(&self, x: &O::Activations, context: &mut PassContext<O>) -> Result<()> {
        let [keys, values] = project(context.ops, x, [&self.key, &self.value])?;
        self.keep(keys, &values, context).map(drop)
    }
}

impl<O: Ops> Attention<O> {
    pub fn load(ops: &O, weights: &Loader, layer: usize, spec: &AttentionSpec) -> Result<Self> {
        let hidden = weights.architecture.hidden;
        let name = |part: &str| format!("layers.{layer}.self_attn.{part}");
        let projection = |part, rows, columns| Projection::new(ops, weights.linear(&name(part), rows, columns)?);
        let head_norm = |part| spec.head_norms.then(|| Norm::load(ops, weights, &name(part), spec.head_size));
        let (query, gate) = query_and_gate(weights, &name("q_proj"), spec)?;
        Ok(Self {
            spec: spec.clone(),
            query: Projection::new(ops, query)?.with_norm(head_norm("q_norm").transpose()?),
            key: projection("k_proj", spec.key_width(), hidden)?.with_norm(head_norm("k_norm").transpose()?),
            value: projection("v_proj", spec.key_width(), hidden)?,
            gate: gate.map(|gate| Projection::new(ops, gate)).transpose()?,
            output: projection("o_proj", hidden, spec.query_width())?,
            store: StateStore::default(),
        })
    }

    fn rotate(&self, x: &mut O::Activations, rows: RowSet, context: &mut PassContext<O>) -> Result<()> {
        let Some(rope) = &self.spec.rope else { return Ok(()) };
        let angles = context.angles(rope, rows)?;
        context.ops.rotate(x, self.spec.head_size, &angles)
    }

    /// Rotates this pass's keys, keeps those that later passes need, and returns all that this pass may see.
    fn keep(
        &self,
        mut keys: O::Activations,
        values: &O::Activations,
        context: &mut PassContext<O>,
    ) -> Result<KeysAndValues<O>> {
        self.rotate(&mut keys, RowSet::Every, context)?;
        let current = context.ops.kv(&keys, values, self.spec.head_size)?;
        for (segment, kept) in &mut context.kept {
            let rows = context.pass.rows_of_segment[segment].clone();
            let bytes = self.spec.kv_bytes(rows.len());
            let own = context.ops.copy_kv(&current, rows)?;
            kept.leases.push(self.store.keep(kept.key, own, bytes));
        }
        Ok(KeysAndValues { current, earlier: self.store.find(&context.earlier) })
    }
}

/// Where there is a gate, each head's rows of it follow that head's rows of the query, in one matrix.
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
    Ok((both.select_rows(&query_rows), Some(both.select_rows(&gate_rows))))
}
