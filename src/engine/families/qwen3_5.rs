//! Qwen3.5's dense text models: three delta nets to each attention, which is gated and turns only
//! part of each head.

use serde_json::{Value, json};

use super::plain::MAX_WIDTH;
use super::{Architecture, Config, Error, Family, Result, plain};
use crate::engine::architecture::{Activation, DeltaNetSpec, MixerSpec};
use crate::engine::rope::Rope;

const MAX_TAPS: usize = 64;
/// A memory takes the square of this for each head. Real models have 128.
const MAX_HEAD_SIZE: usize = 1024;

pub const QWEN3_5: Family = Family {
    name: "qwen3_5",
    model_types: &["qwen3_5", "qwen3_5_text"],
    gguf_name: "qwen35",
    describe,
    restate_gguf,
    gguf_interleaves_heads: false,
};

fn describe(config: &Config) -> Result<Architecture> {
    let config = &config.or(&json!({
        "hidden_size": 4096, "intermediate_size": 12288, "num_hidden_layers": 32, "num_attention_heads": 16,
        "num_key_value_heads": 4, "head_dim": 256, "max_position_embeddings": 32768, "partial_rotary_factor": 0.25,
        "full_attention_interval": 4, "linear_conv_kernel_dim": 4, "linear_key_head_dim": 128,
        "linear_value_head_dim": 128, "linear_num_key_heads": 16, "linear_num_value_heads": 32,
    }));
    // Its rope has three axes, for pictures and films. For a text they coincide, and it is an
    // ordinary one.
    let mut architecture = plain::describe_with_rope(config, Rope::partial)?;
    if architecture.activation != Activation::Silu {
        return Err(Error::Model(
            "a qwen3_5 whose hidden_act is not silu is not supported".into(),
        ));
    }
    architecture.norm_offset = 1.0;
    for (_, attention) in architecture.attention_mut() {
        attention.head_norms = true;
        attention.gated = true;
    }
    let interval = config.size("full_attention_interval", plain::MAX_LAYERS)?;
    let is_delta_net = plain::layers_of_type(config, "linear_attention", |layer| {
        (layer + 1) % interval != 0
    })?;
    for (layer, is_delta_net) in architecture.layers.iter_mut().zip(is_delta_net) {
        if is_delta_net {
            layer.mixer = MixerSpec::DeltaNet(delta_net(config)?);
        }
    }
    Ok(architecture)
}

fn delta_net(config: &Config) -> Result<DeltaNetSpec> {
    let value_heads = config.size("linear_num_value_heads", MAX_WIDTH)?;
    let key_heads = config.size("linear_num_key_heads", value_heads)?;
    let taps = config.size("linear_conv_kernel_dim", MAX_TAPS)?;
    if value_heads % key_heads != 0 || taps < 2 {
        return Err(Error::Model(format!(
            "a delta net of {value_heads} value heads over {key_heads} key heads with a \
             convolution of {taps} is not supported: the heads must divide, and the convolution \
             must be of 2 or more"
        )));
    }
    Ok(DeltaNetSpec {
        key_heads,
        value_heads,
        key_size: config.size("linear_key_head_dim", MAX_HEAD_SIZE)?,
        value_size: config.size("linear_value_head_dim", MAX_HEAD_SIZE)?,
        taps,
        tiled_heads: config.get("tiled_value_heads")?.unwrap_or(false),
    })
}

fn restate_gguf(keys: &Config, _: &[&str]) -> Result<Value> {
    // The layers that predict further tokens come last, and have no say in the next one.
    let extra_layers = keys.get("nextn_predict_layers")?.unwrap_or(0);
    let layers = keys
        .size("block_count", plain::MAX_LAYERS)?
        .saturating_sub(extra_layers);
    let layer_type = |&recurrent: &bool| {
        if recurrent {
            "linear_attention"
        } else {
            "full_attention"
        }
    };
    let recurrent = keys.get::<Vec<bool>>("attention.recurrent_layers")?;
    let value_heads = keys.size("ssm.time_step_rank", MAX_WIDTH)?;
    Ok(json!({
        "num_hidden_layers": layers,
        "layer_types": recurrent.map(|flags| Vec::from_iter(flags.iter().take(layers).map(layer_type))),
        "full_attention_interval": keys.0["full_attention_interval"],
        "linear_conv_kernel_dim": keys.need::<usize>("ssm.conv_kernel")?,
        "linear_key_head_dim": keys.need::<usize>("ssm.state_size")?,
        "linear_value_head_dim": keys.need::<usize>("ssm.inner_size")? / value_heads,
        "linear_num_key_heads": keys.need::<usize>("ssm.group_count")?,
        "linear_num_value_heads": value_heads,
        // This key is ours: transformers has only the one order.
        "tiled_value_heads": true,
    }))
}
