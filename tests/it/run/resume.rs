//! A run that is cut short goes on, and a study that has changed never meets another's rows.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use super::sandbox::Sandbox;

const RUN: [&str; 4] = ["run", "spec.yaml", "--out", "out"];

#[test]
fn a_run_that_is_killed_and_resumed_equals_a_whole_one() {
    let sandbox = Sandbox::new(
        4,
        "timed_states: 2\nsweep: {topology: [independent, tree, chain], questions: [2, 4]}",
    );
    let mut child = sandbox
        .command(&RUN)
        .stderr(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let mut progress = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(progress.any(|line| line.unwrap().contains("ETA")));
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(
        sandbox.run("out", &[]).decisions(),
        sandbox.run("whole", &[]).decisions()
    );
}

#[test]
fn a_journal_cut_inside_any_line_keeps_its_whole_lines_and_redoes_the_rest_once() {
    let sandbox = Sandbox::new(
        2,
        "timed_states: 1\nreference: tree\nsweep: {questions: [1, 2]}",
    );
    let whole = sandbox.run("out", &[]).decisions();
    let journal = sandbox.read("out/journal.jsonl");
    let mut start = 0;
    for line in journal.split_inclusive('\n') {
        sandbox.write("out/journal.jsonl", &journal[..start + line.len() / 2]);
        assert_eq!(sandbox.run("out", &[]).decisions(), whole);
        assert!(
            sandbox
                .read("out/journal.jsonl")
                .starts_with(&journal[..start])
        );
        start += line.len();
    }
}

#[test]
fn a_new_gate_or_a_moved_model_repeats_nothing() {
    let sandbox = Sandbox::new(1, "");
    let before = sandbox.run("out", &[]);
    fs::rename(sandbox.path("model"), sandbox.path("moved")).unwrap();
    let after = sandbox.run("out", &["model=./moved", "gate.tree.max_drift=0"]);
    assert_eq!(after.entries, before.entries);
    assert_eq!(after.manifest["gate"], json!({"tree": {"max_drift": 0.0}}));
}

/// Negates the last tensor's last 32 bf16 values, which keeps the file's path and size.
fn retrain(sandbox: &Sandbox) {
    let mut weights = fs::read(sandbox.path("model/model.safetensors")).unwrap();
    weights
        .iter_mut()
        .rev()
        .step_by(2)
        .take(32)
        .for_each(|high_byte| *high_byte ^= 0x80);
    sandbox.write("model/model.safetensors", weights);
}

#[test]
fn a_named_folder_refuses_another_spec_model_or_dataset_and_keeps_its_rows() {
    let edit = |file: &'static str, from: &'static str, to: &'static str| {
        move |sandbox: &Sandbox| sandbox.write(file, sandbox.read(file).replace(from, to))
    };
    let refuses = |part: &str, change: &dyn Fn(&Sandbox)| {
        let sandbox = Sandbox::new(1, "seed: 1\nsweep: {readout: names}");
        let before = sandbox.run("out", &[]);
        change(&sandbox);
        let (_, stderr) = sandbox.exits(2, &RUN);
        assert!(
            stderr.contains(&format!("out holds a run with a different {part};")),
            "{stderr}"
        );
        let after = sandbox.open("out");
        assert_eq!(
            (after.manifest, after.entries),
            (before.manifest, before.entries)
        );
    };
    refuses("model", &retrain);
    refuses("model", &edit("model/config.json", "100000", "50000"));
    refuses(
        "model",
        &edit("model/chat_template.jinja", "assistant", "helper"),
    );
    refuses("dataset", &edit("data.jsonl", "old oak", "old elm"));
    refuses("dataset", &edit("data.jsonl", r#""age":2"#, r#""age":1"#));
    refuses("spec", &edit("spec.yaml", "seed: 1", "seed: 2"));
    refuses("spec", &edit("spec.yaml", "names", "letters"));
    refuses(
        "spec",
        &edit(
            "spec.yaml",
            "seed: 1",
            "seed: 1\nwordings: {default: {system: Be brief.}}",
        ),
    );
}

#[test]
fn new_weights_under_the_same_path_get_their_own_answers_and_the_old_run_comes_back() {
    let sandbox = Sandbox::new(1, "");
    let run = || {
        sandbox.exits(0, &["run", "spec.yaml"]);
        sandbox.open("results/spec")
    };
    let old = run();
    retrain(&sandbox);
    let new = run();
    assert_ne!(new.decisions(), old.decisions());
    assert_eq!(new.decisions(), sandbox.run("fresh", &[]).decisions());
    retrain(&sandbox);
    assert_eq!(run().entries, old.entries);
    assert_eq!(fs::read_dir(sandbox.path("results")).unwrap().count(), 2);
}

#[test]
fn a_folder_of_the_users_own_files_is_left_alone() {
    let sandbox = Sandbox::new(1, "");
    fs::create_dir(sandbox.path("out")).unwrap();
    sandbox.write("out/summary.csv", "mine");
    assert!(
        sandbox
            .exits(2, &RUN)
            .1
            .contains(r#"out holds "summary.csv" and no run"#)
    );
    assert_eq!(sandbox.read("out/summary.csv"), "mine");
    fs::rename(
        sandbox.path("out/summary.csv"),
        sandbox.path("out/.gitkeep"),
    )
    .unwrap();
    sandbox.exits(0, &RUN);
}

#[test]
fn every_message_counts_a_request_for_each_cell_and_state() {
    // Eight cells on two states, in three inferences a state. The last line answers two
    // temperatures.
    let sandbox = Sandbox::new(
        2,
        "timed_states: 0\nsweep: {questions: [1, 2], temperature: [1, 2]}",
    );
    sandbox.run("out", &[]);
    let journal = sandbox.read("out/journal.jsonl");
    sandbox.write("out/journal.jsonl", journal.trim_end());
    assert!(
        sandbox
            .exits(0, &["report", "out"])
            .0
            .contains("14 of 16 requests")
    );
    let (_, stderr) = sandbox.exits(0, &RUN);
    for line in [
        "checking 16 requests",
        "14 of 16 requests are done",
        "100%, 16 of 16 requests",
    ] {
        assert!(stderr.contains(line), "{stderr}");
    }
}

#[test]
fn a_folder_in_use_is_refused() {
    let sandbox = Sandbox::new(1, "");
    sandbox.run("out", &[]);
    let journal = File::open(sandbox.path("out/journal.jsonl")).unwrap();
    journal.lock().unwrap();
    assert!(
        sandbox
            .exits(2, &RUN)
            .1
            .contains("another run is writing to out")
    );
}
