//! Qwen2 and 2.5, whose biases load by their presence, and Qwen3, which norms each head. Bonsai is
//! a Qwen3.

use serde_json::json;

use super::{Architecture, Config, Family, Result, plain};

pub const QWEN2: Family = Family {
    name: "qwen2",
    model_types: &["qwen2"],
    gguf_name: "qwen2",
    describe: describe_qwen2,
    restate_gguf: plain::no_gguf_keys,
    gguf_interleaves_heads: false,
};

pub const QWEN3: Family = Family {
    name: "qwen3",
    model_types: &["qwen3"],
    gguf_name: "qwen3",
    describe: describe_qwen3,
    ..QWEN2
};

fn describe_qwen2(config: &Config) -> Result<Architecture> {
    let config = &config.or(&json!({"max_position_embeddings": 32768, "max_window_layers": 28}));
    let mut architecture = plain::describe(config)?;
    let has_window =
        config.get("use_sliding_window")?.unwrap_or(false) && config.has("sliding_window");
    let first_windowed: usize = config.need("max_window_layers")?;
    let windows = plain::windows(config, |layer| has_window && layer >= first_windowed)?;
    for (layer, attention) in architecture.attention_mut() {
        attention.window = windows[layer];
    }
    Ok(architecture)
}

fn describe_qwen3(config: &Config) -> Result<Architecture> {
    let mut architecture = describe_qwen2(&config.or(&json!({"head_dim": 128})))?;
    for (_, attention) in architecture.attention_mut() {
        attention.head_norms = true;
    }
    Ok(architecture)
}
