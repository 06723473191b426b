//! Patterns of cells: `include` and `exclude` trim a grid by them, and `where` narrows a budget.

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::values::{List, word};
use super::{Axis, Cell, Source, Sweep};
use crate::engine::Precision;
use crate::error::unknown;

/// Matches a cell that has one of the given values on each of the given axes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Pattern(IndexMap<String, List<Value>>);

/// The words for a cell's value on each axis. An axis that does not apply has none.
type Axes = IndexMap<String, Vec<String>>;

/// What the dataset and the models make of `all` and `native`, so that a pattern may use either
/// name.
pub struct Synonyms<'a> {
    /// The [`Cell::questions`] of `all`.
    pub all_questions: Option<usize>,
    /// What `native` amounts to, by model.
    pub native: IndexMap<&'a str, Precision>,
}

impl Synonyms<'_> {
    fn axes(&self, cell: &Cell) -> Axes {
        let words = |(&axis, (name, value)): (&Axis, (String, Value))| {
            (
                name,
                Vec::from_iter(cell.uses_axis(axis).then(|| word(&value))),
            )
        };
        let mut axes: Axes = Axis::ALL.iter().zip(cell.axes()).map(words).collect();
        axes["questions"].extend((cell.questions == self.all_questions).then(|| "all".to_owned()));
        let resolved = self
            .native
            .get(cell.model.as_str())
            .filter(|_| cell.precision == Precision::Native);
        axes["precision"].extend(resolved.map(Precision::to_string));
        axes
    }
}

impl Pattern {
    /// Whether a run's `cell` has the values, as the tables write them.
    pub(super) fn covers(&self, cell: &Cell) -> bool {
        let axes = cell.axes();
        let has =
            |axis: &str, value: &Value| axes.get(axis).is_some_and(|own| word(own) == word(value));
        self.0
            .iter()
            .all(|(axis, values)| values.iter().any(|value| has(axis, value)))
    }

    pub(super) fn names(&self, axis: Axis) -> bool {
        self.0.contains_key(axis.name())
    }

    /// Refuses a misspelt axis.
    pub(super) fn check_axes(&self) -> Result<(), String> {
        let names = || Axis::ALL.iter().map(|axis| axis.name());
        let misspelt = self
            .0
            .keys()
            .find(|axis| !names().any(|name| name == *axis));
        misspelt.map_or(Ok(()), |axis| Err(unknown("axis", axis, names())))
    }

    /// `inapplicable` is the answer on an axis that does not apply to the cell.
    fn matches(&self, cell: &Axes, inapplicable: bool) -> bool {
        self.0
            .iter()
            .all(|(axis, values)| match cell[axis].as_slice() {
                [] => inapplicable,
                words => values.iter().any(|value| words.contains(&word(value))),
            })
    }

    /// A misspelt axis or value would match nothing, and so would silently change what is run.
    fn check(&self, grid: &[Axes]) -> Result<(), String> {
        self.check_axes()?;
        for (axis, values) in &self.0 {
            let swept: IndexSet<String> =
                grid.iter().flat_map(|cell| &cell[axis]).cloned().collect();
            if swept.is_empty() {
                return Err(format!(
                    "{axis} applies to no cell of this sweep; take it out of the pattern"
                ));
            }
            if let Some(value) = values.iter().map(word).find(|value| !swept.contains(value)) {
                let known = swept.iter().map(String::as_str);
                return Err(
                    unknown(axis, &value, known) + " (a pattern can only name what is swept)"
                );
            }
        }
        Ok(())
    }
}

impl Sweep {
    /// Whether any pattern names `axis`.
    pub(super) fn trims_on(&self, axis: &str) -> bool {
        let mut patterns = self
            .include
            .iter()
            .chain(&self.exclude)
            .flat_map(|patterns| patterns.iter());
        patterns.any(|pattern| pattern.0.contains_key(axis))
    }

    /// The cells of `grid` that `include` and `exclude` leave. Neither drops a cell over an axis
    /// that it ignores.
    pub(super) fn trim(
        &self,
        grid: Vec<Cell>,
        synonyms: &Synonyms,
        source: &Source,
    ) -> Result<Vec<Cell>> {
        let axes: Vec<Axes> = grid.iter().map(|cell| synonyms.axes(cell)).collect();
        for (key, patterns) in [("include", &self.include), ("exclude", &self.exclude)] {
            for (place, pattern) in patterns.as_deref().unwrap_or_default().iter().enumerate() {
                pattern
                    .check(&axes)
                    .map_err(|why| source.error(&format!("sweep.{key}[{place}]"), why))?;
            }
        }
        let kept = grid.into_iter().zip(&axes).filter(|(_, cell)| {
            self.include
                .as_ref()
                .is_none_or(|patterns| patterns.iter().any(|pattern| pattern.matches(cell, true)))
                && !self.exclude.as_ref().is_some_and(|patterns| {
                    patterns.iter().any(|pattern| pattern.matches(cell, false))
                })
        });
        let kept: Vec<Cell> = kept.map(|(cell, _)| cell).collect();
        if kept.is_empty() {
            return Err(source.error(
                "sweep",
                "include and exclude leave no cell; loosen one of them",
            ));
        }
        Ok(kept)
    }
}
