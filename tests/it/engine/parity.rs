//! Logits against those that transformers gave for the same weights.

use candle_core::quantized::{GgmlDType, QTensor};
use isolab::engine::{Engine, Network, Plan};

use super::checkpoints::edit_tensors;
use super::*;

const BOTH_PATHS: [Device; 2] = [Device::Cpu, TENSORS];

/// The plans of the five isolated topologies, written out from the design's table.
fn plans(prefix: &[u32], suffixes: &[Vec<u32>]) -> Vec<Plan> {
    let whole: Vec<Vec<u32>> = suffixes
        .iter()
        .map(|suffix| [prefix, suffix].concat())
        .collect();
    let mut plans = vec![Plan::default(); 5];
    for prompt in &whole {
        let end = plans[0].extend(None, prompt);
        plans[0].read(end);
        plans[0].end_pass();
    }
    for (plan, (after_prefix, after_each)) in
        plans[1..]
            .iter_mut()
            .zip([(true, true), (true, false), (false, false)])
    {
        let root = plan.extend(None, prefix);
        for (index, suffix) in suffixes.iter().enumerate() {
            if after_each || (after_prefix && index == 0) {
                plan.end_pass();
            }
            let end = plan.extend(Some(root), suffix);
            plan.read(end);
        }
    }
    for end in plans[4].grow(None, &whole.iter().map(Vec::as_slice).collect::<Vec<_>>()) {
        plans[4].read(end);
    }
    plans
}

/// Our logits and transformers', over every forest of a reference and every isolated plan.
pub fn logits(engine: &Engine, reference: &str) -> (Vec<f32>, Vec<f32>) {
    let reference = read_json(fixture(&format!("{reference}/reference.json")));
    let ids = |value: &Value| serde_json::from_value::<Vec<u32>>(value.clone()).unwrap();
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for forest in reference["forests"].as_array().unwrap() {
        let suffixes: Vec<_> = forest["suffixes"]
            .as_array()
            .unwrap()
            .iter()
            .map(ids)
            .collect();
        for plan in plans(&ids(&forest["prefix"]), &suffixes) {
            let hidden = engine.run(&plan).unwrap().hidden;
            ours.extend(
                hidden
                    .iter()
                    .flat_map(|row| engine.logits(row, &ids(&reference["label_ids"])).unwrap()),
            );
            theirs.extend(
                serde_json::from_value::<Vec<Vec<f32>>>(forest["logits"].clone())
                    .unwrap()
                    .concat(),
            );
        }
    }
    assert!(!ours.is_empty() && ours.len() == theirs.len());
    (ours, theirs)
}

fn engine(model: &str, precision: Precision, device: Device) -> Engine {
    Network::open(model)
        .unwrap()
        .load(precision, device)
        .unwrap()
}

fn errors(model: &str, reference: &str, precision: Precision, device: Device) -> Vec<f32> {
    let (ours, theirs) = logits(&engine(model, precision, device), reference);
    ours.iter()
        .zip(theirs)
        .map(|(ours, theirs)| (ours - theirs).abs())
        .collect()
}

fn largest_error(model: &str, reference: &str, device: Device) -> f32 {
    errors(model, reference, Precision::F32, device)
        .into_iter()
        .fold(0.0, f32::max)
}

#[test]
fn every_family_matches_transformers_on_both_paths_with_configs_of_both_versions() {
    for family in FAMILIES.into_iter().chain(["gemma3-multimodal"]) {
        for (config, device) in ["config.json", "config.v4.json"]
            .into_iter()
            .flat_map(|c| BOTH_PATHS.map(|d| (c, d)))
        {
            let folder = edited(family, config, |_| ());
            let error = largest_error(
                folder.path().to_str().unwrap(),
                &format!("tiny/{family}"),
                device,
            );
            println!("{family} with {config} on {device}: {error:.1e}");
            assert!(
                error < 1e-3,
                "{family} with {config} on {device} is off by {error}"
            );
        }
    }
}

#[test]
fn files_from_the_llama_cpp_converter_match_transformers_on_both_paths() {
    for (family, device) in FAMILIES
        .into_iter()
        .flat_map(|family| BOTH_PATHS.map(|device| (family, device)))
    {
        let error = largest_error(
            &fixture(&format!("gguf/{family}.gguf")),
            &format!("tiny/{family}"),
            device,
        );
        println!("{family} on {device}: {error:.1e}");
        assert!(error < 1e-3, "{family} on {device} is off by {error}");
    }
}

#[test]
fn a_pass_that_stops_at_any_layer_of_a_mixed_model_matches_transformers_hidden_state() {
    for (family, device) in ["qwen3_5", "gemma4"]
        .into_iter()
        .flat_map(|family| BOTH_PATHS.map(|device| (family, device)))
    {
        let engine = engine(&fixture(&format!("tiny/{family}")), Precision::F32, device);
        let reference = read_json(fixture(&format!("tiny/{family}/reference.json")));
        let (path, label_ids, by_layer): (Vec<u32>, Vec<u32>, Vec<Vec<f32>>) =
            serde_json::from_value(json!([
                reference["exits"]["ids"],
                reference["label_ids"],
                reference["exits"]["logits"]
            ]))
            .unwrap();
        assert!(by_layer.len() > 4);
        for (index, expected) in by_layer.iter().enumerate() {
            for mut plan in plans(&path[..9], &[path[9..].to_vec()]) {
                plan.stop_at(std::num::NonZeroUsize::new(index + 1));
                let ours = engine
                    .logits(&engine.run(&plan).unwrap().hidden[0], &label_ids)
                    .unwrap();
                let is_close = ours
                    .iter()
                    .zip(expected)
                    .all(|(ours, theirs)| (ours - theirs).abs() < 1e-3);
                assert!(is_close, "{family} on {device} after layer {index}");
            }
        }
    }
}

#[test]
fn a_wrong_activation_window_or_scaling_would_be_caught() {
    for (family, key, wrong) in [
        ("gemma3", "hidden_activation", json!("silu")),
        ("gemma3", "sliding_window", json!(9)),
        ("gemma3", "sliding_window", json!(7)),
        ("gemma3", "rope_scaling", Value::Null),
        ("gemma4", "sliding_window", json!(9)),
        ("gemma4", "final_logit_softcapping", Value::Null),
        ("qwen3", "rope_scaling", Value::Null),
        ("llama3", "rope_scaling", Value::Null),
        ("smollm3", "no_rope_layers", json!([1, 1, 1, 1, 1])),
    ] {
        let folder = edited(family, "config.v4.json", |config| config[key] = wrong);
        for device in BOTH_PATHS {
            let error = largest_error(
                folder.path().to_str().unwrap(),
                &format!("tiny/{family}"),
                device,
            );
            assert!(
                error > 0.02,
                "breaking {family}'s {key} moved logits by only {error}"
            );
        }
    }
}

#[test]
fn packed_ternary_and_binary_models_equal_their_unpacked_twins() {
    let ternary = ["mlx", "q2_0-g64.gguf", "q2_0-g128.gguf", "pq2_0.gguf"]
        .map(|packed| (packed, "ternary/unpacked"));
    for (packed, twin) in ternary.into_iter().chain([("q1_0.gguf", "ternary/binary")]) {
        let packed = fixture(&format!("ternary/{packed}"));
        for device in BOTH_PATHS {
            let [ours, twins] = [&packed, &fixture(twin)]
                .map(|model| logits(&engine(model, Precision::F32, device), twin).0);
            assert!(ours == twins, "{packed} differs from its twin on {device}");
            assert!(largest_error(&packed, twin, device) < 1e-3);
        }
        let [small, large] = [&packed, &fixture(twin)]
            .map(|m| engine(m, Precision::Native, Device::Cpu).weight_bytes());
        assert!(
            small * 5 < large,
            "{packed} takes {small} bytes against {large} unpacked"
        );
    }
}

/// llama.cpp's own mean distance from transformers on these files is about 0.03.
#[test]
fn integer_arithmetic_is_no_further_from_transformers_than_llama_cpp_is() {
    for (packed, twin) in [
        ("q2_0-g64.gguf", "ternary/unpacked"),
        ("q1_0.gguf", "ternary/binary"),
    ] {
        for device in BOTH_PATHS {
            let errors = errors(
                &fixture(&format!("ternary/{packed}")),
                twin,
                Precision::Native,
                device,
            );
            let mean = errors.iter().sum::<f32>() / errors.len() as f32;
            assert!(
                mean > 0.0 && mean < 1.5 * 0.03,
                "{packed} on {device} is off by {mean} on average"
            );
        }
    }
}

#[test]
fn int8_quantises_rows_that_are_not_whole_blocks_alike_on_both_paths() {
    let mean = |errors: Vec<f32>| errors.iter().sum::<f32>() / errors.len() as f32;
    // Rounding its weights alone moves the tiny `qwen3_5` by more than the bound, so it has the
    // next test instead.
    for family in FAMILIES
        .iter()
        .filter(|&&family| family != "qwen3_5")
        .map(|family| format!("tiny/{family}"))
    {
        let [ours, candles] = BOTH_PATHS
            .map(|device| mean(errors(&fixture(&family), &family, Precision::Int8, device)));
        // Logits spread over about 1. Random models have no large features, which is the worst case
        // for AVX2's rounding of activations: its steps are then 1.45 times Candle's. A real model
        // is held to Candle's own error.
        assert!(
            1e-3 < ours && ours < 1.45 * candles && candles < 0.1,
            "{family} is off by {ours} and {candles}"
        );
    }
}

/// Candle's Q8_0 product rounds twice, and w8a8 three times, each on a scale for more values. On
/// weights and activations with no outliers, that comes to about 1.5 times Candle's error.
#[test]
fn w8a8_is_within_twice_the_error_of_candles_8_bit_product() {
    let mean = |errors: Vec<f32>| errors.iter().sum::<f32>() / errors.len() as f32;
    for family in FAMILIES.map(|family| format!("tiny/{family}")) {
        let [ours, candles] = [Device::Cpu, Device::CpuTensor]
            .map(|device| mean(errors(&fixture(&family), &family, Precision::W8a8, device)));
        assert!(
            1e-3 < ours && ours < 2.0 * candles,
            "{family} is off by {ours} and {candles}"
        );
    }
}

#[test]
fn int8_moves_a_delta_net_as_rounding_its_weights_with_candle_does() {
    let rounded = edited("qwen3_5", "config.json", |_| ());
    edit_tensors(&rounded.path().join("model.safetensors"), |tensors| {
        for (_, weight) in tensors.iter_mut().filter(|(name, _)| name.contains("proj")) {
            let columns = weight.dim(1).unwrap();
            let blocks = weight
                .pad_with_zeros(1, 0, columns.next_multiple_of(32) - columns)
                .unwrap();
            let packed = QTensor::quantize(&blocks, GgmlDType::Q8_0).unwrap();
            *weight = packed
                .dequantize(weight.device())
                .unwrap()
                .narrow(1, 0, columns)
                .unwrap();
        }
    });
    let distance = |a: &[f32], b: &[f32]| {
        a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum::<f32>() / a.len() as f32
    };
    let (twins, exact) = logits(
        &engine(
            rounded.path().to_str().unwrap(),
            Precision::F32,
            Device::Cpu,
        ),
        "tiny/qwen3_5",
    );
    let (ours, _) = logits(
        &engine(&fixture("tiny/qwen3_5"), Precision::Int8, Device::Cpu),
        "tiny/qwen3_5",
    );
    let (from_weights, from_arithmetic) = (distance(&twins, &exact), distance(&ours, &twins));
    println!("the weights move logits by {from_weights}, and the arithmetic by {from_arithmetic}");
    // Activations have 8 bits as the weights do, in steps that are at most half as wide again.
    assert!(
        from_arithmetic < 1.5 * from_weights,
        "{from_arithmetic} against {from_weights}"
    );
    // Weights that Candle has rounded are the same in int8 only if it rounds them as we do.
    let again = engine(
        rounded.path().to_str().unwrap(),
        Precision::Int8,
        Device::Cpu,
    );
    assert_eq!(logits(&again, "tiny/qwen3_5").0, ours);
}

#[test]
fn a_stored_head_counts_even_where_the_configuration_calls_it_tied() {
    let folder = edited("llama3", "config.json", |config| {
        config["tie_word_embeddings"] = json!(true)
    });
    assert!(largest_error(folder.path().to_str().unwrap(), "tiny/llama3", Device::Cpu) < 1e-3);
}
