//! What asks a sheet for an answer. A cell has one on a sheet, and on nothing else.

use super::{Cell, Declaration, Extent, Flag, Needs, Role};
use crate::decider::Settings;
use crate::topology::Sheet;

pub struct PointerAxis;

impl Declaration for PointerAxis {
    type Value = Option<String>;
    type Written = String;

    fn help(&self) -> &'static str {
        "What asks a sheet for an answer, with an n in braces for the question's number"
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

    fn default() -> String {
        Sheet::DEFAULT_POINTER.to_owned()
    }

    fn values(written: &String, _: Extent) -> Vec<Option<String>> {
        vec![Some(written.clone())]
    }

    fn unused(_: &[String]) -> Option<String> {
        None
    }

    fn applies_to(&self, cell: &Cell) -> bool {
        cell.topology.takes("pointer")
    }

    fn configure(&self, cell: &Cell, settings: &mut Settings) {
        settings.sheet.pointer = cell.pointer.clone();
    }

    fn flag(&self) -> Option<Flag> {
        Some(Flag::Value("POINTER"))
    }

    fn phrase(&self, _: &str, value: Option<&str>) -> Option<String> {
        Some(format!("pointer {:?}", value?))
    }
}
