//! Attention as chunks of query rows against their keys, masked from the forest.
//!
//! On Metal it is Candle's fused kernel wherever that takes the size of the heads. Elsewhere it is
//! plain products and a softmax.

use std::collections::BTreeMap;

use candle_core::{Device, Result, Tensor};

use super::Tensors;
use super::layout::{KeyPlace, Layout};
use crate::engine::SegmentId;
use crate::engine::architecture::AttentionSpec;
use crate::engine::ops::KeysAndValues;
use crate::engine::pass::Chunk;

/// The sizes of head that the fused kernel has room for in f32.
const FUSED_HEAD_SIZES: [usize; 6] = [32, 64, 72, 80, 96, 128];

/// Each is heads by tokens by features.
pub struct Kv {
    pub keys: Tensor,
    pub values: Tensor,
}

/// All that attention needs to know of a pass. It is made once, and serves every layer.
pub struct Mask {
    /// The earlier segments that any query sees. Their keys are put before those of the pass.
    earlier: Vec<SegmentId>,
    chunks: Vec<ChunkMask>,
}

struct ChunkMask {
    /// The row of the key in each slot.
    rows: Tensor,
    /// Queries by kinds of slot: 0 or minus infinity. Every query sees itself, so no row is wholly
    /// hidden.
    biases: Tensor,
    /// The kind of each slot. Those that all queries see are of one kind, or a pass's masks would
    /// grow as its square.
    kinds: Tensor,
}

impl Mask {
    pub fn new(chunks: &[Chunk], window: Option<usize>, device: &Device) -> Result<Self> {
        let spans = chunks.iter().flat_map(|chunk| &chunk.spans);
        let lengths: BTreeMap<SegmentId, usize> = spans
            .filter(|span| span.first_row.is_none())
            .map(|span| (span.segment, span.positions.len()))
            .collect();
        let (mut first_rows, mut rows) = (BTreeMap::new(), 0);
        for (&segment, length) in &lengths {
            first_rows.insert(Some(segment), rows);
            rows += length;
        }
        first_rows.insert(None, rows);

        let row = |(source, row): KeyPlace| (first_rows[&source] + row) as u32;
        let chunks = chunks
            .iter()
            .map(|chunk| ChunkMask::new(&Layout::new(chunk, window), row, device));
        Ok(Self {
            chunks: chunks.collect::<Result<_>>()?,
            earlier: lengths.into_keys().collect(),
        })
    }
}

impl ChunkMask {
    fn new(layout: &Layout, row: impl Fn(KeyPlace) -> u32, device: &Device) -> Result<Self> {
        let mut viewers = vec![0; layout.slots.len()];
        for slots in layout.seen.iter().flatten() {
            viewers[slots.clone()]
                .iter_mut()
                .for_each(|count| *count += 1);
        }
        let (mut kinds, mut kind_count) = (vec![0u32; viewers.len()], 1);
        for (kind, &viewers) in kinds.iter_mut().zip(&viewers) {
            if viewers < layout.seen.len() {
                (*kind, kind_count) = (kind_count, kind_count + 1);
            }
        }
        let mut biases = vec![f32::NEG_INFINITY; layout.seen.len() * kind_count as usize];
        for (biases, seen) in biases.chunks_mut(kind_count as usize).zip(&layout.seen) {
            for slot in seen.iter().flat_map(Clone::clone) {
                biases[kinds[slot] as usize] = 0.0;
            }
        }
        let rows = layout.slots.iter().map(|slot| slot.map_or(0, &row));
        Ok(Self {
            rows: Tensor::from_iter(rows, device)?,
            biases: Tensor::from_vec(biases, (layout.seen.len(), kind_count as usize), device)?,
            kinds: Tensor::new(kinds, device)?,
        })
    }
}

pub fn attend(
    spec: &AttentionSpec,
    queries: &Tensor,
    kv: &KeysAndValues<Tensors>,
    mask: &Mask,
) -> Result<Tensor> {
    let earlier = mask.earlier.iter().map(|segment| &kv.earlier[segment.0]);
    let (keys, values): (Vec<_>, Vec<_>) = earlier
        .chain([&kv.current])
        .map(|kv| (&kv.keys, &kv.values))
        .unzip();
    let keys = Tensor::cat(&keys, 1)?.contiguous()?;
    let values = Tensor::cat(&values, 1)?.contiguous()?;
    let mix = match queries.device().is_metal() && FUSED_HEAD_SIZES.contains(&spec.head_size) {
        true => fused,
        false => plain,
    };

    // Each chunk is copied here at once. On Metal it may lie in a far larger buffer, which it would hold.
    let out = queries.force_contiguous()?;
    for (index, chunk) in mask.chunks.iter().enumerate() {
        let count = chunk.biases.dim(0)?;
        let by_head = queries
            .narrow(0, index * super::CHUNK, count)?
            .reshape((count, spec.heads, spec.head_size))?
            .transpose(0, 1)?
            .contiguous()?;
        let kv = Kv {
            keys: keys.index_select(&chunk.rows, 1)?,
            values: values.index_select(&chunk.rows, 1)?,
        };
        let mixed = mix(
            spec,
            &by_head,
            &kv,
            &chunk.biases.index_select(&chunk.kinds, 1)?,
        )?;
        let by_token = mixed.transpose(0, 1)?.contiguous()?;
        out.slice_set(&by_token.reshape((count, ()))?, 0, index * super::CHUNK)?;
    }
    Ok(out)
}

/// Takes and gives heads by queries by features. `biases` is queries by keys.
fn plain(spec: &AttentionSpec, queries: &Tensor, kv: &Kv, biases: &Tensor) -> Result<Tensor> {
    let (count, key_count) = biases.dims2()?;
    // The heads of a group become more query rows, so that their keys are never repeated.
    let grouped =
        (queries * f64::from(spec.scale))?.reshape((spec.kv_heads, (), spec.head_size))?;
    let scores = grouped
        .matmul(&kv.keys.t()?)?
        .reshape((spec.heads, count, key_count))?;
    candle_nn::ops::softmax_last_dim(&scores.broadcast_add(biases)?)?
        .reshape((spec.kv_heads, (), key_count))?
        .matmul(&kv.values)?
        .reshape(queries.shape())
}

/// The same in one kernel.
fn fused(spec: &AttentionSpec, queries: &Tensor, kv: &Kv, biases: &Tensor) -> Result<Tensor> {
    let (count, key_count) = biases.dims2()?;
    // A single query would take another kernel, which ignores the mask.
    if count == 1 {
        let queries = Tensor::cat(&[queries, queries], 1)?.contiguous()?;
        let biases = Tensor::cat(&[biases, biases], 0)?;
        return fused(spec, &queries, kv, &biases)?.narrow(1, 0, 1);
    }
    let biases = biases.broadcast_as((1, spec.heads, count, key_count))?;
    let (queries, keys, values) = (
        queries.unsqueeze(0)?,
        kv.keys.unsqueeze(0)?,
        kv.values.unsqueeze(0)?,
    );
    candle_nn::ops::sdpa(
        &queries,
        &keys,
        &values,
        Some(&biases),
        false,
        spec.scale,
        1.0,
    )?
    .squeeze(0)
}
