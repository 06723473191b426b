//! Reads the text files that users write, and evens out what depends only on how they were saved.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;
use tokenizers::NormalizedString;

/// The most that is read of one kind of input.
#[derive(Clone, Copy)]
pub struct SizeLimit {
    bytes: u64,
    words: &'static str,
}

impl SizeLimit {
    pub const SPEC: Self = Self {
        bytes: 1 << 20,
        words: "1 MiB; a spec names its data, and does not hold it",
    };
    pub const REQUEST: Self = Self {
        bytes: 16 << 20,
        words: "16 MiB; give one state and its questions",
    };
    pub const RECORD: Self = Self {
        bytes: 128 << 20,
        words: "128 MiB, which no run writes; restore the file",
    };
    pub const DATA: Self = Self {
        bytes: 1 << 30,
        words: "1 GiB; save a part of it",
    };

    fn admit(self, bytes: u64, name: &str) -> Result<()> {
        ensure!(
            bytes <= self.bytes,
            "{name} is over the limit of {}",
            self.words
        );
        Ok(())
    }
}

/// The content of a UTF-8 file. Any other encoding is refused, since a wrong guess would change
/// what is asked.
pub fn read_text(path: &Path, limit: SizeLimit) -> Result<String> {
    let name = path.display().to_string();
    let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
    limit.admit(file.metadata().map_or(0, |file| file.len()), &name)?;
    read_stream(file, &name, limit)
}

/// The same for a pipe, which has no length until it has been read.
pub fn read_stream(stream: impl Read, name: &str, limit: SizeLimit) -> Result<String> {
    let mut bytes = Vec::new();
    stream
        .take(limit.bytes + 1)
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {name}"))?;
    limit.admit(bytes.len() as u64, name)?;
    String::from_utf8(bytes).map_err(|error| {
        let line = error.as_bytes()[..error.utf8_error().valid_up_to()]
            .split(|&byte| byte == b'\n')
            .count();
        anyhow!("{name}:{line}: the file is not UTF-8 text; save it as UTF-8")
    })
}

/// With no byte-order mark, and a line feed for every kind of line end.
pub(super) fn with_line_feeds(text: &str) -> String {
    text.trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n")
}

/// With line feeds, no surrounding space, and accents joined to their letters.
pub(super) fn tidy(text: &str) -> String {
    let text = with_line_feeds(text);
    if text.is_ascii() {
        text.trim().to_owned()
    } else {
        NormalizedString::from(text.trim()).nfc().get().to_owned()
    }
}

/// `value` with every string in it tidied.
pub(super) fn tidy_all(value: Value) -> Value {
    match value {
        Value::String(text) => tidy(&text).into(),
        Value::Array(items) => items.into_iter().map(tidy_all).collect(),
        Value::Object(entries) => entries
            .into_iter()
            .map(|(key, value)| (key, tidy_all(value)))
            .collect(),
        other => other,
    }
}

/// What two spellings of one label or column have in common. Spreadsheets curl an apostrophe as it
/// is typed.
pub(super) fn fold(name: &str) -> String {
    let name = tidy(name);
    let plain = if name.is_ascii() {
        name
    } else {
        NormalizedString::from(name).nfkc().get().replace('’', "'")
    };
    plain.to_lowercase()
}

/// A cell as a CSV file would hold it, so that a table reads the same in every format.
pub fn spelling(cell: &Value) -> String {
    match cell {
        Value::Null => String::new(),
        Value::String(text) => tidy(text),
        other => other.to_string(),
    }
}

/// The same for an id or a group. Data frames hold whole numbers with gaps between them as 2.0,
/// which is the id 2.
pub(super) fn identifier(cell: &Value) -> String {
    let text = spelling(cell);
    text.strip_suffix(".0")
        .filter(|_| cell.is_number())
        .map_or(text.clone(), str::to_owned)
}
