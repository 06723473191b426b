//! The ways that a spec writes an axis's values, before they are expanded into cells.

use std::marker::PhantomData;
use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Deserializer, Error, IgnoredAny, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use super::{Arm, Order};

/// At least one value. A scalar is a list of one.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct List<T>(Vec<T>);

impl<T> List<T> {
    /// For a key that was left out.
    pub(super) fn absent() -> Self {
        Self(Vec::new())
    }

    pub(super) fn of(value: T) -> Self {
        Self(vec![value])
    }

    pub(super) fn and(mut self, value: T) -> Self {
        self.0.push(value);
        self
    }
}

impl<T> std::ops::Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ListVisitor(PhantomData))
    }
}

/// An untagged enum would do the same, but would replace the value's own error with "no variant matched".
struct ListVisitor<T>(PhantomData<T>);

macro_rules! scalars {
    ($($visit:ident: $type:ty),+) => {
        $(fn $visit<E: Error>(self, value: $type) -> Result<List<T>, E> {
            T::deserialize(value.into_deserializer()).map(List::of)
        })+
    };
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for ListVisitor<T> {
    type Value = List<T>;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a value or a list of values")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<List<T>, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(List::of)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<List<T>, A::Error> {
        let values = Vec::deserialize(SeqAccessDeserializer::new(items))?;
        if values.is_empty() { Err(A::Error::custom("the list is empty; give a value")) } else { Ok(List(values)) }
    }
}

/// For a key that may be left out, and may not be left blank, as a template leaves it when a variable is not set.
pub fn given<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    let value = Option::deserialize(deserializer)?;
    value.map(Some).ok_or_else(|| D::Error::custom("it has no value; give one, or take the key out"))
}

/// A number of questions, or `all`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub struct Count(pub Option<NonZeroUsize>);

impl TryFrom<Value> for Count {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match NonZeroUsize::deserialize(&value) {
            Ok(count) => Ok(Self(Some(count))),
            Err(_) if value == "all" => Ok(Self(None)),
            Err(_) => Err(format!("{value} is no count; give \"all\" or a whole number above 0")),
        }
    }
}

impl From<Count> for Value {
    fn from(count: Count) -> Self {
        count.0.map_or("all".into(), |count| count.get().into())
    }
}

/// One order, or a family of them.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub enum Orders {
    One(Order),
    /// Every rotation, the original included.
    Rotations,
    Shuffles(u8),
}

impl Orders {
    /// The orders that this stands for, where the longest list has `longest` items.
    pub(super) fn expand(self, longest: usize) -> Vec<Order> {
        let from_one = |end: usize| (1..end).filter_map(NonZeroUsize::new);
        match self {
            Self::One(order) => vec![order],
            Self::Rotations => [Order::Original].into_iter().chain(from_one(longest).map(Order::Rotation)).collect(),
            Self::Shuffles(count) => from_one(usize::from(count) + 1).map(Order::Shuffle).collect(),
        }
    }
}

impl TryFrom<Value> for Orders {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match (&value, u8::deserialize(&value["shuffles"])) {
            (Value::String(word), _) if word == "rotations" => Ok(Self::Rotations),
            (Value::String(word), _) => word.clone().try_into().map(Self::One),
            (Value::Object(keys), Ok(count @ 1..)) if keys.len() == 1 => Ok(Self::Shuffles(count)),
            _ => Err(format!("{value} is no order; give original, reversed, rotations or {{shuffles: 1 to 255}}")),
        }
    }
}

impl From<Orders> for Value {
    fn from(orders: Orders) -> Self {
        match orders {
            Orders::One(order) => order.to_string().into(),
            Orders::Rotations => "rotations".into(),
            Orders::Shuffles(count) => json!({"shuffles": count}),
        }
    }
}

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
        Self { arm, sheet: SheetAxes::default() }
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
        Arm::try_from(word.to_owned()).map(Layout::from).map_err(E::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Layout, A::Error> {
        let one_key = || A::Error::custom("give each topology an item of its own, such as {sheet: {size: 2}}");
        let arm: Arm = map.next_key()?.ok_or_else(one_key)?;
        if !arm.is_sheet() {
            return Err(A::Error::custom(format!("{arm} takes no parameters; write its name alone")));
        }
        let sheet = map.next_value()?;
        map.next_key::<IgnoredAny>()?.map_or(Ok(Layout { arm, sheet }), |_| Err(one_key()))
    }
}
