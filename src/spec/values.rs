//! The ways that a spec writes an axis's values, before they are expanded into cells.

use std::marker::PhantomData;
use std::num::NonZeroUsize;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{
    DeserializeOwned, Deserializer, Error, IntoDeserializer, MapAccess, SeqAccess, Visitor,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Order;

/// At least one value. A scalar is a list of one.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct List<T>(Vec<T>);

impl<T> List<T> {
    /// For a key that was left out.
    pub(super) fn absent() -> Self {
        Self(Vec::new())
    }

    pub fn of(value: T) -> Self {
        Self(vec![value])
    }

    pub(super) fn and(mut self, value: T) -> Self {
        self.0.push(value);
        self
    }
}

impl<T> From<Vec<T>> for List<T> {
    fn from(values: Vec<T>) -> Self {
        Self(values)
    }
}

impl<T: DeserializeOwned> List<T> {
    /// The one value that a flag's `text` gives. It is read as a number only where the axis takes
    /// no such word.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let read: Result<T, serde::de::value::Error> = T::deserialize(text.into_deserializer());
        let read = read.or_else(
            |not_a_word| match (text.parse::<u64>(), text.parse::<f64>()) {
                (Ok(count), _) => T::deserialize(count.into_deserializer()),
                (_, Ok(number)) => T::deserialize(number.into_deserializer()),
                _ => Err(not_a_word),
            },
        );
        read.map(Self::of).map_err(|why| why.to_string())
    }
}

/// A number from 0 to 1, held as its bits so that a cell can be hashed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fraction(u64);

impl Fraction {
    pub(super) fn new(value: &Value) -> Option<Self> {
        let number = value
            .as_f64()
            .filter(|number| (0.0..=1.0).contains(number))?;
        Some(Self(number.abs().to_bits()))
    }

    pub fn get(self) -> f64 {
        f64::from_bits(self.0)
    }
}

/// A value as text, in which 1 and 1.0 are equal.
pub(super) fn word(value: &Value) -> String {
    match (value, value.as_f64()) {
        (Value::String(word), _) => word.clone(),
        (_, Some(number)) => number.to_string(),
        _ => value.to_string(),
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

/// An untagged enum would do the same, but would replace the value's own error with "no variant
/// matched".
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
        if values.is_empty() {
            Err(A::Error::custom("the list is empty; give a value"))
        } else {
            Ok(List(values))
        }
    }
}

/// For a key that may be left out, and may not be left blank, as a template leaves it when a
/// variable is not set.
pub fn given<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    let value = Option::deserialize(deserializer)?;
    value
        .map(Some)
        .ok_or_else(|| D::Error::custom("it has no value; give one, or take the key out"))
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
            Err(_) => Err(format!(
                "{value} is no count; give \"all\" or a whole number above 0"
            )),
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
            Self::Rotations => [Order::Original]
                .into_iter()
                .chain(from_one(longest).map(Order::Rotation))
                .collect(),
            Self::Shuffles(count) => from_one(usize::from(count) + 1)
                .map(Order::Shuffle)
                .collect(),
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
            _ => Err(format!(
                "{value} is no order; give original, reversed, rotations or {{shuffles: 1 to 255}}"
            )),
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
