//! One JevBench task: a state, one question, and the labels that it is scored on.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Tier, python};
use crate::dataset::Row;
use crate::decision::quote::excerpt;
use crate::decision::{Content, Kind, Question, Request, json};
use crate::error::unknown;

/// The id of a task's question.
pub const QUESTION: &str = "decision";
/// A state with one of these keys would give its answer away.
const ANSWER_KEYS: [&str; 4] = ["expected", "label", "ground_truth", "answer_key"];

#[derive(Debug, Clone)]
pub struct Task {
    pub id: String,
    pub family: String,
    pub tier: Tier,
    pub split: String,
    /// Paraphrases of one scenario share a group.
    pub group: Option<String>,
    /// The file and line, for messages.
    pub origin: String,
    /// Its options are in the order of `criteria`, which is the one that a server sees.
    pub request: Request,
    /// The place of the right option. None if there is none, or the task is excluded from scoring.
    pub expected: Option<usize>,
    fields: Fields,
}

/// The nine fields that upstream keeps, as they were written.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Fields {
    id: String,
    family: String,
    state: Value,
    question: Value,
    labels: Vec<String>,
    #[serde(default)]
    expected: Value,
    split: String,
    group: Option<String>,
    #[serde(default)]
    provenance: Map<String, Value>,
}

impl Task {
    pub fn parse(line: &str, tier: Tier, origin: String) -> Result<Self> {
        let wire = json::parse(line).context("the task is not valid JSON on one line")?;
        let fields: Fields =
            serde_path_to_error::deserialize(python::loads(wire)).map_err(|error| {
                anyhow!(
                    "this is no JevBench task: {}: {}",
                    error.path(),
                    excerpt(&error.inner().to_string())
                )
            })?;
        let Fields {
            id,
            family,
            split,
            group,
            state,
            ..
        } = fields.clone();
        ensure!(
            ["public", "private"].contains(&split.as_str()),
            unknown("split", &split, ["public", "private"])
        );
        if let Some(key) = ANSWER_KEYS.iter().find(|key| state.get(key).is_some()) {
            bail!("the state has the key {key:?}, which may give the answer away; rename it");
        }
        let question = fields.question().context("\"question\"")?;
        let is_excluded = fields
            .provenance
            .get("exclude_reason")
            .is_some_and(python::is_truthy);
        let expected = fields.expected(&question)?.filter(|_| !is_excluded);
        let request = Request::new(
            Content::new(state, "\"state\"")?,
            [(QUESTION.to_owned(), question)].into(),
        )?;
        let group = group.filter(|group| !group.is_empty());
        Ok(Self {
            id,
            family,
            tier,
            split,
            group,
            origin,
            request,
            expected,
            fields,
        })
    }

    pub fn question(&self) -> &Question {
        &self.request.questions()[0]
    }

    /// The request that JevBench's own adapter sends, byte for byte.
    pub fn body(&self, model: &str) -> String {
        let given = |key| {
            Some((
                key,
                self.fields
                    .question
                    .get(key)
                    .filter(|value| !value.is_null())?
                    .clone(),
            ))
        };
        let question: Value = ["type", "instructions", "criteria"]
            .into_iter()
            .filter_map(given)
            .collect();
        python::dumps_ascii(
            &json!({"state": self.fields.state, "model": model, "questions": {QUESTION: question}}),
        )
    }

    pub(super) fn canonical(&self) -> String {
        let mut fields = json!(self.fields);
        fields.sort_all_objects();
        python::dumps(&fields)
    }
}

impl From<Task> for Row {
    fn from(task: Task) -> Self {
        Self {
            group: task.group,
            ..Self::new(task.id, task.origin, task.request, vec![task.expected])
        }
    }
}

impl Fields {
    /// A choice or a score without criteria has only its labels to go by.
    fn question(&self) -> Result<Question> {
        let mut wire = self.question.clone();
        match wire["type"].as_str().filter(|_| wire["criteria"].is_null()) {
            Some("choice") => {
                wire["criteria"] = self.labels.iter().map(|label| (label, ())).collect()
            }
            Some("score") => wire["criteria"] = vec![""; self.labels.len()].into(),
            _ => {}
        }
        let question = Question::from_wire(&wire)?;
        let options: Vec<&str> = question.option_names().collect();
        ensure!(
            options.len() == self.labels.len()
                && options
                    .iter()
                    .all(|name| self.labels.iter().any(|l| l == name)),
            "its options are {options:?} and \"labels\" is {:?}; make them agree",
            self.labels
        );
        Ok(question)
    }

    fn expected(&self, question: &Question) -> Result<Option<usize>> {
        let label = match (question.kind(), &self.expected) {
            (_, Value::Null) => return Ok(None),
            (Kind::Score, level) if level.is_u64() => level.to_string(),
            (Kind::Score, other) => bail!("\"expected\" is {other}; give the level as an integer"),
            (_, Value::String(label)) => label.clone(),
            (_, other) => bail!("\"expected\" is {other}; give one of \"labels\", in quotes"),
        };
        let place = question.option_names().position(|name| name == label);
        place.map(Some).ok_or_else(|| {
            anyhow!(
                "\"expected\" is an {}",
                unknown("label", &label, question.option_names())
            )
        })
    }
}
