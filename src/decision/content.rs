//! Text or structured data that a user gives the model to read.

use std::borrow::Cow;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::Picture;
use super::quote::excerpt;
use crate::{Error, Result};

/// A string, a JSON object or a JSON array: a state, an instruction or a description. A state may
/// also hold pictures.
#[derive(Debug, Clone, PartialEq)]
pub struct Content {
    value: Value,
    pictures: Vec<Picture>,
}

/// With pictures, it is written with their hashes, so that a hash of it covers them.
impl Serialize for Content {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.pictures.is_empty() {
            return self.value.serialize(serializer);
        }
        let hashes = Vec::from_iter(self.pictures.iter().map(Picture::sha256));
        json!({"state": self.value, "images": hashes}).serialize(serializer)
    }
}

impl Content {
    /// Checks `value`, which an error calls `what`.
    pub fn new(value: Value, what: &str) -> Result<Self> {
        match value {
            Value::String(_) | Value::Object(_) | Value::Array(_) => Ok(Self::of(value)),
            other => {
                let found = excerpt(&other.to_string());
                Err(Error::Request(format!(
                    "{what} is {found}; give a string, an object or an array"
                )))
            }
        }
    }

    fn of(value: Value) -> Self {
        Self {
            value,
            pictures: Vec::new(),
        }
    }

    /// The same state with `pictures` before its text, after any that it has.
    pub fn with_pictures(mut self, pictures: Vec<Picture>) -> Result<Self> {
        self.pictures.extend(pictures);
        super::picture::check_count(self.pictures.len())?;
        Ok(self)
    }

    /// The same pictures with another text.
    #[cfg(feature = "harness")]
    pub(crate) fn with_text(&self, text: String) -> Self {
        Self {
            value: text.into(),
            pictures: self.pictures.clone(),
        }
    }

    /// Its pictures, in the order that they are shown.
    pub fn pictures(&self) -> &[Picture] {
        &self.pictures
    }

    /// Its text and the hashes of its pictures. Equal states have equal keys.
    #[cfg(feature = "harness")]
    pub(crate) fn key(&self) -> String {
        let hashes = self.pictures.iter().map(Picture::sha256);
        hashes.fold(self.text().into_owned(), |key, hash| key + hash)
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
        match &self.value {
            Value::String(text) => text.into(),
            structured => format!("{structured:#}").into(),
        }
    }

    /// The content as it was given.
    pub fn value(&self) -> &Value {
        &self.value
    }
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        Self::of(text.into())
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self::of(text.into())
    }
}
