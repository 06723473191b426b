//! A question as a spec writes it: the wire form, with YAML's shorthands and the columns that
//! complete it.

use std::collections::HashSet;
use std::slice::from_ref;

use anyhow::{Result, bail, ensure};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use serde_yaml::Value as Yaml;

use super::questions::ColumnWords;
use super::values::List;
use crate::dataset::{Template, label, spelling};
use crate::decision::{Kind, Question};

/// A question that is written once, and asked of every row.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a question, as in {type: noul, instructions: Is it urgent?}"
)]
pub struct WrittenQuestion {
    /// One of several named options, one of several ordered levels, or yes or no.
    #[serde(rename = "type")]
    pub kind: Kind,
    /// What is asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<Value>,
    /// A choice's option names, with or without descriptions; a score's levels, lowest first; or
    /// what `true` and `false` mean for a noul.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Value>")]
    pub criteria: Option<Yaml>,
    /// The column that holds each row's own instructions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions_from: Option<String>,
    /// The column that holds each row's own criteria.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub criteria_from: Option<String>,
    /// A column that holds a list of objects. Each is asked this question, and holds its other
    /// columns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub each: Option<String>,
    /// The question is asked once for each of these columns, which holds its right answer and is
    /// its id. In the text, `{column}` stands for the column's name, or for the words that it is
    /// given, as in `{joy: joy or delight}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub for_columns: Option<List<ColumnWords>>,
    /// The column that holds the right answer. Of a list, the first that the file has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<List<String>>,
    /// How that column spells each option, in the order of the criteria; for a noul, yes and then
    /// no. An option may have a list of spellings. By name, as in `{yes: spam, no: ham}`, the order
    /// does not count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: Option<List<Value>>,
    /// The column that lists each row's own key for each of its options.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels_from: Option<String>,
    /// What that column holds, besides nothing, where the right answer is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unlabelled: Option<List<Value>>,
}

impl WrittenQuestion {
    /// Checks all that can be checked without the data.
    pub(super) fn template(&self) -> Result<Template> {
        for (key, written, read) in [
            (
                "instructions",
                self.instructions.is_some(),
                &self.instructions_from,
            ),
            ("criteria", self.criteria.is_some(), &self.criteria_from),
            ("labels", self.labels.is_some(), &self.labels_from),
        ] {
            ensure!(
                !(written && read.is_some()),
                "it has both {key} and {key}_from; keep one"
            );
        }
        let spells_labels =
            self.labels.is_some() || self.labels_from.is_some() || self.unlabelled.is_some();
        ensure!(
            self.expected.is_some() || !spells_labels,
            "add `expected`, the column that holds the labels"
        );
        let mut template = Template {
            wire: json!({"type": self.kind, "instructions": self.instructions, "criteria": self.wire_criteria()?}),
            instructions_from: self.instructions_from.clone(),
            criteria_from: self.criteria_from.clone(),
            each: self.each.clone(),
            expected: self.expected.as_deref().unwrap_or_default().to_vec(),
            labels: Vec::new(),
            labels_from: self.labels_from.clone(),
            unlabelled: spellings(self.unlabelled.as_deref().unwrap_or_default())?,
            fixed: None,
        };
        // Unless the options come from a column, any row's question has the same ones as this.
        let mut sample = Template {
            instructions_from: None,
            ..template.clone()
        };
        if let Some(column) = &self.instructions_from {
            sample.wire["instructions"] = column.as_str().into();
        }
        let sample = self
            .criteria_from
            .is_none()
            .then(|| sample.question(&Value::Null))
            .transpose()?;
        template.labels = self.codes(sample.as_ref())?;
        template.fixed = sample.filter(|_| self.instructions_from.is_none());
        Ok(template)
    }

    /// The spellings of each option under `labels`. `question` has the options, if the spec gives
    /// them.
    fn codes(&self, question: Option<&Question>) -> Result<Vec<Vec<String>>> {
        let of_option =
            |entry: &Value| spellings(entry.as_array().map_or(from_ref(entry), Vec::as_slice));
        let codes = match (self.labels.as_deref().unwrap_or_default(), question) {
            ([], _) => Vec::new(),
            ([Value::Object(_)], None) => {
                bail!("labels by name need criteria; list them in order, or use labels_from")
            }
            ([Value::Object(named)], Some(question)) => {
                let mut codes = vec![Vec::new(); question.options().len()];
                for (name, entry) in named {
                    codes[label::option(question, name, &[])?].extend(of_option(entry)?);
                }
                ensure!(
                    !codes.iter().any(Vec::is_empty),
                    "labels leaves an option out; give a spelling for each"
                );
                codes
            }
            (listed, question) => {
                let codes = listed.iter().map(of_option).collect::<Result<Vec<_>>>()?;
                let (options, labels) = (
                    question.map_or(codes.len(), |question| question.options().len()),
                    codes.len(),
                );
                ensure!(
                    options == labels,
                    "it has {options} options and {labels} labels; give one for each"
                );
                question.map_or(Ok(()), |question| label::check_order(question, &codes))?;
                codes
            }
        };
        let mut seen = HashSet::new();
        match codes.iter().flatten().find(|code| !seen.insert(*code)) {
            Some(code) => bail!("the label {code} is repeated"),
            None => Ok(codes),
        }
    }

    pub(super) fn reads_columns(&self) -> bool {
        self.expected.is_some()
            || self.for_columns.is_some()
            || [&self.instructions_from, &self.criteria_from, &self.each]
                .iter()
                .any(|c| c.is_some())
    }

    /// By now YAML has read `1.10` as 1.1 and `True` as true, so a name that is no string has lost
    /// its spelling.
    fn wire_criteria(&self) -> Result<Value> {
        let name = |name: &Yaml| match name {
            Yaml::String(name) => Ok(name.clone()),
            Yaml::Bool(side) if self.kind == Kind::Noul => Ok(side.to_string()),
            Yaml::Mapping(_) => bail!(
                "an option is a list item with a colon; write `name: description` with no dash"
            ),
            other => bail!(
                "YAML reads the option {} as no text; put it in quotes",
                json!(other)
            ),
        };
        let described = |description: &Yaml| match description {
            Yaml::Bool(_) | Yaml::Number(_) => bail!(
                "YAML reads {} as no text; put it in quotes",
                json!(description)
            ),
            other => Ok(serde_json::to_value(other)?),
        };
        match &self.criteria {
            Some(Yaml::Mapping(options)) => options
                .iter()
                .map(|(key, text)| Ok((name(key)?, described(text)?)))
                .collect(),
            Some(Yaml::Sequence(names)) if self.kind == Kind::Choice => {
                names.iter().map(name).collect()
            }
            Some(Yaml::Sequence(levels)) => levels.iter().map(described).collect(),
            other => Ok(serde_json::to_value(other)?),
        }
    }
}

fn spellings(labels: &[Value]) -> Result<Vec<String>> {
    let spell = |label: &Value| {
        let is_plain = label.is_string() || label.is_boolean() || label.is_i64();
        ensure!(
            is_plain,
            "found the label {label}; list words or whole numbers, and put anything else in quotes"
        );
        Ok(spelling(label))
    };
    labels.iter().map(spell).collect()
}

/// Reads the key `questions`, which is easily taken for the axis of that name.
pub fn by_id<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<IndexMap<String, WrittenQuestion>, D::Error> {
    deserializer.deserialize_any(ById)
}

struct ById;

impl<'de> Visitor<'de> for ById {
    type Value = IndexMap<String, WrittenQuestion>;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("questions by id, as in {urgent: {type: noul, instructions: Is it urgent?}}")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        IndexMap::deserialize(MapAccessDeserializer::new(map))
    }

    fn visit_u64<E: Error>(self, _: u64) -> Result<Self::Value, E> {
        Err(E::custom(
            "\"questions\" is an axis; put it under sweep, as sweep.questions",
        ))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        match items
            .next_element::<Yaml>()?
            .as_ref()
            .and_then(Yaml::as_u64)
        {
            Some(count) => self.visit_u64(count),
            None => Err(A::Error::invalid_type(
                serde::de::Unexpected::Other("a list"),
                &self,
            )),
        }
    }
}
