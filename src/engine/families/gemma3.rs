//! Gemma 3's text model: windowed layers with a rope of their own, norms on both sides of each
//! block, and tanh GELU.

use serde_json::{Value, json};

use super::{Architecture, Config, Family, Result, plain};
use crate::engine::rope::Rope;

pub const GEMMA3: Family = Family {
    name: "gemma3",
    model_types: &["gemma3", "gemma3_text"],
    gguf_name: "gemma3",
    describe,
    restate_gguf,
    gguf_interleaves_heads: false,
};

fn describe(config: &Config) -> Result<Architecture> {
    // A multimodal checkpoint's `text_config` lists only what differs from these.
    let config = &config.or(&json!({
        "hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26, "num_attention_heads": 8,
        "num_key_value_heads": 4, "head_dim": 256, "query_pre_attn_scalar": 256, "max_position_embeddings": 131_072,
        "rope_theta": 1e6, "rope_local_base_freq": 1e4, "sliding_window": 4096, "sliding_window_pattern": 6,
        "hidden_activation": "gelu_pytorch_tanh", "tie_word_embeddings": true,
    }));
    let mut architecture = plain::describe(config)?;
    architecture.activation = plain::activation(&config.need::<String>("hidden_activation")?)?;
    architecture.embedding_scale = (architecture.hidden as f32).sqrt();
    architecture.norm_offset = 1.0;
    architecture.after_norms = true;

    let local_scaling = config.child("rope_parameters").child("sliding_attention");
    let local_theta = config.need("rope_local_base_freq")?;
    let local_rope = Rope::new(
        config.need("head_dim")?,
        local_theta,
        &local_scaling,
        architecture.context,
    )?;
    let pattern = config.size("sliding_window_pattern", plain::MAX_LAYERS)?;
    let windows = plain::windows(config, |layer| (layer + 1) % pattern != 0)?;
    for (layer, attention) in architecture.attention_mut() {
        attention.scale = config.need::<f32>("query_pre_attn_scalar")?.sqrt().recip();
        attention.head_norms = true;
        attention.window = windows[layer];
        if attention.window.is_some() {
            attention.rope = Some(local_rope.clone());
        }
    }
    Ok(architecture)
}

fn restate_gguf(keys: &Config, _: &[&str]) -> Result<Value> {
    let width_per_head =
        keys.need::<f64>("embedding_length")? / keys.need::<f64>("attention.head_count")?;
    let head_size = keys.get("attention.key_length")?.unwrap_or(width_per_head);
    let has_window = keys.get("attention.sliding_window")?.unwrap_or(0) > 0;
    Ok(json!({
        "rope_local_base_freq": keys.0["rope.freq_base_swa"],
        "sliding_window_pattern": if has_window { keys.0["attention.sliding_window_pattern"].as_u64() } else { Some(1) },
        // No key holds it. Gemma 3 27B, known by its 62 layers, is the one that differs from its
        // head size.
        "query_pre_attn_scalar": if keys.0["block_count"] == 62 { width_per_head } else { head_size },
    }))
}
