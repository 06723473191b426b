//! Finds the columns that a spec names, whatever their letter case. `a.b` is the key `b` inside the
//! column `a`.

use anyhow::{Context, Result, anyhow, bail};
use indexmap::IndexSet;
use serde_json::Value;

use super::format::parse_json;
use super::text::fold;
use crate::decision::quote::{excerpt, is_withholding};
use crate::error::unknown;

/// The most column names that a message lists.
const LISTED: usize = 40;

/// A column that a file must have.
#[derive(Debug)]
pub struct Needed<'a> {
    /// Any one of these will do.
    pub names: &'a [String],
    /// What to do if none is there.
    pub cure: String,
}

/// The columns that are read.
#[derive(Debug, Default)]
pub struct Wanted<'a> {
    pub needed: Vec<Needed<'a>>,
    pub optional: Vec<&'a str>,
    /// The one that holds a wire request's questions.
    pub questions: Option<&'a str>,
    /// The line of a table's header, if the spec gives it.
    pub header: Option<usize>,
    /// Whether all other columns are read too.
    pub everything: bool,
}

impl Wanted<'_> {
    pub fn reads(&self, column: &str) -> bool {
        let needed = self
            .needed
            .iter()
            .flat_map(|needed| needed.names)
            .map(String::as_str);
        self.everything
            || needed
                .chain(self.optional.iter().copied())
                .any(|name| leads_to(column, name))
    }

    pub fn holds_questions(&self, column: &str) -> bool {
        self.questions.is_some_and(|name| leads_to(column, name))
    }

    /// What a table with this header does not have.
    pub fn lacking(&self, header: &[&str]) -> impl Iterator<Item = &Needed<'_>> {
        let header: Vec<String> = header.iter().map(|column| fold(column)).collect();
        let has = move |name: &str| header.iter().any(|column| is_within(column, name));
        self.needed
            .iter()
            .filter(move |needed| !needed.names.iter().any(|name| has(&fold(name))))
    }

    pub fn check(&self, header: &[&str]) -> Result<()> {
        self.lacking(header)
            .next()
            .map_or(Ok(()), |needed| Err(needed.refusal(header)))
    }
}

impl<'a> Needed<'a> {
    /// The first of the names that any of `rows` has. A single row may lack it, as JSON leaves out
    /// what is empty.
    pub fn among<'r>(&self, rows: impl Iterator<Item = &'r Value> + Clone) -> Result<&'a str> {
        let has = |name: &&String| rows.clone().any(|row| !matches!(cell(row, name), Ok(None)));
        self.names
            .iter()
            .find(has)
            .map(String::as_str)
            .ok_or_else(|| {
                let keys = rows
                    .clone()
                    .filter_map(Value::as_object)
                    .flat_map(|row| row.keys())
                    .map(String::as_str);
                self.refusal(&Vec::from_iter(keys.collect::<IndexSet<_>>()))
            })
    }

    fn refusal(&self, header: &[&str]) -> anyhow::Error {
        let known: Vec<String> = header
            .iter()
            .take(LISTED)
            .map(|column| excerpt(column))
            .collect();
        let name = self.names.first().map_or("", String::as_str);
        if is_withholding() {
            // What was taken for the header may be a row.
            return anyhow!("there is no column {name:?} ({})", self.cure);
        }
        anyhow!(
            "{} ({})",
            unknown("column", name, known.iter().map(String::as_str)),
            self.cure
        )
    }
}

fn leads_to(column: &str, name: &str) -> bool {
    is_within(&fold(column), &fold(name))
}

fn is_within(column: &str, name: &str) -> bool {
    name.strip_prefix(column)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// The cell of `row` in the column `name`.
pub fn cell(row: &Value, name: &str) -> Result<Option<Value>> {
    let Some(cells) = row.as_object() else {
        return Ok(None);
    };
    if let Some(exact) = cells.get(name) {
        return Ok(Some(exact.clone()));
    }
    let folded = fold(name);
    match Vec::from_iter(cells.iter().filter(|(column, _)| fold(column) == folded))[..] {
        [] => {}
        [(_, only)] => return Ok(Some(only.clone())),
        [(one, _), (other, _), ..] => {
            bail!("the column {name:?} could be {one:?} or {other:?}; spell it as one of them")
        }
    }
    for (dot, _) in name.match_indices('.') {
        if let Some(outer) = cell(row, &name[..dot])? {
            return cell(&nested(outer, &name[..dot])?, &name[dot + 1..]);
        }
    }
    Ok(None)
}

/// A cell that is to hold an object or a list, which a flat table has as JSON text.
pub fn nested(cell: Value, name: &str) -> Result<Value> {
    match cell {
        Value::String(text) if text.trim().is_empty() => Ok(Value::Null),
        Value::String(text) => {
            parse_json(&text).with_context(|| format!("the column {name:?} is not valid JSON"))
        }
        other => Ok(other),
    }
}
