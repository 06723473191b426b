//! The tensor path: Candle's operations, the same on Metal, on CUDA and, for tests, on the CPU.
//!
//! Activations are f32 between operations in every precision.

mod attention;
mod delta_rule;
mod layout;
mod matrix;
pub mod metal;

use std::ops::Range;

use candle_core::{Device, Tensor};
pub use matrix::Matrix;

use self::attention::{Kv, Mask};
use super::Precision;
use super::architecture::{Activation, AttentionSpec};
use super::ops::{DeltaRule, EndStates, KeysAndValues, Mlp, Ops, RowSource};
use super::pass::Chunk;
use super::rope::Rope;
use super::weights::{LowRank, StoredMatrix};
use crate::{Error, Result};

const CHUNK: usize = 256;

pub struct Tensors {
    device: Device,
    precision: Precision,
}

impl Tensors {
    pub fn new(device: Device, precision: Precision) -> Self {
        Self { device, precision }
    }
}

impl Ops for Tensors {
    type Activations = Tensor;
    type Matrix = Matrix;
    type Vector = Tensor;
    type Kv = Kv;
    type Recurrent = delta_rule::Recurrent;
    type Angles = (Tensor, Tensor);
    type Mask = Mask;

    const CHUNK: usize = CHUNK;

    fn matrix(&self, stored: StoredMatrix) -> Result<Matrix> {
        let (rows, columns) = (stored.rows, stored.columns);
        Matrix::new(stored, self.precision, &self.device).map_err(|error| {
            Error::Model(format!(
                "the device cannot hold a matrix of {rows} by {columns} ({error}); use a quantised \
                 model, or the device cpu"
            ))
        })
    }

    fn with_update(&self, matrix: Matrix, update: LowRank) -> Result<Matrix> {
        let exact = |stored| Matrix::new(stored, Precision::F32, &self.device).map(Box::new);
        Ok(Matrix::Adapted {
            base: Box::new(matrix),
            down: exact(update.down)?,
            up: exact(update.up)?,
        })
    }

    fn vector(&self, values: Vec<f32>) -> Result<Tensor> {
        Ok(Tensor::new(values, &self.device)?)
    }

    fn angles(&self, rope: &Rope, positions: &[usize]) -> Result<(Tensor, Tensor)> {
        let half = rope.frequencies.len();
        let (cosines, sines) = positions
            .iter()
            .flat_map(|&at| (0..half).map(move |i| rope.turn(at, i)))
            .unzip();
        let table =
            |values: Vec<f32>| Tensor::from_vec(values, (positions.len(), half), &self.device);
        Ok((table(cosines)?, table(sines)?))
    }

    fn mask(&self, chunks: Vec<Chunk>, window: Option<usize>) -> Result<Mask> {
        Ok(Mask::new(&chunks, window, &self.device)?)
    }

    fn upload(
        &self,
        count: usize,
        width: usize,
        fill: impl Fn(usize, &mut [f32]) + Sync,
    ) -> Result<Tensor> {
        let mut values = vec![0.0; count * width];
        values
            .chunks_mut(width)
            .enumerate()
            .for_each(|(row, out)| fill(row, out));
        Ok(Tensor::from_vec(values, (count, width), &self.device)?)
    }

    fn download(&self, x: &Tensor) -> Result<Vec<Vec<f32>>> {
        // On Metal, a download checks only the last command buffer, and an earlier one may have failed.
        Ok(metal::keeping_buffers(&self.device, || {
            self.device.synchronize()?;
            x.to_vec2()
        })?)
    }

    fn synchronize(&self) -> Result<()> {
        Ok(metal::keeping_buffers(&self.device, || {
            self.device.synchronize()
        })?)
    }

    fn select(&self, x: &Tensor, rows: &[usize]) -> Result<Tensor> {
        let rows = Tensor::from_iter(rows.iter().map(|&row| row as u32), &self.device)?;
        Ok(x.index_select(&rows, 0)?)
    }

    fn join(&self, x: &Tensor, rows: &[RowSource]) -> Result<Tensor> {
        let (count, width) = x.dims2()?;
        let (mut added, mut places) = (Vec::new(), Vec::new());
        for &source in rows {
            match source {
                RowSource::Computed(row) => places.push(row),
                RowSource::Host(values) => {
                    places.push(count + added.len() / width);
                    added.extend_from_slice(values);
                }
            }
        }
        let shape = (added.len() / width, width);
        let all = Tensor::cat(&[x, &Tensor::from_vec(added, shape, &self.device)?], 0)?;
        self.select(&all, &places)
    }

    fn add(&self, x: &mut Tensor, other: &Tensor) -> Result<()> {
        *x = x.add(other)?;
        Ok(())
    }

    fn scale(&self, x: &mut Tensor, factor: f32) -> Result<()> {
        *x = x.affine(factor.into(), 0.0)?;
        Ok(())
    }

    fn add_bias(&self, x: &mut Tensor, bias: &Tensor) -> Result<()> {
        *x = x.broadcast_add(bias)?;
        Ok(())
    }

    fn gate(&self, x: &mut Tensor, gates: &Tensor, activation: Activation) -> Result<()> {
        *x = x.mul(&activate(gates, activation)?)?;
        Ok(())
    }

    fn activate(&self, x: &mut Tensor, activation: Activation) -> Result<()> {
        *x = activate(x, activation)?;
        Ok(())
    }

    fn centre(&self, x: &Tensor) -> Result<Tensor> {
        Ok(x.broadcast_sub(&x.mean_keepdim(1)?)?)
    }

    fn norm(&self, x: &Tensor, weight: &Tensor, epsilon: f32) -> Result<Tensor> {
        let parts = x.reshape(((), weight.elem_count()))?;
        Ok(candle_nn::ops::rms_norm(&parts, weight, epsilon)?.reshape(x.shape())?)
    }

    fn rotate(&self, x: &mut Tensor, head_size: usize, angles: &(Tensor, Tensor)) -> Result<()> {
        let heads = x.reshape((1, x.dim(0)?, (), head_size))?;
        *x = rotated(&heads, angles, candle_nn::rotary_emb::rope_thd)?.reshape(x.shape())?;
        Ok(())
    }

    fn project(&self, x: &Tensor, matrices: &[&Matrix]) -> Result<Vec<Tensor>> {
        matrices.iter().map(|matrix| Ok(matrix.apply(x)?)).collect()
    }

    fn feed_forward(&self, x: &Tensor, mlp: &Mlp<Matrix>) -> Result<Tensor> {
        let gate = activate(&mlp.gate.apply(x)?, mlp.activation)?;
        Ok(mlp.down.apply(&(gate * mlp.up.apply(x)?)?)?)
    }

    fn kv(&self, keys: &Tensor, values: &Tensor, head_size: usize) -> Result<Kv> {
        let by_head = |x: &Tensor| {
            x.reshape((x.dim(0)?, (), head_size))?
                .transpose(0, 1)?
                .contiguous()
        };
        Ok(Kv {
            keys: by_head(keys)?,
            values: by_head(values)?,
        })
    }

    fn copy_kv(&self, kv: &Kv, rows: Range<usize>) -> Result<Kv> {
        let copy = |all: &Tensor| lasting_copy(&all.narrow(1, rows.start, rows.len())?);
        Ok(Kv {
            keys: copy(&kv.keys)?,
            values: copy(&kv.values)?,
        })
    }

    fn splice_kv(
        &self,
        sources: &[&Kv],
        rows: &[(usize, usize)],
        angles: Option<&(Tensor, Tensor)>,
    ) -> Result<Kv> {
        let mut starts = vec![0];
        for source in sources {
            starts.push(starts[starts.len() - 1] + source.keys.dim(1)?);
        }
        let places = rows
            .iter()
            .map(|&(source, row)| (starts[source] + row) as u32);
        let places = Tensor::from_iter(places, &self.device)?;
        let spliced = |part: fn(&Kv) -> &Tensor| {
            let parts: Vec<&Tensor> = sources.iter().map(|source| part(source)).collect();
            Tensor::cat(&parts, 1)?
                .contiguous()?
                .index_select(&places, 1)
        };
        let mut keys = spliced(|kv| &kv.keys)?;
        if let Some(angles) = angles {
            keys = rotated(&keys.unsqueeze(0)?, angles, candle_nn::rotary_emb::rope)?.squeeze(0)?;
        }
        Ok(Kv {
            keys,
            values: spliced(|kv| &kv.values)?,
        })
    }

    fn attend(
        &self,
        spec: &AttentionSpec,
        queries: &Tensor,
        kv: &KeysAndValues<Self>,
        mask: &Mask,
    ) -> Result<Tensor> {
        Ok(attention::attend(spec, queries, kv, mask)?)
    }

    fn delta_rule(&self, rule: &DeltaRule<Self>) -> Result<(Tensor, EndStates<Self>)> {
        delta_rule::run(rule)
    }
}

/// A copy that takes no more memory than its size. Metal puts a result in any idle buffer, however
/// large, and only data from the host gets a buffer of its own.
fn lasting_copy(x: &Tensor) -> candle_core::Result<Tensor> {
    if x.device().is_cuda() {
        return x.force_contiguous();
    }
    let copy = Tensor::from_vec(vec![0f32; x.elem_count()], x.shape(), x.device())?;
    copy.slice_set(&x.contiguous()?, 0, 0)?;
    Ok(copy)
}

/// Applies `rope` to as many of each head's features as the angles cover.
fn rotated(
    heads: &Tensor,
    (cosines, sines): &(Tensor, Tensor),
    rope: fn(&Tensor, &Tensor, &Tensor) -> candle_core::Result<Tensor>,
) -> candle_core::Result<Tensor> {
    let (width, head_size) = (2 * cosines.dim(1)?, heads.dim(3)?);
    let turned = rope(&heads.narrow(3, 0, width)?.contiguous()?, cosines, sines)?;
    if width == head_size {
        return Ok(turned);
    }
    Tensor::cat(&[turned, heads.narrow(3, width, head_size - width)?], 3)?.contiguous()
}

fn activate(x: &Tensor, activation: Activation) -> candle_core::Result<Tensor> {
    match activation {
        Activation::Silu => x.silu(),
        Activation::GeluTanh => x.gelu(),
        Activation::Sigmoid => candle_nn::ops::sigmoid(x),
    }
}
