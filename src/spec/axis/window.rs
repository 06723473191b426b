//! The layers in which `frozen` computes its live tokens.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Cell, Declaration, Extent, Role};
use crate::topology::Window;

pub struct WindowAxis;

impl Declaration for WindowAxis {
    type Value = Option<Layers>;
    type Written = Layers;

    fn help(&self) -> &'static str {
        "The layers in which `frozen` computes its live tokens, as in 6-18, or `all`. `auto` picks them on the preparation states"
    }

    fn role(&self) -> Role {
        Role::Layout
    }

    fn changes_inference(&self, _: &Cell) -> bool {
        true
    }

    fn default() -> Layers {
        Layers::Auto
    }

    fn values(written: &Layers, _: Extent) -> Vec<Option<Layers>> {
        vec![Some(*written)]
    }

    fn applies_to(&self, cell: &Cell) -> bool {
        cell.topology.takes("window")
    }

    fn unused(_: &[Layers]) -> Option<Layers> {
        None
    }

    fn phrase(&self, name: &str, value: Option<&str>) -> Option<String> {
        Some(format!(
            "{name} {}",
            value.filter(|&value| value != "auto")?
        ))
    }
}

/// A window as a spec writes it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub enum Layers {
    Auto,
    All,
    Only(Window),
}

impl Layers {
    /// In a model of `layers`. None if it is to be picked.
    pub fn window(self, layers: usize) -> Option<Window> {
        match self {
            Self::Auto => None,
            Self::All => Some(Window {
                first: 1,
                last: layers,
            }),
            Self::Only(window) => Some(window),
        }
    }
}

impl TryFrom<Value> for Layers {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let only = || {
            let (first, last) = value.as_str()?.split_once(['-', '–'])?;
            let (first, last) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
            (1..=last)
                .contains(&first)
                .then_some(Self::Only(Window { first, last }))
        };
        match value.as_str() {
            Some("auto") => Ok(Self::Auto),
            Some("all") => Ok(Self::All),
            _ => only().ok_or_else(|| format!("{value} is no window; give auto, all, or the first and last layer from 1, as in 6-18")),
        }
    }
}

impl From<Layers> for Value {
    fn from(layers: Layers) -> Self {
        match layers {
            Layers::Auto => "auto".into(),
            Layers::All => "all".into(),
            Layers::Only(window) => window.to_string().into(),
        }
    }
}
