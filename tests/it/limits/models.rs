//! Model files whose headers claim too much, and a model that is too large for memory.

use std::fs;

use serde_json::{Value, json};

use super::*;

const WEIGHTS: &str = "model/model.safetensors";

fn string(text: &str) -> Vec<u8> {
    [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat()
}

/// A GGUF key whose value is an array of `count` items of `kind`, up to its first item.
fn array(key: &str, kind: u32, count: u64) -> Vec<u8> {
    [
        &string(key)[..],
        &9u32.to_le_bytes(),
        &kind.to_le_bytes(),
        &count.to_le_bytes(),
    ]
    .concat()
}

/// The file goes on in zeros for 8 GiB, so that a reader which believed the header would not meet
/// its end.
#[track_caller]
fn assert_gguf_refused(tensors: u64, keys: u64, rest: &[u8], why: &str) {
    let sandbox = sandbox(0, "");
    sandbox.write(
        "m.gguf",
        [
            &b"GGUF"[..],
            &3u32.to_le_bytes(),
            &tensors.to_le_bytes(),
            &keys.to_le_bytes(),
            rest,
        ]
        .concat(),
    );
    lengthen(&sandbox, "m.gguf", 8 << 30);
    assert_refused(
        &sandbox,
        &["ask", "request.json", "--model", "m.gguf"],
        &["m.gguf", why],
    );
}

/// Writes a safetensors file of zeros, from each BF16 tensor's name and shape.
fn write_weights(sandbox: &Sandbox, shapes: impl IntoIterator<Item = (String, [u64; 2])>) {
    let mut end = 0;
    let tensors = shapes.into_iter().map(|(name, shape)| {
        let start = end;
        end += 2 * shape[0] * shape[1];
        (
            name,
            json!({"dtype": "BF16", "shape": shape, "data_offsets": [start, end]}),
        )
    });
    let header = string(&tensors.collect::<Value>().to_string());
    sandbox.write(WEIGHTS, &header);
    lengthen(sandbox, WEIGHTS, header.len() as u64 + end);
}

fn config(sandbox: &Sandbox) -> Value {
    serde_json::from_str(&sandbox.read("model/config.json")).unwrap()
}

#[test]
fn each_count_in_a_gguf_header_is_limited() {
    assert_gguf_refused(65_537, 0, &[], "65537 tensors, over the limit of 65536");
    assert_gguf_refused(0, 65_537, &[], "65537 keys, over the limit of 65536");
    assert_gguf_refused(
        0,
        1,
        &(4u64 << 30).to_le_bytes(),
        "4294967296 bytes in a string, over the limit",
    );
    assert_gguf_refused(
        0,
        1,
        &array("a", 0, u64::MAX),
        "items in its arrays, over the limit of 4194304",
    );
    assert_gguf_refused(0, 1, &array("a", 9, 1), "the unsupported kind 9");
    let tensor = |rank: u32, side: u64| {
        [&string("t")[..], &rank.to_le_bytes(), &side.to_le_bytes()].concat()
    };
    assert_gguf_refused(1, 0, &tensor(u32::MAX, 1), "4294967295 dimensions");
    assert_gguf_refused(
        1,
        0,
        &tensor(2, 16_777_217),
        "along a side, over the limit of 16777216",
    );
}

#[test]
fn a_gguf_headers_arrays_and_strings_are_limited_in_sum() {
    let arrays = [array("a", 0, 5), vec![0; 5], array("b", 0, 4_194_300)].concat();
    assert_gguf_refused(0, 2, &arrays, "4194305 items in its arrays");
    assert_gguf_refused(
        0,
        1,
        &(128u64 << 20).to_le_bytes(),
        "its header is over the limit of 128 MiB",
    );
}

#[test]
fn a_gguf_token_is_limited_in_length() {
    let sandbox = sandbox(0, "");
    let gguf = fs::read(format!(
        "{}/fixtures/gguf/gemma3.gguf",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap();
    let token = string("<pad>");
    let at = gguf
        .windows(token.len())
        .position(|window| window == token)
        .unwrap();
    // Longer by a multiple of the alignment, so that the tensors stay where the header puts them.
    sandbox.write(
        "m.gguf",
        [
            &gguf[..at],
            &string(&"x".repeat(5 + 4096)),
            &gguf[at + token.len()..],
        ]
        .concat(),
    );
    assert_refused(
        &sandbox,
        &["ask", "request.json", "--model", "m.gguf"],
        &["over the limit of 4096 bytes"],
    );
}

#[test]
fn a_safetensors_header_its_tensors_and_its_shards_are_limited() {
    let sandbox = sandbox(0, "");
    sandbox.write(WEIGHTS, (4u64 << 30).to_le_bytes());
    lengthen(&sandbox, WEIGHTS, 8 << 30);
    assert_refused(
        &sandbox,
        &ASK,
        &["model.safetensors", "over the limit of 16 MiB"],
    );

    write_weights(&sandbox, (0..65_537).map(|n| (format!("t{n}"), [1, 1])));
    assert_refused(
        &sandbox,
        &ASK,
        &[
            "model.safetensors",
            "65537 tensors, over the limit of 65536",
        ],
    );

    fs::remove_file(sandbox.path(WEIGHTS)).unwrap();
    let shards: Value = (0..1025)
        .map(|n| (format!("t{n}"), format!("{n}.safetensors")))
        .collect();
    sandbox.write(
        "model/model.safetensors.index.json",
        json!({"weight_map": shards}).to_string(),
    );
    assert_refused(
        &sandbox,
        &ASK,
        &["index.json", "1025 files, over the limit of 1024"],
    );
}

#[test]
fn a_models_text_files_are_limited_in_size() {
    for (file, limit) in [
        ("config.json", "16 MiB"),
        ("chat_template.jinja", "16 MiB"),
        ("tokenizer.json", "256 MiB"),
    ] {
        let sandbox = sandbox(0, "");
        lengthen(&sandbox, &format!("model/{file}"), 8 << 30);
        assert_refused(&sandbox, &ASK, &[file, limit]);
    }
}

#[test]
fn the_sizes_in_a_configuration_are_limited() {
    let sandbox = sandbox(0, "");
    let clean = config(&sandbox);
    for (key, most) in [
        ("num_hidden_layers", 1024),
        ("hidden_size", 262_144),
        ("intermediate_size", 262_144),
        ("num_attention_heads", 262_144),
        ("head_dim", 262_144),
        ("max_position_embeddings", 1 << 30),
    ] {
        let mut config = clean.clone();
        config[key] = json!(most + 1);
        sandbox.write("model/config.json", config.to_string());
        assert_refused(&sandbox, &ASK, &[key, &format!("from 1 to {most}")]);
    }
}

#[test]
fn a_model_too_large_for_memory_gets_a_warning_before_it_loads() {
    let sandbox = sandbox(0, "");
    assert!(!sandbox.exits(0, &ASK).1.contains("the weights of"));
    let hidden = config(&sandbox)["hidden_size"].as_u64().unwrap();
    write_weights(
        &sandbox,
        [(
            "model.embed_tokens.weight".into(),
            [(4 << 40) / hidden, hidden],
        )],
    );
    let warning = "warning: the weights of ./model take 8.00 TiB, and only";
    assert_refused(
        &sandbox,
        &ASK,
        &[warning, "use a smaller model", "there is no memory left"],
    );
}
