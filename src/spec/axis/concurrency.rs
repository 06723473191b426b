//! How many reads `concurrent` has in flight. A cell has none when it sends them all at once, and
//! on other topologies.

use std::num::NonZeroUsize;

use super::{Cell, ColumnType, Declaration, Extent, Flag, Needs, Role};
use crate::spec::values::Count;

pub struct ConcurrencyAxis;

impl Declaration for ConcurrencyAxis {
    type Value = Option<NonZeroUsize>;
    type Written = Count;

    fn help(&self) -> &'static str {
        "How many questions `concurrent` sends to an engine's server at once, or `all`"
    }

    fn role(&self) -> Role {
        Role::Layout
    }

    fn needs(&self) -> Needs {
        Needs::Prompts
    }

    fn changes_inference(&self, _: &Cell) -> bool {
        true
    }

    fn default() -> Count {
        Count(None)
    }

    fn values(written: &Count, _: Extent) -> Vec<Option<NonZeroUsize>> {
        vec![written.0]
    }

    fn applies_to(&self, cell: &Cell) -> bool {
        cell.topology.takes("concurrency")
    }

    fn flag(&self) -> Option<Flag> {
        Some(Flag::Value("N"))
    }

    fn column(&self) -> ColumnType {
        ColumnType::Count
    }

    fn phrase(&self, _: &str, value: Option<&str>) -> Option<String> {
        Some(format!("{} at once", value?))
    }
}
