//! A key of a spec that the command line replaces.

use std::fmt::Display;
use std::str::FromStr;

use anyhow::{Context, Result};
use serde_yaml::{Mapping, Value};

use super::bounds;

/// One `--set KEY=VALUE`.
#[derive(Debug, Clone)]
pub struct Override {
    pub(super) key: String,
    text: String,
    value: Value,
}

impl FromStr for Override {
    type Err = String;

    fn from_str(assignment: &str) -> Result<Self, String> {
        let (key, text) = assignment
            .split_once('=')
            .ok_or("write KEY=VALUE, such as sweep.questions=[1,8]")?;
        if let Some((why, _)) = bounds::excess(text) {
            return Err(why);
        }
        if key.split('.').count() > bounds::MAX_DEPTH {
            return Err(format!(
                "the key is nested deeper than the limit of {} levels",
                bounds::MAX_DEPTH
            ));
        }
        // A shell variable that is not set would otherwise take a limit away, and the gate would
        // pass.
        if text.trim().is_empty() && key.trim().starts_with("gate.") {
            return Err(format!(
                "it has no value; give one, or write {key}=null to take it out"
            ));
        }
        let value = serde_yaml::from_str(text).map_err(|_| {
            format!("the value is not YAML; put text in quotes: {key}='\"{text}\"'")
        })?;
        Ok(Self {
            key: key.trim().to_owned(),
            text: text.to_owned(),
            value,
        })
    }
}

impl Display for Override {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}={}", self.key, self.text)
    }
}

impl Override {
    /// Sets the key, or takes it out when the value is empty.
    pub(super) fn apply(&self, document: &mut Value) -> Result<()> {
        let parts: Vec<&str> = self.key.split('.').collect();
        let (mut value, last) = (document, parts.len() - 1);
        for (depth, part) in parts.iter().enumerate() {
            if value.is_null() {
                *value = Mapping::new().into();
            }
            let keys = value.as_mapping_mut();
            let keys = keys.with_context(|| {
                format!(
                    "--set {self}: {:?} holds no keys; set it whole",
                    parts[..depth].join(".")
                )
            })?;
            if depth == last && self.value.is_null() {
                keys.shift_remove(part);
                return Ok(());
            }
            value = keys.entry((*part).into()).or_insert(Value::Null);
        }
        *value = self.value.clone();
        Ok(())
    }

    /// Whether `key` is the one that was set, or lies inside it or on the way to it.
    pub(super) fn touches(&self, key: &str) -> bool {
        let within = |inner: &str, outer| {
            inner
                .strip_prefix(outer)
                .is_some_and(|rest: &str| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        within(key, self.key.as_str()) || within(&self.key, key)
    }
}
