//! A checkpoint runs as its authors meant, or not at all.

use std::collections::HashMap;

use candle_core::Tensor;

use super::files::refusal;
use super::*;

pub fn edit_tensors(file: &Path, edit: impl FnOnce(&mut HashMap<String, Tensor>)) {
    let mut tensors = candle_core::safetensors::load(file, &candle_core::Device::Cpu).unwrap();
    edit(&mut tensors);
    candle_core::safetensors::save(&tensors, file).unwrap();
}

fn answers(model: &Path) -> Outcome {
    let model = Checkpoint::open(model.to_str().unwrap())
        .unwrap()
        .load(Precision::F32, Device::Cpu)
        .unwrap();
    decide(&model, Topology::Tree, Readout::Names, &request("oak"))
}

#[test]
fn a_file_or_a_setting_that_is_not_applied_is_refused_by_name() {
    for (key, value, named) in [
        (
            "quantization_config",
            json!({"quant_method": "bitnet"}),
            "quantization_config",
        ),
        (
            "architectures",
            json!(["LlamaForSequenceClassification"]),
            "LlamaForSequenceClassification",
        ),
        (
            "auto_map",
            json!({"AutoModelForCausalLM": "own.Model"}),
            "auto_map",
        ),
        (
            "transformers_weights",
            json!("tuned.safetensors"),
            "transformers_weights",
        ),
        ("is_causal", json!(false), "is_causal"),
        ("attention_bias", json!(true), "attention_bias"),
    ] {
        let error = refusal(edited("llama", "config.json", |config| config[key] = value).path());
        assert!(error.contains(named), "{key}: {error}");
    }
}

#[test]
fn a_tensor_that_nothing_reads_is_refused_unless_it_has_no_say() {
    for (name, is_harmless) in [
        ("lm_head.bias", false),
        ("score.weight", false),
        ("model.norm.bias", false),
        ("model.layers.0.self_attn.q_proj.bias", false),
        ("model.layers.0.mlp.up_proj.weight_scale", false),
        ("model.embed_tokens.lora_embedding_A", false),
        ("model.layers.0.self_attn.rotary_emb.inv_freq", true),
        ("v_head.summary.weight", true),
    ] {
        let folder = edited("llama", "config.json", |_| ());
        edit_tensors(&folder.path().join("model.safetensors"), |tensors| {
            tensors.insert(name.into(), tensors["model.norm.weight"].clone());
        });
        match is_harmless {
            true => assert_eq!(
                answers(folder.path()).decisions,
                answers(fixture("tiny/llama").as_ref()).decisions
            ),
            false => assert!(
                refusal(folder.path()).contains(name.trim_start_matches("model.")),
                "{name}"
            ),
        }
    }
}

#[test]
fn a_tensor_comes_from_the_shard_that_the_index_names() {
    let folder = edited("llama3", "config.json", |_| ());
    let shard = |n| {
        folder
            .path()
            .join(format!("model-0000{n}-of-00002.safetensors"))
    };
    let mut stale = HashMap::new();
    edit_tensors(&shard(1), |first| {
        stale.extend(
            first
                .iter()
                .map(|(name, old)| (name.clone(), old.neg().unwrap())),
        )
    });
    edit_tensors(&shard(2), |second| second.extend(stale));
    assert_eq!(
        answers(folder.path()).decisions,
        answers(fixture("tiny/llama3").as_ref()).decisions
    );
}

#[test]
fn a_tied_model_may_keep_its_head_and_not_its_embedding() {
    let folder = edited("llama", "config.json", |_| ());
    edit_tensors(&folder.path().join("model.safetensors"), |tensors| {
        let embedding = tensors.remove("model.embed_tokens.weight").unwrap();
        tensors.insert("lm_head.weight".into(), embedding);
    });
    assert_eq!(
        answers(folder.path()).decisions,
        answers(fixture("tiny/llama").as_ref()).decisions
    );
}

#[test]
fn yarn_lengthens_the_context_by_its_factor() {
    let folder = edited("qwen2", "config.v4.json", |config| {
        config["max_position_embeddings"] = json!(128);
        config["rope_scaling"] =
            json!({"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 128});
    });
    assert_eq!(
        Checkpoint::open(folder.path().to_str().unwrap())
            .unwrap()
            .context(),
        512
    );
}

#[test]
fn gemma_4_ignores_encoders_and_the_keys_of_layers_that_borrow_theirs() {
    let folder = edited("gemma4", "config.v4.json", |config| {
        config["use_bidirectional_attention"] = json!("vision");
        *config = json!({"model_type": "gemma4", "text_config": config});
    });
    edit_tensors(&folder.path().join("model.safetensors"), |tensors| {
        let other = tensors["model.layers.0.self_attn.k_proj.weight"].clone();
        for name in [
            "layers.4.self_attn.k_proj",
            "audio_tower.output_proj",
            "embed_vision.embedding_projection",
        ] {
            tensors.insert(format!("model.{name}.weight"), other.clone());
        }
    });
    assert_eq!(
        answers(folder.path()).decisions,
        answers(fixture("tiny/gemma4").as_ref()).decisions
    );
}

#[test]
fn a_newer_family_refuses_by_name_what_it_cannot_run() {
    for (family, key, value, named) in [
        ("gemma4", "enable_moe_block", json!(true), "experts"),
        (
            "gemma4",
            "use_bidirectional_attention",
            json!("all"),
            "use_bidirectional_attention",
        ),
        (
            "gemma4",
            "num_kv_shared_layers",
            json!(6),
            "num_kv_shared_layers",
        ),
        (
            "gemma4",
            "per_layer_config",
            json!({"1": {"sliding_window": 4}}),
            "per_layer_config",
        ),
        (
            "qwen3_5",
            "linear_num_key_heads",
            json!(3),
            "the heads must divide",
        ),
        ("qwen3_5", "layer_types", json!(["mamba"]), "mamba"),
        (
            "qwen3_5",
            "rope_parameters",
            json!({"partial_rotary_factor": 0.2}),
            "partial_rotary_factor",
        ),
        ("smollm3", "no_rope_layers", json!([1]), "no_rope_layers"),
        (
            "smollm3",
            "layer_types",
            Value::from(vec!["sliding_attention"; 5]),
            "sliding_window",
        ),
    ] {
        let error = refusal(edited(family, "config.v4.json", |config| config[key] = value).path());
        assert!(error.contains(named), "{family}, {key}: {error}");
    }
}
