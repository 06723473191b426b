//! Typed access to a model's `config.json`, or to GGUF metadata.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::hub::ModelFile;
use crate::{Error, Result};

/// A JSON object in which a null is the same as a missing key.
#[derive(Debug, Clone, Default)]
pub struct Config(pub Value);

impl From<Value> for Config {
    fn from(value: Value) -> Self {
        Self(value)
    }
}

impl Config {
    pub fn read(file: &ModelFile) -> Result<Self> {
        let text = file.text()?;
        serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map(Self)
            .map_err(|error| file.error(error))
    }

    pub fn has(&self, key: &str) -> bool {
        !self.0[key].is_null()
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        serde::Deserialize::deserialize(&self.0[key])
            .map_err(|error| Error::Model(format!("the model's {key:?} cannot be read: {error}")))
    }

    pub fn need<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        self.get(key)?
            .ok_or_else(|| Error::Model(format!("the model's configuration has no {key:?}")))
    }

    /// A count or a width, which must be positive and believable.
    pub fn size(&self, key: &str, most: usize) -> Result<usize> {
        match self.need(key)? {
            size @ 1.. if size <= most => Ok(size),
            size => Err(Error::Model(format!(
                "the model's {key:?} is {size}; it must be from 1 to {most}"
            ))),
        }
    }

    /// The object under `key`, which is empty if there is none.
    pub fn child(&self, key: &str) -> Self {
        Self(self.0[key].clone())
    }

    /// The part of a multimodal model's configuration that describes its text model, or else the
    /// whole.
    pub fn text_model(&self) -> Self {
        match (
            self.has("text_config"),
            self.0["tie_word_embeddings"] == true,
        ) {
            (false, _) => self.clone(),
            (true, false) => self.child("text_config"),
            // The LM head belongs to the whole model.
            (true, true) => Self(json!({"tie_word_embeddings": true})).or(&self.0["text_config"]),
        }
    }

    /// The same with `defaults` wherever a key is missing.
    pub fn or(&self, defaults: &Value) -> Self {
        let given = self
            .0
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| !value.is_null());
        let all = defaults.as_object().into_iter().flatten().chain(given);
        Self(all.map(|(key, value)| (key, value.clone())).collect())
    }
}
