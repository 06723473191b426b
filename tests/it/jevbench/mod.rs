//! `isolab jevbench`, on tasks written here and, where they are at hand, on the public ones.

mod as_run;
mod local;
mod public;
mod server;
mod tasks;

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::remote::mock::{Say, Seen};
use crate::run::sandbox::Sandbox;

/// A task whose state is its id, so that a mock can tell which it is asked.
fn task(id: &str, kind: &str, expected: Value) -> Value {
    let (criteria, labels) = match kind {
        "noul" => (
            json!({"false": "It is not.", "true": "It is."}),
            json!(["no", "yes"]),
        ),
        "choice" => (
            json!({"oak": "An oak", "elm": "An elm", "ash": "An ash"}),
            json!(["elm", "ash", "oak"]),
        ),
        _ => (json!(["young", "grown", "old"]), json!(["0", "1", "2"])),
    };
    let question = json!({"criteria": criteria, "instructions": "What of the tree?", "type": kind});
    json!({"id": id, "family": kind, "state": id, "question": question, "labels": labels, "expected": expected, "split": "public"})
}

fn with(mut task: Value, key: &str, value: Value) -> Value {
    task[key] = value;
    task
}

/// `count` yes-or-no tasks called `t0`, `t1` and so on, whose answer is yes.
pub fn nouls(count: usize) -> Vec<Value> {
    (0..count)
        .map(|n| task(&format!("t{n}"), "noul", json!("yes")))
        .collect()
}

/// A sandbox whose `tasks/` has `tasks` as its easy tier, and two empty tiers.
pub fn sandbox(tasks: &[Value]) -> Sandbox {
    let sandbox = Sandbox::new(0, "");
    std::fs::create_dir(sandbox.path("tasks")).unwrap();
    sandbox.write(
        "tasks/easy.jsonl",
        tasks
            .iter()
            .map(|task| format!("{task}\n"))
            .collect::<String>(),
    );
    sandbox.write("tasks/original.jsonl", "");
    sandbox.write("tasks/hard.jsonl", "");
    sandbox
}

/// Replays `tasks/` into `out/`, and gives stdout and stderr.
fn replay(sandbox: &Sandbox, code: i32, args: &[&str]) -> (String, String) {
    sandbox.exits(
        code,
        &[&["jevbench", "--tasks", "tasks", "--out", "out"], args].concat(),
    )
}

fn summary(sandbox: &Sandbox, folder: &str) -> Value {
    serde_json::from_str(&sandbox.read(&format!("{folder}/summary.json"))).unwrap()
}

fn lines(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// One key of every row of `folder`'s results.
fn column(sandbox: &Sandbox, folder: &str, key: &str) -> Value {
    lines(&sandbox.read(&format!("{folder}/results.jsonl")))
        .iter()
        .map(|row| row[key].clone())
        .collect()
}

/// A reply to `seen` with `probs`, which for a noul is P(yes).
fn answer(seen: &Seen, probs: Value) -> Say {
    let question = &seen.body["questions"]["decision"];
    let choice = question["criteria"]
        .as_object()
        .and_then(|criteria| criteria.keys().next());
    let answer =
        json!({"type": question["type"], "noul": probs, "choice": choice, "probabilities": probs});
    Say::Json(
        json!({"model": "mock-1", "answers": {"decision": answer}, "usage": {"input_tokens": 7}}),
    )
}

#[track_caller]
fn assert_close(found: &Value, expected: f64) {
    assert!(
        (found.as_f64().unwrap() - expected).abs() < 1e-9,
        "{found} is not {expected}"
    );
}

/// JevBench's files, which are not ours to commit.
fn public_folder() -> PathBuf {
    std::env::var_os("ISOLAB_JEVBENCH_DIR")
        .expect("ISOLAB_JEVBENCH_DIR names the folder of JevBench's files")
        .into()
}
