//! Writes a spec that is held as JSON in the form that users write.

use serde_json::Value;
use serde_yaml::Value as Yaml;

pub fn to_yaml(spec: &Value) -> Result<String, serde_yaml::Error> {
    serde_yaml::to_string(&yaml(spec))
}

/// A JSON number keeps its digits as text, in a form that only JSON's own writer knows.
fn yaml(value: &Value) -> Yaml {
    match value {
        Value::Null => Yaml::Null,
        Value::Bool(flag) => Yaml::Bool(*flag),
        Value::Number(number) => number
            .as_str()
            .parse()
            .map_or_else(|_| number.as_str().into(), Yaml::Number),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(yaml).collect(),
        Value::Object(keys) => Yaml::Mapping(
            keys.iter()
                .map(|(key, value)| (key.as_str().into(), yaml(value)))
                .collect(),
        ),
    }
}
