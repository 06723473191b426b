//! The model families. Each says only where it departs from the plain decoder that `read` describes.

mod gemma3;
mod llama;
mod qwen;

use super::architecture::{Activation, Architecture, LocalAttention};
use super::config::Config;
use super::rope::Rope;
use crate::{Error, Result};

const MAX_LAYERS: usize = 1 << 10;
const MAX_WIDTH: usize = 1 << 18;
const MAX_CONTEXT: usize = 1 << 30;
const ORIGINAL_CONTEXT: &str = "original_max_position_embeddings";

/// Reads a configuration as transformers 4 or 5 writes it.
pub fn architecture(config: &Config) -> Result<Architecture> {
    match config.need::<String>("model_type")?.as_str() {
        "llama" => llama::architecture(config),
        "qwen2" => qwen::qwen2(config),
        "qwen3" => qwen::qwen3(config),
        "gemma3" if config.has("text_config") => gemma3::architecture(&config.child("text_config")),
        "gemma3" | "gemma3_text" => gemma3::architecture(config),
        other => Err(unsupported(other)),
    }
}

pub fn unsupported(architecture: &str) -> Error {
    Error::Model(format!("the architecture {architecture:?} is not supported; llama, qwen2, qwen3 and gemma3 are"))
}

/// The keys that every family shares. `config` has the family's defaults filled in.
fn read(family: &'static str, config: &Config) -> Result<Architecture> {
    let (hidden, heads) = (config.size("hidden_size", MAX_WIDTH)?, config.size("num_attention_heads", MAX_WIDTH)?);
    let config = &config.or(&serde_json::json!({
        "num_key_value_heads": heads, "head_dim": hidden / heads, "rms_norm_eps": 1e-6, "rope_theta": 1e4,
        "hidden_act": "silu", "tie_word_embeddings": false,
    }));
    let (kv_heads, head_size) = (config.size("num_key_value_heads", heads)?, config.size("head_dim", MAX_WIDTH)?);
    if heads % kv_heads != 0 || head_size % 2 != 0 {
        return Err(Error::Model(format!(
            "{heads} heads of size {head_size} over {kv_heads} key heads are not supported: \
             the size must be even and the heads must divide"
        )));
    }
    let unsupported = ["attn_logit_softcapping", "final_logit_softcapping", "use_bidirectional_attention"];
    if let Some(key) = unsupported.iter().find(|key| config.has(key) && config.0[key] != false) {
        return Err(Error::Model(format!("a model with {key:?} is not supported")));
    }
    if config.0["is_causal"] == false {
        return Err(Error::Model("a model whose \"is_causal\" is false is not supported".into()));
    }
    let trained = config.size("max_position_embeddings", MAX_CONTEXT)?;
    let mut scaling =
        rope_scaling(config).or(&serde_json::json!({"partial_rotary_factor": config.0["partial_rotary_factor"]}));
    if config.has(ORIGINAL_CONTEXT) {
        scaling.0[ORIGINAL_CONTEXT] = config.0[ORIGINAL_CONTEXT].clone();
    }
    Ok(Architecture {
        family,
        layers: config.size("num_hidden_layers", MAX_LAYERS)?,
        hidden,
        intermediate: config.size("intermediate_size", MAX_WIDTH)?,
        heads,
        kv_heads,
        head_size,
        context: trained.max(yarn_context(&scaling, trained)?),
        epsilon: config.need("rms_norm_eps")?,
        activation: activation(&config.need::<String>("hidden_act")?)?,
        attention_scale: (head_size as f32).sqrt().recip(),
        embedding_scale: 1.0,
        norm_offset: 0.0,
        head_norms: false,
        after_norms: false,
        tied: config.need("tie_word_embeddings")?,
        rope: Rope::new(head_size, config.need("rope_theta")?, &scaling, trained)?,
        local: None,
    })
}

/// The scaling of the global layers. Transformers 5 renamed the key, and nests it by layer type for some families.
fn rope_scaling(config: &Config) -> Config {
    let parameters = config.child("rope_parameters");
    let parameters = if parameters.has("full_attention") { parameters.child("full_attention") } else { parameters };
    config.child("rope_scaling").or(&parameters.0)
}

/// The context that YaRN stretches to, or 0. Qwen's model cards turn it on and leave `max_position_embeddings` as it was.
fn yarn_context(scaling: &Config, trained: usize) -> Result<usize> {
    if scaling.get::<String>("rope_type")?.or(scaling.get("type")?).as_deref() != Some("yarn") {
        return Ok(0);
    }
    let original = scaling.get(ORIGINAL_CONTEXT)?.unwrap_or(trained as f64);
    Ok(MAX_CONTEXT.min((original * scaling.get("factor")?.unwrap_or(1.0)) as usize))
}

fn activation(name: &str) -> Result<Activation> {
    match name {
        "silu" | "swish" => Ok(Activation::Silu),
        "gelu_pytorch_tanh" | "gelu_new" => Ok(Activation::GeluTanh),
        other => Err(Error::Model(format!("the activation {other:?} is not supported; silu and tanh GELU are"))),
    }
}

/// The windowed layers: those that `layer_types` names, or else those that `is_local` picks.
fn local_attention(
    config: &Config,
    layers: usize,
    rope: Rope,
    is_local: impl Fn(usize) -> bool,
) -> Result<Option<LocalAttention>> {
    let known = |kind: &String| kind == "sliding_attention" || kind == "full_attention";
    let layers: Vec<bool> = match config.get::<Vec<String>>("layer_types")? {
        None => (0..layers).map(is_local).collect(),
        Some(kinds) if kinds.len() == layers && kinds.iter().all(known) => {
            kinds.iter().map(|kind| kind == "sliding_attention").collect()
        }
        Some(kinds) => {
            let cure = "there must be one sliding_attention or full_attention per layer";
            return Err(Error::Model(format!("the layer_types {kinds:?} are not supported; {cure}")));
        }
    };
    let any = layers.contains(&true);
    any.then(|| Ok(LocalAttention { layers, window: config.size("sliding_window", 1 << 30)?, rope })).transpose()
}
