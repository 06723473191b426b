//! What is filled into a single request, and what is said of its answers.

use serde_json::Value;

use crate::decider::Outcome;
use crate::decision::{LOW_LABEL_MASS, Request, Scope, json};
use crate::observer;

/// The `request` with the profile's `questions` if it has none of its own, and with an empty state
/// if it has none and `has_pictures`.
pub fn with_defaults(request: String, questions: Option<Value>, has_pictures: bool) -> String {
    let Ok(Value::Object(mut wire)) = json::parse(&request) else {
        return request;
    };
    if let Some(questions) = questions {
        wire.entry("questions").or_insert(questions);
    }
    if has_pictures {
        wire.entry("state").or_insert("".into());
    }
    Value::from(wire).to_string()
}

/// Warns of each answer whose probabilities rest on little. `probed` says that a profile may read
/// hidden rows.
pub fn warn_of_readouts(request: &Request, outcome: &Outcome, probed: bool) {
    for (id, decision) in request.questions().keys().zip(&outcome.decisions) {
        if decision.unknown() > 0.0 {
            observer::warn(format_args!(
                "the server left labels of {id:?} out of its list, so a probability may be \
                 off by up to {:.2e}",
                decision.unknown()
            ));
        }
        // A probe does not read the labels.
        let mass = decision
            .label_mass
            .filter(|_| !(probed && decision.fit == Some(Scope::Question)));
        if let Some(mass) = mass.filter(|&mass| mass < LOW_LABEL_MASS) {
            observer::warn(format_args!(
                "the labels of {id:?} hold only {:.1}% of the model's probability, so it \
                 would rather say something else; try another --readout or a larger model",
                100.0 * mass
            ));
        }
    }
}
