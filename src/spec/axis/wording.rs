//! The words around the user's text, by the name that they have under the spec's `wordings`.

use super::{Cell, Declaration, Extent, Needs, Role};
use crate::spec::values::List;

pub const DEFAULT_WORDING: &str = "default";

pub struct WordingAxis;

impl Declaration for WordingAxis {
    type Value = String;
    type Written = String;

    fn help(&self) -> &'static str {
        "`default`, or names under `wordings`. When it is left out, all of `wordings` are swept"
    }

    fn role(&self) -> Role {
        Role::Subject
    }

    fn needs(&self) -> Needs {
        Needs::Prompts
    }

    fn changes_inference(&self, _: &Cell) -> bool {
        true
    }

    fn default() -> String {
        DEFAULT_WORDING.to_owned()
    }

    fn values(written: &String, _: Extent) -> Vec<String> {
        vec![written.clone()]
    }

    fn unswept() -> List<String> {
        List::absent()
    }
}
