//! Attention as chunks of query rows against their keys, masked from the forest.
//!
//! It is plain products and a softmax, because Metal's fused kernel ignores the mask of a single
//! query.

use std::ops::Range;

use candle_core::{Device, Result, Tensor};

use super::Tensors;
use crate::engine::SegmentId;
use crate::engine::architecture::AttentionSpec;
use crate::engine::ops::KeysAndValues;
use crate::engine::pass::Chunk;

/// Each is heads by tokens by features.
pub struct Kv {
    pub keys: Tensor,
    pub values: Tensor,
}

/// The keys that a chunk reaches, and which of them each of its queries sees.
pub struct ChunkMask {
    /// Runs of this pass's rows, or of an earlier segment's. Neighbours are joined, to launch fewer
    /// copies.
    runs: Vec<(Option<SegmentId>, Range<usize>)>,
    /// Queries by keys: 0 or minus infinity. Every query sees itself, so no row is wholly hidden.
    mask: Tensor,
    /// The leading keys that every query sees. The mask leaves them out, or a pass's masks would
    /// grow as its square.
    clear: usize,
}

impl ChunkMask {
    pub fn new(chunk: &Chunk, window: Option<usize>, device: &Device) -> Result<Self> {
        let reaches = chunk
            .spans
            .iter()
            .map(|span| (span, chunk.reach(span, window)));
        let reaches: Vec<_> = reaches.filter(|(_, keys)| !keys.is_empty()).collect();
        let mut runs: Vec<(Option<SegmentId>, Range<usize>)> = Vec::new();
        for (span, keys) in &reaches {
            let (earlier, first) = span
                .first_row
                .map_or((Some(span.segment), 0), |row| (None, row));
            match runs.last_mut() {
                Some((None, rows)) if earlier.is_none() && rows.end == first + keys.start => {
                    rows.end = first + keys.end
                }
                _ => runs.push((earlier, first + keys.start..first + keys.end)),
            }
        }
        let row = |query: usize| -> Vec<f32> {
            let keys = reaches.iter().flat_map(|(span, keys)| {
                let seen = chunk.visible(span, query, window);
                keys.clone().map(move |key| {
                    if seen.contains(&key) {
                        0.0
                    } else {
                        f32::NEG_INFINITY
                    }
                })
            });
            keys.collect()
        };
        let rows: Vec<_> = (0..chunk.positions.len()).map(row).collect();
        let clear = rows.iter().map(|row| {
            row[..row.len() - 1]
                .iter()
                .take_while(|&&bias| bias == 0.0)
                .count()
        });
        let clear = clear.min().unwrap_or(0);
        Ok(Self {
            runs,
            clear,
            mask: Tensor::new(
                rows.iter().map(|row| &row[clear..]).collect::<Vec<_>>(),
                device,
            )?,
        })
    }
}

pub fn attend(
    spec: &AttentionSpec,
    queries: &Tensor,
    kv: &KeysAndValues<Tensors>,
    masks: &[ChunkMask],
) -> Result<Tensor> {
    let &AttentionSpec {
        heads,
        kv_heads,
        head_size,
        ..
    } = spec;
    let queries = (queries * f64::from(spec.scale))?;
    let mut outputs = Vec::with_capacity(masks.len());
    for (index, ChunkMask { runs, mask, clear }) in masks.iter().enumerate() {
        let mask = mask.pad_with_zeros(1, *clear, 0)?;
        let (count, key_count) = mask.dims2()?;
        let Kv { keys, values } = gather(kv, runs)?;

        // The heads of a group become more query rows, so that their keys are never repeated.
        let queries = queries
            .narrow(0, index * super::CHUNK, count)?
            .reshape((count, heads, head_size))?;
        let queries = queries
            .transpose(0, 1)?
            .contiguous()?
            .reshape((kv_heads, (), head_size))?;
        let scores = queries
            .matmul(&keys.t()?)?
            .reshape((heads, count, key_count))?;
        let weights = candle_nn::ops::softmax_last_dim(&scores.broadcast_add(&mask)?)?;
        let mixed = weights
            .reshape((kv_heads, (), key_count))?
            .matmul(&values)?;
        let by_token = mixed
            .reshape((heads, count, head_size))?
            .transpose(0, 1)?
            .contiguous()?;
        outputs.push(by_token.reshape((count, heads * head_size))?);
    }
    Tensor::cat(&outputs, 0)
}

/// The keys and values of `runs`, one after another.
fn gather(kv: &KeysAndValues<Tensors>, runs: &[(Option<SegmentId>, Range<usize>)]) -> Result<Kv> {
    let (mut keys, mut values) = (Vec::new(), Vec::new());
    for (earlier, rows) in runs {
        let kv = earlier.map_or(&kv.current, |segment| &kv.earlier[segment.0]);
        keys.push(kv.keys.narrow(1, rows.start, rows.len())?);
        values.push(kv.values.narrow(1, rows.start, rows.len())?);
    }
    Ok(Kv {
        keys: Tensor::cat(&keys, 1)?.contiguous()?,
        values: Tensor::cat(&values, 1)?.contiguous()?,
    })
}
