//! What the decoder asks of a backend. The CPU kernels and the tensor path each implement it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::architecture::{Activation, AttentionSpec, DeltaNetSpec};
use super::pass::Chunk;
use super::plan::SegmentId;
use super::rope::Rope;
use super::state_store::EarlierStates;
use super::walk::Walk;
use super::weights::{LowRank, StoredMatrix};
use crate::Result;

/// The gated feed-forward block of a layer.
pub struct Mlp<M> {
    pub gate: M,
    pub up: M,
    pub down: M,
    pub activation: Activation,
}

/// The keys and values that one layer's attention may see.
pub struct KeysAndValues<O: Ops> {
    /// Those of this pass.
    pub current: O::Kv,
    pub earlier: EarlierStates<O::Kv>,
}

/// The recurrence of one delta net over one pass.
pub struct DeltaRule<'a, O: Ops> {
    pub spec: &'a DeltaNetSpec,
    /// The weights of the convolution, feature by feature.
    pub taps: &'a O::Vector,
    /// A head decays by `exp(rate * softplus(logit))`. Each rate is negative.
    pub decay_rates: &'a O::Vector,
    /// Before the convolution.
    pub qkv: O::Activations,
    pub decay_logits: O::Activations,
    /// Their sigmoid is the share of the way that a token moves a head's memory.
    pub write_logits: O::Activations,
    pub walk: Walk,
    pub earlier: EarlierStates<O::Recurrent>,
    /// The segments whose end state is wanted.
    pub keep: BTreeSet<SegmentId>,
}

/// Where a row of [`Ops::join`] comes from.
#[derive(Clone, Copy)]
pub enum RowSource<'a> {
    Computed(usize),
    Host(&'a [f32]),
}

pub type EndStates<O> = BTreeMap<SegmentId, <O as Ops>::Recurrent>;

pub trait Ops: Sized + Send + Sync + 'static {
    /// A row of f32 for each token.
    type Activations;
    type Matrix: Send + Sync;
    type Vector: Send + Sync;
    /// One layer's keys and values for a run of tokens.
    type Kv: Send + Sync + 'static;
    /// One delta net's state at the end of a segment.
    type Recurrent: Send + Sync + 'static;
    /// Cosines and sines for each row.
    type Angles;
    /// Which keys each query row sees, in the backend's own form.
    type Mask;

    /// The number of query rows in a [`Chunk`].
    const CHUNK: usize;

    fn matrix(&self, stored: StoredMatrix) -> Result<Self::Matrix>;
    /// The matrix whose products are those of `matrix` plus those of `update`, which are computed
    /// in f32.
    fn with_update(&self, matrix: Self::Matrix, update: LowRank) -> Result<Self::Matrix>;
    fn vector(&self, values: Vec<f32>) -> Result<Self::Vector>;
    fn angles(&self, rope: &Rope, positions: &[usize]) -> Result<Self::Angles>;
    fn mask(&self, chunks: Vec<Chunk>, window: Option<usize>) -> Result<Self::Mask>;

    /// Takes `count` rows of `width` from the host, where `fill` writes each.
    fn upload(
        &self,
        count: usize,
        width: usize,
        fill: impl Fn(usize, &mut [f32]) + Sync,
    ) -> Result<Self::Activations>;
    /// Brings rows to the host, which waits for the device.
    fn download(&self, x: &Self::Activations) -> Result<Vec<Vec<f32>>>;
    fn synchronize(&self) -> Result<()>;

    fn select(&self, x: &Self::Activations, rows: &[usize]) -> Result<Self::Activations>;
    /// Rows that are each one of `x` or one from the host.
    fn join(&self, x: &Self::Activations, rows: &[RowSource]) -> Result<Self::Activations>;
    fn add(&self, x: &mut Self::Activations, other: &Self::Activations) -> Result<()>;
    fn scale(&self, x: &mut Self::Activations, factor: f32) -> Result<()>;
    fn add_bias(&self, x: &mut Self::Activations, bias: &Self::Vector) -> Result<()>;
    /// Multiplies each value by the activation of its gate.
    fn gate(
        &self,
        x: &mut Self::Activations,
        gates: &Self::Activations,
        activation: Activation,
    ) -> Result<()>;
    /// Replaces each value by its activation.
    fn activate(&self, x: &mut Self::Activations, activation: Activation) -> Result<()>;
    /// Each row less its mean.
    fn centre(&self, x: &Self::Activations) -> Result<Self::Activations>;
    /// RMS-normalises each part of a row that is as long as `weight`: the whole row, or each head.
    fn norm(
        &self,
        x: &Self::Activations,
        weight: &Self::Vector,
        epsilon: f32,
    ) -> Result<Self::Activations>;
    /// Applies a rope to each head.
    fn rotate(
        &self,
        x: &mut Self::Activations,
        head_size: usize,
        angles: &Self::Angles,
    ) -> Result<()>;

    /// Multiplies the same rows by several matrices.
    fn project(
        &self,
        x: &Self::Activations,
        matrices: &[&Self::Matrix],
    ) -> Result<Vec<Self::Activations>>;
    fn feed_forward(
        &self,
        x: &Self::Activations,
        mlp: &Mlp<Self::Matrix>,
    ) -> Result<Self::Activations>;

    /// Lays keys and values out for attention.
    fn kv(
        &self,
        keys: &Self::Activations,
        values: &Self::Activations,
        head_size: usize,
    ) -> Result<Self::Kv>;
    /// A copy of some rows, which does not keep the rest alive.
    fn copy_kv(&self, kv: &Self::Kv, rows: Range<usize>) -> Result<Self::Kv>;
    /// Puts keys and values together from `sources`, whose keys are not rotated. Each of `rows` is
    /// a source and a row of it. The keys are then turned by `angles`, which has the same rows.
    fn splice_kv(
        &self,
        sources: &[&Self::Kv],
        rows: &[(usize, usize)],
        angles: Option<&Self::Angles>,
    ) -> Result<Self::Kv>;
    fn attend(
        &self,
        spec: &AttentionSpec,
        queries: &Self::Activations,
        kv: &KeysAndValues<Self>,
        mask: &Self::Mask,
    ) -> Result<Self::Activations>;

    /// What each row recalls, and the end states that were asked for.
    fn delta_rule(&self, rule: &DeltaRule<Self>) -> Result<(Self::Activations, EndStates<Self>)>;
}
