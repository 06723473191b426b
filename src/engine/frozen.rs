//! A branch whose tokens are mostly not computed: their mean keys and values stand in for them.
//!
//! ```text
//!            tokens of the branch ->
//!  layer 4   .  k  .  k  .  .  #      #  computed in full
//!  layer 3   .  #  .  #  .  .  #      k  only its key and value are computed
//!  layer 2   .  #  .  #  .  .  #      .  its mean key and value are used
//!  layer 1   .  .  .  .  .  .  #
//! ```
//!
//! A token enters its window of layers with its mean hidden row. A token that is read is computed
//! in every layer.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::decoder::Decoder;
use super::means::{MeanRow, Means};
use super::ops::Ops;
use super::state_store::{Lease, StateKey};
use crate::Result;

/// A branch's [`Means`], with the keys and values on the device.
pub struct Freezer {
    stored: Arc<Stored>,
    /// By layer and then by token.
    hidden: Vec<Vec<MeanRow>>,
    /// That of the values, by layer and then by token.
    variances: Vec<Vec<f32>>,
}

/// A [`Freezer`] with a window of layers for each token, ready for
/// [`Plan::read_frozen`](super::Plan::read_frozen).
#[derive(Clone)]
pub struct Frozen {
    pub(super) stored: Arc<Stored>,
    pub(super) tokens: Arc<[FrozenToken]>,
}

pub(super) struct Stored {
    /// The engine that holds the keys and values.
    pub engine: u64,
    /// How many layers have means.
    pub layers: usize,
    pub key: StateKey,
    leases: Vec<Lease>,
}

pub(super) struct FrozenToken {
    /// The layers in which it is computed in full, from 0.
    pub live: Range<usize>,
    /// What it brings to the first of them.
    pub hidden: Vec<f32>,
}

impl Freezer {
    /// Empties `means`.
    pub(super) fn new<O: Ops>(decoder: &Decoder<O>, engine: u64, means: &Means) -> Result<Self> {
        let key = StateKey::unique();
        let (mut leases, mut hidden, mut variances) = (Vec::new(), Vec::new(), Vec::new());
        let layers = std::mem::take(&mut *means.layers());
        for (layer, means) in decoder.layers.iter().zip(layers) {
            leases.extend(layer.mixer.freeze(&decoder.ops, key, &means)?);
            variances.push(means.values.iter().map(MeanRow::variance).collect());
            hidden.push(means.hidden);
        }
        let stored = Stored {
            engine,
            layers: hidden.len(),
            key,
            leases,
        };
        Ok(Self {
            stored: Arc::new(stored),
            hidden,
            variances,
        })
    }

    /// The number of tokens in the branch.
    pub fn tokens(&self) -> usize {
        self.hidden.first().map_or(0, Vec::len)
    }

    /// How much each token's values varied between passes in `layer`, which counts from 0. It is
    /// empty for a layer that has no values of its own.
    pub fn variances(&self, layer: usize) -> &[f32] {
        self.variances.get(layer).map_or(&[], Vec::as_slice)
    }

    /// `live` gives the layers in which a token is computed afresh, from 0.
    pub fn freeze(&self, live: impl Fn(usize) -> Range<usize>) -> Frozen {
        let token = |token: usize| {
            let live = live(token);
            match self.hidden.get(live.start).filter(|_| !live.is_empty()) {
                Some(rows) => FrozenToken {
                    live,
                    hidden: rows[token].mean.clone(),
                },
                None => FrozenToken {
                    live: 0..0,
                    hidden: Vec::new(),
                },
            }
        };
        Frozen {
            stored: self.stored.clone(),
            tokens: (0..self.tokens()).map(token).collect(),
        }
    }
}

impl Frozen {
    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        let stored: usize = self.stored.leases.iter().map(|lease| lease.bytes).sum();
        let hidden: usize = self
            .tokens
            .iter()
            .map(|token| size_of_val(&token.hidden[..]))
            .sum();
        stored + hidden
    }
}

impl fmt::Debug for Frozen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Frozen")
            .field("key", &self.stored.key)
            .finish_non_exhaustive()
    }
}
