//! Finds a key's line in YAML text. The parser shows positions only in its errors, so this walks to
//! the key and fails.

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

/// The line of a key such as `sweep.topology[1]`, if `text` has it.
pub fn line_of(text: &str, key: &str) -> Option<usize> {
    seek(text, key, 0)
}

/// The line on which `key` is given a second time.
pub fn line_of_repeat(text: &str, key: &str) -> Option<usize> {
    seek(text, key, 1)
}

fn seek(text: &str, key: &str, skip: usize) -> Option<usize> {
    let path: Vec<&str> = key
        .split(['.', '[', ']'])
        .filter(|part| !part.is_empty())
        .collect();
    let error = Seek { path: &path, skip }
        .deserialize(serde_yaml::Deserializer::from_str(text))
        .err()?;
    error.location().map(|place| place.line())
}

/// Fails at the value that the path leads to, or at a scalar on the way.
struct Seek<'a> {
    path: &'a [&'a str],
    /// How many times the path's last key is passed over first.
    skip: usize,
}

impl<'de> DeserializeSeed<'de> for Seek<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Seek<'_> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a mapping or a list")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let (name, path) = self
            .path
            .split_first()
            .ok_or_else(|| A::Error::custom("here"))?;
        // A lone mapping is a list of one.
        if *name == "0" {
            return Seek { path, ..self }.visit_map(map);
        }
        let mut skip = self.skip;
        while let Some(found) = map.next_key_seed(Key {
            name,
            last: path.is_empty() && skip == 0,
        })? {
            if found && !path.is_empty() {
                map.next_value_seed(Seek { path, skip })?;
            } else {
                skip -= usize::from(found);
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let (place, path) = self
            .path
            .split_first()
            .ok_or_else(|| A::Error::custom("here"))?;
        for _ in 0..place.parse::<usize>().map_err(A::Error::custom)? {
            items.next_element::<IgnoredAny>()?;
        }
        items.next_element_seed(Seek { path, ..self })?;
        while items.next_element::<IgnoredAny>()?.is_some() {}
        Ok(())
    }
}

/// Says whether a key is `name`. It fails on the path's last key, whose value may start on a later
/// line.
struct Key<'a> {
    name: &'a str,
    last: bool,
}

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<bool, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = bool;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: Error>(self, key: &str) -> Result<bool, E> {
        if key == self.name && self.last {
            Err(E::custom("here"))
        } else {
            Ok(key == self.name)
        }
    }
}
