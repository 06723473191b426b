//! Prompts and logits, against those of transformers and its PIL processor.

use super::*;

const REAL: &str = "HuggingFaceTB/SmolVLM-256M-Instruct";

/// The first case needs no resizing, so its pixels are the very same.
fn assert_matches_transformers(model: &Model, name: &str) {
    let reference: Value =
        serde_json::from_slice(&std::fs::read(fixture("reference.json")).unwrap()).unwrap();
    let question = json!({"type": "noul", "instructions": reference["question"]});
    let plain =
        Request::from_wire(&json!({"state": reference["state"], "questions": {"q": question}}))
            .unwrap();
    for (place, case) in reference["models"][name]
        .as_array()
        .unwrap()
        .iter()
        .enumerate()
    {
        let mut settings = settings(Topology::Tree);
        (settings.readout, settings.trace) = (Readout::Letters, true);
        settings.image_size = case["image_size"]
            .as_u64()
            .and_then(|size| NonZeroU32::new(size as u32));
        let names = case["pictures"].as_array().unwrap().iter();
        let pictures = names.map(|name| picture(name.as_str().unwrap())).collect();
        let request = plain.clone().with_pictures(pictures).unwrap();
        let decision = Local::new(model, settings)
            .decide(&request)
            .unwrap()
            .decisions
            .remove(0);

        let (trace, label) = (
            decision.trace.unwrap(),
            format!("{name} {}", case["pictures"]),
        );
        assert_eq!(json!(trace.prompt_ids), case["ids"], "{label}");
        let logits: [f64; 2] = serde_json::from_value(case["logits"].clone()).unwrap();
        let errors = logits
            .iter()
            .zip(&trace.logits)
            .map(|(theirs, &ours)| (theirs - f64::from(ours)).abs());
        let error = errors.fold(0.0, f64::max);
        let yes = 1.0 / (1.0 + (logits[1] - logits[0]).exp());
        let drift = (decision.distribution.probabilities()[0] - yes).abs();
        println!("{label}: logits within {error:.1e}, probabilities within {drift:.1e}");
        assert!(
            drift < 0.02 && (place > 0 || error < 1e-3),
            "{label}: {error}, {drift}"
        );
    }
}

#[test]
fn tiny_models_match_transformers_on_every_kind_of_picture() {
    for name in MODELS {
        for device in [Device::Cpu, crate::engine::TENSORS] {
            assert_matches_transformers(&load(name, device), name);
        }
    }
}

#[test]
fn so_do_their_gguf_files_with_an_mmproj() {
    for name in MODELS {
        let (model, mmproj) = (format!("{name}.gguf"), format!("mmproj-{name}.gguf"));
        let checkpoint =
            Checkpoint::open_seeing(&model, Some(name), Some(&mmproj), Path::new(&fixture("")))
                .unwrap();
        assert_matches_transformers(&checkpoint.load(Precision::F32, Device::Cpu).unwrap(), name);
    }
}

#[test]
#[ignore = "downloads SmolVLM-256M-Instruct"]
fn smolvlm_256m_matches_transformers() {
    let checkpoint = Checkpoint::open(REAL).unwrap();
    assert_matches_transformers(&checkpoint.load(Precision::F32, Device::Cpu).unwrap(), REAL);
}
