//! Where a spec's rows come from, and what their columns mean.

use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserializer, Error, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::values::List;
use super::{Source, Spec};
use crate::dataset::jevbench::Tier;
use crate::dataset::{Mapping, QuestionSource};
use crate::decision::{IMAGES, Question};

/// One source of rows.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Data {
    /// A path, or `hf://datasets/owner/name/file`.
    File(String),
    JevBench(Tasks),
}

/// JevBench's public tasks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tasks {
    /// The tiers.
    pub jevbench: List<Tier>,
    /// The folder that holds their files. Without it they are downloaded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tasks: Option<String>,
}

/// Which columns hold what. Letter case does not count, and `a.b` is the key `b` inside the column
/// `a`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "column names, as in {state: text}")]
pub struct Columns {
    /// What the model reads: one column, or several, each after its name. `state` by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<List<String>>,
    /// The state's pictures: paths from the dataset's folder, data URLs, or the hub's image columns.
    /// A wire request's `images` are read unasked, and so are a row's beside its `state`; "" reads none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub images: Option<List<String>>,
    /// What names a row. `id` if there is one; otherwise, or with "", rows are numbered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Rows with the same value here stay in one fold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// The figures are also given for each value of this column, or of each of these.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slice: Option<List<String>>,
    /// Each row's questions in wire form, where the spec has none. `questions` by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub questions: Option<String>,
    /// The right answers to those, by question id. `expected` if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<String>,
    /// The line of a CSV or TSV file that is its header, from 1. It is needed only where two lines
    /// could be.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header: Option<NonZeroUsize>,
}

impl Columns {
    pub(super) fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

impl Spec {
    /// How a file's columns become rows.
    pub fn mapping(&self, source: &Source) -> Result<Mapping> {
        let Columns {
            state,
            images,
            id,
            group,
            slice,
            questions,
            expected,
            header,
        } = self.columns.clone();
        let templates = self.questions.iter().map(|(id, written)| {
            Ok((
                id.clone(),
                written
                    .template()
                    .map_err(|why| source.error(&format!("questions.{id}"), why))?,
            ))
        });
        let asking = match self.questions.is_empty() {
            true => QuestionSource::Rows {
                questions: questions.unwrap_or_else(|| "questions".to_owned()),
                expected,
            },
            false => QuestionSource::Spec(templates.collect::<Result<_>>()?),
        };
        let named = images
            .iter()
            .flat_map(|names| names.iter())
            .filter(|name| !name.is_empty());
        let named = Vec::from_iter(named.cloned());
        let (needs_images, needs_state) = (!named.is_empty(), state.is_some() || named.is_empty());
        let images = match (&images, &state, &asking) {
            // A wire request has them beside its questions.
            (None, _, QuestionSource::Rows { questions, .. }) => {
                let wrapper = questions
                    .rsplit_once('.')
                    .map(|(wrapper, _)| format!("{wrapper}."));
                vec![wrapper.unwrap_or_default() + IMAGES]
            }
            (None, None, _) => vec![IMAGES.to_owned()],
            _ => named,
        };
        let is_wire = matches!(asking, QuestionSource::Rows { .. });
        let state_or_images = images
            .first()
            .filter(|_| is_wire && state.is_none() && !needs_images)
            .map(|images| ["state".to_owned(), images.clone()]);
        let state = state.map_or_else(|| vec!["state".to_owned()], |state| state.to_vec());
        let slices = slice.as_deref().unwrap_or_default().to_vec();
        Ok(Mapping {
            needs_state,
            state_or_images,
            images,
            needs_images,
            state,
            id,
            group,
            slices,
            header: header.map(usize::from),
            asking,
        })
    }

    /// The questions that come before each state's own.
    pub fn companions(&self, source: &Source) -> Result<Arc<[Question]>> {
        let companions = self.companions.iter().map(|(id, written)| {
            let refuse = |why: String| source.error(&format!("companions.{id}"), why);
            if written.reads_columns() {
                return Err(refuse(
                    "a companion reads no column and is never scored; move it to `questions`"
                        .into(),
                ));
            }
            written
                .template()
                .and_then(|fixed| fixed.question(&Value::Null))
                .map_err(|why| refuse(why.to_string()))
        });
        companions.collect()
    }

    pub(super) fn check_data(&self, source: &Source) -> Result<()> {
        let (mapping, _) = (self.mapping(source)?, self.companions(source)?);
        let (
            written,
            Columns {
                questions,
                expected,
                id,
                ..
            },
        ) = (!self.questions.is_empty(), &self.columns);
        if written && questions.is_some() {
            return Err(source.error(
                "columns.questions",
                "the spec has questions of its own; keep one of the two",
            ));
        }
        if written && expected.is_some() {
            let why = "name the column in the question that it answers, as questions.ID.expected";
            return Err(source.error("columns.expected", why));
        }
        let is_state = |name: &str| {
            mapping
                .state
                .iter()
                .any(|state| state.to_lowercase() == name.to_lowercase())
        };
        if !self.keep_text && id.as_deref().is_some_and(is_state) {
            return Err(source.error(
                "columns.id",
                "ids are recorded, and keep_text is false; name another column",
            ));
        }
        if mapping.slices.iter().any(|name| is_state(name)) && !self.keep_text {
            return Err(source.error(
                "columns.slice",
                "slices are recorded, and keep_text is false; name another column",
            ));
        }
        let mut labels = self
            .questions
            .iter()
            .filter(|(_, written)| written.each.is_none());
        if let Some((id, _)) = labels.find(|(_, written)| {
            written
                .expected
                .iter()
                .flat_map(|all| all.iter())
                .any(|name| is_state(name))
        }) {
            let why = "that column is part of the state, so the model would read the answer; name \
                       another";
            return Err(source.error(&format!("questions.{id}.expected"), why));
        }
        if self
            .dataset
            .iter()
            .all(|data| matches!(data, Data::JevBench(_)))
            && (written || !self.columns.is_default())
        {
            let why = "a JevBench task has its own state and question; ask more under `companions`";
            return Err(source.error(if written { "questions" } else { "columns" }, why));
        }
        Ok(())
    }
}

/// An untagged enum would replace a tier's own error with "no variant matched".
impl<'de> Deserialize<'de> for Data {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(DataVisitor)
    }
}

struct DataVisitor;

impl<'de> Visitor<'de> for DataVisitor {
    type Value = Data;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a file's name, or JevBench's tiers as in {jevbench: [easy, standard]}")
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<Data, E> {
        Ok(Data::File(name.to_owned()))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Data, A::Error> {
        Tasks::deserialize(MapAccessDeserializer::new(map)).map(Data::JevBench)
    }
}
