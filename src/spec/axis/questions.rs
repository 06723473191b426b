//! Scored questions per request. A cell has none when each state is asked all of its own, and their
//! counts differ.

use super::{Cell, ColumnType, Declaration, Extent, Needs, Role};
use crate::dataset::Shaping;
use crate::spec::values::Count;

pub struct QuestionsAxis;

impl Declaration for QuestionsAxis {
    type Value = Option<usize>;
    type Written = Count;

    fn help(&self) -> &'static str {
        "Scored questions per request"
    }

    fn role(&self) -> Role {
        Role::Workload
    }

    fn changes_inference(&self, _: &Cell) -> bool {
        true
    }

    fn default() -> Count {
        Count(None)
    }

    fn values(_: &Count, extent: Extent) -> Vec<Option<usize>> {
        vec![extent.questions]
    }

    fn needs(&self) -> Needs {
        Needs::Request
    }

    fn shape(&self, cell: &Cell, shaping: &mut Shaping) {
        shaping.questions = cell.questions;
    }

    fn column(&self) -> ColumnType {
        ColumnType::Count
    }

    fn phrase(&self, _: &str, value: Option<&str>) -> Option<String> {
        Some(match value {
            None => "all questions".to_owned(),
            Some("1") => "1 question".to_owned(),
            Some(count) => format!("{count} questions"),
        })
    }
}
