//! Models that cannot be run are refused by name, and extreme ones give no wrong number.

use candle_core::{DType, Tensor};

use super::*;

pub fn refusal(model: &Path) -> String {
    let decided = Checkpoint::open(model.to_str().unwrap())
        .and_then(|checkpoint| checkpoint.load(Precision::Native, Device::Cpu))
        .and_then(|model| Local::new(&model, Settings::default()).decide(&request("oak")));
    decided
        .expect_err("the model should be refused")
        .to_string()
}

pub fn patched(file: &str, patch: impl FnOnce(&mut Vec<u8>)) -> tempfile::TempPath {
    let mut bytes = std::fs::read(fixture(file)).unwrap();
    patch(&mut bytes);
    let path = tempfile::Builder::new()
        .suffix(".gguf")
        .tempfile()
        .unwrap()
        .into_temp_path();
    std::fs::write(&path, bytes).unwrap();
    path
}

pub fn overwrite(bytes: &mut [u8], marker: &str, skip: usize, with: &[u8]) {
    let at = bytes
        .windows(marker.len())
        .position(|window| window == marker.as_bytes())
        .unwrap()
        + marker.len()
        + skip;
    bytes[at..at + with.len()].copy_from_slice(with);
}

fn with_weights(family: &str, edit: impl Fn(&str, Tensor) -> Tensor) -> tempfile::TempDir {
    let folder = edited(family, "config.json", |_| ());
    let file = folder.path().join("model.safetensors");
    let tensors = candle_core::safetensors::load(&file, &candle_core::Device::Cpu).unwrap();
    let tensors = tensors
        .into_iter()
        .map(|(name, tensor)| (name.clone(), edit(&name, tensor)))
        .collect();
    candle_core::safetensors::save::<String, _>(&tensors, &file).unwrap();
    folder
}

#[test]
fn a_configuration_that_we_cannot_honour_is_refused_by_name() {
    for (key, value, named) in [
        ("model_type", json!("qwen3_5_moe"), "\"qwen3_5_moe\""),
        (
            "rope_scaling",
            json!({"rope_type": "longrope"}),
            "\"longrope\"",
        ),
        ("partial_rotary_factor", json!(0.5), "partial_rotary_factor"),
        ("hidden_act", json!("relu"), "\"relu\""),
        (
            "final_logit_softcapping",
            json!(30.0),
            "final_logit_softcapping",
        ),
        ("num_hidden_layers", json!(1), "layers.1."),
        ("num_hidden_layers", json!(1u64 << 40), "num_hidden_layers"),
        ("num_attention_heads", json!(0), "num_attention_heads"),
        ("intermediate_size", json!(8), "gate_proj"),
    ] {
        let error = refusal(edited("llama", "config.v4.json", |config| config[key] = value).path());
        assert!(error.contains(named), "{key}: {error}");
    }
}

#[test]
fn a_cut_off_file_is_refused_wherever_it_is_cut() {
    for file in ["gguf/llama.gguf", "ternary/q2_0-g128.gguf"] {
        for keep in [
            3,
            30,
            2000,
            std::fs::metadata(fixture(file)).unwrap().len() as usize - 700,
        ] {
            let error = refusal(&patched(file, |bytes| bytes.truncate(keep)));
            assert!(
                error.contains("cut off") && error.contains(".gguf"),
                "{error}"
            );
        }
    }
    let folder = edited("llama", "config.json", |_| ());
    std::fs::File::options()
        .write(true)
        .open(folder.path().join("model.safetensors"))
        .unwrap()
        .set_len(50_000)
        .unwrap();
    assert!(refusal(folder.path()).contains("model.safetensors: it is cut off"));
}

#[test]
fn an_unsupported_gguf_type_architecture_or_tokenizer_is_named() {
    for (marker, skip, with, named) in [
        ("blk.0.attn_v.weight", 4 + 16, &[21][..], "IQ3_S"),
        ("general.architecture", 4 + 8, b"mamba", "\"mamba\""),
        ("tokenizer.ggml.pre", 4 + 8, b"xx", "--tokenizer"),
        ("GGUF", 4, &[255; 8], "over the limit"),
    ] {
        let error = refusal(&patched("gguf/llama.gguf", |bytes| {
            overwrite(bytes, marker, skip, with)
        }));
        assert!(error.contains(named), "{error}");
    }
}

#[test]
fn a_named_tokenizer_serves_a_gguf_file_whose_own_is_unknown() {
    let file = patched("gguf/llama.gguf", |bytes| {
        overwrite(bytes, "tokenizer.ggml.pre", 4 + 8, b"xx")
    });
    let checkpoint = Checkpoint::open_with(
        file.to_str().unwrap(),
        Some(&fixture("tiny/llama")),
        Path::new(""),
    )
    .unwrap();
    let models = [
        checkpoint.load(Precision::F32, Device::Cpu).unwrap(),
        load("tiny/llama", Precision::F32, Device::Cpu),
    ];
    let [named, original] =
        models.map(|model| decide(&model, Topology::Tree, Readout::Names, &request("oak")));
    assert_eq!(named.decisions, original.decisions);
}

#[test]
fn a_nan_weight_is_an_error_in_every_arithmetic_and_never_an_answer() {
    let folder = with_weights("../ternary/unpacked", |name, tensor| {
        let nan = Tensor::new(&[[f32::NAN]], tensor.device())
            .unwrap()
            .to_dtype(tensor.dtype())
            .unwrap();
        if name.contains("up_proj") {
            tensor.slice_assign(&[3..4, 5..6], &nan).unwrap()
        } else {
            tensor
        }
    });
    for &precision in Precision::ALL {
        let model = Checkpoint::open(folder.path().to_str().unwrap())
            .unwrap()
            .load(precision, Device::Cpu)
            .unwrap();
        let error = Local::new(&model, Settings::default())
            .decide(&request("oak"))
            .unwrap_err();
        assert!(
            error.to_string().contains("not finite"),
            "{precision}: {error}"
        );
    }
}

#[test]
fn an_f16_gemma_whose_residual_passes_65504_is_computed_in_f32() {
    let [half, single] = [DType::F16, DType::F32].map(|stored| {
        with_weights("gemma3", |name, tensor| {
            let tensor = if name.contains("post_") {
                tensor.affine(0.0, 40_000.0).unwrap()
            } else {
                tensor
            };
            tensor
                .to_dtype(DType::F16)
                .unwrap()
                .to_dtype(stored)
                .unwrap()
        })
    });
    for device in [Device::Cpu, TENSORS] {
        let [half, single] = [&half, &single].map(|folder| {
            let model = Checkpoint::open(folder.path().to_str().unwrap())
                .unwrap()
                .load(Precision::Native, device)
                .unwrap();
            decide(&model, Topology::Tree, Readout::Names, &request("oak"))
        });
        assert_eq!(half.decisions, single.decisions);
    }
    assert!("f16".parse::<Precision>().is_err());
}

#[test]
fn label_logits_are_not_rounded_to_the_weights_type() {
    let model = load("tiny/llama", Precision::Bf16, Device::Cpu);
    let outcome = decide(&model, Topology::Tree, Readout::Letters, &request("oak"));
    assert!(
        outcome.decisions[0]
            .trace
            .as_ref()
            .unwrap()
            .logits
            .iter()
            .all(|logit| logit.to_bits() & 0xffff != 0)
    );
}

#[test]
fn another_models_tokenizer_is_refused_for_a_gguf_file() {
    let opened = Checkpoint::open_with(
        &fixture("gguf/gemma3.gguf"),
        Some(&fixture("tiny/llama")),
        Path::new(""),
    );
    assert!(
        opened
            .err()
            .unwrap()
            .to_string()
            .contains("another model's")
    );
}

#[test]
fn a_model_that_has_lost_its_chat_template_comes_with_a_warning() {
    let folder = edited("llama", "config.json", |_| ());
    let warning = || {
        Checkpoint::open(folder.path().to_str().unwrap())
            .unwrap()
            .warning()
    };
    assert_eq!(warning(), None);
    std::fs::remove_file(folder.path().join("chat_template.jinja")).unwrap();
    assert!(warning().unwrap().contains("no chat template"));
}

#[test]
fn a_gguf_file_in_parts_is_the_whole_model_and_a_wrong_part_is_named() {
    let part = |number: usize| format!("llama-0000{number}-of-00003.gguf");
    let [parts, whole] =
        [format!("gguf/parts/{}", part(1)), "gguf/llama.gguf".into()].map(|file| {
            decide(
                &load(&file, Precision::F32, Device::Cpu),
                Topology::Tree,
                Readout::Names,
                &request("oak"),
            )
        });
    assert_eq!(parts.decisions, whole.decisions);

    let folder = tempfile::tempdir().unwrap();
    let copy = |number, name: &str| {
        std::fs::copy(
            fixture(&format!("gguf/parts/{}", part(number))),
            folder.path().join(name),
        )
        .unwrap();
        folder.path().join(name)
    };
    assert!(refusal(&copy(1, "renamed.gguf")).contains("must end in -00001-of-00003.gguf"));
    assert!(refusal(&copy(2, &part(2))).contains("numbered 00001"));
    let first = copy(1, &part(1));
    assert!(refusal(&first).contains(&format!("has no {}", part(3))));
    copy(2, &part(3));
    assert!(refusal(&first).contains("not part 3 of this model"));
}
