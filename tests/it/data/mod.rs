//! Users' own data: formats, columns, the hub, JevBench, the benchmarks' specs and `keep_text`.

mod benchmarks;
mod columns;
mod formats;
mod misreads;
mod privacy;
mod sources;

use serde_json::{Value, json};

use crate::run::sandbox::{Run, Sandbox};

const QUESTIONS: &str = "\
columns: {state: text}
questions:
  team: {type: choice, instructions: Who takes it?, criteria: [Café, '01', 'true'], expected: team}
  refund: {type: noul, instructions: Money back?, expected: refund}
  urgency: {type: score, instructions: How soon?, criteria: [later, soon, now], expected: urgency}";

/// A sandbox whose spec ends with `keys`, and is quick to run.
fn study(keys: &str) -> Sandbox {
    Sandbox::new(
        0,
        &format!("timed_states: 0\nsweep: {{topology: tree}}\n{keys}"),
    )
}

impl Sandbox {
    /// Runs the spec on a new file, into a folder named after it.
    fn run_on(&self, file: &str, content: impl AsRef<[u8]>) -> Run {
        self.write(file, content);
        self.run(&format!("{file}.out"), &[&format!("dataset={file}")])
    }

    #[track_caller]
    fn refuses(&self, file: &str, content: impl AsRef<[u8]>, parts: &[&str]) -> String {
        self.write(file, content);
        let (_, stderr) = self.exits(
            2,
            &["run", "spec.yaml", "--set", &format!("dataset={file}")],
        );
        assert!(
            parts.iter().all(|part| stderr.contains(part)),
            "{parts:?} are not all in: {stderr}"
        );
        assert!(!self.path("results").exists());
        stderr
    }
}

impl Run {
    /// Each state's id, text and right options by name, in the order of the ids.
    fn rows(&self) -> Value {
        let mut states = self.entries("state");
        states.sort_by_key(|state| state["id"].as_str());
        let right = |question: &Value| {
            question["expected"]
                .as_u64()
                .map(|at| question["options"][at as usize].clone())
        };
        let rights = |state: &Value| {
            Vec::from_iter(state["questions"].as_array().unwrap().iter().map(right))
        };
        states
            .iter()
            .map(|state| json!([state["id"], state["text"], rights(state)]))
            .collect()
    }
}
