//! A question that a spec writes once, and each row completes from its columns.

use std::collections::HashSet;
use std::slice::from_ref;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use super::column::{Needed, cell, nested};
use super::label;
use super::text::{spelling, tidy_all};
use crate::decision::Question;
use crate::decision::quote::quoted;

/// The fields are those of a question in a spec.
#[derive(Debug, Clone)]
pub struct Template {
    /// The wire form, less what comes from columns. A choice's criteria may be a list of names.
    pub wire: Value,
    pub instructions_from: Option<String>,
    pub criteria_from: Option<String>,
    pub each: Option<String>,
    pub expected: Vec<String>,
    pub labels: Vec<Vec<String>>,
    pub labels_from: Option<String>,
    pub unlabelled: Vec<String>,
    /// The question, where it is the same for every row.
    pub fixed: Option<Question>,
}

/// A question with its id and the place of its right option.
pub(super) type Asked = (String, Question, Option<usize>);

impl Template {
    /// The question of one row, or of one item of its `each` list. `Null` will do where no column
    /// is read.
    pub fn question(&self, cells: &Value) -> Result<Question> {
        if let Some(question) = &self.fixed {
            return Ok(question.clone());
        }
        let mut wire = self.wire.clone();
        if let Some(column) = &self.instructions_from {
            wire["instructions"] = content(cells, column)?
                .with_context(|| format!("the column {column:?} is empty"))?;
        }
        if let Some(column) = &self.criteria_from {
            wire["criteria"] = nested(cell(cells, column)?.unwrap_or_default(), column)?;
        }
        let mut wire = tidy_all(wire);
        if let (Some("choice"), Value::Array(names)) = (wire["type"].as_str(), &wire["criteria"]) {
            let mut options = Map::new();
            for name in names.iter().map(spelling) {
                ensure!(
                    options.insert(name.clone(), Value::Null).is_none(),
                    "the option {} is repeated",
                    quoted(&name)
                );
            }
            wire["criteria"] = options.into();
        }
        Ok(Question::from_wire(&wire)?)
    }

    /// The columns that the file itself must have.
    pub(super) fn needed(&self, id: &str) -> Vec<Needed<'_>> {
        match &self.each {
            Some(list) => vec![needed(from_ref(list), id, "each")],
            None => self.parts(id),
        }
    }

    fn parts(&self, id: &str) -> Vec<Needed<'_>> {
        let parts = [
            needed(self.instructions_from.as_slice(), id, "instructions_from"),
            needed(self.criteria_from.as_slice(), id, "criteria_from"),
            needed(self.labels_from.as_slice(), id, "labels_from"),
            needed(&self.expected, id, "expected"),
        ];
        parts
            .into_iter()
            .filter(|part| !part.names.is_empty())
            .collect()
    }

    /// The column of labels that `items` have, once the others that are read from them are known to
    /// be there.
    pub(super) fn settle<'a>(
        &self,
        id: &str,
        items: impl Iterator<Item = &'a Value> + Clone,
    ) -> Result<Option<&str>> {
        let found = self
            .parts(id)
            .iter()
            .map(|part| part.among(items.clone()))
            .collect::<Result<Vec<_>>>()?;
        Ok(found.last().copied().filter(|_| !self.expected.is_empty()))
    }

    /// The items of the row's `each` list, if the question has one.
    pub(super) fn items(&self, cells: &Value) -> Result<Option<Vec<Value>>> {
        let Some(list) = &self.each else {
            return Ok(None);
        };
        match nested(cell(cells, list)?.unwrap_or_default(), list)? {
            Value::Null => Ok(Some(Vec::new())),
            Value::Array(items) if items.iter().all(Value::is_object) => Ok(Some(items)),
            _ => bail!("the column {list:?} is no list of objects, which `each` needs"),
        }
    }

    /// What this asks of one row: one question, or `id.1`, `id.2` and so on for the items of its
    /// list.
    pub(super) fn ask(&self, id: &str, cells: &Value, labels: Option<&str>) -> Result<Vec<Asked>> {
        let ask = |id: String, cells: &Value| {
            let question = self
                .question(cells)
                .with_context(|| format!("question {id:?}"))?;
            let expected = labels
                .map(|column| self.expected(&question, cells, column, &id))
                .transpose()?
                .flatten();
            Ok((id, question, expected))
        };
        match self.items(cells)? {
            Some(items) => (1..)
                .zip(&items)
                .map(|(number, item)| ask(format!("{id}.{number}"), item))
                .collect(),
            None => Ok(vec![ask(id.to_owned(), cells)?]),
        }
    }

    fn expected(
        &self,
        question: &Question,
        cells: &Value,
        column: &str,
        id: &str,
    ) -> Result<Option<usize>> {
        let found = spelling(&cell(cells, column)?.unwrap_or_default());
        if found.is_empty()
            || label::find(self.unlabelled.iter().map(String::as_str), &found)?.is_some()
        {
            return Ok(None);
        }
        let own = self
            .labels_from
            .as_ref()
            .map(|column| own_labels(question, cells, column))
            .transpose()?;
        match label::option(question, &found, own.as_ref().unwrap_or(&self.labels)) {
            Ok(place) => Ok(Some(place)),
            Err(_) if label::is_missing(&found) => Ok(None),
            Err(why) => bail!(
                "the column {column:?}: {why} (in the question {id:?}, `labels` lists the data's \
                 own spelling of each option, and `unlabelled` what stands for no answer)"
            ),
        }
    }
}

/// A row's own key for each of its options.
fn own_labels(question: &Question, cells: &Value, column: &str) -> Result<Vec<Vec<String>>> {
    let keys = nested(cell(cells, column)?.unwrap_or_default(), column)?;
    let keys: Vec<_> = keys
        .as_array()
        .into_iter()
        .flatten()
        .map(|key| vec![spelling(key)])
        .collect();
    let options = question.options().len();
    let is_distinct = keys.iter().collect::<HashSet<_>>().len() == keys.len();
    ensure!(
        keys.len() == options && is_distinct,
        "the column {column:?} must list one key for each of {options} options"
    );
    Ok(keys)
}

fn needed<'a>(names: &'a [String], id: &str, key: &str) -> Needed<'a> {
    Needed {
        names,
        cure: format!("see questions.{id}.{key} in the spec"),
    }
}

/// A cell for the model to read, unless it is empty: structured if it is, and otherwise text.
pub(super) fn content(cells: &Value, column: &str) -> Result<Option<Value>> {
    Ok(match cell(cells, column)?.unwrap_or_default() {
        structured @ (Value::Object(_) | Value::Array(_)) => Some(tidy_all(structured)),
        plain => Some(spelling(&plain))
            .filter(|text| !text.is_empty())
            .map(Value::from),
    })
}
