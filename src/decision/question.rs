//! A typed question and its options.

use serde_json::{Map, Value, json};

use super::Content;
use super::quote::{excerpt, quoted};
use crate::keyword::keyword;
use crate::{Error, Result};

/// The most options or levels that one question may have.
pub const MAX_OPTIONS: usize = 255;

keyword! {
    /// The type of a question.
    pub enum Kind as "question type" {
        /// One of several named options.
        Choice = "choice",
        /// One of several ordered levels, numbered from 0.
        Score = "score",
        /// Yes or no.
        Noul = "noul",
    }
}

impl Kind {
    /// Reads a `type`, in the API's spelling or in that of the gateways and agents around it.
    pub(crate) fn from_wire(word: &str) -> Result<Self> {
        if matches!(word, "bool" | "boolean") {
            Ok(Self::Noul)
        } else {
            word.parse()
        }
    }
}

/// One possible answer.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct QuestionOption {
    /// The user's name for a choice, the level number for a score, and `yes` or `no` for a noul.
    pub name: String,
    /// What the option means, if the name does not say.
    pub description: Option<Content>,
}

/// A checked question. Its options keep the order that they were given in, however they are listed
/// to the model.
#[derive(Debug, Clone, PartialEq)]
pub struct Question {
    kind: Kind,
    instructions: Option<Content>,
    options: Vec<QuestionOption>,
    listing: Vec<usize>,
}

impl Question {
    /// Reads the wire form: `type`, `instructions` and `criteria`.
    pub fn from_wire(wire: &Value) -> Result<Self> {
        let kind = match wire.get("type").and_then(Value::as_str) {
            Some(word) => Kind::from_wire(word).or_else(|_| Kind::from_wire(&excerpt(word)))?,
            None => return refuse("it needs a \"type\" of choice, score or noul"),
        };
        let instructions = Content::optional(wire.get("instructions"), "\"instructions\"")?;
        let options = options(kind, wire.get("criteria").unwrap_or(&Value::Null))?;
        if !(1..=MAX_OPTIONS).contains(&options.len()) {
            return refuse(&format!(
                "it has {} options; give 1 to {MAX_OPTIONS}",
                options.len()
            ));
        }
        if kind == Kind::Noul
            && instructions.is_none()
            && options.iter().all(|option| option.description.is_none())
        {
            return refuse(
                "it asks nothing; give \"instructions\" or describe a side in \"criteria\"",
            );
        }
        Ok(Self {
            kind,
            instructions,
            listing: (0..options.len()).collect(),
            options,
        })
    }

    /// The wire form, with the options in their given order.
    pub fn to_wire(&self) -> Value {
        let descriptions = self.options.iter().map(|option| json!(option.description));
        let criteria: Value = match self.kind {
            Kind::Choice => self.option_names().zip(descriptions).collect(),
            Kind::Score => descriptions.collect(),
            Kind::Noul => NOUL_SIDES
                .iter()
                .map(|side| side.1)
                .zip(descriptions)
                .collect(),
        };
        json!({"type": self.kind, "instructions": self.instructions, "criteria": criteria})
    }

    /// The same question with option `listing[i]` shown in place `i`.
    pub fn listed(&self, listing: Vec<usize>) -> Result<Self> {
        let count = self.options.len();
        if listing.len() != count || !(0..count).all(|option| listing.contains(&option)) {
            return refuse(&format!("{listing:?} is not an order of {count} options"));
        }
        Ok(Self {
            listing,
            ..self.clone()
        })
    }

    /// The question's type.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// What is asked.
    pub fn instructions(&self) -> Option<&Content> {
        self.instructions.as_ref()
    }

    /// The options in their given order, which every distribution follows. A noul's are `yes`,
    /// `no`.
    pub fn options(&self) -> &[QuestionOption] {
        &self.options
    }

    /// The names of [`Self::options`].
    pub fn option_names(&self) -> impl Iterator<Item = &str> {
        self.options.iter().map(|option| option.name.as_str())
    }

    /// The index of the option that the model sees in each place.
    pub fn listing(&self) -> &[usize] {
        &self.listing
    }
}

/// Each side's option name and its key in `criteria`.
const NOUL_SIDES: [(&str, &str); 2] = [("yes", "true"), ("no", "false")];

fn options(kind: Kind, criteria: &Value) -> Result<Vec<QuestionOption>> {
    let option = |name: &str, description: Option<&Value>| {
        if name.trim().is_empty() {
            return refuse("an option has an empty name; name it");
        }
        let description =
            Content::optional(description, &format!("the description of {}", quoted(name)))?;
        Ok(QuestionOption {
            name: name.to_owned(),
            description,
        })
    };
    let sides = |described: &Map<String, Value>| match described
        .keys()
        .find(|key| *key != "true" && *key != "false")
    {
        Some(key) => refuse(&format!(
            "\"criteria\" has the key {}; a noul's keys are \"true\" and \"false\"",
            quoted(key)
        )),
        None => NOUL_SIDES
            .iter()
            .map(|(name, key)| option(name, described.get(*key)))
            .collect(),
    };
    match (kind, criteria) {
        (Kind::Choice, Value::Object(named)) => named
            .iter()
            .map(|(name, text)| option(name, Some(text)))
            .collect(),
        (Kind::Choice, _) => {
            refuse("a choice needs \"criteria\": an object of option names to descriptions or null")
        }
        (Kind::Score, Value::Array(levels)) if !levels.contains(&Value::Null) => levels
            .iter()
            .enumerate()
            .map(|(level, text)| option(&level.to_string(), Some(text)))
            .collect(),
        (Kind::Score, _) => {
            refuse("a score needs \"criteria\": an array that describes every level, lowest first")
        }
        (Kind::Noul, Value::Null) => sides(&Map::new()),
        (Kind::Noul, Value::Object(described)) => sides(described),
        (Kind::Noul, _) => {
            refuse("a noul's \"criteria\" is an object with \"true\" and \"false\", or left out")
        }
    }
}

fn refuse<T>(why: &str) -> Result<T> {
    Err(Error::Request(why.to_owned()))
}
