//! Which answers of an inexact topology are asked again exactly.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Cell, Declaration, Extent, Flag, Role};
use crate::spec::values::Fraction;

pub struct RecheckAxis;

impl Declaration for RecheckAxis {
    type Value = Recheck;
    type Written = Recheck;

    fn help(&self) -> &'static str {
        "Under an inexact topology, asks again exactly wherever the answer leads the next by this margin or less. In a spec, `auto` picks the cheapest margin that holds the flip budget"
    }

    fn role(&self) -> Role {
        Role::Layout
    }

    fn changes_inference(&self, _: &Cell) -> bool {
        true
    }

    fn default() -> Recheck {
        Recheck::None
    }

    fn values(written: &Recheck, _: Extent) -> Vec<Recheck> {
        vec![*written]
    }

    fn applies_to(&self, cell: &Cell) -> bool {
        cell.topology.takes("recheck")
    }

    fn flag(&self) -> Option<Flag> {
        Some(Flag::Value("MARGIN"))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub enum Recheck {
    None,
    Margin(Fraction),
    Auto,
}

impl TryFrom<Value> for Recheck {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match Fraction::new(&value) {
            Some(margin) => Ok(Self::Margin(margin)),
            None if value == "none" => Ok(Self::None),
            None if value == "auto" => Ok(Self::Auto),
            None => Err(format!(
                "{value} is no recheck; give none, auto, or a margin from 0 to 1"
            )),
        }
    }
}

impl From<Recheck> for Value {
    fn from(recheck: Recheck) -> Self {
        match recheck {
            Recheck::None => "none".into(),
            Recheck::Margin(margin) => margin.get().into(),
            Recheck::Auto => "auto".into(),
        }
    }
}
