//! What a server could refuse in every request, whatever its text.

use serde_json::{Map, Value, json};

use crate::Result;
use crate::decision::{Kind, Request};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RequestShape {
    has_object_state: bool,
    has_choice: bool,
    has_score: bool,
    has_noul: bool,
    has_several: bool,
}

impl RequestShape {
    pub fn of(request: &Request) -> Self {
        let has = |kind| {
            request
                .questions()
                .values()
                .any(|question| question.kind() == kind)
        };
        Self {
            has_object_state: request.state().value().is_object(),
            has_choice: has(Kind::Choice),
            has_score: has(Kind::Score),
            has_noul: has(Kind::Noul),
            has_several: request.questions().len() > 1,
        }
    }

    /// The same kind of state, with one yes/no question.
    pub fn plainest(self) -> Self {
        Self {
            has_choice: false,
            has_score: false,
            has_noul: true,
            has_several: false,
            ..self
        }
    }

    /// The least request of this shape, with none of the user's text.
    pub fn control(self) -> Result<Request> {
        // No cache in front of the server has seen this one.
        let text = format!("Door {} is open.", rand::random::<u32>());
        let state = if self.has_object_state {
            json!({"note": text})
        } else {
            json!(text)
        };
        let kinds = [
            (
                self.has_noul,
                json!({"type": "noul", "instructions": "Is it open?"}),
            ),
            (
                self.has_choice,
                json!({"type": "choice", "instructions": "How is it?", "criteria": {"open": null, "shut": null}}),
            ),
            (
                self.has_score,
                json!({"type": "score", "instructions": "How open is it?", "criteria": ["shut", "open"]}),
            ),
        ];
        let kinds: Vec<Value> = kinds
            .into_iter()
            .filter_map(|(has, question)| has.then_some(question))
            .collect();
        let count = kinds.len().max(1 + usize::from(self.has_several));
        let ids = ["control", "control-2", "control-3"].map(String::from);
        let questions: Map<String, Value> = ids
            .into_iter()
            .zip(kinds.into_iter().cycle())
            .take(count)
            .collect();
        Request::from_wire(&json!({"state": state, "questions": questions}))
    }
}
