//! Engines' servers as the subject: a real `llama-server`, and mocks of each API for the faults.

mod audits;
mod commands;
mod llama_server;
mod mock;

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::run::sandbox::{Run, Sandbox, row};

const RUN: [&str; 4] = ["run", "spec.yaml", "--out", "out"];

/// A sandbox whose `spec.yaml` asks `url` as `api`, and whose `local.yaml` asks the model itself.
fn sandbox(url: &str, api: &str, states: usize, keys: &str) -> Sandbox {
    let sandbox = Sandbox::new(states, "");
    let local = "model: ./model\ndataset: data.jsonl\ndevice: cpu\ntime_cached: false\n";
    sandbox.write("local.yaml", format!("{local}sweep: {{precision: f32}}"));
    let server = format!("endpoint: {url}\napi: {api}\nmodel: tiny\ntokenizer: ./model\n");
    sandbox.write(
        "spec.yaml",
        format!("{server}dataset: data.jsonl\n{keys}\n"),
    );
    sandbox
}

/// Adds a question whose labels share their starts, and one of which is the start of another.
fn add_forks(sandbox: &Sandbox, states: usize) {
    let with_forks = |n| {
        let mut row = row(n);
        let criteria = json!({"1": null, "10": null, "oak tree": null, "oak gate": null});
        row["questions"]["forks"] =
            json!({"type": "choice", "instructions": "Which?", "criteria": criteria});
        format!("{row}\n")
    };
    sandbox.write("data.jsonl", String::from_iter((0..states).map(with_forks)));
}

fn run_local(sandbox: &Sandbox, sets: &[&str]) -> Run {
    let sets = sets.iter().flat_map(|set| ["--set", set]);
    sandbox.exits(
        0,
        &Vec::from_iter(
            ["run", "local.yaml", "--out", "local"]
                .into_iter()
                .chain(sets),
        ),
    );
    sandbox.open("local")
}

/// The largest difference in a probability between two cells.
fn largest_distance(one: (&Run, Value), other: (&Run, Value)) -> f64 {
    let (one, other) = (one.0.scores(one.1), other.0.scores(other.1));
    assert!(one.keys().eq(other.keys()));
    let pairs = one.values().flatten().zip(other.values().flatten());
    pairs
        .map(|(a, b)| (a.exp() - b.exp()).abs())
        .fold(0.0, f64::max)
}

/// A column of `out/summary.csv`, in the first row of `topology`.
fn figure(sandbox: &Sandbox, topology: &str, column: &str) -> String {
    let mut table = csv::Reader::from_path(sandbox.path("out/summary.csv")).unwrap();
    let mut rows = table
        .deserialize::<HashMap<String, String>>()
        .map(Result::unwrap);
    rows.find(|row| row["topology"] == topology).unwrap()[column].clone()
}
