//! The ids are transformers' wherever a checkpoint keeps its settings, and a GGUF file's prompt is
//! the one it was trained on.

use std::fs;

use super::files::{overwrite, patched, refusal};
use super::*;

fn prompt_ids(model: &Path, request: &Request) -> Vec<u32> {
    let model = Checkpoint::open(model.to_str().unwrap())
        .unwrap()
        .load(Precision::F32, Device::Cpu)
        .unwrap();
    decide(&model, Topology::Tree, Readout::Names, request)
        .decisions
        .remove(0)
        .trace
        .unwrap()
        .prompt_ids
}

/// Each case is a tiny model with some files replaced, from `tools/reference/saved_forms.py`.
#[test]
fn every_saved_form_of_a_tokenizer_gives_the_ids_of_transformers() {
    let reference = read_json(fixture("saved-forms.json"));
    let request = Request::from_wire(&reference["request"]).unwrap();
    for (name, case) in reference["cases"].as_object().unwrap() {
        let folder = edited(case["family"].as_str().unwrap(), "config.json", |_| ());
        for (file, text) in case["files"].as_object().unwrap() {
            fs::write(folder.path().join(file), text.as_str().unwrap()).unwrap();
        }
        assert_eq!(
            json!(prompt_ids(folder.path(), &request)),
            case["ids"],
            "{name}"
        );
    }
}

#[test]
fn a_token_that_the_template_writes_and_no_file_names_is_refused() {
    let folder = edited("gemma3", "config.json", |_| ());
    fs::write(
        folder.path().join("tokenizer_config.json"),
        r#"{"tokenizer_class": "GemmaTokenizer"}"#,
    )
    .unwrap();
    assert!(refusal(folder.path()).contains("writes bos_token"));
}

#[test]
fn settings_under_which_transformers_gives_other_ids_are_refused() {
    let settings = [
        ("split_special_tokens", json!(true), "split_special_tokens"),
        ("add_prefix_space", json!(true), "add_prefix_space"),
        ("additional_special_tokens", json!(["<|turn|>"]), "<|turn|>"),
    ];
    let with = |file: &str, edit: &dyn Fn(&mut Value)| {
        let folder = edited("qwen2", "config.json", |_| ());
        let mut content = read_json(folder.path().join(file));
        edit(&mut content);
        fs::write(folder.path().join(file), content.to_string()).unwrap();
        fs::write(
            folder.path().join("chat_template.jinja"),
            "<|turn|>{{ messages[0].content }}",
        )
        .unwrap();
        refusal(folder.path())
    };
    for (key, value, cause) in settings {
        assert!(
            with("tokenizer_config.json", &|config| config[key] =
                value.clone())
            .contains(cause),
            "{key}"
        );
    }
    assert!(
        with(
            "tokenizer.json",
            &|tokenizer| tokenizer["model"]["dropout"] = json!(0.5)
        )
        .contains("dropout")
    );
}

#[test]
fn a_template_among_the_additional_ones_is_found() {
    let folder = edited("qwen2", "config.json", |_| ());
    let moved = folder.path().join("additional_chat_templates");
    fs::create_dir(&moved).unwrap();
    fs::rename(
        folder.path().join("chat_template.jinja"),
        moved.join("default.jinja"),
    )
    .unwrap();
    let request = request("It rains.");
    assert_eq!(
        prompt_ids(folder.path(), &request),
        prompt_ids(fixture("tiny/qwen2").as_ref(), &request)
    );
}

#[test]
fn a_gguf_file_gets_its_bos_and_its_turn_markers_however_it_was_exported() {
    let bos_left_to_the_engine = patched("gguf/gemma3.gguf", |bytes| {
        let at = bytes
            .windows(10)
            .position(|window| window == b" bos_token")
            .unwrap();
        bytes[at..at + 10].copy_from_slice(b" ''       ");
    });
    // After the key come its type, the items' type and their count. The markers are tokens 4 and 5.
    let markers_typed_normal = patched("gguf/gemma3.gguf", |bytes| {
        overwrite(
            bytes,
            "tokenizer.ggml.token_type",
            4 + 4 + 8 + 4 * 4,
            &[1, 0, 0, 0, 1, 0, 0, 0],
        );
    });
    let request = request("It ended with <end_of_turn>.");
    for file in [bos_left_to_the_engine, markers_typed_normal] {
        assert_eq!(
            prompt_ids(&file, &request),
            prompt_ids(fixture("tiny/gemma3").as_ref(), &request)
        );
    }
}

#[test]
fn a_level_that_starts_another_gets_all_that_does_not_go_on_with_a_digit() {
    let reference = &read_json(fixture("saved-forms.json"))["scale"];
    let request = Request::from_wire(&reference["request"]).unwrap();
    let model = load("tiny/qwen2", Precision::F32, Device::Cpu);
    let outcomes = [Topology::Independent, Topology::Tree]
        .map(|topology| decide(&model, topology, Readout::Names, &request));
    assert_eq!(outcomes[0].decisions, outcomes[1].decisions);
    let expected: Vec<f64> = serde_json::from_value(reference["probabilities"].clone()).unwrap();
    let found = outcomes[0].decisions[0].distribution.probabilities();
    assert!(
        found.len() == 11
            && found
                .iter()
                .zip(&expected)
                .all(|(a, b)| (a / b - 1.0).abs() < 1e-3),
        "{found:?}"
    );
}
