//! How weights are held. A run's cells say `native` only of a packed file, and otherwise what it
//! amounts to.

use super::{Cell, Declaration, Extent, Flag, Role};
use crate::engine::Precision;

pub struct PrecisionAxis;

impl Declaration for PrecisionAxis {
    type Value = Precision;
    type Written = Precision;

    fn help(&self) -> &'static str {
        "How weights are held and multiplied"
    }

    fn role(&self) -> Role {
        Role::Subject
    }

    fn changes_inference(&self, _: &Cell) -> bool {
        true
    }

    fn default() -> Precision {
        Precision::Native
    }

    fn values(written: &Precision, _: Extent) -> Vec<Precision> {
        vec![*written]
    }

    fn flag(&self) -> Option<Flag> {
        Some(Flag::OneOf(
            Precision::ALL
                .iter()
                .map(|precision| precision.name())
                .collect(),
        ))
    }

    fn phrase(&self, _: &str, value: Option<&str>) -> Option<String> {
        value.map(str::to_owned)
    }
}
