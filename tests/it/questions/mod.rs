//! Quality by question, on runs whose answers are planted: its figures, its gates and its fits.

mod fits;
mod gates;
mod scores;

use serde_json::{Value, json};

use crate::run::sandbox::Sandbox;
use crate::synthetic::{Synthetic, cell};

/// A question's id, its type and its number of options.
type Shape<'a> = (&'a str, &'a str, usize);

/// A run with the given answers. `expected` takes a state and a question, and `answer` a cell's
/// place before those.
struct Planted<'a> {
    questions: &'a [Shape<'a>],
    cells: Vec<Value>,
    states: usize,
    gate: Value,
    /// Part of each question's hash.
    wording: &'a str,
}

impl<'a> Planted<'a> {
    fn new(questions: &'a [Shape<'a>], topologies: &[&str], states: usize) -> Self {
        let cells = topologies
            .iter()
            .map(|topology| cell(topology, json!({"questions": questions.len()})))
            .collect();
        Self {
            questions,
            cells,
            states,
            gate: json!({}),
            wording: "",
        }
    }

    fn write(
        &self,
        sandbox: &Sandbox,
        folder: &str,
        expected: impl Fn(usize, usize) -> usize,
        answer: impl Fn(usize, usize, usize) -> Vec<f64>,
    ) {
        let plain = Synthetic {
            gate: self.gate.clone(),
            ..Synthetic::new(self.cells.clone(), self.states)
        };
        plain.write_to(&sandbox.path(folder));
        let journal = format!("{folder}/journal.jsonl");
        let mut lines: Vec<Value> = sandbox
            .read(&journal)
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        for line in &mut lines {
            if let Some(record) = line.get_mut("state") {
                let state = record["state"].as_u64().unwrap() as usize;
                let questions = self.questions.iter().enumerate().map(|(place, &(id, kind, count))| {
                    let numbers = || (0..count).map(|option| option.to_string()).collect();
                    let options: Value = if kind == "noul" { json!(["yes", "no"]) } else { numbers() };
                    let (sha256, expected) = (format!("{id}{}", self.wording), expected(state, place));
                    json!({"id": id, "kind": kind, "options": options, "expected": expected, "text": id, "sha256": sha256})
                });
                record["questions"] = questions.collect();
            } else if let Some(row) = line.get_mut("measurement") {
                let [cell, state] = [&row["cells"][0], &row["state"]]
                    .map(|number| number.as_u64().unwrap() as usize);
                for (question, found) in row["answers"]
                    .as_array_mut()
                    .unwrap()
                    .iter_mut()
                    .enumerate()
                {
                    found["scores"] = json!({"probabilities": answer(cell, state, question)});
                }
            }
        }
        sandbox.write(
            &journal,
            lines
                .iter()
                .map(|line| format!("{line}\n"))
                .collect::<String>(),
        );
    }
}

const FEELINGS: [Shape; 4] = [
    ("joy", "noul", 2),
    ("fear", "noul", 2),
    ("pride", "noul", 2),
    ("grief", "noul", 2),
];

/// Yes, which is option 0, on one state in 40 for each question, and never twice on one state.
fn rarely_yes(state: usize, question: usize) -> usize {
    usize::from(!(state + 10 * question).is_multiple_of(40))
}

fn yes(probability: f64) -> Vec<f64> {
    vec![probability, 1.0 - probability]
}

/// A number from 0 to 1 that has nothing to do with the expected answer.
fn scatter(state: usize, question: usize) -> f64 {
    use rand::{Rng, SeedableRng};
    rand_chacha::ChaCha8Rng::seed_from_u64((4 * state + question) as u64).random()
}

/// A model that says Yes to everything, each question with a bias of its own, and to a true Yes
/// most of all.
fn biased(state: usize, question: usize) -> Vec<f64> {
    let lead = if rarely_yes(state, question) == 0 {
        1.5
    } else {
        0.0
    };
    yes(1.0 / (1.0 + (-(1.0 + question as f64 + lead + 2.0 * scatter(state, question))).exp()))
}
