//! Evens out what Python and JavaScript write into JSON, and JSON itself does not allow.

use std::borrow::Cow;
use std::ops::RangeInclusive;

const HIGH_SURROGATES: RangeInclusive<u16> = 0xd800..=0xdbff;
const LOW_SURROGATES: RangeInclusive<u16> = 0xdc00..=0xdfff;

/// `text` with null for each `NaN`, pandas' missing value, and with U+FFFD for each half of an
/// emoji, as a viewer shows it.
pub fn as_strict_json(text: &str) -> Cow<'_, str> {
    let (mut strict, mut copied) = (String::new(), 0);
    let (mut at, mut in_string) = (0, false);
    while let rest @ [first, ..] = &text.as_bytes()[at..] {
        let (length, replacement) = match (first, in_string) {
            (b'\\', true) => escape(rest),
            (b'N', false) if rest.starts_with(b"NaN") => (3, Some("null")),
            _ => (1, None),
        };
        // No string spans lines, so one broken row does not change how the next is read.
        in_string = (in_string != (*first == b'"')) && *first != b'\n';
        if let Some(replacement) = replacement {
            strict.extend([&text[copied..at], replacement]);
            copied = at + length;
        }
        at += length;
    }
    if copied == 0 {
        text.into()
    } else {
        (strict + &text[copied..]).into()
    }
}

/// The length of the escape that `rest` starts with, and what takes its place.
fn escape(rest: &[u8]) -> (usize, Option<&'static str>) {
    let is = |at: usize, range: RangeInclusive<u16>| {
        let digits = rest
            .get(at..at + 6)
            .and_then(|escape| str::from_utf8(escape.strip_prefix(b"\\u")?).ok());
        digits
            .and_then(|digits| u16::from_str_radix(digits, 16).ok())
            .is_some_and(|unit| range.contains(&unit))
    };
    match is(0, HIGH_SURROGATES) {
        true if is(6, LOW_SURROGATES) => (12, None),
        high if high || is(0, LOW_SURROGATES) => (6, Some("\\ufffd")),
        _ => (rest.len().min(2), None),
    }
}

#[test]
fn only_bare_nans_and_lone_surrogates_change() {
    let kept = r#"{"NaN": "a \"NaN\" \ud83d\ude0d \\ud83d é"}"#;
    assert_eq!(as_strict_json(kept), kept);
    assert_eq!(
        as_strict_json(r#"[NaN, "\ud83d", "\ude0d\ud83d\u0041"]"#),
        r#"[null, "\ufffd", "\ufffd\ufffd\u0041"]"#
    );
}
