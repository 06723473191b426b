//! Measures YAML as its aliases would expand it, and builds nothing. A few lines of aliases can
//! stand for gigabytes.

use std::cell::Cell;

use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor,
};

/// Of a spec's text with the aliases expanded.
const MAX_BYTES: usize = 1 << 20;
const MAX_VALUES: usize = 10_000;
pub const MAX_DEPTH: usize = 32;
/// The parser reads a whole text before it shows any of it, in a time that grows with the square of
/// the brackets' depth.
const MAX_BRACKETS: usize = 4096;

/// The limit that `text` is past, and the line where it gets there. Other faults are left for the
/// parser to word.
pub fn excess(text: &str) -> Option<(String, Option<usize>)> {
    if let Some((at, _)) = text.match_indices(['[', '{']).nth(MAX_BRACKETS) {
        let why = format!(
            "it is over the limit of {MAX_BRACKETS} opening brackets; nest less, or list fewer"
        );
        return Some((why, Some(text[..=at].lines().count())));
    }
    let tally = Bulk::default();
    let error = Scan {
        tally: &tally,
        depth: 0,
    }
    .deserialize(serde_yaml::Deserializer::from_str(text))
    .err()?;
    Some((
        tally.excess.take()?,
        error.location().map(|place| place.line()),
    ))
}

#[derive(Default)]
struct Bulk {
    values: Cell<usize>,
    bytes: Cell<usize>,
    excess: Cell<Option<String>>,
}

#[derive(Clone, Copy)]
struct Scan<'a> {
    tally: &'a Bulk,
    depth: usize,
}

impl Scan<'_> {
    /// Counts one value with `bytes` of text, and gives the walk for what is inside it.
    fn count<E: Error>(self, bytes: usize) -> Result<Self, E> {
        let Bulk {
            values,
            bytes: text,
            excess,
        } = self.tally;
        values.update(|values| values + 1);
        text.update(|text| text + bytes);
        excess.set(Some(if self.depth > MAX_DEPTH {
            format!(
                "it is nested deeper than the limit of {MAX_DEPTH} levels; look for an alias \
                 inside its own anchor"
            )
        } else if values.get() > MAX_VALUES {
            format!(
                "with its aliases expanded, it is over the limit of {MAX_VALUES} values; list \
                 fewer"
            )
        } else if text.get() > MAX_BYTES {
            format!(
                "with its aliases expanded, it is over the limit of {} MiB; repeat less text",
                MAX_BYTES >> 20
            )
        } else {
            return Ok(Self {
                depth: self.depth + 1,
                ..self
            });
        }));
        Err(E::custom("past a limit"))
    }
}

impl<'de> DeserializeSeed<'de> for Scan<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($visit:ident: $type:ty),+) => {
        $(fn $visit<E: Error>(self, _: $type) -> Result<(), E> {
            self.visit_unit()
        })+
    };
}

impl<'de> Visitor<'de> for Scan<'_> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("YAML")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        self.visit_str("")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        self.count(text.len()).map(drop)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let inner = self.count(0)?;
        while items.next_element_seed(inner)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let inner = self.count(0)?;
        while entries.next_entry_seed(inner, inner)?.is_some() {}
        Ok(())
    }

    /// A value with a `!tag`.
    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<(), A::Error> {
        let inner = self.count(0)?;
        tagged.variant_seed(inner)?.1.newtype_variant_seed(inner)
    }
}
