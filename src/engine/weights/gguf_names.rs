//! Gives a GGUF file's tensors the names that transformers has for them.

use std::collections::BTreeMap;

use super::TensorLocation;
use crate::engine::architecture::{Architecture, MixerSpec};

type Tensors = BTreeMap<String, TensorLocation>;

/// `extra_layers` follow the architecture's own in the file, and are left out.
pub fn rename(mut tensors: Tensors, architecture: &Architecture, extra_layers: usize) -> Tensors {
    let layers = architecture.layers.len();
    tensors.retain(|name, _| {
        !layer_of(name).is_some_and(|layer| layer >= layers && layer - layers < extra_layers)
    });
    for (index, layer) in architecture.layers.iter().enumerate() {
        if let MixerSpec::DeltaNet(spec) = &layer.mixer {
            unstack(
                &mut tensors,
                index,
                "attn_qkv_gate",
                ["attn_qkv", "attn_gate"],
                spec.qkv_width(),
            );
            unstack(
                &mut tensors,
                index,
                "ssm_beta_alpha",
                ["ssm_beta", "ssm_alpha"],
                spec.value_heads,
            );
        }
    }
    tensors
        .into_iter()
        .map(|(name, tensor)| (transformers_name(&name, architecture.after_norms), tensor))
        .collect()
}

fn layer_of(name: &str) -> Option<usize> {
    name.strip_prefix("blk.")?.split('.').next()?.parse().ok()
}

/// Newer converters store two matrices that have the same input as one, of which the first has
/// `upper_rows`.
fn unstack(
    tensors: &mut Tensors,
    layer: usize,
    stacked: &str,
    [upper, lower]: [&str; 2],
    upper_rows: usize,
) {
    let name = |part: &str| format!("blk.{layer}.{part}.weight");
    let Some(both) = tensors
        .get(&name(stacked))
        .filter(|both| both.rows > upper_rows)
        .cloned()
    else {
        return;
    };
    let offset = both.offset + (upper_rows * both.format.bytes(both.columns)) as u64;
    tensors.remove(&name(stacked));
    tensors.insert(
        name(lower),
        TensorLocation {
            offset,
            rows: both.rows - upper_rows,
            ..both.clone()
        },
    );
    tensors.insert(
        name(upper),
        TensorLocation {
            rows: upper_rows,
            ..both
        },
    );
}

fn transformers_name(name: &str, after_norms: bool) -> String {
    let part = |part| match part {
        "token_embd" => "embed_tokens",
        "output_norm" => "norm",
        "output" => "lm_head",
        "blk" => "layers",
        "attn_norm" => "input_layernorm",
        "attn_q" => "self_attn.q_proj",
        "attn_k" => "self_attn.k_proj",
        "attn_v" => "self_attn.v_proj",
        "attn_output" => "self_attn.o_proj",
        "attn_q_norm" => "self_attn.q_norm",
        "attn_k_norm" => "self_attn.k_norm",
        "attn_qkv" => "linear_attn.in_proj_qkv",
        "attn_gate" => "linear_attn.in_proj_z",
        "ssm_alpha" => "linear_attn.in_proj_a",
        "ssm_beta" => "linear_attn.in_proj_b",
        "ssm_conv1d" => "linear_attn.conv1d",
        "ssm_a" => "linear_attn.A_log",
        "ssm_norm" => "linear_attn.norm",
        "ssm_out" => "linear_attn.out_proj",
        "ffn_norm" if after_norms => "pre_feedforward_layernorm",
        "ffn_norm" | "post_attention_norm" => "post_attention_layernorm",
        "post_ffw_norm" => "post_feedforward_layernorm",
        "ffn_gate" => "mlp.gate_proj",
        "ffn_up" => "mlp.up_proj",
        "ffn_down" => "mlp.down_proj",
        "per_layer_token_embd" => "embed_tokens_per_layer",
        "per_layer_model_proj" => "per_layer_model_projection",
        "per_layer_proj_norm" => "per_layer_projection_norm",
        "inp_gate" => "per_layer_input_gate",
        "proj" => "per_layer_projection",
        "post_norm" => "post_per_layer_input_norm",
        same => same,
    };
    let renamed = name.split('.').map(part).collect::<Vec<_>>().join(".");
    renamed
        .replace("ssm_dt.bias", "linear_attn.dt_bias")
        .replace("layer_output_scale.weight", "layer_scalar")
}
