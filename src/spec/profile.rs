//! The part of a spec that a profile keeps: what is asked of a row.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Source, Spec};
use crate::decider::Profile;

impl Spec {
    /// A spec that has the columns and questions of the `profile` at `path`, and nothing else. None
    /// if it kept none.
    pub fn of_profile(path: &Path, profile: &Profile) -> Result<Option<(Self, Source)>> {
        let Some(Value::Object(table)) = profile
            .setup
            .as_ref()
            .and_then(|setup| setup.table.as_ref())
        else {
            return Ok(None);
        };
        let mut keys = table.clone();
        keys.insert("dataset".to_owned(), json!(""));
        let spec = Self::deserialize(Value::from(keys))
            .with_context(|| format!("{} is damaged", path.display()))?;
        Ok(Some((spec, Source::new(path, "", &[]))))
    }

    /// The wire form of its questions, if it has some and none of them depends on the row.
    pub fn fixed_questions(&self) -> Option<Value> {
        let fixed = self.questions.iter().map(|(id, written)| {
            let template = written
                .template()
                .ok()
                .filter(|template| template.each.is_none())?;
            Some((id, template.fixed?.to_wire()))
        });
        fixed
            .collect::<Option<Value>>()
            .filter(|_| !self.questions.is_empty())
    }
}
