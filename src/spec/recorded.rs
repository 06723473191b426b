//! A spec and its command as a run records them, which under `keep_text: false` is without the
//! questions' text.

use anyhow::{Context, Result};
use serde_json::Value;

use super::Spec;
use crate::decision::quote::WITHHELD;

const WRITTEN: [&str; 2] = ["questions", "companions"];

impl Spec {
    /// The spec with its defaults filled in. Option names stay, as they do in the tables.
    pub fn recorded(&self) -> Result<Value> {
        let mut spec = serde_json::to_value(self)?;
        for key in WRITTEN.into_iter().filter(|_| !self.keep_text) {
            let questions = spec.get_mut(key).and_then(Value::as_object_mut);
            questions
                .into_iter()
                .flat_map(|questions| questions.values_mut())
                .for_each(withhold);
        }
        Ok(spec)
    }

    /// `command`, less any text that its `--set` gave to a question.
    pub fn recorded_command(&self, command: String) -> Result<String> {
        if self.keep_text {
            return Ok(command);
        }
        let words = shlex::split(&command)
            .context("the command cannot be recorded")?
            .into_iter();
        let words = words.map(|word| match word.split_once('=') {
            Some((key, _)) if holds_text(key) => format!("{key}={WITHHELD}"),
            _ => word,
        });
        Ok(shlex::try_join(
            Vec::from_iter(words).iter().map(String::as_str),
        )?)
    }
}

fn withhold(question: &mut Value) {
    let lists_names = question["type"] == "choice";
    let hide = |text: &mut Value| {
        if !text.is_null() {
            *text = WITHHELD.into();
        }
    };
    question.get_mut("instructions").into_iter().for_each(hide);
    match question.get_mut("criteria") {
        Some(Value::Object(options)) => options.values_mut().for_each(hide),
        Some(Value::Array(levels)) if !lists_names => levels.iter_mut().for_each(hide),
        _ => {}
    }
}

/// Whether `key` is a question's instructions or criteria, lies inside them, or is on the way to
/// them.
fn holds_text(key: &str) -> bool {
    let parts: Vec<&str> = key.split('.').collect();
    WRITTEN.contains(&parts[0])
        && parts
            .get(2)
            .is_none_or(|part| ["instructions", "criteria"].contains(part))
}
