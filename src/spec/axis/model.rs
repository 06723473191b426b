//! The model, as the spec names it. A spec writes this axis at its top, beside `sweep`.

use super::{Cell, Declaration, Extent, Needs, Role};

pub struct ModelAxis;

impl Declaration for ModelAxis {
    type Value = String;
    type Written = String;

    fn help(&self) -> &'static str {
        "A hub id, a folder or a .gguf file"
    }

    fn role(&self) -> Role {
        Role::Subject
    }

    fn changes_inference(&self, _: &Cell) -> bool {
        true
    }

    fn default() -> String {
        String::new()
    }

    fn values(written: &String, _: Extent) -> Vec<String> {
        vec![written.clone()]
    }

    fn needs(&self) -> Needs {
        Needs::Request
    }

    fn phrase(&self, _: &str, value: Option<&str>) -> Option<String> {
        value.map(str::to_owned)
    }
}
