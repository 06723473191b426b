//! Gemma 4's dense text models: per-layer embeddings, wider heads in the layers that see
//! everything, and last layers that borrow the keys and values of earlier ones.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::plain::{MAX_LAYERS, MAX_WIDTH};
use super::{Architecture, Config, Error, Family, Result, plain, unsupported};
use crate::engine::architecture::{AttentionSpec, MixerSpec};
use crate::engine::rope::Rope;

pub const GEMMA4: Family = Family {
    name: "gemma4",
    model_types: &["gemma4", "gemma4_text"],
    gguf_name: "gemma4",
    describe,
    restate_gguf,
    gguf_interleaves_heads: false,
};

fn describe(config: &Config) -> Result<Architecture> {
    let mut config = config.or(&json!({
        "hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 30, "num_attention_heads": 8,
        "num_key_value_heads": 4, "head_dim": 256, "global_head_dim": 512, "max_position_embeddings": 131_072,
        "sliding_window": 512, "hidden_size_per_layer_input": 256, "num_kv_shared_layers": 0,
        "hidden_activation": "gelu_pytorch_tanh", "tie_word_embeddings": true,
        "rope_parameters": {
            "sliding_attention": {"rope_theta": 1e4},
            "full_attention": {"rope_type": "proportional", "partial_rotary_factor": 0.25, "rope_theta": 1e6},
        },
    }));
    if config.0["enable_moe_block"] == true {
        return Err(unsupported("gemma4 with experts"));
    }
    // The plain decoder refuses these two. The first is applied here, and the second concerns only
    // pictures.
    let logit_cap = config.get::<f32>("final_logit_softcapping")?;
    if logit_cap.is_some_and(|cap| !cap.is_normal()) {
        return Err(Error::Model(
            "the model's final_logit_softcapping must be above 0".into(),
        ));
    }
    config.0["final_logit_softcapping"] = Value::Null;
    if config.0["use_bidirectional_attention"] == "vision" {
        config.0["use_bidirectional_attention"] = Value::Null;
    }

    let mut architecture = plain::describe(&config)?;
    architecture.activation = plain::activation(&config.need::<String>("hidden_activation")?)?;
    architecture.embedding_scale = (architecture.hidden as f32).sqrt();
    architecture.after_norms = true;
    architecture.scaled_layers = true;
    architecture.logit_cap = logit_cap;
    if config.0["hidden_size_per_layer_input"] != 0 {
        architecture.per_layer_input = Some(config.size("hidden_size_per_layer_input", MAX_WIDTH)?);
    }

    let mut windows = plain::windows(&config, |layer| (layer + 1) % 6 != 0)?;
    // As in transformers, the last layer sees everything whatever its type is said to be.
    windows[architecture.layers.len() - 1] = None;
    let first_borrower = windows
        .len()
        .saturating_sub(config.need("num_kv_shared_layers")?);
    for (index, layer) in architecture.layers.iter_mut().enumerate() {
        let attention = attention(&config, index, windows[index])?;
        if index < first_borrower {
            layer.mixer = MixerSpec::Attention(attention);
            continue;
        }
        let lender = windows[..first_borrower]
            .iter()
            .rposition(|window| *window == windows[index]);
        let lender = lender.ok_or_else(|| {
            Error::Model(format!(
                "num_kv_shared_layers leaves layer {index} no earlier one of its type to read"
            ))
        })?;
        if attention != self::attention(&config, lender, windows[lender])? {
            return Err(Error::Model(format!(
                "layer {index} has other heads than layer {lender}, whose keys it reads"
            )));
        }
        layer.mixer = MixerSpec::BorrowedAttention { attention, lender };
        if config.0["use_double_wide_mlp"] == true {
            layer.intermediate *= 2;
        }
    }
    Ok(architecture)
}

fn attention(config: &Config, layer: usize, window: Option<usize>) -> Result<AttentionSpec> {
    let keys_as_values = window.is_none() && config.0["attention_k_eq_v"] == true;
    let mut own = match (config.get("per_layer_config")?, window) {
        (Some(listed), _) => listed_sizes(listed, layer)?,
        (None, Some(_)) => json!({}),
        (None, None) => json!({
            "head_dim": config.0["global_head_dim"],
            "num_key_value_heads": keys_as_values.then(|| &config.0["num_global_key_value_heads"]),
        }),
    };
    let layer_type = if window.is_some() {
        "sliding_attention"
    } else {
        "full_attention"
    };
    own["rope_parameters"] = config.child("rope_parameters").need(layer_type)?;
    let plain = plain::attention(
        &Config(own).or(&config.or(&json!({"rope_theta": 1e4})).0),
        Rope::new,
    )?;
    Ok(AttentionSpec {
        scale: 1.0,
        head_norms: true,
        value_norm: true,
        keys_as_values,
        window,
        ..plain
    })
}

/// What `per_layer_config`, which newer files have in place of the `global_` keys, says of one
/// layer.
fn listed_sizes(listed: BTreeMap<String, Map<String, Value>>, layer: usize) -> Result<Value> {
    let mut own = Map::new();
    for (number, sizes) in listed {
        let is_applied = |key: &String| key == "head_dim" || key == "num_key_value_heads";
        let (Ok(index), true) = (number.parse::<usize>(), sizes.keys().all(is_applied)) else {
            return Err(Error::Model(format!(
                "the per_layer_config {number:?}: {} is not supported; head_dim and \
                 num_key_value_heads for a layer's number are",
                Value::from(sizes)
            )));
        };
        if index == layer {
            own = sizes;
        }
    }
    Ok(own.into())
}

fn restate_gguf(keys: &Config, tensors: &[&str]) -> Result<Value> {
    let layers = keys.size("block_count", MAX_LAYERS)?;
    let slides: Vec<bool> = keys.need("attention.sliding_window_pattern")?;
    // These two are lists where the layers differ.
    let of_layer = |key: &str, layer: usize| keys.0[key].get(layer).unwrap_or(&keys.0[key]).clone();
    let sizes = |(layer, &slides): (usize, &bool)| {
        let head_size = &keys.0[if slides {
            "attention.key_length_swa"
        } else {
            "attention.key_length"
        }];
        (
            layer.to_string(),
            json!({"head_dim": head_size, "num_key_value_heads": of_layer("attention.head_count_kv", layer)}),
        )
    };
    let first_full = slides.iter().position(|&slides| !slides).unwrap_or(0);
    Ok(json!({
        "num_key_value_heads": of_layer("attention.head_count_kv", 0),
        "per_layer_config": slides.iter().enumerate().map(sizes).collect::<Value>(),
        "intermediate_size": of_layer("feed_forward_length", 0),
        "use_double_wide_mlp": of_layer("feed_forward_length", layers - 1) != of_layer("feed_forward_length", 0),
        "num_kv_shared_layers": keys.0["attention.shared_kv_layers"],
        "hidden_size_per_layer_input": keys.get("embedding_length_per_layer_input")?.unwrap_or(0),
        "attention_k_eq_v": !tensors.contains(&format!("blk.{first_full}.attn_v.weight").as_str()),
        // The tensor `rope_freqs` says which pairs of a full layer's heads stand still.
        "rope_parameters": {
            "sliding_attention": {"rope_theta": keys.get("rope.freq_base_swa")?.unwrap_or(1e4)},
            "full_attention": {"rope_theta": keys.need::<f64>("rope.freq_base")?},
        },
    }))
}
