//! The `adapter` axis, and the export that an adapter is trained on.

use std::collections::HashSet;
use std::path::Path;

use serde_json::{Value, json};

use super::sandbox::{ROOT, Sandbox, row};
use crate::synthetic::rows;

fn with_adapter(states: usize, keys: &str) -> Sandbox {
    let sandbox = Sandbox::new(states, keys);
    sandbox.copy(&Path::new(ROOT).join("fixtures/adapters/llama"), "tuned");
    sandbox
}

fn lines(sandbox: &Sandbox, file: &str) -> Vec<Value> {
    sandbox
        .read(file)
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn one_study_gives_the_answers_without_and_with_an_adapter_and_a_plain_run_is_extended_to_it() {
    let sandbox = with_adapter(2, "");
    let plain = sandbox.run("run", &[]);
    let both = sandbox.run("run", &["adapter=[none, ./tuned]"]);
    let scores = |adapter: &str| both.scores(json!({"topology": "tree", "adapter": adapter}));
    assert_eq!(
        both.entries("measurement")[..4],
        plain.entries("measurement")
    );
    assert_ne!(scores("none"), scores("./tuned"));

    let state = both.entries("state")[0]["id"].as_str().unwrap()[1..]
        .parse()
        .unwrap();
    sandbox.write("request.json", row(state).to_string());
    let (reply, _) = sandbox.exits(
        0,
        &[
            "ask",
            "request.json",
            "--model",
            "./model",
            "--adapter",
            "./tuned",
            "--device",
            "cpu",
        ],
    );
    let yes = serde_json::from_str::<Value>(&reply).unwrap()["answers"]["gate"]["noul"]
        .as_f64()
        .unwrap();
    assert!((yes - scores("./tuned")[&(0, 1)][0].exp()).abs() < 1e-12);

    let summaries = rows(&sandbox.path("run/summary.csv"));
    assert!(
        summaries
            .iter()
            .all(|row| row.text("adapter_max_drift").is_empty() == (row.text("adapter") == "none"))
    );
    summaries[3].assert(&[("max_drift", Some(0.0))]);
    assert!(sandbox.read("run/report/report.md").contains("## Adapters"));
    let (_, stderr) = sandbox.exits(
        2,
        &[
            "run",
            "spec.yaml",
            "--set",
            "adapter=./tuned",
            "--set",
            "sweep.adapter=./tuned",
        ],
    );
    assert!(stderr.contains("keep one of the two"), "{stderr}");
}

#[test]
fn an_export_holds_the_prompts_that_ask_traces_and_keeps_a_group_on_one_side() {
    let sandbox = with_adapter(0, "");
    let grouped = |n: usize| {
        let mut row = row(n);
        row["group"] = json!(n / 2);
        format!("{row}\n")
    };
    sandbox.write("data.jsonl", (0..10).map(grouped).collect::<String>());
    let (stdout, stderr) = sandbox.exits(0, &["export", "spec.yaml", "--out", "export"]);
    assert!(
        stdout.contains("24 prompts about 8 states") && stderr.contains("10 questions left out"),
        "{stdout}{stderr}"
    );
    let state = |lesson: &Value| {
        lesson["state_id"].as_str().unwrap()[1..]
            .parse::<usize>()
            .unwrap()
    };
    let [train, held_out] =
        ["export/train.jsonl", "export/held-out.jsonl"].map(|file| lines(&sandbox, file));
    let groups =
        |lessons: &[Value]| HashSet::<_>::from_iter(lessons.iter().map(|lesson| state(lesson) / 2));
    assert!(groups(&held_out).len() == 1 && groups(&train).is_disjoint(&groups(&held_out)));

    sandbox.write("request.json", row(state(&train[0])).to_string());
    let (reply, _) = sandbox.exits(0, &["ask", "request.json", "--model", "./model", "--trace"]);
    let reply: Value = serde_json::from_str(&reply).unwrap();
    for (lesson, target) in train.iter().zip([
        json!([1.0, 0.0, 0.0]),
        json!([1.0, 0.0]),
        json!([0.0, 0.0, 1.0]),
    ]) {
        let trace = &reply["x_trace"][lesson["question_id"].as_str().unwrap()];
        assert_eq!(
            [&lesson["prompt_ids"], &lesson["reads"][0]["ids"]],
            [&trace["prompt_ids"], &trace["label_ids"]]
        );
        assert_eq!(lesson["target"], target);
    }

    sandbox.copy(&sandbox.path("tuned"), "export/adapter");
    sandbox.exits(0, &["run", "export/evaluate.yaml", "--out", "judged"]);
    let judged = sandbox.open("judged");
    let ids = HashSet::<_>::from_iter(
        judged
            .entries("state")
            .into_iter()
            .map(|state| &state["id"]),
    );
    assert_eq!(
        ids,
        held_out.iter().map(|lesson| &lesson["state_id"]).collect()
    );
    assert_eq!(
        rows(&sandbox.path("judged/summary.csv"))[3].text("labelled"),
        "6"
    );
}

#[test]
fn a_teachers_distributions_are_the_targets_and_each_read_carries_its_share_of_them() {
    let sandbox = with_adapter(2, "sweep: {topology: tree}");
    let teacher = sandbox.run("teacher", &["adapter=./tuned"]);
    sandbox.exits(
        0,
        &[
            "export",
            "spec.yaml",
            "--out",
            "export",
            "--teacher",
            "teacher",
        ],
    );
    let lessons = lines(&sandbox, "export/train.jsonl");
    let state = teacher
        .entries("state")
        .iter()
        .position(|state| state["id"] == lessons[0]["state_id"])
        .unwrap();
    assert_eq!(lessons.len(), 4);
    for (question, lesson) in (0..).zip(&lessons) {
        let target: Vec<f64> = serde_json::from_value(lesson["target"].clone()).unwrap();
        let logs = &teacher.scores(json!({}))[&(state as u64, question)];
        assert!(
            target
                .iter()
                .zip(logs)
                .all(|(p, log)| (p - log.exp()).abs() < 1e-12)
        );
        let first: Vec<f64> =
            serde_json::from_value(lesson["reads"][0]["weights"].clone()).unwrap();
        assert!((first.iter().sum::<f64>() - 1.0).abs() < 1e-12);
    }
    for (flags, cause) in [
        (["--set", "keep_text=false"], "keep_text is false"),
        (["--set", "states=1"], "none can be held out"),
    ] {
        assert!(
            sandbox
                .exits(
                    2,
                    &[&["export", "spec.yaml", "--out", "other"], &flags[..]].concat()
                )
                .1
                .contains(cause)
        );
    }
    assert!(
        sandbox
            .exits(2, &["export", "spec.yaml", "--out", "model"])
            .1
            .contains("and no export")
    );
}
