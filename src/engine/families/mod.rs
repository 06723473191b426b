//! The model families. Each says only where it departs from the decoder that `plain` describes.

mod gemma3;
mod gemma4;
mod llama;
mod plain;
mod qwen;
mod qwen3_5;
mod smollm3;

use serde_json::Value;

use super::architecture::Architecture;
use super::config::Config;
use crate::{Error, Result};

const FAMILIES: &[Family] = &[
    llama::LLAMA,
    smollm3::SMOLLM3,
    qwen::QWEN2,
    qwen::QWEN3,
    qwen3_5::QWEN3_5,
    gemma3::GEMMA3,
    gemma4::GEMMA4,
    llama::SMOLVLM,
];

pub struct Family {
    pub name: &'static str,
    /// Its values of `model_type` in `config.json`.
    model_types: &'static [&'static str],
    /// Its `general.architecture` in a GGUF file.
    gguf_name: &'static str,
    /// Describes each layer, from a configuration as transformers 4 or 5 writes it.
    describe: fn(&Config) -> Result<Architecture>,
    /// Restates the GGUF keys that are this family's own as keys of such a configuration.
    /// It is given them without the architecture's name in front, and the names of the file's
    /// tensors.
    pub restate_gguf: fn(&Config, &[&str]) -> Result<Value>,
    /// llama.cpp stores its query and key rows in the order of a rope that turns neighbours.
    pub gguf_interleaves_heads: bool,
}

impl Family {
    pub fn of_config(config: &Config) -> Result<&'static Self> {
        let model_type: String = config.need("model_type")?;
        let found = FAMILIES
            .iter()
            .find(|family| family.model_types.contains(&model_type.as_str()));
        found.ok_or_else(|| unsupported(&model_type))
    }

    pub fn of_gguf(architecture: &str) -> Result<&'static Self> {
        FAMILIES
            .iter()
            .find(|family| family.gguf_name == architecture)
            .ok_or_else(|| unsupported(architecture))
    }

    /// The text model that `config` describes, alone or as part of a multimodal one.
    pub fn architecture(&self, config: &Config) -> Result<Architecture> {
        Ok(Architecture {
            family: self.name,
            ..(self.describe)(&config.text_model())?
        })
    }
}

pub fn unsupported(architecture: &str) -> Error {
    let names: Vec<_> = FAMILIES.iter().map(|family| family.name).collect();
    Error::Model(format!(
        "the architecture {architecture:?} is not supported; these are: {}",
        names.join(", ")
    ))
}
