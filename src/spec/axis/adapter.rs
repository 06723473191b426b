//! The LoRA adapter that is applied to the model, as the spec names it.

use super::{Cell, Declaration, Extent, Flag, Role};

/// The value that leaves the model as it is. A folder of that name is written `./none`.
pub const NO_ADAPTER: &str = "none";

pub struct AdapterAxis;

impl Declaration for AdapterAxis {
    type Value = String;
    type Written = String;

    fn help(&self) -> &'static str {
        "A LoRA adapter's folder or hub id, as PEFT saves one, or `none`"
    }

    fn role(&self) -> Role {
        Role::Subject
    }

    fn changes_inference(&self, _: &Cell) -> bool {
        true
    }

    fn default() -> String {
        NO_ADAPTER.to_owned()
    }

    fn values(written: &String, _: Extent) -> Vec<String> {
        vec![written.clone()]
    }

    fn flag(&self) -> Option<Flag> {
        Some(Flag::Value("ADAPTER"))
    }

    fn phrase(&self, name: &str, value: Option<&str>) -> Option<String> {
        Some(if value? == NO_ADAPTER {
            "no adapter".to_owned()
        } else {
            format!("{name} {}", value?)
        })
    }
}
