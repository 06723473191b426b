//! What each axis says of itself.

use super::Cell;
use crate::dataset::Shaping;
use crate::decider::Settings;
use crate::spec::values::List;

/// An axis. The items without a body are those that have no safe default.
pub trait Declaration {
    /// What a cell holds.
    type Value
    where
        Self: Sized;

    /// What a spec writes. It may stand for several values, as `rotations` does.
    type Written
    where
        Self: Sized;

    /// What the schema and `--help` say of it.
    fn help(&self) -> &'static str;

    fn role(&self) -> Role;

    /// Whether the model must be asked anew for the cell's value. If not, it is applied to recorded
    /// scores.
    fn changes_inference(&self, cell: &Cell) -> bool;

    /// The value where a spec is silent. Stored runs leave it out of their keys, so it must never
    /// change.
    fn default() -> Self::Written
    where
        Self: Sized;

    /// The values that `written` stands for, on a dataset of this `extent`.
    fn values(written: &Self::Written, extent: Extent) -> Vec<Self::Value>
    where
        Self: Sized;

    /// What is swept where a spec is silent.
    fn unswept() -> List<Self::Written>
    where
        Self: Sized,
    {
        List::of(Self::default())
    }

    /// The value of a cell that the axis does not apply to, given what is `swept`.
    fn unused(_swept: &[Self::Written]) -> Self::Value
    where
        Self: Sized,
    {
        Self::values(&Self::default(), Extent::default()).remove(0)
    }

    /// Whether sweeping it changes `cell`.
    fn applies_to(&self, _cell: &Cell) -> bool {
        true
    }

    /// What a subject must offer for it to be swept.
    fn needs(&self) -> Needs {
        Needs::Model
    }

    /// Whether the spec's seed decides what the cell's value does.
    fn is_seeded(&self, _cell: &Cell) -> bool {
        false
    }

    /// Applies the cell's value to the way that a row becomes a request.
    fn shape(&self, _cell: &Cell, _shaping: &mut Shaping) {}

    /// Applies the cell's value to the way that the model is asked.
    fn configure(&self, _cell: &Cell, _settings: &mut Settings) {}

    /// Its flag on `ask`, `serve` and `jevbench`, if it has one.
    fn flag(&self) -> Option<Flag> {
        None
    }

    fn column(&self) -> ColumnType {
        ColumnType::Text
    }

    /// A value in a few words, for the name of a cell.
    fn phrase(&self, name: &str, value: Option<&str>) -> Option<String> {
        Some(format!("{name} {}", value?))
    }

    /// Whether a cell's name is silent on the default, as it is on a disturbance that is switched
    /// off.
    fn default_goes_unsaid(&self) -> bool {
        false
    }
}

/// What an axis is to a report.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// What answers. It leaves a request's work the same, so two runs can be compared across it.
    Subject,
    /// What is asked.
    Workload,
    /// How a workload is put to the model.
    Layout,
    /// What is done to make the probabilities usable.
    Remedy,
}

/// What an axis takes hold of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Needs {
    /// Only the request, so any server will do.
    Request,
    /// The prompts and the labels' log-probabilities, as an engine's server allows.
    Prompts,
    /// The weights or the layers.
    Model,
}

/// The type of an axis's column in the tables.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ColumnType {
    Text,
    Count,
    Number,
}

/// What an axis's flag takes.
pub enum Flag {
    /// One of these words.
    OneOf(Vec<&'static str>),
    /// Whatever a spec may write, which `--help` calls by this name.
    Value(&'static str),
}

/// What the dataset makes of one value of `questions`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Extent {
    /// Scored questions per request. None when each state is asked all of its own, and their counts
    /// differ.
    pub questions: Option<usize>,
    /// The most targets in one request.
    pub most_questions: usize,
    /// The most options of one target.
    pub most_options: usize,
}
