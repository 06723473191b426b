//! A topology as a spec writes it, with or without parameters of its own.

use schemars::JsonSchema;
use serde::de::{Deserializer, Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Serialize, Serializer};

use super::Arm;
use super::values::{Count, List};

/// A topology, with a sheet's own parameters if it has any: `tree` or `{sheet: {size: 2}}`.
#[derive(Debug, Clone, PartialEq)]
pub struct Layout {
    pub arm: Arm,
    pub sheet: SheetAxes,
}

/// What one sheet topology sweeps in place of the sweep's `size` and `pointer`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "size or pointer, as in {size: 2}")]
pub struct SheetAxes {
    /// Questions per sheet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<List<Count>>,
    /// What asks for an answer, with `{n}` for the question's number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pointer: Option<List<String>>,
}

impl From<Arm> for Layout {
    fn from(arm: Arm) -> Self {
        Self {
            arm,
            sheet: SheetAxes::default(),
        }
    }
}

impl Serialize for Layout {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.sheet == SheetAxes::default() {
            self.arm.serialize(serializer)
        } else {
            serializer.collect_map([(self.arm, &self.sheet)])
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
        if !arm.is_sheet() {
            return Err(A::Error::custom(format!(
                "{arm} takes no parameters; write its name alone"
            )));
        }
        let sheet = map.next_value()?;
        map.next_key::<IgnoredAny>()?
            .map_or(Ok(Layout { arm, sheet }), |_| Err(one_key()))
    }
}
