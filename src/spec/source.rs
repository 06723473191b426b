//! A spec's YAML with `--set` applied, which can say where each of its keys came from.

mod advice;
mod bounds;
mod set;

use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use serde::de::DeserializeOwned;
use serde_yaml::Value;

use self::advice::advise;
pub use self::set::Override;
use super::line::{line_of, line_of_repeat};
use crate::dataset::{SizeLimit, read_stream, read_text};

const SHAPE: &str = "a spec is one mapping of keys, as `isolab init` writes";

/// A spec before it is parsed into types.
#[derive(Debug)]
pub struct Source {
    path: PathBuf,
    text: String,
    /// Whether the user wrote the text, so that its lines mean something to them.
    has_lines: bool,
    overrides: Vec<Override>,
}

impl Source {
    /// Reads the file at `path`.
    pub fn read(path: &Path, overrides: &[Override]) -> Result<Self> {
        Ok(Self::new(
            path,
            &read_text(path, SizeLimit::SPEC)?,
            overrides,
        ))
    }

    /// A spec that a program gave. Messages call it `spec`.
    pub fn of_json(spec: &serde_json::Value, overrides: &[Override]) -> Result<Self> {
        let text = super::to_yaml(spec)?;
        let text = read_stream(text.as_bytes(), "spec", SizeLimit::SPEC)?;
        Ok(Self {
            has_lines: false,
            ..Self::new(Path::new("spec"), &text, overrides)
        })
    }

    pub(super) fn new(path: &Path, text: &str, overrides: &[Override]) -> Self {
        let text = text.trim_start_matches('\u{feff}').to_owned();
        Self {
            path: path.to_owned(),
            text,
            has_lines: true,
            overrides: overrides.to_vec(),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The folder that a relative path under `key` starts from: the current one for `--set`, or
    /// else the spec's.
    pub fn base(&self, key: &str) -> &Path {
        if self.override_of(key).is_some() {
            Path::new("")
        } else {
            self.path.parent().unwrap_or(Path::new(""))
        }
    }

    /// The key under which the adapters are given: `adapter`, or else `sweep.adapter`.
    pub fn adapter_key(&self) -> &'static str {
        let is_at_top =
            self.override_of("adapter").is_some() || line_of(&self.text, "adapter").is_some();
        if is_at_top {
            "adapter"
        } else {
            "sweep.adapter"
        }
    }

    /// An error about `key`, such as `sweep.topology[1]`, that names its file and line or its
    /// `--set`.
    pub fn error(&self, key: &str, why: impl Display) -> anyhow::Error {
        let file = self.path.display();
        let line = line_of(&self.text, key);
        // A key that is both in the file and on the way to a `--set`, like `sweep`, is the file's.
        let set = self
            .override_of(key)
            .filter(|set| set.key.len() <= key.len() || line.is_none());
        match (set, line) {
            (Some(set), _) => anyhow!("--set {set}: {why}"),
            _ if key == "." => anyhow!("{file}: {why}"),
            (None, Some(line)) if self.has_lines => anyhow!("{file}:{line}: {key}: {why}"),
            (None, _) => anyhow!("{file}: {key}: {why}"),
        }
    }

    pub(super) fn stem(&self) -> String {
        self.path
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        if let Some((why, line)) = bounds::excess(&self.text) {
            bail!(
                "{}{}: {why}",
                self.path.display(),
                line.map_or(String::new(), |line| format!(":{line}"))
            );
        }
        let mut document: Value =
            serde_yaml::from_str(&self.text).map_err(|error| self.syntax_error(&error))?;
        // Most text is one long YAML string, which serde's own message would quote in full.
        if !(document.is_mapping() || document.is_null()) {
            return Err(anyhow!("{} is no spec; {SHAPE}", self.path.display()));
        }
        document
            .apply_merge()
            .map_err(|error| self.syntax_error(&error))?;
        for set in &self.overrides {
            set.apply(&mut document)?;
        }
        serde_path_to_error::deserialize(document).map_err(|error| {
            let key = error.path().to_string();
            self.error(
                key.trim_end_matches(".?"),
                advise(&error.inner().to_string()),
            )
        })
    }

    fn override_of(&self, key: &str) -> Option<&Override> {
        self.overrides.iter().rfind(|set| set.touches(key))
    }

    fn syntax_error(&self, error: &serde_yaml::Error) -> anyhow::Error {
        let (file, cause) = (self.path.display(), error.to_string());
        // The parser places a repeated key at the start of its mapping, which would mislead.
        match (
            cause.split_once("duplicate entry with key "),
            error.location(),
        ) {
            (Some((parent, rest)), _) => {
                let key = rest.split(" at line ").next().unwrap_or(rest);
                let path = format!(
                    "{}.{}",
                    parent.trim_end_matches(": "),
                    key.trim_matches('"')
                );
                let line = line_of_repeat(&self.text, &path)
                    .map_or(String::new(), |line| format!(":{line}"));
                anyhow!("{file}{line}: {parent}the key {key} is repeated; keep one")
            }
            (None, Some(place))
                if let Some(line) = line_of_no_break_space(&self.text, place.line()) =>
            {
                anyhow!(
                    "{file}:{line}: {cause}; this line has a no-break space, so retype its spaces"
                )
            }
            (None, Some(place)) => {
                anyhow!(
                    "{file}:{}: {cause}; indent with spaces, and quote text that holds {{ [ : or #",
                    place.line()
                )
            }
            (None, None) => anyhow!("{file}: {cause}; {SHAPE}"),
        }
    }
}

/// Text that was copied from a web page has them, and the parser may notice only on a later line.
fn line_of_no_break_space(text: &str, last: usize) -> Option<usize> {
    let misleads = |line: &str| {
        line.contains(":\u{a0}") || line.trim_start_matches([' ', '-']).starts_with('\u{a0}')
    };
    text.lines()
        .take(last)
        .position(misleads)
        .map(|place| place + 1)
}
