//! What a system said to one JevBench task, as JevBench's own records have it.

use std::time::{SystemTime, UNIX_EPOCH};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Scores;

/// A sum this close to 1 is used as it is.
const STRICT_TOLERANCE: f64 = 0.001;
/// A sum this close to 1 is divided out.
const TOLERANCE: f64 = 0.02;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    /// Unix seconds at its end.
    pub ts: f64,
    pub model: String,
    /// Each label's probability as it was returned, or why there is none.
    #[serde(with = "Returned")]
    pub answer: Result<Map<String, Value>, String>,
    /// A failed attempt has one too.
    pub latency_s: Option<f64>,
    pub usage: Value,
    /// The rest are from a server.
    pub status_code: Option<u16>,
    pub raw_sha256: Option<String>,
    pub runtime: Value,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Result::<Map<String, Value>, String>")]
enum Returned {
    #[serde(rename = "probs")]
    Ok(Map<String, Value>),
    #[serde(rename = "error")]
    Err(String),
}

/// Probabilities that JevBench accepts, as it scores them, in the reply's order.
pub struct Valid {
    pub probs: IndexMap<String, f64>,
    pub renormalized: bool,
}

impl Attempt {
    pub fn new(model: &str, answer: Result<Map<String, Value>, String>) -> Self {
        Self {
            ts: SystemTime::now()
                .duration_since(UNIX_EPOCH)
                .unwrap_or_default()
                .as_secs_f64(),
            model: model.to_owned(),
            answer,
            latency_s: None,
            usage: json!({}),
            status_code: None,
            raw_sha256: None,
            runtime: Value::Null,
        }
    }

    /// The answer as a run's tables take it, for a question with these `options`. An invalid one
    /// has failed.
    pub fn scores(&self, options: &[String]) -> Scores {
        let valid = self
            .answer
            .clone()
            .and_then(|returned| Valid::new(options, &returned));
        let distribution = valid.and_then(|Valid { probs, .. }| {
            let sum: f64 = probs.values().sum();
            let shares = Vec::from_iter(options.iter().map(|option| probs[option] / sum));
            shares
                .try_into()
                .map_err(|why: crate::Error| why.to_string())
        });
        distribution.map_or_else(Scores::Failed, Scores::Probabilities)
    }
}

impl Valid {
    pub fn new(options: &[String], returned: &Map<String, Value>) -> Result<Self, String> {
        if returned.len() != options.len()
            || !options.iter().all(|name| returned.contains_key(name))
        {
            return Err("the keys are not the labels".to_owned());
        }
        let share = |(label, p): (&String, &Value)| {
            Some((
                label.clone(),
                p.as_f64().filter(|p| (0.0..=1.0).contains(p))?,
            ))
        };
        let probs: Option<IndexMap<_, _>> = returned.iter().map(share).collect();
        let mut probs = probs.ok_or("a probability is no number from 0 to 1")?;
        // Upstream compares in f64 with no slack, so 0.49 + 0.49 is just outside.
        let sum: f64 = probs.values().sum();
        if (sum - 1.0).abs() > TOLERANCE {
            return Err(format!("the probabilities sum to {sum}"));
        }
        let renormalized = (sum - 1.0).abs() > STRICT_TOLERANCE;
        if renormalized {
            probs.values_mut().for_each(|p| *p /= sum);
        }
        Ok(Self {
            probs,
            renormalized,
        })
    }

    /// A tie goes to the label that sorts first as a string.
    pub fn top(&self) -> (&str, f64) {
        let labels = self.probs.iter().map(|(label, &p)| (label.as_str(), p));
        labels
            .min_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(b.0)))
            .expect("a question has an option")
    }
}
