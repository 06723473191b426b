//! One state and its questions.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{Content, Picture, Question, json};
use crate::{Error, Result};

/// The keys under which clients of `/v1/systemone` and of its kin send files in forms that are not
/// read.
const MEDIA_KEYS: [&str; 6] = ["assets", "attachments", "audio", "files", "image", "images"];
/// The key of a wire request's pictures.
pub(crate) const IMAGES: &str = "images";

/// The key of a wire request that holds files, if any does that is not `read`.
pub(crate) fn media_key(wire: &Value, read: &[impl AsRef<str>]) -> Option<&'static str> {
    let is_empty = |value: &Value| [Value::Null, json!([]), json!({}), json!("")].contains(value);
    let is_read = |key: &str| {
        read.iter()
            .any(|read| read.as_ref().eq_ignore_ascii_case(key))
    };
    MEDIA_KEYS
        .into_iter()
        .find(|key| !is_read(key) && !is_empty(&wire[key]))
}

/// Refuses a wire request that would be answered without some of what it asks about.
pub(crate) fn check_all_is_read(wire: &Value, read: &[impl AsRef<str>]) -> Result<()> {
    let refuse = |key| {
        Error::Request(format!(
            "{key:?} is for images and files, and is not read; list pictures under {IMAGES:?}, or \
             take it out"
        ))
    };
    media_key(wire, read).map(refuse).map_or(Ok(()), Err)
}

/// A state and at least one question about it.
#[derive(Debug, Clone, PartialEq)]
pub struct Request {
    state: Content,
    questions: IndexMap<String, Question>,
}

impl Request {
    /// A request that asks `questions` in their order. The ids never reach the model.
    pub fn new(state: Content, questions: IndexMap<String, Question>) -> Result<Self> {
        if questions.is_empty() {
            return Err(Error::Request(
                "\"questions\" is empty; ask at least one".into(),
            ));
        }
        Ok(Self { state, questions })
    }

    /// Parses a wire request. A repeated key is an error.
    pub fn from_json(text: &str) -> Result<Self> {
        Self::from_wire(
            &json::parse(text)
                .map_err(|error| Error::Request(format!("not valid JSON: {error}")))?,
        )
    }

    /// Reads `state`, `images` and `questions`, and ignores other keys. Other kinds of file are
    /// refused. A request with pictures needs no `state`.
    pub fn from_wire(wire: &Value) -> Result<Self> {
        check_all_is_read(wire, &[IMAGES])?;
        let pictures = Picture::all_from_wire(&wire[IMAGES])?;
        let state = wire
            .get("state")
            .cloned()
            .or_else(|| pictures.first().map(|_| "".into()));
        let state = state.ok_or_else(|| Error::Request("there is no \"state\"; add one".into()))?;
        let questions = wire
            .get("questions")
            .and_then(Value::as_object)
            .ok_or_else(|| {
                Error::Request(
                    "\"questions\" must be an object of question ids to questions".into(),
                )
            })?;
        let questions =
            questions
                .iter()
                .map(|(id, question)| match Question::from_wire(question) {
                    Ok(question) => Ok((id.clone(), question)),
                    Err(error) => Err(Error::Request(format!("question {id:?}: {error}"))),
                });
        Self::new(
            Content::new(state, "\"state\"")?.with_pictures(pictures)?,
            questions.collect::<Result<_>>()?,
        )
    }

    /// The wire form.
    pub fn to_wire(&self) -> Value {
        let questions: Value = self
            .questions
            .iter()
            .map(|(id, question)| (id, question.to_wire()))
            .collect();
        let mut wire = json!({"state": self.state.value(), "questions": questions});
        if let pictures @ [_, ..] = self.state.pictures() {
            wire[IMAGES] = pictures.iter().map(Picture::to_data_url).collect();
        }
        wire
    }

    /// The same request with `pictures` added to its state.
    pub fn with_pictures(self, pictures: Vec<Picture>) -> Result<Self> {
        Self::new(self.state.with_pictures(pictures)?, self.questions)
    }

    /// What is asked about.
    pub fn state(&self) -> &Content {
        &self.state
    }

    /// The questions by id, in the order that they are asked.
    pub fn questions(&self) -> &IndexMap<String, Question> {
        &self.questions
    }
}
