//! The depth at which the answer is read.

use std::fmt;
use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};

use super::{Cell, Declaration, Extent, Flag, Role};
use crate::decider::Settings;
use crate::spec::Arm;

pub struct LayerAxis;

impl Declaration for LayerAxis {
    type Value = Layer;
    type Written = Layer;

    fn help(&self) -> &'static str {
        "The depth at which the forward pass stops and the answer is read"
    }

    fn role(&self) -> Role {
        Role::Remedy
    }

    fn changes_inference(&self, _: &Cell) -> bool {
        true
    }

    fn default() -> Layer {
        Layer::Last
    }

    fn values(written: &Layer, _: Extent) -> Vec<Layer> {
        vec![*written]
    }

    fn applies_to(&self, cell: &Cell) -> bool {
        cell.topology != Arm::Generate
    }

    fn configure(&self, cell: &Cell, settings: &mut Settings) {
        settings.layer = cell.layer.stop();
    }

    fn flag(&self) -> Option<Flag> {
        Some(Flag::Value("N"))
    }
}

/// The depth at which the answer is read.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(try_from = "serde_json::Value", into = "serde_json::Value")]
pub enum Layer {
    /// After this many layers.
    At(NonZeroUsize),
    /// After all of them.
    #[default]
    Last,
    /// At whichever of the swept layers a probe's inner cross-validation prefers.
    Best,
}

impl Layer {
    /// As [`Settings::layer`](crate::decider::Settings::layer) has it.
    pub fn stop(self) -> Option<NonZeroUsize> {
        if let Self::At(layer) = self {
            Some(layer)
        } else {
            None
        }
    }
}

impl TryFrom<serde_json::Value> for Layer {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        match NonZeroUsize::deserialize(&value) {
            Ok(layer) => Ok(Self::At(layer)),
            _ if value == "last" => Ok(Self::Last),
            _ if value == "best" => Ok(Self::Best),
            _ => Err(format!(
                "{value} is no layer; give \"last\", \"best\" or a number from 1"
            )),
        }
    }
}

impl From<Layer> for serde_json::Value {
    fn from(layer: Layer) -> Self {
        layer
            .stop()
            .map_or_else(|| layer.to_string().into(), |layer| layer.get().into())
    }
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::At(layer) => layer.fmt(f),
            Self::Last => f.pad("last"),
            Self::Best => f.pad("best"),
        }
    }
}
