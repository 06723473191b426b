//! Mixers: the part of a layer through which a token learns of its ancestors.
//!
//! A mixer owns its weights, its forward step, and the state that a segment leaves for its
//! branches.

mod attention;
mod borrowed_attention;
mod delta_net;

use self::attention::Attention;
use self::borrowed_attention::BorrowedAttention;
use self::delta_net::DeltaNet;
use super::architecture::MixerSpec;
use super::context::PassContext;
use super::means::LayerMeans;
use super::ops::Ops;
use super::state_store::{Lease, StateKey};
use super::weights::Loader;
use crate::Result;

pub trait Mixer<O: Ops>: Send + Sync {
    /// Mixes the normed rows `x`, and keeps the state of each segment in `context.kept`.
    /// It takes the rows of `context.inputs`, and gives those of `context.outputs`.
    fn forward(&self, x: &O::Activations, context: &mut PassContext<O>) -> Result<O::Activations>;

    /// Keeps the same states, where no output is wanted.
    fn keep_states(&self, x: &O::Activations, context: &mut PassContext<O>) -> Result<()>;

    /// Keeps a frozen branch's mean keys and values under `key`, if the mixer has any.
    fn freeze(&self, _: &O, _key: StateKey, _: &LayerMeans) -> Result<Option<Lease>> {
        Ok(None)
    }
}

/// The mixer of the layer numbered `layer`.
pub fn load<O: Ops>(ops: &O, weights: &Loader, layer: usize) -> Result<Box<dyn Mixer<O>>> {
    Ok(match &weights.architecture.layers[layer].mixer {
        MixerSpec::Attention(spec) => Box::new(Attention::load(ops, weights, layer, spec)?),
        MixerSpec::BorrowedAttention { attention, lender } => Box::new(BorrowedAttention::load(
            ops, weights, layer, attention, *lender,
        )?),
        MixerSpec::DeltaNet(spec) => Box::new(DeltaNet::load(ops, weights, layer, spec)?),
    })
}
