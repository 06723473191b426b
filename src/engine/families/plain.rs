//! The plain decoder, with the same attention in every layer, and the keys that several families
//! read.

use serde_json::{Value, json};

use crate::engine::architecture::{Activation, Architecture, AttentionSpec, LayerSpec, MixerSpec};
use crate::engine::config::Config;
use crate::engine::rope::Rope;
use crate::{Error, Result};

pub const MAX_LAYERS: usize = 1 << 10;
pub const MAX_WIDTH: usize = 1 << 18;
const MAX_CONTEXT: usize = 1 << 30;
const ORIGINAL_CONTEXT: &str = "original_max_position_embeddings";

/// `config` has the family's defaults filled in.
pub fn describe(config: &Config) -> Result<Architecture> {
    describe_with_rope(config, Rope::new)
}

/// A constructor of [`Rope`].
type MakeRope = fn(usize, f64, &Config, usize) -> Result<Rope>;

pub fn describe_with_rope(config: &Config, rope: MakeRope) -> Result<Architecture> {
    let config = &with_defaults(config)?;
    let unsupported = [
        "attn_logit_softcapping",
        "final_logit_softcapping",
        "use_bidirectional_attention",
    ];
    if let Some(key) = unsupported
        .iter()
        .find(|key| config.has(key) && config.0[key] != false)
    {
        return Err(Error::Model(format!(
            "a model with {key:?} is not supported"
        )));
    }
    if config.0["is_causal"] == false {
        return Err(Error::Model(
            "a model whose \"is_causal\" is false is not supported".into(),
        ));
    }
    let layer = LayerSpec {
        mixer: MixerSpec::Attention(attention(config, rope)?),
        intermediate: config.size("intermediate_size", MAX_WIDTH)?,
    };
    let trained = config.size("max_position_embeddings", MAX_CONTEXT)?;
    Ok(Architecture {
        family: "plain",
        layers: vec![layer; config.size("num_hidden_layers", MAX_LAYERS)?],
        hidden: config.size("hidden_size", MAX_WIDTH)?,
        context: trained.max(yarn_context(&rope_scaling(config), trained)?),
        epsilon: config.need("rms_norm_eps")?,
        activation: activation(&config.need::<String>("hidden_act")?)?,
        embedding_scale: 1.0,
        norm_offset: 0.0,
        after_norms: false,
        per_layer_input: None,
        scaled_layers: false,
        logit_cap: None,
        tied: config.need("tie_word_embeddings")?,
    })
}

/// For a family whose GGUF files have no keys of its own.
pub fn no_gguf_keys(_: &Config, _: &[&str]) -> Result<Value> {
    Ok(json!({}))
}

fn with_defaults(config: &Config) -> Result<Config> {
    let hidden = config.size("hidden_size", MAX_WIDTH)?;
    let heads = config.size("num_attention_heads", MAX_WIDTH)?;
    Ok(config.or(&json!({
        "num_key_value_heads": heads, "head_dim": hidden / heads, "rms_norm_eps": 1e-6, "rope_theta": 1e4,
        "hidden_act": "silu", "tie_word_embeddings": false,
    })))
}

/// Attention over all ancestors. `config` has every size filled in.
pub fn attention(config: &Config, rope: MakeRope) -> Result<AttentionSpec> {
    let heads = config.size("num_attention_heads", MAX_WIDTH)?;
    let kv_heads = config.size("num_key_value_heads", heads)?;
    let head_size = config.size("head_dim", MAX_WIDTH)?;
    if heads % kv_heads != 0 || head_size % 2 != 0 {
        return Err(Error::Model(format!(
            "{heads} heads of size {head_size} over {kv_heads} key heads are not supported: the \
             size must be even and the heads must divide"
        )));
    }
    let trained = config.size("max_position_embeddings", MAX_CONTEXT)?;
    Ok(AttentionSpec {
        heads,
        kv_heads,
        head_size,
        scale: (head_size as f32).sqrt().recip(),
        head_norms: false,
        value_norm: false,
        keys_as_values: false,
        rope: Some(rope(
            head_size,
            config.need("rope_theta")?,
            &rope_scaling(config),
            trained,
        )?),
        window: None,
        gated: false,
    })
}

/// The scaling of the global layers. Transformers 5 renamed the key, and nests it by layer type for
/// some families.
fn rope_scaling(config: &Config) -> Config {
    let parameters = config.child("rope_parameters");
    let parameters = if parameters.has("full_attention") {
        parameters.child("full_attention")
    } else {
        parameters
    };
    let scaling = config.child("rope_scaling").or(&parameters.0);
    let mut scaling =
        scaling.or(&json!({"partial_rotary_factor": config.0["partial_rotary_factor"]}));
    if config.has(ORIGINAL_CONTEXT) {
        scaling.0[ORIGINAL_CONTEXT] = config.0[ORIGINAL_CONTEXT].clone();
    }
    scaling
}

/// The context that YaRN extends to, or 0. Qwen's model cards turn it on and leave
/// `max_position_embeddings` as it was.
fn yarn_context(scaling: &Config, trained: usize) -> Result<usize> {
    if scaling
        .get::<String>("rope_type")?
        .or(scaling.get("type")?)
        .as_deref()
        != Some("yarn")
    {
        return Ok(0);
    }
    let original = scaling.get(ORIGINAL_CONTEXT)?.unwrap_or(trained as f64);
    Ok(MAX_CONTEXT.min((original * scaling.get("factor")?.unwrap_or(1.0)) as usize))
}

pub fn activation(name: &str) -> Result<Activation> {
    match name {
        "silu" | "swish" => Ok(Activation::Silu),
        "gelu_pytorch_tanh" | "gelu_new" => Ok(Activation::GeluTanh),
        other => Err(Error::Model(format!(
            "the activation {other:?} is not supported; silu and tanh GELU are"
        ))),
    }
}

/// Whether each layer is of the type `kind`, and not `full_attention`. Without `layer_types`,
/// `usually` says.
pub fn layers_of_type(
    config: &Config,
    kind: &str,
    usually: impl Fn(usize) -> bool,
) -> Result<Vec<bool>> {
    let layers = config.size("num_hidden_layers", MAX_LAYERS)?;
    let Some(kinds) = config.get::<Vec<String>>("layer_types")? else {
        return Ok((0..layers).map(usually).collect());
    };
    if kinds.len() != layers
        || kinds
            .iter()
            .any(|found| found != kind && found != "full_attention")
    {
        let cure = format!("there must be one {kind} or full_attention per layer");
        return Err(Error::Model(format!(
            "the layer_types {kinds:?} are not supported; {cure}"
        )));
    }
    Ok(kinds.iter().map(|found| found == kind).collect())
}

/// The window of each layer that has one. Without `layer_types`, `usually` says which do.
pub fn windows(config: &Config, usually: impl Fn(usize) -> bool) -> Result<Vec<Option<usize>>> {
    let window = |slides: bool| {
        slides
            .then(|| config.size("sliding_window", MAX_CONTEXT))
            .transpose()
    };
    layers_of_type(config, "sliding_attention", usually)?
        .into_iter()
        .map(window)
        .collect()
}
