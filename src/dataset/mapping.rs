//! Turns a file's records into rows, by what the spec says of its columns.

use std::collections::BTreeMap;
use std::path::Path;
use std::slice::from_ref;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::column::{Needed, Wanted, cell, nested};
use super::format::{Record, TableStream};
use super::template::content;
use super::text::{fold, identifier, spelling};
use super::{Dataset, Row, Template, pictures};
use crate::decision::{Content, Picture, Request, check_all_is_read};

/// Which columns hold what.
#[derive(Debug)]
pub struct Mapping {
    pub state: Vec<String>,
    /// Whether a table must have those. With pictures, a state needs no text.
    pub needs_state: bool,
    /// For wire requests whose state the spec does not name: the keys of which either will do.
    pub state_or_images: Option<[String; 2]>,
    /// The columns of pictures, and whether the spec named them, so that they must be there.
    pub images: Vec<String>,
    pub needs_images: bool,
    /// None takes `id` if the file has it. Without one, or with an empty name, rows are numbered.
    pub id: Option<String>,
    /// None takes the `group` of wire requests. In a table that name could mean anything, the label
    /// included.
    pub group: Option<String>,
    /// The line of a table's header. None takes the one row that could be it.
    pub header: Option<usize>,
    /// The columns that figures are sliced by.
    pub slices: Vec<String>,
    pub asking: QuestionSource,
}

/// Where the questions are.
#[derive(Debug)]
pub enum QuestionSource {
    /// In each row, in wire form. `expected` is optional unless it is named.
    Rows {
        questions: String,
        expected: Option<String>,
    },
    /// In the spec.
    Spec(IndexMap<String, Template>),
}

impl Mapping {
    pub(super) fn wanted(&self) -> Wanted<'_> {
        let mut wanted = Wanted {
            header: self.header,
            ..Wanted::default()
        };
        let cure = "name the column to read in the spec, as columns.state";
        wanted
            .needed
            .extend(self.state_or_images.iter().map(|names| Needed {
                names,
                cure: cure.to_owned(),
            }));
        let mut need = |name, cure: &str| {
            wanted.needed.push(Needed {
                names: from_ref(name),
                cure: cure.to_owned(),
            })
        };
        let is_needed = self.needs_state && self.state_or_images.is_none();
        for name in self.state.iter().filter(|_| is_needed) {
            need(name, cure);
        }
        for name in self.images.iter().filter(|_| self.needs_images) {
            need(name, "see columns.images in the spec");
        }
        self.id
            .iter()
            .filter(|name| !name.is_empty())
            .for_each(|name| need(name, "see columns.id in the spec"));
        self.group
            .iter()
            .filter(|name| !name.is_empty())
            .for_each(|name| need(name, "see columns.group in the spec"));
        self.slices
            .iter()
            .for_each(|name| need(name, "see columns.slice in the spec"));
        match &self.asking {
            QuestionSource::Rows {
                questions,
                expected,
            } => {
                need(
                    questions,
                    "where the rows hold no questions, write them in the spec, under `questions`",
                );
                expected
                    .iter()
                    .for_each(|name| need(name, "see columns.expected in the spec"));
                wanted.optional.extend(["group", "expected"]);
                wanted.questions = Some(questions);
            }
            QuestionSource::Spec(templates) => wanted
                .needed
                .extend(templates.iter().flat_map(|(id, each)| each.needed(id))),
        }
        let others = self
            .state
            .iter()
            .filter(|_| !self.needs_state)
            .chain(&self.images);
        wanted.optional.extend(others.map(String::as_str));
        wanted.optional.extend(self.id.is_none().then_some("id"));
        wanted
    }

    /// The same mapping for rows that are only to be asked, and so need no id, group or label.
    pub fn without_labels(mut self) -> Self {
        match &mut self.asking {
            QuestionSource::Rows { expected, .. } => *expected = None,
            QuestionSource::Spec(templates) => {
                for template in templates.values_mut() {
                    (template.expected, template.labels_from) = (Vec::new(), None);
                }
            }
        }
        Self {
            id: None,
            group: None,
            slices: Vec::new(),
            ..self
        }
    }

    /// Opens the table at `path`. With `everything`, its records hold the columns that are not
    /// asked about too.
    pub fn stream<'a>(&'a self, path: &'a Path, everything: bool) -> Result<TableStream<'a>> {
        TableStream::open(
            path,
            Wanted {
                everything,
                ..self.wanted()
            },
        )
    }

    /// Refuses a table whose `columns` lack one that is read.
    pub fn check_columns(&self, columns: &[&str]) -> Result<()> {
        self.wanted().check(columns)
    }

    /// What is asked about a record's `cells`. The paths of its pictures start from `folder`.
    pub fn request(&self, cells: &Value, folder: &Path) -> Result<Request> {
        let pictures = pictures::of_record(cells, &self.images, folder)?;
        let state = self
            .state_beside(&pictures, cells)?
            .context("the state is empty")?;
        let mut cells = cells.clone();
        let templates = match &self.asking {
            QuestionSource::Spec(templates) => templates.len(),
            QuestionSource::Rows { .. } => {
                cells
                    .as_object_mut()
                    .into_iter()
                    .for_each(|cells| cells.retain(|column, _| fold(column) != "expected"));
                0
            }
        };
        let record = Record {
            origin: String::new(),
            cells,
        };
        Ok(self
            .row("row".to_owned(), state, &record, &vec![None; templates])?
            .0
            .request
            .with_pictures(pictures)?)
    }

    /// Gives `dataset` the rows of the file `name`. Those without ids are numbered from 1, after
    /// `prefix`. The paths of pictures start from `folder`.
    pub(super) fn fill(
        &self,
        dataset: &mut Dataset,
        name: &str,
        records: &[Record],
        (prefix, folder): (&str, &Path),
    ) -> Result<()> {
        let all = || records.iter().map(|record| &record.cells);
        let is_jevbench = all().all(|cells| {
            ["family", "question", "labels"]
                .iter()
                .all(|key| !cells[key].is_null())
        });
        ensure!(
            !(is_jevbench && matches!(self.asking, QuestionSource::Rows { .. })),
            "{name} holds JevBench tasks; name their folder, as in `dataset: {{jevbench: easy, \
             tasks: FOLDER}}`"
        );
        for needed in &self.wanted().needed {
            needed.among(all()).with_context(|| name.to_owned())?;
        }
        let has_ids =
            || all().any(|cells| !matches!(cell(cells, "id"), Ok(None | Some(Value::Null))));
        let id = self
            .id
            .as_deref()
            .or_else(|| has_ids().then_some("id"))
            .filter(|name| !name.is_empty());
        let labels = self.label_columns(name, records)?;
        // A log whose every state is "" has its text in the questions.
        let is_stateless = all().all(|cells| {
            self.logged_state(cells)
                .is_ok_and(|state| state == Some("".into()))
        });
        for (number, record) in (1..).zip(records) {
            let mut add = || {
                let pictures = pictures::of_record(&record.cells, &self.images, folder)?;
                let state = self.state_beside(&pictures, &record.cells)?;
                let Some(state) = state.or_else(|| is_stateless.then(|| "".into())) else {
                    dataset.empty_states += 1;
                    return Ok(());
                };
                let id = id.map_or(Ok(format!("{prefix}{number}")), |column| {
                    own_id(&record.cells, column)
                })?;
                let slices = self.slices(&record.cells)?;
                ensure!(
                    !slices
                        .values()
                        .chain([&id])
                        .any(|name| pictures::is_inside(name)),
                    "a picture cannot be an id or a slice, which are recorded as they are; name \
                     another column"
                );
                let (row, missing_labels) = self.row(id, state, record, &labels)?;
                dataset.missing_labels += missing_labels;
                dataset.push(Row {
                    group: self.group(&record.cells)?,
                    slices,
                    request: row.request.with_pictures(pictures)?,
                    ..row
                })
            };
            add().with_context(|| record.origin.clone())?;
        }
        ensure!(
            dataset.rows() > 0,
            "{name}: every state is empty, with nothing under {:?}",
            self.state.join(", ")
        );
        Ok(())
    }

    /// For each question of the spec, the column that holds its labels in this file.
    fn label_columns(&self, name: &str, records: &[Record]) -> Result<Vec<Option<&str>>> {
        let QuestionSource::Spec(templates) = &self.asking else {
            return Ok(Vec::new());
        };
        let columns = templates.iter().map(|(id, template)| {
            let mut items = Vec::new();
            for Record { origin, cells } in records {
                items.extend(
                    template
                        .items(cells)
                        .with_context(|| origin.clone())?
                        .into_iter()
                        .flatten(),
                );
            }
            let rows = records
                .iter()
                .map(|record| &record.cells)
                .filter(|_| template.each.is_none());
            template
                .settle(id, rows.chain(&items))
                .with_context(|| name.to_owned())
        });
        columns.collect()
    }

    /// The row, and how many labels it leaves blank.
    fn row(
        &self,
        id: String,
        state: Value,
        record: &Record,
        labels: &[Option<&str>],
    ) -> Result<(Row, usize)> {
        let Record { origin, cells } = record;
        match &self.asking {
            QuestionSource::Rows {
                questions,
                expected,
            } => {
                let read = |column| nested(cell(cells, column)?.unwrap_or_default(), column);
                // The request is whatever holds the questions.
                let request = questions
                    .rsplit_once('.')
                    .map(|(wrapper, _)| read(wrapper))
                    .transpose()?;
                let keys = self
                    .images
                    .iter()
                    .filter_map(|column| column.rsplit('.').next());
                check_all_is_read(request.as_ref().unwrap_or(cells), &Vec::from_iter(keys))?;
                let (questions, expected) = (
                    read(questions)?,
                    read(expected.as_deref().unwrap_or("expected"))?,
                );
                let places = expected.as_object().map_or(0, |answers| answers.len());
                let wire =
                    json!({"id": id, "state": state, "questions": questions, "expected": expected});
                let row = Row::from_wire(&wire, origin.clone())?;
                let missing = places - row.expected.iter().flatten().count();
                Ok((row, missing))
            }
            QuestionSource::Spec(templates) => {
                let state = Content::new(state, "the state")?;
                let (mut questions, mut expected, mut missing) = (IndexMap::new(), Vec::new(), 0);
                for ((name, template), &labels) in templates.iter().zip(labels) {
                    for (name, question, answer) in template.ask(name, cells, labels)? {
                        ensure!(
                            !questions.contains_key(&name),
                            "two questions are called {name:?}; rename one"
                        );
                        questions.insert(name, question);
                        expected.push(answer);
                        missing += usize::from(labels.is_some() && answer.is_none());
                    }
                }
                Ok((
                    Row::new(
                        id,
                        origin.clone(),
                        Request::new(state, questions)?,
                        expected,
                    ),
                    missing,
                ))
            }
        }
    }

    /// [`Self::state`], which may be empty or missing where there are `pictures`.
    fn state_beside(&self, pictures: &[Picture], cells: &Value) -> Result<Option<Value>> {
        let is_missing = self
            .state
            .iter()
            .all(|column| matches!(cell(cells, column), Ok(None | Some(Value::Null))));
        match (pictures.is_empty(), is_missing) {
            (true, true) if !self.needs_state => Ok(None),
            (true, _) => self.state(cells),
            (false, true) => Ok(Some("".into())),
            (false, false) => Ok(Some(self.state(cells)?.unwrap_or_else(|| "".into()))),
        }
    }

    /// One column as it is, or a line of `name: cell` for each of several. None if there is nothing
    /// in any.
    fn state(&self, cells: &Value) -> Result<Option<Value>> {
        if let Some(logged) = self.logged_state(cells)? {
            return Ok(Some(logged).filter(|state| !spelling(state).is_empty()));
        }
        let mut lines = Vec::new();
        for column in &self.state {
            ensure!(
                !cell(cells, column)?.is_some_and(|cell| pictures::is_picture(&cell)),
                "the column {column:?} holds a picture, and not text; name it as columns.images"
            );
            match content(cells, column)? {
                Some(only) if self.state.len() == 1 => return Ok(Some(only)),
                Some(part) => lines.push(format!("{column}: {}", spelling(&part))),
                None => {}
            }
        }
        Ok((!lines.is_empty()).then(|| lines.join("\n").into()))
    }

    /// The state of a wire request, which is asked to the byte as it was logged. None for a table's
    /// row.
    fn logged_state(&self, cells: &Value) -> Result<Option<Value>> {
        let (QuestionSource::Rows { .. }, [column]) = (&self.asking, &self.state[..]) else {
            return Ok(None);
        };
        cell(cells, column)?
            .with_context(|| format!("there is no {column:?}; add one"))
            .map(Some)
    }

    fn slices(&self, cells: &Value) -> Result<BTreeMap<String, String>> {
        let value = |column: &String| {
            Ok((
                column.clone(),
                identifier(&cell(cells, column)?.unwrap_or_default()),
            ))
        };
        self.slices.iter().map(value).collect()
    }

    fn group(&self, cells: &Value) -> Result<Option<String>> {
        let default = matches!(self.asking, QuestionSource::Rows { .. }).then_some("group");
        let Some(column) = self
            .group
            .as_deref()
            .or(default)
            .filter(|name| !name.is_empty())
        else {
            return Ok(None);
        };
        Ok(cell(cells, column)?
            .as_ref()
            .map(identifier)
            .filter(|group| !group.is_empty()))
    }
}

fn own_id(cells: &Value, column: &str) -> Result<String> {
    let id = cell(cells, column)?.filter(|id| id.is_string() || id.is_number());
    id.as_ref()
        .map(identifier)
        .filter(|id| !id.is_empty())
        .with_context(|| {
            format!(
                "the row needs an {column:?} that no other has; or number the rows, with \
                 `columns: {{id: \"\"}}`"
            )
        })
}
