//! Restates a GGUF model in transformers' terms, so that each family is written once.

use serde_json::{Map, Value, json};

use super::gguf_names::rename;
use super::gguf_parts::{open_first, read_parts};
use super::{TensorLocation, Weights};
use crate::engine::architecture::Architecture;
use crate::engine::config::Config;
use crate::engine::families::{self, Family};
use crate::hub::ModelFolder;
use crate::{Error, Result};

/// Returns the architecture, the tensors and the metadata of the model in `file`, or that starts
/// there.
pub fn read_gguf(folder: &ModelFolder, file: &str) -> Result<(Architecture, Weights, Config)> {
    let gguf = open_first(folder, file)?;
    let name: String = gguf.metadata.need("general.architecture")?;
    let family = Family::of_gguf(&name)?;
    if gguf.metadata.0["general.type"] == "adapter" {
        return Err(gguf.file.error(
            "it is an adapter in GGUF form, which is not read; give the folder that PEFT saved",
        ));
    }
    let (files, mut tensors) = read_parts(folder, file, &gguf)?;
    let keys = own_keys(&gguf.metadata, &name);
    let shared = shared_config(&keys, &name, !tensors.contains_key("output.weight"))?;
    let names: Vec<&str> = tensors.keys().map(String::as_str).collect();
    let config = Config((family.restate_gguf)(&keys, &names)?).or(&shared.0);
    let mut architecture = family.architecture(&config)?;
    if let Some(divisors) = tensors.remove("rope_freqs.weight") {
        divide_frequencies(&mut architecture, &divisors)?;
    }
    let extra_layers = keys.get("nextn_predict_layers")?.unwrap_or(0);
    let mut weights = Weights {
        files,
        tensors: rename(tensors, &architecture, extra_layers),
        is_gguf: true,
        interleaved_heads: family
            .gguf_interleaves_heads
            .then(|| config.need("head_dim"))
            .transpose()?,
    };
    weights.drop_leftovers(&architecture);
    Ok((architecture, weights, gguf.metadata))
}

/// The converter stores the rope scalings of Llama 3 and Gemma 4 as a divisor for each frequency.
/// They apply to the layers that have no window.
fn divide_frequencies(architecture: &mut Architecture, divisors: &TensorLocation) -> Result<()> {
    let global = architecture
        .attention_mut()
        .filter(|(_, attention)| attention.window.is_none());
    for rope in global.filter_map(|(_, attention)| attention.rope.as_mut()) {
        if divisors.rows * divisors.columns != rope.frequencies.len() {
            return Err(divisors
                .file
                .error("its rope_freqs.weight does not have one value for each frequency"));
        }
        let divided = rope
            .frequencies
            .iter()
            .zip(divisors.read()?.to_f32())
            .map(|(frequency, by)| frequency / by);
        rope.frequencies = divided.collect();
    }
    Ok(())
}

/// The keys that start with the architecture's name, without it.
fn own_keys(metadata: &Config, architecture: &str) -> Config {
    let prefix = format!("{architecture}.");
    let all = metadata.0.as_object().into_iter().flatten();
    let own =
        all.filter_map(|(key, value)| Some((key.strip_prefix(&prefix)?.to_owned(), value.clone())));
    Config(own.collect::<Map<_, _>>().into())
}

/// The keys that mean the same in every family.
fn shared_config(keys: &Config, family: &str, tied: bool) -> Result<Config> {
    let key = |name: &str| &keys.0[name];
    let number = |name: &str| key(name).as_f64().filter(|&value| value > 0.0);
    if number("expert_count").is_some() {
        return Err(families::unsupported(&format!("{family} with experts")));
    }
    let unapplied = [
        "attention.max_alibi_bias",
        "attention.clamp_kqv",
        "attn_logit_softcapping",
        "pooling_type",
    ];
    if let Some(name) = unapplied.into_iter().find(|name| number(name).is_some()) {
        return Err(Error::Model(format!(
            "a model with {family}.{name} is not supported"
        )));
    }
    let width_per_head = number("embedding_length")
        .zip(number("attention.head_count"))
        .map(|(all, heads)| all / heads);
    let head_size = number("attention.key_length").or(width_per_head);
    let turned_share = number("rope.dimension_count")
        .zip(head_size)
        .map(|(turned, size)| turned / size);
    let pattern = key("attention.sliding_window_pattern");
    let factor = number("rope.scaling.factor").or(number("rope.scale_linear"));
    // As in llama.cpp, a factor with no type is linear.
    let scaling = key("rope.scaling.type")
        .as_str()
        .or(factor.map(|_| "linear"))
        .filter(|&kind| kind != "none");
    for (name, neutral) in [
        ("attn_factor", 1.0),
        ("yarn_ext_factor", 1.0),
        ("yarn_log_multiplier", 0.0),
        ("alpha", 0.0),
    ] {
        if number(&format!("rope.scaling.{name}")).is_some_and(|value| value != neutral) {
            return Err(Error::Model(format!(
                "the rope scaling {family}.rope.scaling.{name} is not supported"
            )));
        }
    }
    let layer_type = |local: &Value| {
        if local == true {
            "sliding_attention"
        } else {
            "full_attention"
        }
    };
    Ok(Config(json!({
        "tie_word_embeddings": tied,
        "num_hidden_layers": key("block_count"),
        "hidden_size": key("embedding_length"),
        "intermediate_size": key("feed_forward_length"),
        "num_attention_heads": key("attention.head_count"),
        "num_key_value_heads": key("attention.head_count_kv"),
        "head_dim": head_size.map(|size| size as u64),
        "max_position_embeddings": key("context_length"),
        "rms_norm_eps": key("attention.layer_norm_rms_epsilon"),
        "final_logit_softcapping": number("final_logit_softcapping"),
        "is_causal": key("attention.causal"),
        "rope_theta": key("rope.freq_base"),
        "partial_rotary_factor": turned_share,
        "sliding_window": key("attention.sliding_window"),
        "layer_types": pattern.as_array().map(|layers| layers.iter().map(layer_type).collect::<Vec<_>>()),
        "rope_scaling": {
            "rope_type": scaling,
            "factor": factor,
            "original_max_position_embeddings": key("rope.scaling.original_context_length"),
            "attention_factor": key("rope.scaling.yarn_attn_factor"),
            "beta_fast": key("rope.scaling.yarn_beta_fast"),
            "beta_slow": key("rope.scaling.yarn_beta_slow"),
            "truncate": key("rope.scaling.yarn_truncate"),
        },
    })))
}

#[test]
fn no_rope_scaling_key_is_dropped_silently() {
    let scaling = |metadata| {
        let config = shared_config(&own_keys(&Config(metadata), "llama"), "llama", true);
        config.map(|config| config.child("rope_scaling").0)
    };
    for key in ["llama.rope.scaling.factor", "llama.rope.scale_linear"] {
        let scaling = scaling(json!({key: 8.0})).unwrap();
        assert_eq!(
            (&scaling["rope_type"], &scaling["factor"]),
            (&json!("linear"), &json!(8.0))
        );
    }
    assert!(
        scaling(json!({"llama.rope.scaling.attn_factor": 2.0}))
            .unwrap_err()
            .to_string()
            .contains("attn_factor")
    );
}
