//! A model's architecture and the index of its weights, before any weight is loaded.

use std::path::Path;

use super::architecture::Architecture;
use super::config::Config;
use super::families::Family;
use super::tensor::metal::releasing;
use super::weights::adapter::{self, Adapter};
use super::weights::gguf::Gguf;
use super::weights::safetensors::read_safetensors;
use super::weights::{Loader, StorageType, Weights, is_multiplied, read_gguf, unapplied};
use super::{Device, Engine, Plan, Precision, Vision};
use crate::hash::sha256;
use crate::hub::{ModelFolder, hash_files};
use crate::{Error, Result};

/// A checkpoint as the engine sees it: everything but the tokenizer.
#[derive(Clone)]
pub struct Network {
    pub(super) architecture: Architecture,
    pub(super) weights: Weights,
    pub(crate) folder: ModelFolder,
    /// The text of `config.json`. A GGUF file has its configuration among its weights.
    config: String,
    pub(super) adapter: Option<Adapter>,
    /// What it sees with, or why it takes no picture. A flaw there leaves it fit for text.
    pub(crate) vision: Result<Vision, String>,
}

const NO_VISION: &str = "it has no vision that isolab runs; SmolVLM and Gemma 3 have";
const NO_MMPROJ: &str =
    "a GGUF file holds no vision; if the model has an mmproj file, give that as mmproj";

impl Network {
    /// Opens a folder, a `.gguf` file or a hub id. That of a LoRA adapter opens its base model,
    /// with the adapter applied.
    pub fn open(model: &str) -> Result<Self> {
        Ok(Self::locate(model, Path::new(""))?.0)
    }

    /// The same model with the LoRA adapter that PEFT saved in a folder, or under a hub id.
    pub fn with_adapter(&self, adapter: &str) -> Result<Self> {
        self.locate_adapter(adapter, Path::new(""))
    }

    /// [`Network::open`] with paths taken from `base`, and with a GGUF file's metadata.
    pub(crate) fn locate(model: &str, base: &Path) -> Result<(Self, Option<Config>)> {
        let (folder, file) = ModelFolder::locate(model, base)?;
        if file.is_some() {
            return Self::without_adapter(model, folder, file);
        }
        let has_model = folder.find("config.json")?.is_some();
        if folder.find(adapter::CONFIG)?.is_none() {
            return Self::without_adapter(model, folder, None);
        }
        // As in transformers, an adapter that lies beside a model's weights applies to those.
        let (network, gguf) = match has_model {
            true => Self::without_adapter(model, folder.clone(), None)?,
            false => Self::base_of_adapter(&folder, base)?,
        };
        Ok((network.adapted(folder)?, gguf))
    }

    /// [`Network::with_adapter`] with paths taken from `base`.
    pub(crate) fn locate_adapter(&self, adapter: &str, base: &Path) -> Result<Self> {
        let cure = "give the folder or the hub id under which PEFT saved it";
        match ModelFolder::locate(adapter, base) {
            Ok((folder, None)) => self.clone().adapted(folder),
            Ok((_, Some(_))) => Err(Error::Model(format!(
                "the adapter {adapter:?} is a single file; {cure}"
            ))),
            Err(_) => Err(Error::Model(format!(
                "there is no adapter {adapter:?}; {cure}"
            ))),
        }
    }

    fn adapted(self, folder: ModelFolder) -> Result<Self> {
        if let Some(first) = self.adapter_folder() {
            return Err(Error::Model(format!(
                "the model has an adapter already, {first}, and can take only one"
            )));
        }
        let adapter = Adapter::open(folder, &self.weights, &self.architecture)?;
        let unapplied =
            "its adapter updates the encoder of pictures, which is not applied; merge the two";
        Ok(Self {
            vision: if adapter.updates_vision {
                Err(unapplied.into())
            } else {
                self.vision
            },
            adapter: Some(adapter),
            ..self
        })
    }

    /// The same GGUF model with the vision in llama.cpp's `mmproj` file, which is a path under
    /// `base` or a file on the hub.
    pub(crate) fn with_mmproj(self, mmproj: &str, base: &Path) -> Result<Self> {
        let (folder, file) = ModelFolder::locate(mmproj, base)?;
        let file = file.filter(|_| self.weights.is_gguf).ok_or_else(|| {
            Error::Model(format!("mmproj is a .gguf file that goes with a model in another; {mmproj} or the model is none"))
        })?;
        let vision = Vision::of_mmproj(&folder.need(&file)?)?;
        vision.check_fits(self.architecture.hidden)?;
        Ok(Self {
            vision: Ok(vision),
            ..self
        })
    }

    fn base_of_adapter(adapter: &ModelFolder, base: &Path) -> Result<(Self, Option<Config>)> {
        let model = adapter::base_model(adapter)?;
        let opened = ModelFolder::locate(&model, base)
            .and_then(|(folder, file)| Self::without_adapter(&model, folder, file));
        opened.map_err(|error| {
            Error::Model(format!(
                "{adapter} is an adapter for {model:?}, which cannot be opened: {error}. If that \
                 model is elsewhere, give it as the model, and this as the adapter"
            ))
        })
    }

    fn without_adapter(
        model: &str,
        folder: ModelFolder,
        file: Option<String>,
    ) -> Result<(Self, Option<Config>)> {
        match file {
            None => Ok((Self::from_folder(folder)?, None)),
            Some(file) if file.ends_with(".safetensors") || file.ends_with(".json") => {
                Err(Error::Model(format!(
                    "{model} is one file of a checkpoint; give its folder"
                )))
            }
            Some(file) => {
                let (architecture, weights, metadata) = read_gguf(&folder, &file)?;
                Ok((
                    Self {
                        architecture,
                        weights,
                        folder,
                        config: String::new(),
                        adapter: None,
                        vision: Err(NO_MMPROJ.into()),
                    },
                    Some(metadata),
                ))
            }
        }
    }

    pub(super) fn from_folder(folder: ModelFolder) -> Result<Self> {
        let Some(file) = folder.find("config.json")? else {
            let cure = "check the name, or add /FILE.gguf to name a GGUF file";
            return Err(Error::Model(format!("{folder} has no config.json; {cure}")));
        };
        // The architecture comes first, so that one we cannot run is refused before its weights
        // download.
        let config = Config::read(&file)?;
        let architecture =
            Family::of_config(&config).and_then(|family| family.architecture(&config));
        let architecture =
            architecture.map_err(|error| Error::Model(format!("{folder}: {error}")))?;
        unapplied::check_settings(&folder, &config)?;
        let mut weights = read_safetensors(&folder, &config)?;
        weights.drop_leftovers(&architecture);
        unapplied::check_biases(&weights, architecture.family, &config)?;
        // Of two tensors that share their memory, safetensors' `save_model` keeps the head.
        if architecture.tied && !weights.tensors.contains_key("embed_tokens.weight") {
            let head = weights.tensors.remove("lm_head.weight");
            weights
                .tensors
                .extend(head.map(|head| ("embed_tokens.weight".to_owned(), head)));
        }
        let vision = match Vision::of_checkpoint(&folder, &config, &weights.files) {
            Ok(Some(vision)) => vision.check_fits(architecture.hidden).map(|()| vision),
            Ok(None) => Err(Error::Model(NO_VISION.into())),
            Err(error) => Err(error),
        };
        Ok(Self {
            vision: vision.map_err(|error| error.to_string()),
            architecture,
            weights,
            folder,
            config: file.text()?,
            adapter: None,
        })
    }

    /// Reads the weights onto `device`.
    pub fn load(&self, precision: Precision, device: Device) -> Result<Engine> {
        let loader = Loader::new(
            &self.weights,
            self.adapter.as_ref(),
            &self.architecture,
            self.resolve(precision),
        );
        releasing(|| Engine::load(loader, self.vision.as_ref().ok(), device))
    }

    /// The named precision that [`Precision::Native`] amounts to for these weights. It stays for
    /// packed ones.
    pub fn resolve(&self, precision: Precision) -> Precision {
        let matrices = self
            .weights
            .tensors
            .iter()
            .filter(|(name, tensor)| is_multiplied(name, tensor));
        let all =
            |test: fn(StorageType) -> bool| matrices.clone().all(|(_, tensor)| test(tensor.format));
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

    /// The floating-point operations that `plan` takes, or an error if it is longer than the
    /// context.
    pub fn flops(&self, plan: &Plan) -> Result<f64> {
        self.architecture.admit(plan)?;
        let pictures = (0..plan.passes()).flat_map(|pass| plan.pictures_in(pass));
        let encoder: f64 = pictures
            .filter_map(|pictures| Some(self.vision.as_ref().ok()?.flops(pictures)))
            .sum();
        Ok(self.architecture.flops(plan) + encoder)
    }

    pub(crate) fn check_can_freeze(&self) -> Result<()> {
        self.architecture.check_can_freeze()
    }

    pub(crate) fn context(&self) -> usize {
        self.architecture.context
    }

    pub(crate) fn adapter_folder(&self) -> Option<&ModelFolder> {
        self.adapter.as_ref().map(|adapter| &adapter.folder)
    }

    /// Reads a GGUF file's metadata again. With its vocabulary it is too large to hold on to.
    pub(crate) fn gguf_metadata(&self) -> Result<Option<Config>> {
        self.weights
            .is_gguf
            .then(|| Ok(Gguf::open(&self.weights.files[0])?.metadata))
            .transpose()
    }

    /// The SHA-256 of the weight files, one after another, and that of the configuration. An
    /// adapter's come last.
    pub(crate) fn hashes(&self) -> Result<(String, String)> {
        let files = self
            .weights
            .files
            .iter()
            .chain(self.adapter.as_ref().map(|adapter| &adapter.file));
        let adapter_config = self.adapter.as_ref().map_or("", |adapter| &adapter.config);
        Ok((
            hash_files(files)?,
            sha256(self.config.clone() + adapter_config),
        ))
    }
}
