//! JSON parsing that refuses a repeated key, which `serde_json` would resolve by dropping a
//! question or option.

use std::collections::HashSet;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::quote::quoted;

/// Parses one JSON document, after a byte-order mark if there is one. A number keeps the digits
/// that it was written with.
pub fn parse(text: &str) -> serde_json::Result<Value> {
    let text = text.trim_start_matches('\u{feff}');
    serde_json::from_str::<UniqueKeys>(text).map_err(|error| match error.to_string() {
        cause if cause.contains("surrogate") || cause.contains("end of hex escape") => {
            let place = format!("line {} column {}", error.line(), error.column());
            Error::custom(format!(
                "half of an emoji (a lone surrogate) is at {place}; cut text between characters"
            ))
        }
        _ => error,
    })?;
    serde_json::from_str(text)
}

/// Walks a document, and keeps nothing of it.
struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! scalars {
    ($($visit:ident: $type:ty),+) => {
        $(fn $visit<E>(self, _: $type) -> Result<Self, E> {
            Ok(self)
        })+
    };
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("JSON")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut keys = HashSet::new();
        while let Some(key) = entries.next_key::<String>()? {
            if let Some(key) = keys.replace(key) {
                return Err(A::Error::custom(format!(
                    "the key {} is repeated; rename or remove one",
                    quoted(&key)
                )));
            }
            entries.next_value::<Self>()?;
        }
        Ok(self)
    }
}
