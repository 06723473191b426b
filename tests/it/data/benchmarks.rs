//! The benchmarks' specs, on rows in the shape of their sources, and on the real samples where
//! those are here.

use std::path::Path;

use serde_json::{Value, json};

use crate::run::sandbox::{ROOT, Run, Sandbox};

fn run(spec: &str, file: &str, content: Option<Value>, set: &str) -> Run {
    let sandbox = Sandbox::new(0, "");
    content
        .iter()
        .for_each(|row| sandbox.write(file, row.to_string()));
    let spec = format!("{ROOT}/experiments/benchmarks/{spec}.yaml");
    let sets = [
        "model=./model",
        "device=cpu",
        "states=1",
        "sweep.precision=",
        &format!("{set}={file}"),
    ]
    .map(String::from);
    let sets = sets.iter().flat_map(|set| ["--set", set]);
    sandbox.exits(
        0,
        &Vec::from_iter(["run", &spec, "--out", "out"].into_iter().chain(sets)),
    );
    sandbox.open("out")
}

#[test]
fn each_spec_reads_its_sources_labels_and_keeps_no_text() {
    let questions =
        json!([{"question": "is it", "answer": true}, {"question": "is it not", "answer": false}]);
    let cases = [
        (
            "ag-news",
            json!({"text": "t", "label": 3}),
            json!(["Sci/Tech"]),
        ),
        (
            "mnli",
            json!({"premise": "p", "hypothesis": "h", "label": 0}),
            json!(["entailment"]),
        ),
        (
            "boolq",
            json!({"passage": "p", "question": "is it", "answer": false}),
            json!(["no"]),
        ),
        (
            "sst5",
            json!({"text": "t", "label": 4, "label_text": "very positive"}),
            json!(["4"]),
        ),
        (
            "massive",
            json!({"text": "t", "label": 48, "label_text": "alarm_set"}),
            json!(["alarm_set"]),
        ),
        (
            "massive-scenario",
            json!({"text": "t", "label": 16, "label_text": "alarm"}),
            json!(["alarm"]),
        ),
        (
            "boolq-contrast",
            json!({"passage": "p", "questions": questions}),
            json!(["yes", "no"]),
        ),
    ];
    for (spec, row, right) in cases {
        assert_eq!(
            run(spec, "t.jsonl", Some(row), "dataset").rows(),
            json!([["row-1", null, right]]),
            "{spec}"
        );
    }
}

#[test]
#[ignore = "needs outside data in data/"]
fn each_spec_reads_every_row_of_the_real_sample() {
    let data = Path::new(ROOT).join("data");
    for (spec, file, key, rows) in [
        ("ag-news", "single-question/ag-news.jsonl", "dataset", 500),
        ("mnli", "single-question/mnli.jsonl", "dataset", 500),
        ("sst5", "single-question/sst5.jsonl", "dataset", 500),
        ("massive", "single-question/slurp.jsonl", "dataset", 500),
        (
            "massive-scenario",
            "single-question/slurp.jsonl",
            "dataset",
            500,
        ),
        (
            "boolq-contrast",
            "multi-question/boolq-contrast.jsonl",
            "dataset",
            69,
        ),
        ("jevbench-companions", "jevbench", "dataset.tasks", 48),
    ] {
        assert_eq!(
            run(spec, data.join(file).to_str().unwrap(), None, key).manifest["datasets"][0]["rows"],
            rows
        );
    }
}
