//! The benchmark's worker for isolab's engine and for stock Candle. `protocol.py` defines what it
//! reads and prints.
//!
//! It needs no default feature, so it is also the small program to carry to a GPU machine
//! (`--device`, `--self-test`).

use std::collections::HashMap;
use std::error::Error;
use std::path::Path;
use std::time::Instant;

use candle_core::{DType, Tensor};
use candle_transformers::models::llama;
use isolab::engine::{Backend, Device, Network, Plan, Precision, SelfTest};
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(serde::Deserialize)]
struct Request {
    prefix: Vec<u32>,
    suffixes: Vec<Vec<u32>>,
    label_ids: Vec<u32>,
}

fn main() -> Result<()> {
    let words: Vec<String> = std::env::args().skip(1).chain([String::new()]).collect();
    let flags: HashMap<&str, &str> = words
        .windows(2)
        .map(|pair| (pair[0].as_str(), pair[1].as_str()))
        .collect();
    let flag = |name: &str| flags.get(name).copied().ok_or(format!("{name} is missing"));
    let device: Device = flag("--device").unwrap_or("cpu").parse()?;
    if flags.contains_key("--peak") {
        let peak = |precision| Backend::peak_flops_per_second(precision).map(|peak| peak / 1e9);
        println!(
            "{}",
            json!({"f32": peak(Precision::F32)?, "bf16": peak(Precision::Bf16)?, "int8": peak(Precision::Int8)?, "w8a8": peak(Precision::W8a8)?})
        );
        Ok(())
    } else if flags.contains_key("--self-test") {
        let test = SelfTest::run(device)?;
        println!(
            "{}",
            json!({"backend": Backend::open(device)?, "test": test})
        );
        if test.passed() {
            Ok(())
        } else {
            Err("the self-test failed".into())
        }
    } else if flag("--engine")? == "candle" {
        stock_candle(Path::new(flag("--model")?))
    } else {
        isolab(flag("--model")?, flag("--precision")?.parse()?, device)
    }
}

fn isolab(model: &str, precision: Precision, device: Device) -> Result<()> {
    let clock = Instant::now();
    let network = Network::open(model)?;
    let engine = network.load(precision, device)?;
    let load_seconds = clock.elapsed().as_secs_f64();

    // A chain of n tokens, all read, costs n times the weights and n(n + 1)/2 times a pair.
    let flops = |tokens: usize, read: bool| {
        let (mut plan, mut end) = (Plan::default(), None);
        for _ in 0..tokens {
            end = Some(plan.extend(end, &[0]));
            end.filter(|_| read)
                .into_iter()
                .for_each(|end| plan.read(end));
        }
        network.flops(&plan)
    };
    let pair = flops(2, true)? - 2.0 * flops(1, true)?;
    let ready = json!({
        "ready": true, "kernels": Backend::open(device)?.kernels, "load_seconds": load_seconds,
        "weight_bytes": engine.weight_bytes(), "weight_flops_per_token": flops(1, true)? - pair,
        "attention_flops_per_pair": pair, "last_layer_share": 1.0 - flops(1, false)? / flops(1, true)?,
    });
    serve(&ready, |request| {
        let mut plan = Plan::default();
        let prefix = (!request.prefix.is_empty()).then(|| plan.extend(None, &request.prefix));
        for suffix in &request.suffixes {
            let end = plan.extend(prefix, suffix);
            plan.read(end);
        }
        engine
            .run(&plan)?
            .hidden
            .iter()
            .map(|row| Ok(engine.logits(row, &request.label_ids)?))
            .collect()
    })
}

fn stock_candle(folder: &Path) -> Result<()> {
    let device = &candle_core::Device::Cpu;
    let config: llama::LlamaConfig =
        serde_json::from_slice(&std::fs::read(folder.join("config.json"))?)?;
    let (config, weights) = (
        config.into_config(false),
        std::fs::read(folder.join("model.safetensors"))?,
    );
    let model = llama::Llama::load(
        candle_nn::VarBuilder::from_buffered_safetensors(weights, DType::F32, device)?,
        &config,
    )?;
    let empty = llama::Cache::new(false, DType::F32, &config, device)?;
    serve(&json!({"ready": true}), |request| {
        let answer = |suffix: &Vec<u32>| {
            let ids = Tensor::new([&request.prefix[..], suffix].concat(), device)?.unsqueeze(0)?;
            let logits = model
                .forward(&ids, 0, &mut empty.clone())?
                .squeeze(0)?
                .to_vec1::<f32>()?;
            Ok(request
                .label_ids
                .iter()
                .map(|&id| logits[id as usize])
                .collect())
        };
        request.suffixes.iter().map(answer).collect()
    })
}

fn serve(ready: &Value, answer: impl Fn(&Request) -> Result<Vec<Vec<f32>>>) -> Result<()> {
    println!("{ready}");
    for line in std::io::stdin().lines() {
        let (request, clock) = (serde_json::from_str(&line?)?, Instant::now());
        let logits = answer(&request)?;
        println!(
            "{}",
            json!({"seconds": clock.elapsed().as_secs_f64(), "logits": logits})
        );
    }
    Ok(())
}
