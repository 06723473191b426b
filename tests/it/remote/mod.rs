//! Servers as the subject of `isolab run` and `isolab check`, played by loopback mocks.

mod audit;
mod faults;
pub mod mock;

use mock::{Mock, Say, Seen};
use serde_json::{Value, json};

use crate::run::sandbox::Sandbox;

/// A sandbox whose spec asks `url` about `states` states of four questions.
fn sandbox(url: &str, states: usize, keys: &str) -> Sandbox {
    let sandbox = Sandbox::new(states, "");
    sandbox.write(
        "spec.yaml",
        format!("endpoint: {url}\ndataset: data.jsonl\n{keys}\n"),
    );
    sandbox
}

const RUN: [&str; 4] = ["run", "spec.yaml", "--out", "out"];

/// A reply that gives each question's right option `sure()`, and the rest to one wrong option. Like
/// the hosted service, it rounds to two decimals, has zeros, and keeps no order.
fn reply(seen: &Seen, mut sure: impl FnMut() -> f64) -> Value {
    let answers = seen.body["questions"].as_object().unwrap().iter().rev().map(|(id, question)| {
        let sure = sure();
        let [right, wrong] = [sure, 1.0 - sure].map(|p| (100.0 * p).round() / 100.0);
        let answer = match question["type"].as_str().unwrap() {
            "noul" => json!({"type": "noul", "noul": right}),
            "choice" => json!({"type": "choice", "probabilities": {"elm": wrong, "ash": 0, "oak": right}}),
            _ => json!({"type": "score", "probabilities": {"2": right, "0": wrong, "1": 0}}),
        };
        (id, answer)
    });
    json!({"model": "mock-1", "answers": answers.collect::<Value>(), "usage": {}})
}

fn exact(seen: &Seen) -> Say {
    Say::Json(reply(seen, || 0.75))
}

fn is_together(seen: &Seen) -> bool {
    seen.body["questions"].as_object().unwrap().len() > 1
}

/// A column of `out/summary.csv`, in the row of `topology`.
fn figure(sandbox: &Sandbox, topology: &str, column: &str) -> String {
    let mut table = csv::Reader::from_path(sandbox.path("out/summary.csv")).unwrap();
    let mut rows = table
        .deserialize::<std::collections::HashMap<String, String>>()
        .map(Result::unwrap);
    rows.find(|row| row["topology"] == topology).unwrap()[column].clone()
}
