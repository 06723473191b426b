//! `isolab serve`, as a process on a loopback port, and the batches that it hands to the model.
#![cfg(unix)]

mod batch;
mod contract;
mod guards;
mod load;
mod measured;
pub mod server;

use serde_json::{Value, json};

const MODEL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/tiny/llama");

fn ticket(state: impl Into<Value>) -> Value {
    json!({"state": state.into(), "questions": {
        "action": {"type": "choice", "instructions": "What next?",
                   "criteria": {"pay": null, "pay_later": "Wait a month", "refund": null}},
        "late": {"type": "noul", "instructions": "Is it late?"},
        "mood": {"type": "score", "instructions": "How upset?", "criteria": ["calm", "annoyed", "furious"]},
    }})
}

fn one(question: Value) -> Value {
    json!({"state": "An oak.", "questions": {"q": question}})
}

fn noul(instructions: impl Into<Value>) -> Value {
    json!({"type": "noul", "instructions": instructions.into()})
}
