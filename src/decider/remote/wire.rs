//! A request as a server gets it, and its reply as decisions.

use serde_json::{Value, json};

use crate::Failure;
use crate::decision::{Decision, Distribution, Kind, Question, Request};

/// What rounding to two decimals can do to one probability.
const ROUNDING: f64 = 0.005;
/// A sum may always be this far from 1, as in JevBench.
const LEAST_TOLERANCE: f64 = 0.02;

pub fn body(request: &Request, model: &str) -> Value {
    let questions: Value = request
        .questions()
        .iter()
        .map(|(id, question)| (id, listed(question)))
        .collect();
    json!({"state": request.state(), "model": model, "questions": questions})
}

/// The wire form with the options in their listed order. A level's place is its meaning, so levels
/// never move.
fn listed(question: &Question) -> Value {
    let mut wire = question.to_wire();
    if let Some(criteria) = wire["criteria"].as_object() {
        let criteria: Vec<_> = criteria.iter().collect();
        let listed = question.listing().iter().map(|&option| criteria[option]);
        let described =
            listed.filter(|(_, text)| question.kind() == Kind::Choice || !text.is_null());
        wire["criteria"] = described
            .map(|(name, text)| (name.clone(), text.clone()))
            .collect();
    }
    // The API takes a null for a key that is left out, but not every server does.
    if let Some(fields) = wire.as_object_mut() {
        fields.retain(|_, value| !value.is_null() && *value != json!({}));
    }
    wire
}

pub fn decisions(request: &Request, reply: &Value) -> Result<Vec<Decision>, Failure> {
    let decision = |(id, question): (&String, &Question)| match &reply["answers"][id] {
        Value::Null => Err(format!("the reply has no answer to {id:?}").into()),
        answer => distribution(question, answer)
            .map(Into::into)
            .map_err(|why| Failure {
                reason: format!("the answer to {id:?} {}", why.reason),
                ..why
            }),
    };
    request.questions().iter().map(decision).collect()
}

/// Matches by name, takes an option that is left out as 0, and rescales a sum that rounding moved.
fn distribution(question: &Question, answer: &Value) -> Result<Distribution, Failure> {
    let kind = question.kind();
    if answer["type"] != kind.name() {
        return Err(format!("is not of the type {kind}").into());
    }
    let share = |value: &Value| {
        value
            .as_f64()
            .filter(|p| (0.0..=1.0 + ROUNDING).contains(p))
            .map(|p| p.min(1.0))
    };
    let shares: Vec<f64> = if kind == Kind::Noul {
        let yes = share(&answer["noul"]).ok_or("has no \"noul\" from 0 to 1")?;
        vec![yes, 1.0 - yes]
    } else {
        let named = answer["probabilities"]
            .as_object()
            .ok_or("has no object of \"probabilities\"")?;
        if let Some(name) = named
            .keys()
            .find(|name| !question.option_names().any(|option| option == *name))
        {
            return Err(Failure {
                reason: "has an option that was not offered".into(),
                quote: Some(format!("{name:?}")),
            });
        }
        let shares = question
            .option_names()
            .map(|name| named.get(name).map_or(Some(0.0), share));
        shares
            .collect::<Option<_>>()
            .ok_or("has a probability that is no number from 0 to 1")?
    };
    let sum: f64 = shares.iter().sum();
    if sum == 0.0
        || (sum - 1.0).abs() > (ROUNDING * shares.len() as f64).max(LEAST_TOLERANCE) + 1e-9
    {
        return Err(format!("has probabilities that sum to {sum:.3}").into());
    }
    Distribution::try_from(shares.iter().map(|p| p / sum).collect::<Vec<_>>())
        .map_err(|error| error.to_string().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trees() -> Question {
        Question::from_wire(
            &json!({"type": "choice", "criteria": {"oak": null, "elm": "tall", "ash": null}}),
        )
        .unwrap()
    }

    fn read(probabilities: Value) -> Result<Vec<f64>, Failure> {
        let answer = json!({"type": "choice", "probabilities": probabilities});
        Ok(distribution(&trees(), &answer)?
            .probabilities()
            .iter()
            .map(|p| (p * 1e6).round() / 1e6)
            .collect())
    }

    #[test]
    fn probabilities_are_matched_by_name_through_rounding_and_zeros() {
        assert_eq!(
            read(json!({"ash": 0.1, "oak": 0.6, "elm": 0.3})).unwrap(),
            [0.6, 0.3, 0.1]
        );
        assert_eq!(
            read(json!({"elm": 0.33, "oak": 0.33, "ash": 0.33})).unwrap(),
            [0.333333; 3]
        );
        assert_eq!(read(json!({"elm": 1, "ash": 0})).unwrap(), [0.0, 1.0, 0.0]);
    }

    #[test]
    fn what_rounding_cannot_explain_is_no_answer() {
        for (probabilities, why) in [
            (json!({"oak": 0.6, "elm": 0.3}), "sum to 0.900"),
            (json!({"oak": 0.5, "fir": 0.5}), "not offered"),
            (json!({"oak": 1.2, "elm": -0.2}), "no number"),
            (json!({"oak": "1"}), "no number"),
            (json!([0.6, 0.3, 0.1]), "no object"),
        ] {
            assert!(
                read(probabilities).unwrap_err().reason.contains(why),
                "{why}"
            );
        }
    }

    #[test]
    fn options_go_out_in_their_listed_order_and_levels_in_their_own() {
        let sent = |question: Question, listing: Vec<usize>| {
            listed(&question.listed(listing).unwrap()).to_string()
        };
        assert_eq!(
            sent(trees(), vec![1, 2, 0]),
            r#"{"type":"choice","criteria":{"elm":"tall","ash":null,"oak":null}}"#
        );
        for wire in [
            json!({"type": "score", "criteria": ["low", "high"]}),
            json!({"type": "noul", "instructions": "?"}),
        ] {
            assert_eq!(
                sent(Question::from_wire(&wire).unwrap(), vec![1, 0]),
                wire.to_string()
            );
        }
    }
}
