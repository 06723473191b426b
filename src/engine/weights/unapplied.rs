//! Refuses a checkpoint that holds something which would change its logits, and which the engine
//! does not apply.

use super::Weights;
use crate::engine::config::Config;
use crate::hub::ModelFolder;
use crate::{Error, Result};

/// Refuses what `config.json` or a file beside it asks for, before any weight is downloaded.
pub fn check_settings(folder: &ModelFolder, config: &Config) -> Result<()> {
    let refuse = |why: &str| Err(Error::Model(format!("{folder} {why}")));
    // MLX writes its own `quantization` under both names.
    if config.has("quantization_config") && !config.has("quantization") {
        return refuse(
            "has a quantization_config, which is not supported; use the original weights or a \
             GGUF file",
        );
    }
    if config.has("transformers_weights") {
        return refuse(
            "names its weights in transformers_weights; call them model.safetensors, and drop \
             that key",
        );
    }
    if ["AutoModel", "AutoModelForCausalLM"]
        .iter()
        .any(|class| config.child("auto_map").has(class))
    {
        return refuse(
            "brings code of its own (auto_map), which is not run; drop that key if the model is a \
             plain one",
        );
    }
    let predicts_text = |class: &String| match class.split_once("For") {
        Some((_, task)) => ["CausalLM", "ConditionalGeneration"].contains(&task),
        None => true,
    };
    match config
        .get::<Vec<String>>("architectures")?
        .unwrap_or_default()
        .iter()
        .find(|class| !predicts_text(class))
    {
        Some(class) => refuse(&format!(
            "is a {class:?}, whose head predicts no tokens; give a causal language model"
        )),
        None => Ok(()),
    }
}

/// A bias is applied wherever there is one, so the tensors must be those that transformers would
/// look for.
pub fn check_biases(weights: &Weights, family: &str, config: &Config) -> Result<()> {
    let config = config.text_model();
    let is_on = |key: &str| config.0[key] == true;
    for stem in weights
        .tensors
        .keys()
        .filter_map(|name| name.strip_suffix("_proj.weight"))
    {
        let (is_expected, key) = match (family, stem.contains(".self_attn.")) {
            ("qwen2", true) => (!stem.ends_with(".o"), "model_type"),
            (_, true) => (is_on("attention_bias"), "attention_bias"),
            (_, false) => (is_on("mlp_bias"), "mlp_bias"),
        };
        let bias = format!("{stem}_proj.bias");
        if weights.tensors.contains_key(&bias) != is_expected {
            let found = if is_expected { "lacks" } else { "has" };
            return Err(Error::Model(format!(
                "the model {found} the tensor {bias:?}, against the {key} of its configuration; \
                 make the two agree"
            )));
        }
    }
    Ok(())
}
