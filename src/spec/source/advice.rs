//! Rewords serde's messages, which name Rust's types and no cure.

use crate::error::unknown;
use crate::spec::Axis;

pub fn advise(message: &str) -> String {
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    match quoted.split_first() {
        Some((key, known)) if message.starts_with("unknown field") => {
            let is_axis = || Axis::ALL.iter().any(|axis| axis.name() == *key);
            if known.contains(&"sweep") && is_axis() {
                format!("{key:?} is an axis; put it under sweep, as sweep.{key}")
            } else if *key == "model" && known.contains(&"topology") {
                "list the models at the top of the spec, beside sweep".to_owned()
            } else {
                unknown("key", key, known.iter().copied())
            }
        }
        Some((key, _)) if message.starts_with("missing field") => {
            format!("the key {key:?} is missing; add it")
        }
        _ if message.ends_with("expected a string") => {
            format!(
                "{}; put it in quotes",
                message.replace("unit value", "no value")
            )
        }
        _ => message
            .replace("a nonzero usize", "a whole number above 0")
            .replace("expected usize", "expected a whole number")
            .replace("expected u64", "expected a whole number")
            .replace("expected f64", "expected a number, such as 0.05")
            .replace("expected a boolean", "expected true or false")
            .replace("struct Wording", "templates, as in {system: Be brief.}")
            .replace("unit value", "no value"),
    }
}
