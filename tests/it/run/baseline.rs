//! `baseline`, under which models, precisions, layers and topologies compete.

use std::path::Path;

use serde_json::json;

use super::sandbox::{ROOT, Sandbox};
use crate::synthetic::rows;

fn two_models() -> Sandbox {
    let keys = "time_cached: false\nsweep: {topology: [tree, trie], precision: [f32, int8], layer: [2, last]}\n\
                baseline: {model: ./model, precision: f32}";
    let sandbox = Sandbox::new(4, keys);
    sandbox.copy(&Path::new(ROOT).join("fixtures/tiny/qwen2"), "other");
    sandbox.write(
        "spec.yaml",
        sandbox
            .read("spec.yaml")
            .replacen("./model", "[./other, ./model]", 1),
    );
    sandbox
}

#[test]
fn every_cell_is_held_against_the_baseline_and_only_its_twin_is_identical() {
    let sandbox = two_models();
    let run = sandbox.run("run", &[]);
    let baseline =
        json!({"model": "./model", "precision": "f32", "topology": "tree", "layer": "last"});
    let selected =
        |scores: &Vec<f64>| (0..scores.len()).max_by(|&a, &b| scores[a].total_cmp(&scores[b]));
    let base = run.scores(baseline);
    let summaries = rows(&sandbox.path("run/summary.csv"));
    for (cell, summary) in run.manifest["cells"]
        .as_array()
        .unwrap()
        .iter()
        .zip(&summaries)
    {
        let own = run.scores(cell.clone());
        let flips = own
            .iter()
            .filter(|(key, scores)| selected(scores) != selected(&base[key]));
        summary.assert(&[("flip_rate", Some(flips.count() as f64 / 16.0))]);
        assert!(!summary.text("speedup").is_empty());
        assert_eq!(
            summary.text("identical") == "true",
            own == base && cell["topology"] == "trie",
            "{cell}"
        );
    }
    let report = sandbox.read("run/report/report.md");
    for said in [
        "The baseline is ./model in f32 under tree.",
        "frontier-accuracy.svg",
        "trie, other, int8, layer 2",
        "not side by side",
    ] {
        assert!(report.contains(said), "{said}: {report}");
    }
    sandbox.exits(1, &["check", "run", "--budget", "trie.max_drift=0"]);
}

#[test]
fn a_baseline_that_names_no_one_cell_is_refused() {
    let sandbox = two_models();
    for (set, said) in [
        ("baseline={precision: f32}", "model ./other and ./model"),
        ("baseline={precision: bf16}", "precision f32, int8"),
        ("baseline={questions: 4}", "part of the workload"),
        ("baseline={modle: x}", "model"),
        ("stop=settled", "one after another"),
    ] {
        let (_, stderr) = sandbox.exits(2, &["run", "spec.yaml", "--set", set]);
        assert!(stderr.contains(said), "{set}: {stderr}");
    }
}

#[test]
fn between_two_runs_the_baseline_is_held_to_its_speed_too() {
    let sandbox = Sandbox::new(6, "sweep: {topology: tree}\nbaseline: {topology: tree}");
    sandbox.run("old", &[]);
    sandbox.run("new", &[]);
    sandbox.exits(
        1,
        &[
            "check",
            "new",
            "--against",
            "old",
            "--budget",
            "all.speedup=1000",
        ],
    );
}
