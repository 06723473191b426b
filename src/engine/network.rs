//! A model's architecture and the index of its weights, before any weight is loaded.

use std::path::Path;

use super::architecture::Architecture;
use super::config::Config;
use super::source::Source;
use super::weights::safetensors::read_safetensors;
use super::weights::{Format, Weights, read_gguf, untaken};
use super::{Device, Engine, Plan, Precision, families};
use crate::hash::{Hasher, sha256};
use crate::{Error, Result};

/// A checkpoint as the engine sees it: everything but the tokenizer.
pub struct Network {
    pub(super) shape: Architecture,
    pub(super) weights: Weights,
    pub(crate) source: Source,
    /// The text of `config.json`. A GGUF file has its configuration among its weights.
    config: String,
}

impl Network {
    /// Opens a folder, a `.gguf` file or a hub id.
    pub fn open(model: &str) -> Result<Self> {
        Ok(Self::locate(model, Path::new(""))?.0)
    }

    /// The same with paths taken from `base`, and with a GGUF file's metadata.
    pub(crate) fn locate(model: &str, base: &Path) -> Result<(Self, Option<Config>)> {
        match Source::locate(model, base)? {
            (source, None) => Ok((Self::from_source(source)?, None)),
            (_, Some(file)) if file.ends_with(".safetensors") || file.ends_with(".json") => {
                Err(Error::Model(format!("{model} is one file of a checkpoint; give its folder")))
            }
            (source, Some(file)) => {
                let (shape, weights, metadata) = read_gguf(source.need(&file)?)?;
                Ok((Self { shape, weights, source, config: String::new() }, Some(metadata)))
            }
        }
    }

    pub(super) fn from_source(source: Source) -> Result<Self> {
        let Some(file) = source.find("config.json")? else {
            untaken::check_no_adapter(&source)?;
            let cure = "check the name, or add /FILE.gguf to name a GGUF file";
            return Err(Error::Model(format!("{source} has no config.json; {cure}")));
        };
        // The architecture comes first, so that one we cannot run is refused before its weights download.
        let config = file.json()?;
        let shape = families::architecture(&config).map_err(|error| Error::Model(format!("{source}: {error}")))?;
        untaken::check_settings(&source, &config)?;
        let mut weights = read_safetensors(&source, &config)?;
        untaken::check_biases(&weights, shape.family, &config)?;
        // Of two tensors that share their memory, safetensors' `save_model` keeps the head.
        if shape.tied && !weights.tensors.contains_key("embed_tokens.weight") {
            let head = weights.tensors.remove("lm_head.weight");
            weights.tensors.extend(head.map(|head| ("embed_tokens.weight".to_owned(), head)));
        }
        Ok(Self { shape, weights, source, config: file.text()? })
    }

    /// Reads the weights onto `device`.
    pub fn load(&self, precision: Precision, device: Device) -> Result<Engine> {
        Engine::load(self, self.resolve(precision), device)
    }

    /// The named precision that [`Precision::Native`] amounts to for these weights. It stays for packed ones.
    pub fn resolve(&self, precision: Precision) -> Precision {
        let matrices = self.weights.tensors.iter().filter(|(name, _)| name.ends_with("_proj.weight"));
        let all = |test: fn(Format) -> bool| matrices.clone().all(|(_, entry)| test(entry.format));
        match precision {
            Precision::Native if all(|format| format == Format::BF16) => Precision::Bf16,
            Precision::Native if all(Format::is_float) => Precision::F32,
            same => same,
        }
    }

    /// The family's name.
    pub fn family(&self) -> &'static str {
        self.shape.family
    }

    /// The number of layers.
    pub fn layers(&self) -> usize {
        self.shape.layers
    }

    /// The floating-point operations that `plan` takes, or an error if it is deeper than the context.
    pub fn flops(&self, plan: &Plan) -> Result<f64> {
        self.shape.admit(plan).map(|()| self.shape.flops(plan))
    }

    pub(crate) fn context(&self) -> usize {
        self.shape.context
    }

    /// The SHA-256 of the weight files, one after another, and that of the configuration.
    pub(crate) fn hashes(&self) -> Result<(String, String)> {
        let mut hasher = Hasher::default();
        for file in &self.weights.files {
            hasher.read(file.reader()?).map_err(|error| file.error(error))?;
        }
        Ok((hasher.finish(), sha256(&self.config)))
    }
}
