//! Text or structured data that a user gives the model to read.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;

use super::quote::excerpt;
use crate::{Error, Result};

/// A string, a JSON object or a JSON array: a state, an instruction or a description.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Content(Value);

impl Content {
    /// Checks `value`, which an error calls `what`.
    pub fn new(value: Value, what: &str) -> Result<Self> {
        match value {
            Value::String(_) | Value::Object(_) | Value::Array(_) => Ok(Self(value)),
            other => {
                let found = excerpt(&other.to_string());
                Err(Error::Request(format!(
                    "{what} is {found}; give a string, an object or an array"
                )))
            }
        }
    }

    pub(super) fn optional(value: Option<&Value>, what: &str) -> Result<Option<Self>> {
        value
            .filter(|value| !value.is_null())
            .map(|value| Self::new(value.clone(), what))
            .transpose()
    }

    /// What the model reads: a string as it is, and anything else as indented JSON in the user's
    /// key order.
    pub fn text(&self) -> Cow<'_, str> {
        match &self.0 {
            Value::String(text) => text.into(),
            structured => format!("{structured:#}").into(),
        }
    }

    /// The content as it was given.
    pub fn value(&self) -> &Value {
        &self.0
    }
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}
