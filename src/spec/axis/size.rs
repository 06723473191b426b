//! Questions per sheet. A cell has none when one sheet holds them all, and on other topologies.

use std::num::NonZeroUsize;

use super::{Cell, ColumnType, Declaration, Extent, Flag, Needs, Role};
use crate::decider::Settings;
use crate::spec::values::Count;

pub struct SizeAxis;

impl Declaration for SizeAxis {
    type Value = Option<NonZeroUsize>;
    type Written = Count;

    fn help(&self) -> &'static str {
        "Questions per sheet, or `all`"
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
        cell.topology.takes("size")
    }

    fn configure(&self, cell: &Cell, settings: &mut Settings) {
        settings.sheet.size = cell.size;
    }

    fn flag(&self) -> Option<Flag> {
        Some(Flag::Value("N"))
    }

    fn column(&self) -> ColumnType {
        ColumnType::Count
    }
}
