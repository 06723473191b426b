//! A decision, and its wire form.

use serde::Serialize;
use serde_json::{Value, json};

use super::Served;
use super::{Distribution, Kind, Question, Request};
use crate::keyword::keyword;

/// Below this label mass, the model would rather have said something other than an option.
pub const LOW_LABEL_MASS: f64 = 0.5;

/// One question's answer.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Decision {
    /// The probability of each option.
    pub distribution: Distribution,
    /// Each option's log-probability at temperature 1, from a decider that reads logits.
    pub log_scores: Option<Vec<f64>>,
    /// The share of the whole vocabulary's probability that the labels hold at the first read, if
    /// it was asked for.
    pub label_mass: Option<f64>,
    /// The normed hidden row at the first read, if it was asked for.
    pub hidden: Option<Vec<f32>>,
    /// The answer was generated and named no option. The distribution is then uniform, and is no
    /// answer.
    pub unparsed: bool,
    /// Work that was done before any state went into it. Under `frozen`, any other answer is exact.
    pub prepared: bool,
    /// It was a close call, and was asked again exactly.
    pub rechecked: bool,
    /// What an engine's server showed of its work on it.
    pub served: Option<Served>,
    /// What the model saw, if it was asked for.
    pub trace: Option<Trace>,
    /// Which of a profile's fits gave the distribution, under a profile.
    pub fit: Option<Scope>,
    /// Whether the answer is sure enough to act on, under a profile.
    pub verdict: Option<Verdict>,
}

keyword! {
    /// The decisions that a fit was learned from.
    pub enum Scope as "fit" {
        /// Those on this very question.
        Question = "question",
        /// Those on questions of its type.
        Type = "type",
        /// Those of every type, since its own had too few.
        All = "all",
        /// No fit was applied.
        None = "none",
    }
}

keyword! {
    /// What to do with an answer.
    pub enum Verdict as "verdict" {
        /// It reaches a threshold that was proven to keep errors within a target.
        Act = "act",
        /// It does not, or no threshold covers it.
        Escalate = "escalate",
    }
}

impl Decision {
    /// Whether what a server left out could make another option the answer.
    pub fn is_in_doubt(&self) -> bool {
        self.served
            .is_some_and(|served| served.could_turn(&self.distribution))
    }

    /// See [`Served::unknown`].
    pub fn unknown(&self) -> f64 {
        self.served.map_or(0.0, |served| served.unknown)
    }
}

impl From<Distribution> for Decision {
    fn from(distribution: Distribution) -> Self {
        Self {
            distribution,
            log_scores: None,
            label_mass: None,
            hidden: None,
            unparsed: false,
            prepared: false,
            rechecked: false,
            served: None,
            trace: None,
            fit: None,
            verdict: None,
        }
    }
}

/// The first read of a decision, in enough detail to repeat it with another engine.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Trace {
    /// The text of `prompt_ids`.
    pub prompt: String,
    /// The whole path to the first read.
    pub prompt_ids: Vec<u32>,
    /// The distinct ids read there, in option order.
    pub label_ids: Vec<u32>,
    /// The logits at `label_ids`.
    pub logits: Vec<f32>,
    /// Each option's whole label beyond `prompt_ids`, up to the id that tells it from the others,
    /// or to its end if it is the start of another.
    pub label_paths: Vec<Vec<u32>>,
    /// See [`Decision::label_mass`].
    pub label_mass: f64,
}

/// The `answers` object of a wire response.
pub fn wire_answers(request: &Request, decisions: &[Decision]) -> Value {
    let answer = |question, decision: &Decision| {
        let mut answer = wire_answer(question, &decision.distribution);
        if decision.unknown() > 0.0 {
            answer["x_unknown"] = decision.unknown().into();
        }
        if let Some(fit) = decision.fit {
            answer["x_fit"] = fit.name().into();
        }
        if let Some(verdict) = decision.verdict {
            answer["x_verdict"] = verdict.name().into();
        }
        answer
    };
    request
        .questions()
        .iter()
        .zip(decisions)
        .map(|((id, question), decision)| (id, answer(question, decision)))
        .collect()
}

fn wire_answer(question: &Question, distribution: &Distribution) -> Value {
    let probabilities: Value = question
        .option_names()
        .zip(distribution.probabilities().iter().copied())
        .collect();
    match question.kind() {
        Kind::Noul => json!({"type": "noul", "noul": probabilities["yes"]}),
        Kind::Choice => json!({
            "type": "choice",
            "choice": question.options()[distribution.selected()].name,
            "probabilities": probabilities,
            "confidence": choice_confidence(distribution),
        }),
        Kind::Score => json!({
            "type": "score",
            "score": distribution.expected_level(),
            "legend": question.options().iter().map(|level| (&level.name, json!(level.description))).collect::<Value>(),
            "probabilities": probabilities,
            "confidence": score_confidence(distribution),
        }),
    }
}

/// How far the top probability is from a uniform guess, as the API defines it.
fn choice_confidence(distribution: &Distribution) -> f64 {
    let chance = 1.0 / distribution.probabilities().len() as f64;
    if chance == 1.0 {
        1.0
    } else {
        ((distribution.top() - chance) / (1.0 - chance)).max(0.0)
    }
}

/// One less the spread around the mode, over the spread of a uniform guess around the middle, as
/// the API defines it.
fn score_confidence(distribution: &Distribution) -> f64 {
    let levels = distribution.probabilities().len() as f64;
    let spread = |centre: f64, weight: &dyn Fn(f64) -> f64| -> f64 {
        distribution
            .probabilities()
            .iter()
            .enumerate()
            .map(|(i, &p)| weight(p) * (i as f64 - centre).abs())
            .sum()
    };
    let uniform = spread((levels - 1.0) / 2.0, &|_| 1.0 / levels);
    if uniform == 0.0 {
        1.0
    } else {
        (1.0 - spread(distribution.selected() as f64, &|p| p) / uniform).max(0.0)
    }
}
