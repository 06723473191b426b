//! The delta rule in chunks of tokens, so that it is a few matrix products and no loop over tokens.
//!
//! This is the chunkwise form of Yang, Kautz and Hatamizadeh, "Gated Delta Networks". Within a
//! chunk, what each token writes depends linearly on what the earlier ones wrote, and one
//! triangular solve gives all of it.

use std::collections::BTreeMap;
use std::ops::Range;

use candle_core::{D, DType, Device, Result, Tensor};

use super::{Tensors, lasting_copy};
use crate::engine::SegmentId;
use crate::engine::architecture::DeltaNetSpec;
use crate::engine::ops::DeltaRule;

const CHUNK: usize = 64;

/// What a segment leaves in one layer.
#[derive(Clone)]
pub struct Recurrent {
    /// The inputs of the convolution for the last tokens, one fewer than it has taps.
    recent: Tensor,
    /// Heads by the features of a key by those of a value.
    memory: Tensor,
}

/// Some tokens of one segment. Each tensor is value heads by tokens by features.
struct Tokens {
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    /// These two have one feature.
    log_decays: Tensor,
    writes: Tensor,
}

/// Square masks of a whole chunk, as 0 and 1.
struct Masks {
    identity: Tensor,
    /// Below the diagonal.
    earlier: Tensor,
    /// For each size 1, 2, 4 and so on, the lower left quarter of each diagonal block of twice that
    /// size.
    corners: Vec<Tensor>,
}

/// What each query recalls, and the end state of each segment in `rule.keep`.
pub fn run(rule: &DeltaRule<Tensors>) -> crate::Result<(Tensor, BTreeMap<SegmentId, Recurrent>)> {
    let (spec, device) = (rule.spec, rule.qkv.device());
    let masks = Masks::new(device)?;
    let taps = rule
        .taps
        .reshape((spec.qkv_width(), spec.taps))?
        .t()?
        .contiguous()?;
    let log_decays = softplus(&rule.decay_logits)?.broadcast_mul(rule.decay_rates)?;
    let writes = candle_nn::ops::sigmoid(&rule.write_logits)?;
    let fresh = Recurrent {
        recent: Tensor::zeros((spec.taps - 1, spec.qkv_width()), DType::F32, device)?,
        memory: Tensor::zeros(
            (spec.value_heads, spec.key_size, spec.value_size),
            DType::F32,
            device,
        )?,
    };

    let (mut recalled, mut end_states) = (BTreeMap::new(), BTreeMap::new());
    let start =
        |parent: Option<SegmentId>| Ok(parent.map_or(&fresh, |id| &rule.earlier[id.0]).clone());
    rule.walk.run(start, |segment, rows: Range<usize>, state| {
        for first in rows.clone().step_by(CHUNK) {
            let chunk = |all: &Tensor| all.narrow(0, first, CHUNK.min(rows.end - first));
            let qkv = convolve(&chunk(&rule.qkv)?, &taps, &mut state.recent)?;
            let tokens = Tokens::new(spec, &qkv, &chunk(&log_decays)?, &chunk(&writes)?)?;
            recalled.insert(first, advance(&tokens, &masks, &mut state.memory)?);
        }
        if rule.keep.contains(&segment) {
            let kept = Recurrent {
                recent: lasting_copy(&state.recent)?,
                memory: lasting_copy(&state.memory)?,
            };
            end_states.insert(segment, kept);
        }
        Ok(())
    })?;
    Ok((
        Tensor::cat(&Vec::from_iter(recalled.into_values()), 0)?,
        end_states,
    ))
}

/// The causal convolution and SiLU of `rows`, which follow `recent`. The last of them all become
/// the recent ones.
fn convolve(rows: &Tensor, taps: &Tensor, recent: &mut Tensor) -> Result<Tensor> {
    let (count, history) = (rows.dim(0)?, recent.dim(0)?);
    let inputs = Tensor::cat(&[&*recent, rows], 0)?;
    let term = |tap: usize| inputs.narrow(0, tap, count)?.broadcast_mul(&taps.get(tap)?);
    let sum = (1..=history).try_fold(term(0)?, |sum, tap| sum + term(tap)?)?;
    *recent = inputs.narrow(0, count, history)?.force_contiguous()?;
    sum.silu()
}

/// Takes `memory` through one chunk, and returns a row for each token of what it recalls.
fn advance(tokens: &Tokens, masks: &Masks, memory: &mut Tensor) -> Result<Tensor> {
    let Tokens {
        queries,
        keys,
        values,
        log_decays,
        writes,
    } = tokens;
    let count = keys.dim(1)?;
    let earlier = square(&masks.earlier, count)?;
    let up_to = (&earlier + square(&masks.identity, count)?)?;

    // How much is left at each token: of the chunk's first memory, and of what each earlier token
    // wrote. The second sums its own terms, since a difference of two running sums would lose the
    // small ones.
    let summed = |terms: &Tensor| up_to.broadcast_matmul(terms);
    let left_of_memory = summed(log_decays)?.exp()?;
    let left_of_token = summed(&log_decays.broadcast_mul(&earlier)?)?
        .exp()?
        .broadcast_mul(&up_to)?;
    let from_memory = |probes: &Tensor| probes.matmul(memory)?.broadcast_mul(&left_of_memory);
    let from_tokens = |probes: &Tensor| probes.matmul(&keys.t()?)? * &left_of_token;

    let surprises = (values - from_memory(keys)?)?.broadcast_mul(writes)?;
    let interference = from_tokens(keys)?.broadcast_mul(writes)?;
    let written = invert_unit_lower(&interference, masks)?.matmul(&surprises)?;
    let recalled = (from_memory(queries)? + from_tokens(queries)?.matmul(&written)?)?;

    let at_end = |left: &Tensor| left.narrow(1, count - 1, 1);
    let faded_keys = keys.t()?.broadcast_mul(&at_end(&left_of_token)?)?;
    *memory = (memory.broadcast_mul(&at_end(&left_of_memory)?)? + faded_keys.matmul(&written)?)?;
    recalled.transpose(0, 1)?.contiguous()?.reshape((count, ()))
}

/// The inverse of the identity plus what `matrix` has below its diagonal, by blocks that double in
/// size. A series of powers would take as few products, but its terms grow huge where keys repeat.
fn invert_unit_lower(matrix: &Tensor, masks: &Masks) -> Result<Tensor> {
    let count = matrix.dim(1)?;
    let mut inverse = square(&masks.identity, count)?
        .broadcast_as(matrix.shape())?
        .contiguous()?;
    for corners in &masks.corners[..count.next_power_of_two().ilog2() as usize] {
        let corners = matrix.broadcast_mul(&square(corners, count)?)?;
        inverse = (&inverse - inverse.matmul(&corners)?.matmul(&inverse)?)?;
    }
    Ok(inverse)
}

impl Tokens {
    fn new(
        spec: &DeltaNetSpec,
        qkv: &Tensor,
        log_decays: &Tensor,
        writes: &Tensor,
    ) -> Result<Self> {
        let by_head = |rows: &Tensor, size: usize| {
            rows.reshape((rows.dim(0)?, (), size))?
                .transpose(0, 1)?
                .contiguous()
        };
        let key_heads = (0..spec.value_heads).map(|head| spec.key_head(head) as u32);
        let key_heads = Tensor::from_iter(key_heads, qkv.device())?;
        let of_unit_length = |first: usize| {
            let heads = by_head(&qkv.narrow(1, first, spec.key_width())?, spec.key_size)?;
            let squares =
                (heads.sqr()?.sum_keepdim(D::Minus1)? + f64::from(DeltaNetSpec::LENGTH_EPSILON))?;
            heads
                .broadcast_div(&squares.sqrt()?)?
                .index_select(&key_heads, 0)
        };
        Ok(Self {
            queries: (of_unit_length(0)? / (spec.key_size as f64).sqrt())?,
            keys: of_unit_length(spec.key_width())?,
            values: by_head(
                &qkv.narrow(1, 2 * spec.key_width(), spec.value_width())?,
                spec.value_size,
            )?,
            log_decays: by_head(log_decays, 1)?,
            writes: by_head(writes, 1)?,
        })
    }
}

impl Masks {
    fn new(device: &Device) -> Result<Self> {
        let mask = |is_set: &dyn Fn(usize, usize) -> bool| {
            let entries =
                (0..CHUNK * CHUNK).map(|index| f32::from(is_set(index / CHUNK, index % CHUNK)));
            Tensor::from_iter(entries, device)?.reshape((CHUNK, CHUNK))
        };
        let corners = |level: u32| {
            mask(&|row, column| (row >> level) % 2 == 1 && column >> level == (row >> level) - 1)
        };
        Ok(Self {
            identity: mask(&|row, column| row == column)?,
            earlier: mask(&|row, column| column < row)?,
            corners: (0..CHUNK.ilog2()).map(corners).collect::<Result<_>>()?,
        })
    }
}

/// The mask of the first `count` tokens.
fn square(mask: &Tensor, count: usize) -> Result<Tensor> {
    mask.narrow(0, 0, count)?.narrow(1, 0, count)?.contiguous()
}

/// `ln(1 + exp(x))`, in a form that cannot overflow.
fn softplus(x: &Tensor) -> Result<Tensor> {
    x.relu()? + (x.abs()?.neg()?.exp()? + 1.0)?.log()?
}
