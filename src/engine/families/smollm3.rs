//! SmolLM3: a Llama in which every fourth layer has no rope.

use serde_json::json;

use super::{Architecture, Config, Error, Family, Result, plain};

pub const SMOLLM3: Family = Family {
    name: "smollm3",
    model_types: &["smollm3"],
    gguf_name: "smollm3",
    describe,
    // No GGUF key says which layers have a rope, and llama.cpp assumes the default too.
    restate_gguf: plain::no_gguf_keys,
    gguf_interleaves_heads: true,
};

fn describe(config: &Config) -> Result<Architecture> {
    let config = &config.or(&json!({
        "num_key_value_heads": 4, "max_position_embeddings": 32768, "rope_theta": 2e6, "no_rope_layer_interval": 4,
        "tie_word_embeddings": true,
    }));
    let mut architecture = plain::describe(config)?;
    let has_window = config.0["use_sliding_window"] == true && config.has("sliding_window");
    if plain::layers_of_type(config, "sliding_attention", |_| has_window)?.contains(&true) {
        return Err(Error::Model(
            "a smollm3 with a sliding_window is not supported".into(),
        ));
    }
    let has_rope = layers_with_rope(config, architecture.layers.len())?;
    for (layer, attention) in architecture.attention_mut() {
        if !has_rope[layer] {
            attention.rope = None;
        }
    }
    Ok(architecture)
}

/// For all its name, `no_rope_layers` has a 1 for each layer that does have a rope.
fn layers_with_rope(config: &Config, layers: usize) -> Result<Vec<bool>> {
    let Some(flags) = config.get::<Vec<u8>>("no_rope_layers")? else {
        let interval = config.size("no_rope_layer_interval", plain::MAX_LAYERS)?;
        return Ok((1..=layers).map(|number| number % interval != 0).collect());
    };
    if flags.len() < layers {
        return Err(Error::Model(format!(
            "the model's no_rope_layers lists {} layers of {layers}",
            flags.len()
        )));
    }
    Ok(flags.iter().map(|&flag| flag != 0).collect())
}
