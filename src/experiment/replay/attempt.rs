//! An attempt at one JevBench task with isolab's own prompt.

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use crate::Error;
use crate::dataset::jevbench::QUESTION;
use crate::decision::{Decision, Distribution, Kind, Question, wire_answers};
use crate::experiment::Study;
use crate::experiment::meter::Meter;
use crate::experiment::steps::Step;
use crate::record::{Answer, Attempt, Measurement, Scores};
use crate::spec::Temperature;

/// Whether `error` is about one task, which the model cannot take whole. That is a failed attempt.
pub fn fails_one_task(error: &Error) -> bool {
    matches!(error, Error::TooLong { .. } | Error::Request(_))
}

/// Asks the step's task, and reads the wire answer as a server's would be read.
pub fn attempt(study: &Study, step: &Step, meter: &mut Meter) -> Result<Measurement> {
    let (cell, request) = (&study.cells[0], &study.rows[step.state.0].request);
    let failed = |why: String| {
        let answer = Answer::new(0, 0, Scores::Failed(why.clone()));
        Measurement::of_attempt(step.state, answer, Attempt::new(&cell.model, Err(why)))
    };
    let responses = match meter.ask(study, step, request) {
        Ok(responses) => responses,
        Err(error) if error.downcast_ref().is_some_and(fails_one_task) => {
            return Ok(failed(error.to_string()));
        }
        Err(error) => return Err(error),
    };
    let decision = match &responses.decisions[0] {
        Ok(decision) => decision,
        Err(why) => return Ok(failed(why.clone())),
    };
    let cost = responses.cost.context("the model gave no answer")?;
    let answers = wire_answers(request, &[tempered(decision, cell.temperature)?]);
    let attempt = Attempt {
        latency_s: (!cost.retried).then(|| cost.latency().as_secs_f64()),
        usage: json!({"input_tokens": cost.tokens + cost.cached_tokens, "output_tokens": 0}),
        ..Attempt::new(
            &cell.model,
            probabilities(&request.questions()[0], &answers),
        )
    };
    let answer = Answer {
        label_mass: decision.label_mass,
        served: decision.served,
        ..Answer::new(0, 0, decision.into())
    };
    Ok(Measurement {
        timing: responses.timing,
        ..Measurement::of_attempt(step.state, answer, attempt)
    })
}

/// A run asks at a temperature of 1, and applies its cell's to the scores.
fn tempered(decision: &Decision, temperature: Temperature) -> Result<Decision> {
    let mut decision = decision.clone();
    if let Some(scores) = decision
        .log_scores
        .as_ref()
        .filter(|_| temperature != Temperature::ONE)
    {
        decision.distribution = Distribution::from_log_scores(scores, temperature.get())?;
    }
    Ok(decision)
}

/// What JevBench's adapter takes from a reply's `answers`. Keys and sums are the grader's business.
pub(super) fn probabilities(
    question: &Question,
    answers: &Value,
) -> Result<Map<String, Value>, String> {
    let answer = &answers[QUESTION];
    if answer["type"] != question.kind().name() {
        return Err(format!(
            "the reply has no answer of the type {} to {QUESTION:?}",
            question.kind()
        ));
    }
    match question.kind() {
        Kind::Noul => {
            let yes = answer["noul"].as_f64().filter(|p| (0.0..=1.0).contains(p));
            let yes = yes.ok_or("the answer has no \"noul\" from 0 to 1")?;
            Ok(Map::from_iter([
                ("yes".to_owned(), yes.into()),
                ("no".to_owned(), (1.0 - yes).into()),
            ]))
        }
        Kind::Choice if !question.option_names().any(|name| answer["choice"] == name) => {
            Err("the answer's \"choice\" is none of the labels".to_owned())
        }
        _ => Ok(answer["probabilities"]
            .as_object()
            .ok_or("the answer has no object of \"probabilities\"")?
            .clone()),
    }
}
