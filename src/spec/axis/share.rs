//! The share of a question's tokens that `frozen` computes.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Cell, Declaration, Extent, Role};
use crate::spec::values::Fraction;

pub struct ShareAxis;

impl Declaration for ShareAxis {
    type Value = Option<Share>;
    type Written = Share;

    fn help(&self) -> &'static str {
        "The share of a question's tokens that `frozen` computes, from 0 to 1. `auto` picks it on the preparation states"
    }

    fn role(&self) -> Role {
        Role::Layout
    }

    fn changes_inference(&self, _: &Cell) -> bool {
        true
    }

    fn default() -> Share {
        Share(None)
    }

    fn values(written: &Share, _: Extent) -> Vec<Option<Share>> {
        vec![Some(*written)]
    }

    fn applies_to(&self, cell: &Cell) -> bool {
        cell.topology.takes("share")
    }

    fn unused(_: &[Share]) -> Option<Share> {
        None
    }

    fn phrase(&self, name: &str, value: Option<&str>) -> Option<String> {
        Some(format!(
            "{name} {}",
            value.filter(|&value| value != "auto")?
        ))
    }
}

/// None is `auto`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub struct Share(pub Option<Fraction>);

impl TryFrom<Value> for Share {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match Fraction::new(&value) {
            None if value != "auto" => Err(format!(
                "{value} is no share; give auto, or a number from 0 to 1"
            )),
            share => Ok(Self(share)),
        }
    }
}

impl From<Share> for Value {
    fn from(Share(share): Share) -> Self {
        share.map_or("auto".into(), |share| share.get().into())
    }
}
