//! A line of a replay's journal: what a system said to one task, before it is graded.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::Error;
use crate::dataset::jevbench::{QUESTION, Task};
use crate::decider::Decider;
use crate::decision::{Kind, wire_answers};
use crate::record::Scores;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attempt {
    pub task_id: String,
    /// Unix seconds at its end.
    pub ts: f64,
    pub model: String,
    /// Each label's probability as it was returned, or why there is none.
    #[serde(with = "Answer")]
    pub answer: Result<Map<String, Value>, String>,
    pub latency_s: Option<f64>,
    pub usage: Value,
    /// From a local model, in the order of the task's options.
    pub log_scores: Option<Vec<f64>>,
    pub label_mass: Option<f64>,
    /// The rest are from a server.
    pub status_code: Option<u16>,
    /// The server was not reached, or turned the client away. That says nothing of the task, so a resume asks again.
    pub turned_away: bool,
    pub raw_sha256: Option<String>,
    pub runtime: Value,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Result::<Map<String, Value>, String>")]
enum Answer {
    #[serde(rename = "probs")]
    Ok(Map<String, Value>),
    #[serde(rename = "error")]
    Err(String),
}

impl Attempt {
    pub(super) fn new(task: &Task, model: &str, answer: Result<Map<String, Value>, String>) -> Self {
        Self {
            task_id: task.id.clone(),
            ts: SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64(),
            model: model.to_owned(),
            answer,
            latency_s: None,
            usage: json!({}),
            log_scores: None,
            label_mass: None,
            status_code: None,
            turned_away: false,
            raw_sha256: None,
            runtime: Value::Null,
        }
    }

    /// Asks a local model, and reads its wire answer as a server's would be read. A task that the model cannot take
    /// whole is a failed attempt.
    pub fn local(task: &Task, model: &str, decider: &dyn Decider) -> Result<Self> {
        let outcome = match decider.decide(&task.request) {
            Ok(outcome) => outcome,
            Err(error @ (Error::TooLong { .. } | Error::Request(_))) => {
                return Ok(Self::new(task, model, Err(error.to_string())));
            }
            Err(error) => return Err(error.into()),
        };
        let (decision, cost) = (&outcome.decisions[0], outcome.cost);
        Ok(Self {
            latency_s: Some(cost.latency().as_secs_f64()),
            usage: json!({"input_tokens": cost.tokens + cost.cached_tokens, "output_tokens": 0}),
            log_scores: if let Scores::Log(scores) = decision.into() { Some(scores) } else { None },
            label_mass: decision.label_mass,
            ..Self::new(task, model, probabilities(task, &wire_answers(&task.request, &outcome.decisions)))
        })
    }
}

/// What JevBench's adapter takes from a reply's `answers`. Keys and sums are the grader's business.
pub(super) fn probabilities(task: &Task, answers: &Value) -> Result<Map<String, Value>, String> {
    let (question, answer) = (task.question(), &answers[QUESTION]);
    if answer["type"] != question.kind().name() {
        return Err(format!("the reply has no answer of the type {} to {QUESTION:?}", question.kind()));
    }
    match question.kind() {
        Kind::Noul => {
            let yes = answer["noul"].as_f64().filter(|p| (0.0..=1.0).contains(p));
            let yes = yes.ok_or("the answer has no \"noul\" from 0 to 1")?;
            Ok(Map::from_iter([("yes".to_owned(), yes.into()), ("no".to_owned(), (1.0 - yes).into())]))
        }
        Kind::Choice if !question.option_names().any(|name| answer["choice"] == name) => {
            Err("the answer's \"choice\" is none of the labels".to_owned())
        }
        _ => Ok(answer["probabilities"].as_object().ok_or("the answer has no object of \"probabilities\"")?.clone()),
    }
}
