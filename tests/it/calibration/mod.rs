//! Debiasing and profiles: the deciders on planted answers, and the commands on the tiny Llama.

mod calibrate;
mod debiased;
mod profile;

use isolab::decider::{Cost, Decider, Outcome};
use isolab::decision::{Decision, Distribution, Question, Request};
use serde_json::{Value, json};

use crate::run::sandbox::{ROOT, Sandbox, row};

/// Answers with the scores of a function, and counts a token for each question.
struct Planted<F>(F);

impl<F: Fn(&Request, &Question) -> Vec<f64>> Decider for Planted<F> {
    fn decide(&self, request: &Request) -> isolab::Result<Outcome> {
        let decide = |question| {
            let scores = self.0(request, question);
            let mut decision = Decision::from(Distribution::from_log_scores(&scores, 1.0)?);
            (decision.log_scores, decision.hidden) = (Some(scores), Some(vec![1.0, 2.0]));
            Ok(decision)
        };
        let mut cost = Cost::default();
        cost.tokens = request.questions().len();
        Ok(Outcome::new(
            request
                .questions()
                .values()
                .map(decide)
                .collect::<isolab::Result<_>>()?,
            cost,
        ))
    }
}

fn softmax(scores: &[f64]) -> Vec<f64> {
    scores
        .iter()
        .map(|score| score.exp() / scores.iter().map(|score| score.exp()).sum::<f64>())
        .collect()
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64]) {
    let close = found.len() == expected.len()
        && found
            .iter()
            .zip(expected)
            .all(|(a, b)| (a - b).abs() < 1e-9);
    assert!(close, "{found:?} is not {expected:?}");
}

/// The sandbox's model's reply to `request`.
fn ask(sandbox: &Sandbox, request: &Value, flags: &[&str]) -> Value {
    sandbox.write("request.json", request.to_string());
    let args = [
        &[
            "ask",
            "--model",
            "./model",
            "--device",
            "cpu",
            "request.json",
        ],
        flags,
    ]
    .concat();
    serde_json::from_str(&sandbox.exits(0, &args).0).unwrap()
}

fn refusal(sandbox: &Sandbox, flags: &[&str]) -> String {
    sandbox.write("request.json", row(0).to_string());
    sandbox
        .exits(
            2,
            &[&["ask", "--model", "./model", "request.json"], flags].concat(),
        )
        .1
}

/// The probabilities of the answer about the tree, in the order oak, elm, ash.
fn trees(reply: &Value) -> [f64; 3] {
    ["oak", "elm", "ash"].map(|name| {
        reply["answers"]["tree"]["probabilities"][name]
            .as_f64()
            .unwrap()
    })
}
