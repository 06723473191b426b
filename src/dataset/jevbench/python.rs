//! JSON as Python writes it, which JevBench's hash and requests are defined by.

use serde_json::Value;

/// `value` as `json.loads` has it: a whole number keeps its digits, and any other becomes a float.
pub fn loads(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(loads).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .map(|(key, value)| (key, loads(value)))
            .collect(),
        Value::Number(number) if number.is_f64() => number.as_f64().into(),
        other => other,
    }
}

/// `json.dumps(value, ensure_ascii=False)`.
pub fn dumps(value: &Value) -> String {
    match value {
        Value::Array(items) => format!(
            "[{}]",
            items.iter().map(dumps).collect::<Vec<_>>().join(", ")
        ),
        Value::Object(fields) => {
            let fields = fields
                .iter()
                .map(|(key, value)| format!("{}: {}", Value::from(key.as_str()), dumps(value)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        _ => value
            .as_f64()
            .filter(|_| value.is_f64())
            .map_or_else(|| value.to_string(), float),
    }
}

/// `json.dumps(value)`.
pub fn dumps_ascii(value: &Value) -> String {
    let unit = |unit: u16| {
        if unit < 0x7f {
            char::from(unit as u8).to_string()
        } else {
            format!("\\u{unit:04x}")
        }
    };
    dumps(value).encode_utf16().map(unit).collect()
}

/// Rust and Python turn to an exponent at the same sizes, but Python gives it a sign and two
/// digits.
fn float(number: f64) -> String {
    let text = format!("{number:?}");
    match text
        .split_once('e')
        .and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)))
    {
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None => text,
    }
}

/// `bool(value)`.
pub fn is_truthy(value: &Value) -> bool {
    !["null", "false", "0", "0.0", "\"\"", "[]", "{}"].contains(&value.to_string().as_str())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_text_is_that_of_python_3() {
        let value = json!({"b": [1, 1.0, 0.0001, 1e-5, 1.5e16, 1e15, null], "é\n": {"🌳": "a\u{7f}\"", "c": {}}});
        let numbers = r#"{"b": [1, 1.0, 0.0001, 1e-05, 1.5e+16, 1000000000000000.0, null], "#;
        assert_eq!(
            dumps(&value),
            numbers.to_owned() + "\"é\\n\": {\"🌳\": \"a\u{7f}\\\"\", \"c\": {}}}"
        );
        assert_eq!(
            dumps_ascii(&value),
            numbers.to_owned() + r#""\u00e9\n": {"\ud83c\udf33": "a\u007f\"", "c": {}}}"#
        );
    }
}
