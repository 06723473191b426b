//! LoRA adapters against PEFT, and what is refused of them.

use std::fs;

use isolab::engine::Network;

use super::checkpoints::edit_tensors;
use super::files::refusal;
use super::parity::logits;
use super::*;

/// How far each logit of `base` with `adapter` is from PEFT's.
fn errors(base: &str, adapter: &str, precision: Precision, device: Device) -> Vec<f32> {
    let adapter = format!("adapters/{adapter}");
    let network = Network::open(&fixture(base))
        .unwrap()
        .with_adapter(&fixture(&adapter))
        .unwrap();
    let (ours, theirs) = logits(&network.load(precision, device).unwrap(), &adapter);
    ours.iter()
        .zip(theirs)
        .map(|(ours, theirs)| (ours - theirs).abs())
        .collect()
}

fn mean(values: impl ExactSizeIterator<Item = f32>) -> f32 {
    let count = values.len();
    values.sum::<f32>() / count as f32
}

/// Copies the adapter of the tiny Llama into `folder`, with `edit` of its configuration.
fn copy_adapter(folder: &Path, edit: impl FnOnce(&mut Value)) {
    let mut config = read_json(fixture("adapters/llama/adapter_config.json"));
    edit(&mut config);
    fs::write(folder.join("adapter_config.json"), config.to_string()).unwrap();
    fs::copy(
        fixture("adapters/llama/adapter_model.safetensors"),
        folder.join("adapter_model.safetensors"),
    )
    .unwrap();
}

fn adapter_folder(edit: impl FnOnce(&mut Value)) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    copy_adapter(folder.path(), edit);
    folder
}

fn with_adapter(base: &str, adapter: &Path) -> isolab::Result<Checkpoint> {
    Checkpoint::open(&fixture(base))?.with_adapter(adapter.to_str().unwrap(), Path::new(""))
}

fn answers(checkpoint: &Checkpoint, precision: Precision, topology: Topology) -> Outcome {
    decide(
        &checkpoint.load(precision, Device::Cpu).unwrap(),
        topology,
        Readout::Names,
        &request("oak"),
    )
}

#[test]
fn an_adapter_matches_peft_on_both_paths_over_safetensors_and_gguf() {
    for (base, adapter) in [
        ("tiny/llama", "llama"),
        ("gguf/llama.gguf", "llama"),
        ("tiny/qwen3_5", "qwen3_5"),
        ("gguf/qwen3_5.gguf", "qwen3_5"),
        ("tiny/gemma4", "gemma4"),
        ("gguf/gemma4.gguf", "gemma4"),
        ("ternary/unpacked", "ternary"),
        ("ternary/q2_0-g64.gguf", "ternary"),
    ] {
        for device in [Device::Cpu, TENSORS] {
            let largest = errors(base, adapter, Precision::F32, device)
                .into_iter()
                .fold(0.0, f32::max);
            println!("{base} on {device}: {largest:.1e}");
            assert!(largest < 1e-3, "{base} on {device} is off by {largest}");
        }
    }
}

/// llama.cpp's own mean distance from transformers on this file is about 0.03.
#[test]
fn over_packed_weights_an_adapter_is_applied_within_the_rounding_of_integers() {
    let base = "ternary/q2_0-g64.gguf";
    for device in [Device::Cpu, TENSORS] {
        let plain = Network::open(&fixture(base))
            .unwrap()
            .load(Precision::Native, device)
            .unwrap();
        let (without, theirs) = logits(&plain, "adapters/ternary");
        assert!(
            mean(
                without
                    .iter()
                    .zip(theirs)
                    .map(|(ours, theirs)| (ours - theirs).abs())
            ) > 0.2
        );
        let error = mean(errors(base, "ternary", Precision::Native, device).into_iter());
        assert!(error < 1.5 * 0.03, "{device} is off by {error} on average");
    }
}

#[test]
fn sharing_stays_exact_with_an_adapter_in_every_precision() {
    let checkpoint = with_adapter("tiny/llama", fixture("adapters/llama").as_ref()).unwrap();
    for &precision in Precision::ALL {
        let reference = answers(&checkpoint, precision, Topology::Independent);
        for topology in SHARING {
            assert_eq!(
                answers(&checkpoint, precision, topology).decisions,
                reference.decisions,
                "{topology}"
            );
        }
    }
}

#[test]
fn an_adapter_is_the_same_model_by_name_beside_the_weights_and_as_the_model() {
    let named = with_adapter("tiny/llama", fixture("adapters/llama").as_ref()).unwrap();
    let expected = answers(&named, Precision::F32, Topology::Tree);
    let plain = Checkpoint::open(&fixture("tiny/llama")).unwrap();
    assert!(drift(&answers(&plain, Precision::F32, Topology::Tree), &expected) > 0.01);

    let beside = edited("llama", "config.json", |_| ());
    copy_adapter(beside.path(), |config| {
        config["base_model_name_or_path"] = json!("./elsewhere")
    });
    for model in [beside.path().to_str().unwrap(), &fixture("adapters/llama")] {
        let checkpoint = Checkpoint::open(model).unwrap();
        assert_eq!(
            answers(&checkpoint, Precision::F32, Topology::Tree).decisions,
            expected.decisions
        );
        let second = checkpoint.with_adapter(&fixture("adapters/llama"), Path::new(""));
        assert!(
            second
                .err()
                .unwrap()
                .to_string()
                .contains("has an adapter already")
        );
    }
}

#[test]
fn the_fingerprint_tells_an_adapter_from_none_and_from_another() {
    let fingerprint = |adapter: &Path| {
        with_adapter("tiny/llama", adapter)
            .unwrap()
            .fingerprint()
            .unwrap()
    };
    let retrained = adapter_folder(|_| ());
    edit_tensors(
        &retrained.path().join("adapter_model.safetensors"),
        |tensors| {
            tensors
                .values_mut()
                .for_each(|tensor| *tensor = tensor.neg().unwrap());
        },
    );
    let rescaled = adapter_folder(|config| config["lora_alpha"] = json!(4));
    let original = fingerprint(adapter_folder(|_| ()).path());
    assert_eq!(fingerprint(adapter_folder(|_| ()).path()), original);
    assert_ne!(fingerprint(retrained.path()).weights, original.weights);
    assert_ne!(fingerprint(rescaled.path()).config, original.config);
    assert_ne!(
        Checkpoint::open(&fixture("tiny/llama"))
            .unwrap()
            .fingerprint()
            .unwrap()
            .weights,
        original.weights
    );
}

#[test]
fn an_adapter_that_brings_a_tokenizer_and_a_template_is_prompted_with_them() {
    let folder = adapter_folder(|_| ());
    for file in ["tokenizer.json", "tokenizer_config.json"] {
        fs::copy(
            fixture(&format!("tiny/llama/{file}")),
            folder.path().join(file),
        )
        .unwrap();
    }
    let template = fs::read_to_string(fixture("tiny/llama/chat_template.jinja")).unwrap();
    fs::write(
        folder.path().join("chat_template.jinja"),
        format!("Tuned.{template}"),
    )
    .unwrap();
    let as_the_model = Checkpoint::open(folder.path().to_str().unwrap());
    for checkpoint in [
        as_the_model,
        with_adapter("tiny/llama", folder.path()),
        with_adapter("gguf/llama.gguf", folder.path()),
    ] {
        let model = checkpoint
            .unwrap()
            .load(Precision::F32, Device::Cpu)
            .unwrap();
        let outcome = decide(&model, Topology::Tree, Readout::Names, &request("oak"));
        let prompt = model
            .decode(&outcome.decisions[0].trace.as_ref().unwrap().prompt_ids)
            .unwrap();
        assert!(prompt.starts_with("Tuned."), "{prompt}");
    }
}

#[test]
fn a_setting_of_an_adapter_that_is_not_applied_is_refused_by_name() {
    for (key, value, named) in [
        ("peft_type", json!("IA3"), "IA3"),
        ("task_type", json!("SEQ_CLS"), "SEQ_CLS"),
        ("use_dora", json!(true), "use_dora"),
        ("bias", json!("all"), "\"bias\""),
        ("modules_to_save", json!(["lm_head"]), "modules_to_save"),
        ("init_lora_weights", json!("pissa"), "pissa"),
        (
            "alora_invocation_tokens",
            json!([1, 2]),
            "alora_invocation_tokens",
        ),
        ("a_later_variant", json!({"on": true}), "a_later_variant"),
        ("r", json!(4), "has the rank 2"),
        ("alpha_pattern", json!({"(": 1}), "alpha_pattern"),
        (
            "base_model_name_or_path",
            Value::Null,
            "names no base model",
        ),
        ("base_model_name_or_path", json!("./moved"), "./moved"),
        (
            "base_model_name_or_path",
            json!(fixture("tiny/gemma3")),
            "another model",
        ),
        (
            "base_model_name_or_path",
            json!(fixture("adapters/llama")),
            "has no config.json",
        ),
    ] {
        let error = refusal(adapter_folder(|config| config[key] = value).path());
        assert!(error.contains(named), "{key}: {error}");
    }
}

#[test]
fn a_tensor_of_an_adapter_that_is_not_applied_is_refused_by_name() {
    const KNOWN: &str = "base_model.model.model.layers.0.self_attn.o_proj.lora_A.weight";
    for (added, named) in [
        (
            &["model.embed_tokens.lora_embedding_A"][..],
            "lora_embedding_A",
        ),
        (
            &["model.layers.0.self_attn.o_proj.lora_magnitude_vector"],
            "lora_magnitude_vector",
        ),
        (
            &["lm_head.lora_A.weight", "lm_head.lora_B.weight"],
            "lm_head",
        ),
        (&["model.layers.9.mlp.up_proj.lora_A.weight"], "only one of"),
        (
            &[
                "model.layers.9.mlp.up_proj.lora_A.weight",
                "model.layers.9.mlp.up_proj.lora_B.weight",
            ],
            "the model lacks",
        ),
    ] {
        let folder = adapter_folder(|_| ());
        edit_tensors(
            &folder.path().join("adapter_model.safetensors"),
            |tensors| {
                for name in added {
                    tensors.insert(format!("base_model.model.{name}"), tensors[KNOWN].clone());
                }
            },
        );
        let error = refusal(folder.path());
        assert!(error.contains(named), "{error}");
    }
    let folder = adapter_folder(|_| ());
    fs::remove_file(folder.path().join("adapter_model.safetensors")).unwrap();
    assert!(refusal(folder.path()).contains("safe_serialization"));
    let error = with_adapter("tiny/llama", fixture("tiny/qwen2").as_ref())
        .err()
        .unwrap();
    assert!(error.to_string().contains("has no adapter_config.json"));
}
