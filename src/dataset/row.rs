//! One row of a dataset: a wire request with an id and, optionally, the right answers.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::label;
use super::text::spelling;
use crate::decision::quote::excerpt;
use crate::decision::{Kind, Question, Request};
use crate::error::unknown;

/// A state and everything that may be asked about it.
#[derive(Debug, Clone)]
pub struct Row {
    pub id: String,
    /// Rows of one group stay in one fold.
    pub group: Option<String>,
    /// The file and line, for messages.
    pub origin: String,
    pub request: Request,
    /// For each question, the place of its right option.
    pub expected: Vec<Option<usize>>,
    /// Asked before the request's own questions, and never scored.
    pub companions: Arc<[Question]>,
    /// Its value in each column that figures are sliced by. They change no answer.
    pub slices: BTreeMap<String, String>,
}

impl Row {
    pub fn new(id: String, origin: String, request: Request, expected: Vec<Option<usize>>) -> Self {
        Self {
            id,
            group: None,
            origin,
            request,
            expected,
            companions: Arc::default(),
            slices: BTreeMap::new(),
        }
    }

    /// Checks `wire`, and ignores the keys that it does not know.
    pub fn from_wire(wire: &Value, origin: String) -> Result<Self> {
        let id = match &wire["id"] {
            Value::String(id) if !id.trim().is_empty() => id.clone(),
            Value::Number(id) => id.to_string(),
            _ => {
                bail!("the row needs an \"id\"; give it a string or a number that no other row has")
            }
        };
        let request = Request::from_wire(wire)?;
        let mut expected = vec![None; request.questions().len()];
        let answers = match &wire["expected"] {
            Value::Null => None,
            Value::Object(answers) => Some(answers),
            other => bail!(
                "\"expected\" is {}; give an object of question ids to answers",
                shown(other)
            ),
        };
        for (name, answer) in answers
            .into_iter()
            .flatten()
            .filter(|(_, answer)| !answer.is_null())
        {
            let Some((place, _, question)) = request.questions().get_full(name) else {
                bail!(
                    "\"expected\" names an {}",
                    unknown(
                        "question",
                        &excerpt(name),
                        request.questions().keys().map(String::as_str)
                    )
                );
            };
            expected[place] = match option(question, answer) {
                Err(_) if answer.as_str().is_some_and(label::is_missing) => None,
                found => Some(found.with_context(|| format!("\"expected\" of {name:?}"))?),
            };
        }
        Ok(Self::new(id, origin, request, expected))
    }

    /// Everything about the row that can change a result.
    pub fn content(&self) -> Value {
        let mut parts = vec![json!(self.id), self.request.to_wire(), json!(self.expected)];
        parts.extend(
            self.group
                .iter()
                .map(|group| json!(group))
                .chain(self.companions.iter().map(Question::to_wire)),
        );
        parts.into()
    }
}

fn option(question: &Question, answer: &Value) -> Result<usize> {
    match (question.kind(), answer) {
        (Kind::Score, Value::Number(_) | Value::String(_)) => level(question, &spelling(answer)),
        (_, Value::String(name)) => label::option(question, name, &[]),
        (Kind::Noul, Value::Bool(_) | Value::Number(_)) => {
            label::option(question, &spelling(answer), &[])
        }
        (Kind::Noul, other) => bail!(
            "found {}; give true, false, \"yes\" or \"no\"",
            shown(other)
        ),
        // A bare 1 could be the option "1" or the second option.
        (_, other) => bail!("found {}; give the option's name, in quotes", shown(other)),
    }
}

fn shown(value: &Value) -> String {
    excerpt(&value.to_string())
}

/// The wire form counts levels from 0, even where their descriptions are other numbers.
fn level(question: &Question, answer: &str) -> Result<usize> {
    match answer.parse::<f64>() {
        Ok(_) => label::find(question.option_names(), answer)?
            .with_context(|| label::unmatched(answer, question.option_names())),
        Err(_) => label::option(question, answer, &[]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expected(question: Value, answer: Value) -> Result<Option<usize>> {
        let wire = json!({"id": "a", "state": "s", "questions": {"q": question}, "expected": {"q": answer}});
        Ok(Row::from_wire(&wire, String::new())?.expected[0])
    }

    #[test]
    fn a_choice_is_matched_by_name_and_never_by_index() {
        let choice = json!({"type": "choice", "criteria": {"2": null, "1": null, "0": null}});
        assert_eq!(expected(choice.clone(), json!("0")).unwrap(), Some(2));
        assert!(format!("{:#}", expected(choice, json!(1)).unwrap_err()).contains("in quotes"));
    }

    #[test]
    fn options_that_look_like_other_types_keep_their_spelling() {
        let names = ["Yes", "No", "True", "1.10", "007", "null"];
        let choice = json!({"type": "choice", "criteria": names.iter().map(|name| (*name, ())).collect::<Value>()});
        for (place, name) in names.iter().enumerate() {
            assert_eq!(expected(choice.clone(), json!(name)).unwrap(), Some(place));
        }
    }

    #[test]
    fn a_level_is_an_integer_or_a_string() {
        let score = json!({"type": "score", "criteria": ["low", "middling", "high"]});
        for answer in [json!(2), json!("2"), json!(2.0)] {
            assert_eq!(expected(score.clone(), answer).unwrap(), Some(2));
        }
        for answer in [json!(3), json!(-1), json!(1.5), json!(true)] {
            assert!(expected(score.clone(), answer).is_err());
        }
    }

    #[test]
    fn a_noul_is_a_boolean_or_a_word() {
        let noul = json!({"type": "noul", "instructions": "Is it?"});
        let answers = [
            json!(true),
            json!("Yes"),
            json!(false),
            json!("no"),
            json!(null),
        ];
        let places = answers.map(|answer| expected(noul.clone(), answer).unwrap());
        assert_eq!(places, [Some(0), Some(0), Some(1), Some(1), None]);
    }
}
