//! Finds the device that was asked for.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::cpu::{Cpu, Kernels};
use super::ops::Ops;
use super::tensor::{Tensors, metal};
use super::weights::{StorageType, StoredMatrix};
use super::{Device, Network, Precision, SelfTest};
use crate::{Error, Result};

/// A device as it was found on this machine.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Backend {
    /// Never [`Device::Auto`].
    pub device: Device,
    /// The instruction set of the CPU kernels, or `tensor`. Different kernels may give different
    /// bits.
    pub kernels: String,
    /// The CPU threads in use.
    pub threads: usize,
    /// The model of a CUDA device. On Apple silicon, the processor's name covers its GPU.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gpu: Option<String>,
    /// Whether a GPU's self-test found sharing exact, in the kernels that these models take.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub found_exact: bool,
}

pub(super) enum Opened {
    Cpu(Kernels),
    Tensors(candle_core::Device),
}

impl Opened {
    pub fn open(device: Device) -> Result<Self> {
        let gpu = |found: candle_core::Result<_>, cure: &str| {
            found.map(Self::Tensors).map_err(|error| {
                let cause = error.to_string();
                let cause = cause.lines().next().unwrap_or_default();
                Error::Model(format!(
                    "the device {device} is not available ({cause}); {cure}, or use the device cpu"
                ))
            })
        };
        match device {
            Device::Auto if candle_core::utils::cuda_is_available() => Self::or_cpu(Device::Cuda),
            Device::Auto if candle_core::utils::metal_is_available() => Self::or_cpu(Device::Metal),
            Device::Auto | Device::Cpu => Kernels::choose().map(Self::Cpu),
            Device::CpuTensor => Ok(Self::Tensors(candle_core::Device::Cpu)),
            Device::Metal => gpu(
                metal::open(),
                "it needs a Mac with a GPU and macOS 15 or later",
            ),
            Device::Cuda => gpu(
                candle_core::Device::new_cuda(0),
                "it needs a GPU and a build with `--features cuda`",
            ),
        }
    }

    fn gpu_name(&self) -> Result<Option<String>> {
        #[cfg(feature = "cuda")]
        if let Self::Tensors(candle_core::Device::Cuda(gpu)) = self {
            return Ok(Some(
                gpu.cuda_stream()
                    .context()
                    .name()
                    .map_err(candle_core::Error::wrap)?,
            ));
        }
        Ok(None)
    }

    fn or_cpu(gpu: Device) -> Result<Self> {
        Self::open(gpu).or_else(|_| Self::open(Device::Cpu))
    }
}

impl Backend {
    /// Resolves `device`, and fails if it is missing.
    pub fn open(device: Device) -> Result<Self> {
        let opened = Opened::open(device)?;
        let (device, kernels) = match &opened {
            Opened::Cpu(kernels) => (Device::Cpu, kernels.name()),
            Opened::Tensors(candle_core::Device::Cpu) => (Device::CpuTensor, "tensor"),
            Opened::Tensors(candle_core::Device::Metal(_)) => (Device::Metal, "tensor"),
            Opened::Tensors(candle_core::Device::Cuda(_)) => (Device::Cuda, "tensor"),
        };
        Ok(Self {
            device,
            kernels: kernels.into(),
            threads: rayon::current_num_threads(),
            gpu: opened.gpu_name()?,
            found_exact: false,
        })
    }

    /// Lets the self-test decide whether sharing is exact for `networks`. Only Metal's fused
    /// attention is laid out to be, so nothing else is trusted on the strength of a test.
    pub fn test_exactness<'a>(
        &mut self,
        networks: impl IntoIterator<Item = &'a Network>,
    ) -> Result<()> {
        self.found_exact = self.device == Device::Metal
            && networks.into_iter().all(SelfTest::covers)
            && SelfTest::once(self.device)?.shares_exactly;
        Ok(())
    }

    /// The device as a report names it, such as `cpu` or `cuda (NVIDIA L4)`.
    pub fn name(&self) -> String {
        self.gpu.as_ref().map_or_else(
            || self.device.to_string(),
            |gpu| format!("{} ({gpu})", self.device),
        )
    }

    /// Whether the isolated topologies equal `independent` to the bit.
    pub fn is_exact(&self) -> bool {
        self.device == Device::Cpu || self.found_exact
    }

    /// Whether the device is Metal or CUDA.
    pub fn is_gpu(&self) -> bool {
        matches!(self.device, Device::Metal | Device::Cuda)
    }

    /// Times a small matrix product, for estimates. [`Precision::Native`] stands for packed
    /// weights.
    pub fn flops_per_second(&self, precision: Precision) -> Result<f64> {
        match Opened::open(self.device)? {
            Opened::Cpu(kernels) => time_product(&Cpu::new(kernels, precision), precision),
            Opened::Tensors(device) => {
                metal::releasing(|| time_product(&Tensors::new(device, precision), precision))
            }
        }
    }

    /// What all threads reach in the CPU kernels' arithmetic for `precision` when nothing leaves
    /// the registers.
    pub fn peak_flops_per_second(precision: Precision) -> Result<f64> {
        Ok(Cpu::new(Kernels::choose()?, precision).peak_flops_per_second())
    }
}

fn time_product<O: Ops>(ops: &O, precision: Precision) -> Result<f64> {
    const SIDE: usize = 960;
    const TOKENS: usize = 192;
    let format = match precision {
        Precision::F32 => StorageType::F32,
        Precision::Bf16 => StorageType::BF16,
        Precision::Int8 | Precision::W8a8 | Precision::Native => StorageType::Q8_0,
    };
    let matrix = ops.matrix(StoredMatrix {
        format,
        rows: SIDE,
        columns: SIDE,
        bytes: vec![0; SIDE * format.bytes(SIDE)],
    })?;
    let rows = ops.upload(TOKENS, SIDE, |_, row| row.fill(1.0))?;
    let (mut fastest, mut runs, started) = (f64::INFINITY, 0, Instant::now());
    // Long enough for one run to escape whatever else the machine is doing.
    while runs < 5 || started.elapsed() < Duration::from_millis(100) {
        let clock = Instant::now();
        ops.project(&rows, &[&matrix])?;
        ops.synchronize()?;
        (fastest, runs) = (fastest.min(clock.elapsed().as_secs_f64()), runs + 1);
    }
    Ok((2 * SIDE * SIDE * TOKENS) as f64 / fastest)
}
