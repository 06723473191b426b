//! A shared forest against candle-transformers, which runs each prompt alone and has none of our
//! decoder's code.

use candle_core::{DType, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::{llama, qwen2, qwen3};
use isolab::engine::{Network, Plan};

use super::*;

const CPU: &candle_core::Device = &candle_core::Device::Cpu;

fn weights(folder: &Path) -> VarBuilder<'static> {
    let tensors = candle_core::safetensors::load(folder.join("model.safetensors"), CPU).unwrap();
    VarBuilder::from_tensors(tensors, DType::F32, CPU)
}

/// The logits of the whole vocabulary at the end of `prompt`.
fn candle_logits(folder: &Path, prompt: &[u32]) -> Vec<f32> {
    let (config, weights) = (read_json(folder.join("config.json")), weights(folder));
    let ids = Tensor::new(prompt, CPU).unwrap().unsqueeze(0).unwrap();
    let logits = match config["model_type"].as_str().unwrap() {
        "llama" => {
            let config = serde_json::from_value::<llama::LlamaConfig>(config)
                .unwrap()
                .into_config(false);
            let mut cache = llama::Cache::new(false, DType::F32, &config, CPU).unwrap();
            llama::Llama::load(weights, &config)
                .unwrap()
                .forward(&ids, 0, &mut cache)
        }
        "qwen2" => {
            let config = serde_json::from_value(config).unwrap();
            qwen2::ModelForCausalLM::new(&config, weights)
                .unwrap()
                .forward(&ids, 0)
        }
        _ => {
            let config = serde_json::from_value(config).unwrap();
            qwen3::ModelForCausalLM::new(&config, weights)
                .unwrap()
                .forward(&ids, 0)
        }
    };
    logits.unwrap().flatten_all().unwrap().to_vec1().unwrap()
}

#[test]
fn every_read_of_a_forest_has_the_logits_that_candle_transformers_gives_its_path() {
    let tokens =
        |seed: u32, count: u32| Vec::from_iter((0..count).map(|i| (seed + i * i * 7) % 400));
    let mut plan = Plan::default();
    let state = plan.extend(None, &tokens(1, 37));
    plan.end_pass();
    for (seed, count) in [(2, 1), (3, 20), (4, 5)] {
        let question = plan.extend(Some(state), &tokens(seed, count));
        let label = plan.extend(Some(question), &tokens(seed + 10, 2));
        plan.read(question);
        plan.read(label);
    }
    // Candle applies Qwen2's window even where it is switched off, and has no YaRN for Qwen3.
    // Its Llama cannot load the tiny `llama3`, whose heads are wider than their share of the model.
    for (family, key, value) in [
        ("llama", "rope_theta", json!(5e4)),
        ("qwen2", "sliding_window", json!(8192)),
        ("qwen3", "rope_scaling", Value::Null),
    ] {
        let folder = edited(family, "config.v4.json", |config| config[key] = value);
        let expected: Vec<_> = plan
            .read_paths()
            .map(|path| candle_logits(folder.path(), &path))
            .collect();
        for device in [Device::Cpu, TENSORS] {
            let engine = Network::open(folder.path().to_str().unwrap())
                .unwrap()
                .load(Precision::F32, device)
                .unwrap();
            let hidden = engine.run(&plan).unwrap().hidden;
            let ours = engine
                .vocabulary_logits(&Vec::from_iter(hidden.iter().map(Vec::as_slice)))
                .unwrap()
                .concat();
            assert_eq!(ours.len(), expected.concat().len());
            let is_close = ours
                .iter()
                .zip(expected.concat())
                .all(|(ours, theirs)| (ours - theirs).abs() < 1e-4);
            assert!(is_close, "{family} on {device}");
        }
    }
}
