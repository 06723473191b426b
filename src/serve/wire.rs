//! Checks a body against the wire contract, and says where it is wrong.

use std::time::SystemTime;

use axum::http::StatusCode;
use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use super::Server;
use super::refusal::Refusal;
use crate::decider::{DEFAULT_MODEL, Settings};
use crate::decision::{
    Content, IMAGES, Kind, MAX_OPTIONS, Picture, Question, Request, json, media_key,
};

/// Levels of objects and arrays, the body's own included. A state is shown indented, so depth
/// multiplies its size.
const MAX_DEPTH: usize = 64;

/// The names that the model answers to.
pub struct Names {
    /// Its own comes first.
    names: Vec<String>,
    description: String,
    started: String,
}

impl Names {
    pub fn new(model: String, aliases: Vec<String>, settings: &Settings) -> Self {
        let description = format!(
            "{model}, with the topology {} and the readout {}",
            settings.topology, settings.readout
        );
        let names: indexmap::IndexSet<_> = [model, DEFAULT_MODEL.into()]
            .into_iter()
            .chain(aliases)
            .collect();
        let started = DateTime::<Utc>::from(SystemTime::now())
            .date_naive()
            .to_string();
        Self {
            names: names.into_iter().collect(),
            description,
            started,
        }
    }

    pub(super) fn model(&self) -> &str {
        &self.names[0]
    }

    /// The body of `GET /v1/models`. A checkpoint has no release date, so the day that serving
    /// began stands in.
    pub(super) fn list(&self) -> Value {
        let entry = |name| json!({"name": name, "description": self.description, "release_date": self.started});
        json!({"models": self.names.iter().map(entry).collect::<Value>()})
    }

    fn check(&self, model: &Value) -> Result<(), Refusal> {
        match model {
            Value::Null => Ok(()),
            Value::String(name) if self.names.contains(name) => Ok(()),
            Value::String(name) => Err(Refusal::usage(
                StatusCode::BAD_REQUEST,
                format!(
                    "unknown model {:?}; ask for one of {:?}, or add the name with --alias",
                    short(name),
                    self.names
                ),
            )),
            _ => Err(Refusal::invalid(
                &["model"],
                "string_type",
                "\"model\" must be a string, or left out",
            )),
        }
    }
}

pub fn parse(body: &[u8], server: &Server) -> Result<Request, Refusal> {
    let too_deep = || {
        let message =
            format!("the JSON is nested deeper than the limit of {MAX_DEPTH} levels; flatten it");
        Refusal::invalid(&[], "json_invalid", message)
    };
    let not_json = |why: String| {
        Refusal::invalid(
            &[],
            "json_invalid",
            format!("the body is not valid JSON: {why}"),
        )
    };
    let text =
        str::from_utf8(body).map_err(|error| not_json(format!("it is not UTF-8 ({error})")))?;
    let mut wire = json::parse(text).map_err(|error| match error.to_string() {
        // The parser's own limit, which lies beyond ours.
        why if why.starts_with("recursion limit") => too_deep(),
        why => not_json(why),
    })?;
    if !wire.is_object() {
        return Err(Refusal::invalid(
            &[],
            "dict_type",
            "the body must be an object with \"state\" and \"questions\"",
        ));
    }
    if depth(&wire) > MAX_DEPTH {
        return Err(too_deep());
    }
    server.names.check(&wire["model"])?;
    let read: &[&str] = if server.sizer.takes_pictures() {
        &[IMAGES]
    } else {
        &[]
    };
    if let Some(key) = media_key(&wire, read) {
        return Err(Refusal::no_images(
            StatusCode::BAD_REQUEST,
            &format!("{key:?}"),
        ));
    }
    if let Some(questions) = server
        .questions
        .as_ref()
        .filter(|_| wire.get("questions").is_none())
    {
        wire["questions"] = questions.clone();
    }
    // Each value takes a token or more, so this spares us writing out a text that is sure to be
    // refused.
    if values(&wire["state"]) + values(&wire["questions"]) > server.sizer.max_tokens() {
        return Err(server.sizer.over_budget());
    }

    let pictures = Picture::all_from_wire(&wire[IMAGES])
        .map_err(|why| Refusal::invalid(&[IMAGES], "value_error", why))?;
    if !pictures.is_empty() && wire.get("state").is_none() {
        wire["state"] = "".into();
    }
    let mut field = |key: &str| {
        let missing =
            || Refusal::invalid(&[key], "missing", format!("there is no {key:?}; add it"));
        wire.get_mut(key).map(Value::take).ok_or_else(missing)
    };
    let state = Content::new(field("state")?, "\"state\"")
        .and_then(|state| state.with_pictures(pictures))
        .map_err(|why| Refusal::invalid(&["state"], "value_error", why))?;
    let Value::Object(questions) = field("questions")? else {
        let message = "\"questions\" must be an object of question ids to questions";
        return Err(Refusal::invalid(&["questions"], "dict_type", message));
    };
    let (count, most) = (questions.len(), server.limits.questions);
    if count > most {
        let message = format!(
            "there are {count} questions, over the limit of {most} (--max-questions); split them"
        );
        return Err(Refusal::invalid(&["questions"], "too_long", message));
    }
    let questions = questions
        .into_iter()
        .map(|(id, wire)| question(&id, &wire).map(|question| (id, question)));
    Request::new(state, questions.collect::<Result<_, _>>()?)
        .map_err(|why| Refusal::invalid(&["questions"], "too_short", why))
}

fn question(id: &str, wire: &Value) -> Result<Question, Refusal> {
    let about = |why: &dyn std::fmt::Display| format!("question {:?}: {why}", short(id));
    match wire["type"].as_str() {
        Some("box") => {
            return Err(Refusal::no_images(
                StatusCode::BAD_REQUEST,
                "the question type \"box\"",
            ));
        }
        Some(word) => {
            _ = Kind::from_wire(short(word))
                .map_err(|why| Refusal::usage(StatusCode::BAD_REQUEST, about(&why)))?
        }
        None => {}
    }
    match children(&wire["criteria"]).count() {
        options if options > MAX_OPTIONS => Err(Refusal::too_many_options(about(&format!(
            "it has {options} options; give at most {MAX_OPTIONS}"
        )))),
        _ => Question::from_wire(wire)
            .map_err(|why| Refusal::invalid(&["questions", id], "value_error", about(&why))),
    }
}

/// As much of a client's word as a message needs.
fn short(word: &str) -> &str {
    &word[..word.floor_char_boundary(200)]
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten().chain(
        value
            .as_object()
            .into_iter()
            .flat_map(|object| object.values()),
    )
}

fn depth(value: &Value) -> usize {
    usize::from(value.is_array() || value.is_object())
        + children(value).map(depth).max().unwrap_or(0)
}

fn values(value: &Value) -> usize {
    children(value).map(|child| 1 + values(child)).sum()
}
