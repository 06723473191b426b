//! Runs a tiny built-in model of each family on a device, against logits that transformers
//! computed.

mod wide;

use std::sync::{Mutex, PoisonError};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::architecture::MixerSpec;
use super::backend::Opened;
use super::cpu::Cpu;
use super::ops::Ops;
use super::tensor::Tensors;
use super::tensor::metal::releasing;
use super::weights::StoredMatrix;
use super::weights::gguf::Gguf;
use super::{Config, Device, Engine, Network, Plan, Precision};
use crate::hub::{ModelFile, ModelFolder};
use crate::{Error, Result};

/// The outcome of the self-test.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SelfTest {
    /// The largest error of an f32 logit, for each family.
    pub errors: IndexMap<String, f64>,
    /// The relative error of a matrix product in each storage type, by the kernel that the device
    /// uses for it.
    #[serde(default)]
    pub products: IndexMap<String, f64>,
    /// The relative error of a model whose heads have a real size, in each precision.
    #[serde(default)]
    pub precisions: IndexMap<String, f64>,
    /// Whether that model gave every branch the very bits of its path run alone, in each precision,
    /// and every product gave a row the same bits among any number of others.
    #[serde(default)]
    pub shares_exactly: bool,
}

#[derive(Deserialize)]
struct Forest {
    prefix: Vec<u32>,
    suffixes: Vec<Vec<u32>>,
    logits: Vec<Vec<f32>>,
}

macro_rules! built_in {
    ($family:literal, $($file:literal),+) => {
        ($family, built_in!(@files $family, "config.json", "reference.json", $($file),+))
    };
    (@files $family:literal, $($file:literal),+) => {
        &[$(($file, include_bytes!(concat!("../../../fixtures/tiny/", $family, "/", $file)))),+]
    };
}

type Files = &'static [(&'static str, &'static [u8])];

const MODELS: &[(&str, Files)] = &[
    built_in!("llama", "model.safetensors"),
    built_in!(
        "llama3",
        "model.safetensors.index.json",
        "model-00001-of-00002.safetensors",
        "model-00002-of-00002.safetensors"
    ),
    built_in!("smollm3", "model.safetensors"),
    built_in!("qwen2", "model.safetensors"),
    built_in!("qwen3", "model.safetensors"),
    built_in!("qwen3_5", "model.safetensors"),
    built_in!("gemma3", "model.safetensors"),
    built_in!("gemma4", "model.safetensors"),
];

impl SelfTest {
    /// The largest error that passes.
    pub const TOLERANCE: f64 = 1e-3;

    /// The largest relative error of a product that passes. Kernels that round activations to 8
    /// bits reach nearly half.
    pub const PRODUCT_TOLERANCE: f64 = 0.02;

    /// The largest relative error that passes in one of [`Self::precisions`]. Rounding to 8 bits
    /// reaches two thirds of it.
    pub fn precision_tolerance(precision: &str) -> f64 {
        match precision == Precision::F32.to_string() {
            true => 1e-4,
            false => 0.05,
        }
    }

    /// Runs every family on `device`.
    pub fn run(device: Device) -> Result<Self> {
        let error = |&(family, files): &(&str, Files)| {
            let network = Network::from_folder(ModelFolder::BuiltIn(files))?;
            let reference = Config::read(&network.folder.need("reference.json")?)?;
            let engine = network.load(Precision::F32, device)?;
            Ok((
                family.to_owned(),
                largest_error(
                    &engine,
                    &reference.need::<Vec<_>>("forests")?,
                    &reference.need::<Vec<_>>("label_ids")?,
                )?,
            ))
        };
        let opened = Opened::open(device)?;
        let other_path = match opened {
            Opened::Cpu(_) => Device::CpuTensor,
            Opened::Tensors(_) => Device::Cpu,
        };
        let (products, are_rows_apart) = match opened {
            Opened::Cpu(kernels) => product_errors(&Cpu::new(kernels, Precision::Native))?,
            Opened::Tensors(device) => {
                releasing(|| product_errors(&Tensors::new(device, Precision::Native)))?
            }
        };
        let (precisions, are_branches_apart) = wide::run(device, other_path)?;
        Ok(Self {
            errors: MODELS.iter().map(error).collect::<Result<_>>()?,
            products,
            precisions,
            shares_exactly: are_rows_apart && are_branches_apart,
        })
    }

    /// Whether every layer of `network` takes kernels that [`Self::shares_exactly`] speaks for.
    pub(crate) fn covers(network: &Network) -> bool {
        let is_covered = |mixer: &MixerSpec| match mixer {
            MixerSpec::Attention(attention) | MixerSpec::BorrowedAttention { attention, .. } => {
                wide::HEAD_SIZES.contains(&attention.head_size)
            }
            MixerSpec::DeltaNet(_) => false,
        };
        let layers = &network.architecture.layers;
        network.adapter.is_none() && layers.iter().all(|layer| is_covered(&layer.mixer))
    }

    /// [`Self::run`], done once in a process.
    pub(crate) fn once(device: Device) -> Result<Self> {
        static DONE: Mutex<Vec<(Device, SelfTest)>> = Mutex::new(Vec::new());
        let mut done = DONE.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, test)) = done.iter().find(|(tested, _)| *tested == device) {
            return Ok(test.clone());
        }
        let test = Self::run(device)?;
        done.push((device, test.clone()));
        Ok(test)
    }

    /// Fails unless `device` passes. The CPU kernels need no test beyond the one that chose them.
    pub(crate) fn demand(device: Device) -> Result<Option<Self>> {
        if device == Device::Cpu {
            return Ok(None);
        }
        match Self::once(device)? {
            test if test.passed() => Ok(Some(test)),
            _ => Err(Error::Model(format!(
                "{device} gives wrong logits on the built-in test models; see `isolab doctor`, or \
                 choose the device cpu"
            ))),
        }
    }

    /// Whether every error is within its tolerance.
    pub fn passed(&self) -> bool {
        self.errors.values().all(|&error| error <= Self::TOLERANCE)
            && self
                .products
                .values()
                .all(|&error| error <= Self::PRODUCT_TOLERANCE)
            && self
                .precisions
                .iter()
                .all(|(precision, &error)| error <= Self::precision_tolerance(precision))
    }
}

/// Runs each forest twice: in one pass, and with the suffixes in a pass after the prefix.
fn largest_error(engine: &Engine, forests: &[Forest], label_ids: &[u32]) -> Result<f64> {
    let mut largest = 0.0f32;
    for (forest, two_passes) in forests
        .iter()
        .flat_map(|forest| [(forest, false), (forest, true)])
    {
        let mut plan = Plan::default();
        let prefix = plan.extend(None, &forest.prefix);
        if two_passes {
            plan.end_pass();
        }
        for suffix in &forest.suffixes {
            let end = plan.extend(Some(prefix), suffix);
            plan.read(end);
        }
        for (hidden, expected) in engine.run(&plan)?.hidden.iter().zip(&forest.logits) {
            let logits = engine.logits(hidden, label_ids)?;
            largest = logits
                .iter()
                .zip(expected)
                .fold(largest, |largest, (ours, theirs)| {
                    largest.max((ours - theirs).abs())
                });
        }
    }
    Ok(largest.into())
}

/// Multiplies a matrix of each type by 1, 8 and 40 rows, since GPUs change kernel with the count,
/// against f64. It also says whether the count left the first row's bits alone.
fn product_errors<O: Ops>(ops: &O) -> Result<(IndexMap<String, f64>, bool)> {
    const COPIES: usize = 32;
    let (mut errors, mut are_rows_apart) = (IndexMap::new(), true);
    for (name, tensor) in Gguf::open(&ModelFile::BuiltIn(include_bytes!(
        "../../../fixtures/gguf/types.gguf"
    )))?
    .locations()?
    {
        let stored = tensor.read()?;
        let (weights, width) = (stored.to_f32(), stored.columns);
        let matrix = ops.matrix(StoredMatrix {
            rows: stored.rows * COPIES,
            bytes: stored.bytes.repeat(COPIES),
            ..stored
        })?;
        let x = |row: usize, column: usize| {
            ((row * width + column).pow(2) % 2003) as f32 / 1001.0 - 1.0
        };
        // The typical size of a sum of these weights times values spread over -1 to 1.
        let scale =
            (weights.iter().map(|&w| f64::from(w * w)).sum::<f64>() / 3.0 / tensor.rows as f64)
                .sqrt();
        let (mut worst, mut first_row) = (0.0f64, None);
        for count in [1, 8, 40] {
            let rows = ops.upload(count, width, |row, out| {
                (0..width).for_each(|c| out[c] = x(row, c))
            })?;
            let out = ops.project(&rows, &[&matrix])?.remove(0);
            let out = ops.download(&out)?;
            are_rows_apart &= *first_row.get_or_insert_with(|| out[0].clone()) == out[0];
            let mut squares = 0.0;
            for (row, sums) in out.iter().enumerate() {
                let exact = |weights: &[f32]| {
                    (0..width)
                        .map(|c| f64::from(weights[c] * x(row, c)))
                        .sum::<f64>()
                };
                let exact: Vec<f64> = weights.chunks(width).map(exact).collect();
                squares += sums
                    .iter()
                    .zip(exact.iter().cycle())
                    .map(|(&a, b)| (f64::from(a) - b).powi(2))
                    .sum::<f64>();
            }
            let error = (squares / (count * tensor.rows * COPIES) as f64).sqrt() / scale;
            worst = worst.max(if error.is_finite() { error } else { f64::MAX });
        }
        errors.insert(name, worst);
    }
    Ok((errors, are_rows_apart))
}

#[test]
fn every_family_passes_on_the_cpu_kernels_in_use() {
    let (test, backend) = (
        SelfTest::run(Device::Cpu).unwrap(),
        super::Backend::open(Device::Cpu).unwrap(),
    );
    println!("kernels {}: {:?}", backend.kernels, test.errors);
    assert!(test.passed() && test.shares_exactly, "{test:?}");
}

#[test]
fn exactness_is_not_extended_to_a_recurrence_or_an_untested_head() {
    assert!(wide::networks().unwrap().iter().all(SelfTest::covers));
    for model in ["tiny/llama", "tiny/qwen3_5"] {
        assert!(!SelfTest::covers(
            &Network::open(&format!("fixtures/{model}")).unwrap()
        ));
    }
}
