//! Real SmolLM2 and SmolLM3 against transformers. These download the model, so they run only with
//! `--include-ignored`.

use isolab::decider::Generate;
use isolab::engine::{Network, Plan};

use super::*;

fn matches_transformers(name: &str, devices: &[Device]) {
    let reference = read_json(fixture(&format!("{name}.json")));
    let checkpoint = Checkpoint::open(reference["model"].as_str().unwrap()).unwrap();
    let request = Request::from_wire(&read_json(fixture("smollm2/request.json"))).unwrap();
    for &device in devices {
        let model = checkpoint.load(Precision::F32, device).unwrap();
        let mut largest = 0.0f64;
        for (topology, &readout) in [Topology::Independent, Topology::Tree]
            .into_iter()
            .flat_map(|t| Readout::ALL.iter().map(move |r| (t, r)))
        {
            for (id, decision) in request
                .questions()
                .keys()
                .zip(decide(&model, topology, readout, &request).decisions)
            {
                let (expected, trace) = (&reference[readout.name()][id], json!(decision.trace));
                assert_eq!(
                    (&trace["prompt_ids"], &trace["label_ids"]),
                    (&expected["prompt_ids"], &expected["label_ids"])
                );
                let numbers =
                    |value: &Value| serde_json::from_value::<Vec<f64>>(value.clone()).unwrap();
                let distance = |a: &[f64], b: &[f64]| {
                    a.iter()
                        .zip(b)
                        .map(|(a, b)| (a - b).abs())
                        .fold(0.0, f64::max)
                };
                largest = largest.max(distance(
                    &numbers(&trace["logits"]),
                    &numbers(&expected["logits"]),
                ));
                assert!(
                    distance(
                        decision.distribution.probabilities(),
                        &numbers(&expected["probabilities"])
                    ) < 1e-4
                );
                assert!(
                    (decision.label_mass.unwrap() - expected["label_mass"].as_f64().unwrap()).abs()
                        < 1e-4
                );
            }
        }
        println!("{name} on {device}: the largest logit error is {largest:.1e}");
        assert!(largest < 1e-3);
    }
}

#[test]
#[ignore = "downloads SmolLM2-135M-Instruct"]
fn smollm2_135m_matches_transformers() {
    matches_transformers("smollm2/135M", &[Device::Cpu, TENSORS]);
}

#[test]
#[ignore = "downloads SmolLM2-360M-Instruct"]
fn smollm2_360m_matches_transformers() {
    matches_transformers("smollm2/360M", &[Device::Cpu, TENSORS]);
}

/// The tensor path would hold 12 GB of weights in f32.
#[test]
#[ignore = "downloads SmolLM3-3B, which takes 6 GB"]
fn smollm3_3b_matches_transformers() {
    matches_transformers("smollm3/3B", &[Device::Cpu]);
}

#[test]
#[ignore = "downloads SmolLM2-135M-Instruct"]
fn smollm2_135m_shares_exactly_in_every_precision_and_leaks_on_sheets_and_chains() {
    let checkpoint = Checkpoint::open("HuggingFaceTB/SmolLM2-135M-Instruct").unwrap();
    let pools = [1, 2].map(|threads| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
    });
    let request = request("The parcel is late.");
    for precision in [
        Precision::F32,
        Precision::Bf16,
        Precision::Int8,
        Precision::W8a8,
    ] {
        let model = checkpoint.load(precision, Device::Cpu).unwrap();
        for &readout in Readout::ALL {
            let reference = decide(&model, Topology::Independent, readout, &request);
            for (topology, pool) in SHARING
                .into_iter()
                .flat_map(|topology| pools.iter().map(move |pool| (topology, pool)))
            {
                let shared = pool.install(|| decide(&model, topology, readout, &request));
                assert_eq!(
                    shared.decisions, reference.decisions,
                    "{precision}, {readout}, {topology}"
                );
            }
            for topology in [Topology::SheetBatch, Topology::Chain] {
                assert!(drift(&decide(&model, topology, readout, &request), &reference) > 0.01);
            }
        }
    }
}

/// Candle rounds activations as llama.cpp does. Every token of each prompt is compared.
#[test]
#[ignore = "downloads SmolLM2-135M-Instruct"]
fn smollm2_135m_in_int8_is_no_further_from_f32_than_candles_kernel_takes_it() {
    let reference = read_json(fixture("smollm2/135M.json"));
    let mut plan = Plan::default();
    for question in reference["names"].as_object().unwrap().values() {
        let ids: Vec<u32> = serde_json::from_value(question["prompt_ids"].clone()).unwrap();
        ids.iter().fold(None, |parent, &id| {
            let token = plan.extend(parent, &[id]);
            plan.read(token);
            Some(token)
        });
    }
    let network = Network::open(reference["model"].as_str().unwrap()).unwrap();
    let rows = |precision, device| {
        let engine = network.load(precision, device).unwrap();
        engine.run(&plan).unwrap().hidden.concat()
    };
    let exact = rows(Precision::F32, Device::Cpu);
    let [ours, candles] = [Device::Cpu, Device::CpuTensor].map(|device| {
        let errors = rows(Precision::Int8, device).into_iter().zip(&exact);
        errors.map(|(a, b)| f64::from((a - b).abs())).sum::<f64>() / exact.len() as f64
    });
    println!("a hidden value is off by {ours:.4}, and by {candles:.4} in Candle");
    // Without AVX2's own rounding the two follow one rule, and differ by chance alone.
    let is_avx2 = isolab::engine::Backend::open(Device::Cpu).unwrap().kernels == "avx2";
    assert!(ours < candles * if is_avx2 { 1.0 } else { 1.05 });
}

#[test]
#[ignore = "downloads SmolLM2-135M-Instruct"]
fn smollm2_135m_generates_the_answers_that_transformers_does() {
    let reference = read_json(fixture("smollm2/135M.json"));
    let model = Checkpoint::open(reference["model"].as_str().unwrap())
        .unwrap()
        .load(Precision::F32, Device::Cpu)
        .unwrap();
    let request = Request::from_wire(&read_json(fixture("smollm2/request.json"))).unwrap();
    let outcome = Generate::new(&model, settings(Topology::Tree, Readout::Letters))
        .decide(&request)
        .unwrap();
    for (id, decision) in request.questions().keys().zip(&outcome.decisions) {
        let letter = reference["letters"][id]["generated"]
            .as_str()
            .unwrap()
            .trim_start()
            .as_bytes()[0];
        assert_eq!(
            (decision.unparsed, decision.distribution.selected()),
            (false, usize::from(letter - b'A'))
        );
    }
}
