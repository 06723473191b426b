//! What a newcomer starts from: `init`, the schema, completions, the shipped specs and data from
//! elsewhere.

use std::path::Path;

use serde_json::{Value, json};

use super::sandbox::{ROOT, Sandbox};

#[test]
fn what_init_writes_runs_from_another_folder_and_is_never_overwritten() {
    let sandbox = Sandbox::new(0, "");
    sandbox.exits(0, &["init", "study"]);
    let (stdout, _) = sandbox.exits(
        0,
        &["run", "study/experiment.yaml", "--set", "model=./model"],
    );
    assert!(
        stdout.ends_with("report: reports/experiment/index.html\n"),
        "{stdout}"
    );
    assert!(sandbox.path("reports/experiment/index.html").exists());
    // A third of the 36 rows prepare `frozen`, and each of five cells is asked about the rest.
    let measurements = sandbox
        .open("results/experiment")
        .entries("measurement")
        .len();
    assert_eq!(measurements, 24 * 5);

    sandbox.write("study/experiment.yaml", "mine");
    assert!(
        sandbox
            .exits(2, &["init", "study"])
            .1
            .contains("exists already")
    );
    assert_eq!(sandbox.read("study/experiment.yaml"), "mine");
}

#[test]
fn every_shipped_spec_can_be_honoured() {
    let sandbox = Sandbox::new(0, "");
    let files = std::fs::read_dir(Path::new(ROOT).join("experiments"))
        .unwrap()
        .map(|file| file.unwrap().path());
    for spec in files.filter(|path| path.is_file()) {
        let text = std::fs::read_to_string(&spec).unwrap();
        // Outside data is not in the repository.
        if text.contains("../data/") {
            continue;
        }
        // A spec that compares models names them in its patterns, so those stay two.
        let text = text
            .replace("HuggingFaceTB/SmolLM2-1.7B-Instruct", "./model")
            .replace("HuggingFaceTB/SmolLM2-360M-Instruct", "./model/");
        let models = if text.contains("model: [") {
            "model=[./model, ./model/]".to_owned()
        } else if text.contains("SmolVLM") {
            format!("model={ROOT}/fixtures/vision/smolvlm")
        } else {
            "model=./model".to_owned()
        };
        // The tiny model's tiles are small, so its pictures must be.
        let text = text
            .replace("[native, 1024, 512]", "[native, 64, 32]")
            .replace("image_size: 512", "image_size: 32")
            .replace("image_size: 1024", "image_size: 64");
        let text = text.replace("../datasets", &format!("{ROOT}/datasets"));
        sandbox.write("shipped.yaml", text);
        let sets = ["--set", &models, "--set", "states=1", "--set", "device=cpu"];
        let (stdout, _) = sandbox.exits(
            0,
            &[&["run", "shipped.yaml", "--dry-run"][..], &sets].concat(),
        );
        assert!(stdout.contains("estimated time"), "{spec:?}");
    }
}

#[test]
fn the_schema_and_the_manual_know_every_key() {
    let sandbox = Sandbox::new(0, "");
    let schema: Value = serde_json::from_str(&sandbox.exits(0, &["schema"]).0).unwrap();
    assert_eq!(
        (&schema["required"], &schema["additionalProperties"]),
        (&json!(["dataset"]), &json!(false))
    );
    let manual = std::fs::read_to_string(Path::new(ROOT).join("docs/spec.md")).unwrap();
    for object in [
        &schema,
        &schema["definitions"]["Sweep"],
        &schema["definitions"]["Budget"],
    ] {
        for key in object["properties"].as_object().unwrap().keys() {
            assert!(
                manual.contains(&format!("`{key}`")),
                "the manual lacks {key}"
            );
        }
    }
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(
            Sandbox::new(0, "")
                .exits(0, &["completions", shell])
                .0
                .contains("dry-run"),
            "{shell}"
        );
    }
}

#[test]
#[ignore = "needs outside data in data/"]
fn the_coherence_set_runs_unchanged() {
    let dataset = Path::new(ROOT).join("data/multi-question/coherence-240.jsonl");
    let run = Sandbox::new(0, "states: 3").run("out", &[&format!("dataset={}", dataset.display())]);
    assert_eq!(run.manifest["datasets"][0]["rows"], 240);
    let questions: usize = run
        .entries("state")
        .iter()
        .map(|state| state["questions"].as_array().unwrap().len())
        .sum();
    let scores = |topology| run.scores(json!({"topology": topology}));
    assert_eq!(scores("tree").len(), questions);
    assert_eq!(scores("tree"), scores("independent"));
}
