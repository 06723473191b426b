//! A model's architecture and the index of its weights, before any weight is loaded.

use std::path::Path;

use super::architecture::Architecture;
use super::config::Config;
use super::families::Family;
use super::weights::safetensors::read_safetensors;
use super::weights::{Loader, StorageType, Weights, is_multiplied, read_gguf, unapplied};
use super::{Device, Engine, Plan, Precision};
use crate::hash::sha256;
use crate::hub::{ModelFolder, hash_files};
use crate::{Error, Result};

/// A checkpoint as the engine sees it: everything but the tokenizer.
pub struct Network {
    pub(super) architecture: Architecture,
    pub(super) weights: Weights,
    pub(crate) folder: ModelFolder,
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
        match ModelFolder::locate(model, base)? {
            (folder, None) => Ok((Self::from_folder(folder)?, None)),
            (_, Some(file)) if file.ends_with(".safetensors") || file.ends_with(".json") => {
                Err(Error::Model(format!("{model} is one file of a checkpoint; give its folder")))
            }
            (folder, Some(file)) => {
                let (architecture, weights, metadata) = read_gguf(&folder, &file)?;
                Ok((Self { architecture, weights, folder, config: String::new() }, Some(metadata)))
            }
        }
    }

    pub(super) fn from_folder(folder: ModelFolder) -> Result<Self> {
        let Some(file) = folder.find("config.json")? else {
            unapplied::check_no_adapter(&folder)?;
            let cure = "check the name, or add /FILE.gguf to name a GGUF file";
            return Err(Error::Model(format!("{folder} has no config.json; {cure}")));
        };
        // The architecture comes first, so that one we cannot run is refused before its weights download.
        let config = Config::read(&file)?;
        let architecture = Family::of_config(&config).and_then(|family| family.architecture(&config));
        let architecture = architecture.map_err(|error| Error::Model(format!("{folder}: {error}")))?;
        unapplied::check_settings(&folder, &config)?;
        let mut weights = read_safetensors(&folder, &config)?;
        unapplied::check_biases(&weights, architecture.family, &config)?;
        // Of two tensors that share their memory, safetensors' `save_model` keeps the head.
        if architecture.tied && !weights.tensors.contains_key("embed_tokens.weight") {
            let head = weights.tensors.remove("lm_head.weight");
            weights.tensors.extend(head.map(|head| ("embed_tokens.weight".to_owned(), head)));
        }
        Ok(Self { architecture, weights, folder, config: file.text()? })
    }

    /// Reads the weights onto `device`.
    pub fn load(&self, precision: Precision, device: Device) -> Result<Engine> {
        Engine::load(Loader::new(&self.weights, &self.architecture, self.resolve(precision)), device)
    }

    /// The named precision that [`Precision::Native`] amounts to for these weights. It stays for packed ones.
    pub fn resolve(&self, precision: Precision) -> Precision {
        let matrices = self.weights.tensors.iter().filter(|(name, tensor)| is_multiplied(name, tensor));
        let all = |test: fn(StorageType) -> bool| matrices.clone().all(|(_, tensor)| test(tensor.format));
        match precision {
            Precision::Native if all(|format| format == StorageType::BF16) => Precision::Bf16,
            Precision::Native if all(StorageType::is_float) => Precision::F32,
            same => same,
        }
    }

    /// The family's name.
    pub fn family(&self) -> &'static str {
        self.architecture.family
    }

    /// The number of layers.
    pub fn layers(&self) -> usize {
        self.architecture.layers.len()
    }

    /// The floating-point operations that `plan` takes, or an error if it is longer than the context.
    pub fn flops(&self, plan: &Plan) -> Result<f64> {
        self.architecture.admit(plan).map(|()| self.architecture.flops(plan))
    }

    pub(crate) fn context(&self) -> usize {
        self.architecture.context
    }

    /// The SHA-256 of the weight files, one after another, and that of the configuration.
    pub(crate) fn hashes(&self) -> Result<(String, String)> {
        Ok((hash_files(&self.weights.files)?, sha256(&self.config)))
    }
}
