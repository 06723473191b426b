//! Weights on a Candle device, in a type that it has a kernel for.

use candle_core::quantized::{GgmlDType, QMatMul, QStorage, QTensor};
use candle_core::{DType, Device, Module, Result, Tensor};
use half::f16;

use crate::engine::Precision;
use crate::engine::weights::{StorageType, StoredMatrix, iq4_levels, iq4_xs_run};

pub enum Matrix {
    Dense(Tensor),
    /// With its width, which zeros may have filled out to a whole block.
    Packed(QMatMul, usize),
    /// With an adapter's update, which is `up * down`.
    Adapted {
        base: Box<Self>,
        down: Box<Self>,
        up: Box<Self>,
    },
}

impl Matrix {
    pub fn new(stored: StoredMatrix, precision: Precision, device: &Device) -> Result<Self> {
        let shape = (stored.rows, stored.columns);
        let stored = if precision == Precision::F32 {
            stored
        } else {
            widen_iq4(widen_low_bits(stored))
        };
        let packed = match stored.format {
            _ if precision == Precision::F32 => None,
            StorageType::BF16 => {
                return Ok(Self::Dense(Tensor::from_raw_buffer(
                    &stored.bytes,
                    DType::BF16,
                    &[shape.0, shape.1],
                    device,
                )?));
            }
            StorageType::Q8_0 => Some(GgmlDType::Q8_0),
            StorageType::Q4_0 => Some(GgmlDType::Q4_0),
            StorageType::Q4_1 => Some(GgmlDType::Q4_1),
            StorageType::Q5_0 => Some(GgmlDType::Q5_0),
            StorageType::Q5_1 => Some(GgmlDType::Q5_1),
            StorageType::Q2_K => Some(GgmlDType::Q2K),
            StorageType::Q3_K => Some(GgmlDType::Q3K),
            StorageType::Q4_K => Some(GgmlDType::Q4K),
            StorageType::Q5_K => Some(GgmlDType::Q5K),
            StorageType::Q6_K => Some(GgmlDType::Q6K),
            // F16 is widened too: Gemma's activations overflow it.
            _ => None,
        };
        Ok(match packed {
            Some(kind) => {
                let storage = QStorage::from_data(stored.bytes.into(), device, kind)?;
                Self::Packed(
                    QMatMul::from_qtensor(QTensor::new(storage, shape)?)?,
                    shape.1,
                )
            }
            None => Self::Dense(Tensor::from_vec(stored.to_f32(), shape, device)?),
        })
    }

    /// Takes and gives f32 rows.
    pub fn apply(&self, rows: &Tensor) -> Result<Tensor> {
        // Few rows take other kernels, which round otherwise: one row on Metal, where that of Q2_K
        // also writes past its buffer, and up to eight beside packed weights on CUDA.
        let is_packed_on_cuda = matches!(self, Self::Packed(..)) && rows.device().is_cuda();
        let (count, least) = (rows.dim(0)?, if is_packed_on_cuda { 9 } else { 2 });
        if count < least {
            return self
                .apply(&rows.pad_with_zeros(0, 0, least - count)?)?
                .narrow(0, 0, count);
        }
        match self {
            Self::Dense(weights) => rows
                .to_dtype(weights.dtype())?
                .matmul(&weights.t()?)?
                .to_dtype(DType::F32),
            Self::Adapted { base, down, up } => base.apply(rows)? + up.apply(&down.apply(rows)?)?,
            Self::Packed(weights, width) => {
                let rows = rows.pad_with_zeros(1, 0, width - rows.dim(1)?)?;
                if !sums_activations_in_f16(weights) {
                    return weights.forward(&rows);
                }
                // Gemma's activations can overflow such a sum, which no 32 of these can.
                let excess = (rows.abs()?.max_keepdim(1)? / 1024.0)?.maximum(1f32)?;
                weights
                    .forward(&rows.broadcast_div(&excess)?)?
                    .broadcast_mul(&excess)
            }
        }
    }
}

/// Whether the kernel rounds activations to blocks of bytes that carry their sum as an f16.
fn sums_activations_in_f16(weights: &QMatMul) -> bool {
    use GgmlDType::{Q4_0, Q4_1, Q4K, Q5_1, Q5K};
    matches!(weights, QMatMul::QTensor(weights)
        if !weights.device().is_metal() && matches!(weights.dtype(), Q4_0 | Q4_1 | Q5_1 | Q4K | Q5K))
}

/// Rewrites one- and two-bit weights, which have no GPU kernel, as four-bit ones with exactly the
/// same values. Where that cannot be done, they are left to be widened to f32.
fn widen_low_bits(stored: StoredMatrix) -> StoredMatrix {
    let (group, block_bytes) = stored.format.block();
    let blocks = stored.bytes.chunks(block_bytes);
    let mut bytes = Vec::new();
    let mut write = |header: &[u8], code: &dyn Fn(usize) -> u8| {
        for first in (0..group).step_by(32) {
            bytes.extend_from_slice(header);
            bytes.extend((first..first + 16).map(|i| code(i) | code(i + 16) << 4));
        }
    };
    let two_bits = |codes: &[u8], i: usize| codes[i / 4] >> (i % 4 * 2) & 3;
    let format = match stored.format {
        StorageType::Q1_0 => {
            blocks.for_each(|block| {
                write(&block[..2], &|i| 7 + 2 * (block[2 + i / 8] >> (i % 8) & 1))
            });
            StorageType::Q4_0
        }
        StorageType::Q2_0(_) => {
            blocks.for_each(|block| write(&block[..2], &|i| 7 + two_bits(&block[2..], i)));
            StorageType::Q4_0
        }
        StorageType::Affine2(_) => {
            for block in blocks {
                let scale_and_bias: [f32; 2] = bytemuck::pod_read_unaligned(&block[..8]);
                let header = scale_and_bias.map(f16::from_f32);
                if header.map(f16::to_f32) != scale_and_bias {
                    return stored;
                }
                write(bytemuck::bytes_of(&header), &|i| two_bits(&block[8..], i));
            }
            StorageType::Q4_1
        }
        _ => return stored,
    };
    StoredMatrix {
        format,
        bytes,
        ..stored
    }
}

/// Rewrites IQ4 weights, which have no GPU kernel either, as Q8_0 with the same levels. IQ4_NL
/// keeps its exact values. The scales of IQ4_XS are rounded to f16.
fn widen_iq4(stored: StoredMatrix) -> StoredMatrix {
    let blocks = stored.bytes.chunks(stored.format.block().1);
    let mut bytes = Vec::new();
    let mut write = |scale: &[u8], codes: &[u8]| {
        bytes.extend_from_slice(scale);
        bytes.extend(iq4_levels(codes).map(i8::cast_unsigned));
    };
    match stored.format {
        StorageType::IQ4_NL => blocks.for_each(|block| write(&block[..2], &block[2..])),
        StorageType::IQ4_XS => {
            for (scale, codes) in blocks.flat_map(|block| (0..8).map(|run| iq4_xs_run(block, run)))
            {
                write(&f16::from_f32(scale).to_le_bytes(), codes);
            }
        }
        _ => return stored,
    }
    StoredMatrix {
        format: StorageType::Q8_0,
        bytes,
        ..stored
    }
}

/// The fixtures' matrix of the storage type `name`.
#[cfg(test)]
fn sample(name: &str) -> StoredMatrix {
    let file =
        crate::hub::ModelFile::OnDisk(std::path::Path::new("fixtures/gguf/types.gguf").into());
    let gguf = crate::engine::weights::gguf::Gguf::open(&file).unwrap();
    gguf.locations().unwrap()[name].read().unwrap()
}

#[test]
fn iq4_weights_become_q8_0_within_the_rounding_of_a_scale() {
    for (name, rounding) in [("IQ4_NL", 0.0), ("IQ4_XS", 1.0 / 2048.0)] {
        let stored = sample(name);
        let widened = widen_iq4(stored.clone());
        assert_eq!(widened.format, StorageType::Q8_0);
        let is_close = |(new, old): (f32, f32)| (new - old).abs() <= rounding * old.abs();
        assert!(
            widened
                .to_f32()
                .into_iter()
                .zip(stored.to_f32())
                .all(is_close),
            "{name} changed"
        );
    }
}

#[test]
fn low_bit_weights_keep_their_exact_values_in_a_type_that_gpus_have() {
    for model in ["q1_0.gguf", "q2_0-g64.gguf", "q2_0-g128.gguf", "mlx"] {
        let network = crate::engine::Network::open(&format!("fixtures/ternary/{model}")).unwrap();
        let stored = network.weights.tensors["layers.0.mlp.up_proj.weight"]
            .read()
            .unwrap();
        let widened = widen_low_bits(stored.clone());
        assert!(
            matches!(widened.format, StorageType::Q4_0 | StorageType::Q4_1),
            "{model} became {:?}",
            widened.format
        );
        assert!(widened.to_f32() == stored.to_f32(), "{model} changed");
    }
}

/// Candle's kernel for Q4_1 on the CPU has the same f16 sums as those on CUDA.
#[test]
fn activations_whose_sum_is_past_f16_are_multiplied() {
    let stored = sample("Q4_1");
    let (weights, width) = (stored.to_f32(), stored.columns);
    let matrix = Matrix::new(stored, Precision::Native, &Device::Cpu).unwrap();
    let rows = Tensor::full(50_000f32, (2, width), &Device::Cpu)
        .unwrap()
        .contiguous()
        .unwrap();
    let out = matrix.apply(&rows).unwrap().to_vec2::<f32>().unwrap();
    for (sum, row) in out[0].iter().zip(weights.chunks(width)) {
        let size: f32 = row.iter().map(|weight| weight.abs()).sum();
        assert!(
            (sum / 50_000.0 - row.iter().sum::<f32>()).abs() < size / 256.0,
            "{sum}"
        );
    }
}
