//! A topology as a spec writes it, with or without parameters of its own.

use schemars::JsonSchema;
use serde::de::{Deserializer, Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Serialize, Serializer};

use super::axis::share::Share;
use super::values::{Count, List};
use super::{Arm, Layers, Recheck};

/// A topology, with its own parameters if it has any: `tree` or `{sheet: {size: 2}}`.
#[derive(Debug, Clone, PartialEq)]
pub struct Layout {
    pub arm: Arm,
    pub parameters: Parameters,
}

/// What one topology sweeps in place of the sweep's own values.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a topology's parameters, as in {size: 2}"
)]
pub struct Parameters {
    /// Questions per sheet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<List<Count>>,
    /// What asks for an answer, with `{n}` for the question's number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pointer: Option<List<String>>,
    /// The layers in which `frozen` computes its live tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<List<Layers>>,
    /// The share of a question's tokens that `frozen` computes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub share: Option<List<Share>>,
    /// How many questions `concurrent` sends at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concurrency: Option<List<Count>>,
    /// The margin at which close calls are asked again exactly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recheck: Option<List<Recheck>>,
}

impl From<Arm> for Layout {
    fn from(arm: Arm) -> Self {
        Self {
            arm,
            parameters: Parameters::default(),
        }
    }
}

impl Serialize for Layout {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.parameters == Parameters::default() {
            self.arm.serialize(serializer)
        } else {
            serializer.collect_map([(self.arm, &self.parameters)])
        }
    }
}

impl<'de> Deserialize<'de> for Layout {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(LayoutVisitor)
    }
}

struct LayoutVisitor;

impl<'de> Visitor<'de> for LayoutVisitor {
    type Value = Layout;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a topology, such as tree or {sheet: {size: 2}}")
    }

    fn visit_str<E: Error>(self, word: &str) -> Result<Layout, E> {
        Arm::try_from(word.to_owned())
            .map(Layout::from)
            .map_err(E::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Layout, A::Error> {
        let one_key = || {
            A::Error::custom("give each topology an item of its own, such as {sheet: {size: 2}}")
        };
        let arm: Arm = map.next_key()?.ok_or_else(one_key)?;
        if !arm.has_parameters() {
            return Err(A::Error::custom(format!(
                "{arm} takes no parameters; write its name alone"
            )));
        }
        let parameters: Parameters = map.next_value()?;
        let written = serde_json::json!(parameters);
        let mut names = written.as_object().into_iter().flat_map(|keys| keys.keys());
        if let Some(name) = names.find(|name| !arm.takes(name)) {
            return Err(A::Error::custom(format!(
                "{arm} takes no {name}; take it out"
            )));
        }
        map.next_key::<IgnoredAny>()?
            .map_or(Ok(Layout { arm, parameters }), |_| Err(one_key()))
    }
}
