//! A first pass over a table, which finds its faults before any time is spent on it.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use serde_json::Value;

use crate::dataset::{Mapping, TableStream, sha256};
use crate::decision::Kind;

/// Far more than a table can usefully have, so more means that each row has names of its own.
const MAX_NAMES: usize = 10_000;

/// What all the cells of a column have in common.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CellType {
    Empty,
    Flag,
    Integer,
    /// One that a float would round.
    LargeInteger,
    Number,
    Text,
}

pub struct Survey {
    pub rows: usize,
    pub columns: IndexMap<String, CellType>,
    /// Each question's id, and whether it is a yes/no question.
    pub questions: IndexMap<String, bool>,
    /// Of what is asked, row by row.
    pub hash: String,
}

impl Survey {
    pub fn of(stream: &TableStream, mapping: &Mapping, path: &Path) -> Result<Self> {
        let mut survey = Self {
            rows: 0,
            columns: IndexMap::new(),
            questions: IndexMap::new(),
            hash: String::new(),
        };
        let mut first_error = None;
        stream.for_each(|record| {
            survey.rows += 1;
            for (column, cell) in record.cells.as_object().into_iter().flatten() {
                let known = survey
                    .columns
                    .entry(column.clone())
                    .or_insert(CellType::Empty);
                *known = known.joined(CellType::of(cell));
            }
            let request = mapping.request(&record.cells, path.parent().unwrap_or(path));
            survey.hash = sha256(&(
                &survey.hash,
                request.as_ref().ok().map(|request| request.to_wire()),
            ))?;
            for (id, question) in request.iter().flat_map(|request| request.questions()) {
                *survey.questions.entry(id.clone()).or_default() |= question.kind() == Kind::Noul;
            }
            first_error = first_error
                .take()
                .or(request.context(record.origin.clone()).err());
            ensure!(
                survey.columns.len() + survey.questions.len() <= MAX_NAMES,
                "{}: there are over {MAX_NAMES} different columns and question ids; give the rows \
                 the same ones",
                record.origin
            );
            Ok(())
        })?;
        ensure!(survey.rows > 0, "{} has no rows", path.display());
        let columns = Vec::from_iter(survey.columns.keys().map(String::as_str));
        mapping
            .check_columns(&columns)
            .with_context(|| path.display().to_string())?;
        if let Some(why) = first_error.filter(|_| survey.questions.is_empty()) {
            bail!("no row can be asked; the first is {why:#}");
        }
        Ok(survey)
    }
}

fn is_exact_as_float(number: i64) -> bool {
    number.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS
}

impl CellType {
    fn of(cell: &Value) -> Self {
        match cell {
            Value::Null => Self::Empty,
            Value::Bool(_) => Self::Flag,
            Value::Number(number) if number.as_i64().is_some_and(is_exact_as_float) => {
                Self::Integer
            }
            Value::Number(number) if number.is_i64() => Self::LargeInteger,
            // A whole number that is too large would lose its last digits.
            Value::Number(number) if number.is_f64() => Self::Number,
            _ => Self::Text,
        }
    }

    fn joined(self, other: Self) -> Self {
        match (self, other) {
            (one, Self::Empty) | (Self::Empty, one) => one,
            (Self::Integer, Self::Number) | (Self::Number, Self::Integer) => Self::Number,
            (Self::Integer, Self::LargeInteger) | (Self::LargeInteger, Self::Integer) => {
                Self::LargeInteger
            }
            (one, other) if one == other => one,
            _ => Self::Text,
        }
    }
}
