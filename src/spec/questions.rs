//! Gathers a spec's questions from the files that it shares with others, and writes out those that
//! are templates.

use anyhow::{Result, bail, ensure};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_yaml::Value as Yaml;

use super::values::List;
use super::written::WrittenQuestion;
use super::{Source, Spec};

const PLACEHOLDER: &str = "{column}";

type Questions = IndexMap<String, WrittenQuestion>;

/// An item of `for_columns`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "a column's name, or names with their words as in {joy: joy or delight}, all as \
                 text"
)]
pub enum ColumnWords {
    Name(String),
    Described(IndexMap<String, String>),
}

impl Spec {
    /// Leaves every question under `questions`, written out. Those from files come first.
    pub(super) fn gather_questions(&mut self, source: &Source) -> Result<()> {
        let mut all = Questions::new();
        for name in self.questions_from.take().as_deref().unwrap_or_default() {
            let file = Source::read(&source.base("questions_from").join(name), &[]);
            let file = file.map_err(|why| source.error("questions_from", format!("{why:#}")))?;
            let questions: Questions = file.parse()?;
            if questions.is_empty() {
                return Err(file.error(
                    ".",
                    "it holds no question; write them by id, as under a spec's `questions`",
                ));
            }
            add(&mut all, questions, |id, why| file.error(id, why))?;
        }
        add(&mut all, std::mem::take(&mut self.questions), |id, why| {
            source.error(&format!("questions.{id}"), why)
        })?;
        self.questions = all;
        Ok(())
    }
}

/// `blame` turns a fault in the question with some id into an error that names its place.
fn add(
    all: &mut Questions,
    more: Questions,
    blame: impl Fn(&str, anyhow::Error) -> anyhow::Error,
) -> Result<()> {
    for (id, written) in more {
        let mut add_one = || {
            for (id, question) in written_out(&id, &written)? {
                question.template()?;
                ensure!(
                    !all.contains_key(&id),
                    "there is already a question called {id:?}; rename one"
                );
                all.insert(id, question);
            }
            Ok(())
        };
        add_one().map_err(|why| blame(&id, why))?;
    }
    Ok(())
}

/// The question itself, or one for each of its `for_columns`.
fn written_out(id: &str, written: &WrittenQuestion) -> Result<Vec<(String, WrittenQuestion)>> {
    let Some(columns) = &written.for_columns else {
        return Ok(vec![(id.to_owned(), written.clone())]);
    };
    let columns = columns.iter().flat_map(|item| match item {
        ColumnWords::Name(column) => vec![(column, column)],
        ColumnWords::Described(columns) => columns.iter().collect(),
    });
    let mut questions = Vec::new();
    for (column, words) in columns {
        let mut question = WrittenQuestion {
            for_columns: None,
            ..written.clone()
        };
        question
            .instructions
            .iter_mut()
            .for_each(|text| fill_json(text, words));
        question
            .criteria
            .iter_mut()
            .for_each(|criteria| fill_yaml(criteria, words));
        if (&question.instructions, &question.criteria)
            == (&written.instructions, &written.criteria)
        {
            bail!(
                "its text has no {PLACEHOLDER}, so every column would get the same question; add \
                 it"
            );
        }
        let named = |pattern: &String| pattern.replace(PLACEHOLDER, column);
        let expected = written
            .expected
            .as_ref()
            .map(|names| Vec::from_iter(names.iter().map(named)).into());
        question.expected = Some(expected.unwrap_or_else(|| List::of(column.clone())));
        questions.push((
            if id.contains(PLACEHOLDER) {
                id.replace(PLACEHOLDER, column)
            } else {
                column.clone()
            },
            question,
        ));
    }
    ensure!(
        !questions.is_empty(),
        "for_columns is empty; list some columns"
    );
    Ok(questions)
}

fn fill_json(value: &mut Value, words: &str) {
    match value {
        Value::String(text) => *text = text.replace(PLACEHOLDER, words),
        Value::Array(items) => items.iter_mut().for_each(|item| fill_json(item, words)),
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|field| fill_json(field, words)),
        _ => {}
    }
}

fn fill_yaml(value: &mut Yaml, words: &str) {
    match value {
        Yaml::String(text) => *text = text.replace(PLACEHOLDER, words),
        Yaml::Sequence(items) => items.iter_mut().for_each(|item| fill_yaml(item, words)),
        Yaml::Mapping(fields) => fields
            .values_mut()
            .for_each(|field| fill_yaml(field, words)),
        _ => {}
    }
}
