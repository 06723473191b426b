//! Attention that has only queries, and reads the keys and values of an earlier layer. It keeps no
//! state.

use super::Mixer;
use super::attention::Queries;
use crate::Result;
use crate::engine::architecture::AttentionSpec;
use crate::engine::context::PassContext;
use crate::engine::ops::Ops;
use crate::engine::weights::Loader;

pub struct BorrowedAttention<O: Ops> {
    queries: Queries<O>,
    /// The layer whose keys and values it reads.
    lender: usize,
}

impl<O: Ops> Mixer<O> for BorrowedAttention<O> {
    fn forward(&self, x: &O::Activations, context: &mut PassContext<O>) -> Result<O::Activations> {
        let narrowed = context.narrow(x)?;
        let x = narrowed.as_ref().unwrap_or(x);
        let queries = self.queries.projection.apply(context.ops, x)?;
        let kv = context.lent[&self.lender].clone();
        self.queries.attend(x, queries, &kv, context)
    }

    fn keep_states(&self, _: &O::Activations, _: &mut PassContext<O>) -> Result<()> {
        Ok(())
    }
}

impl<O: Ops> BorrowedAttention<O> {
    pub fn load(
        ops: &O,
        weights: &Loader,
        layer: usize,
        spec: &AttentionSpec,
        lender: usize,
    ) -> Result<Self> {
        Ok(Self {
            queries: Queries::load(ops, weights, layer, spec)?,
            lender,
        })
    }
}
