//! The length that a state is padded to.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Cell, Declaration, Extent, Needs, Role};

pub struct StateTokensAxis;

impl Declaration for StateTokensAxis {
    type Value = StateTokens;
    type Written = StateTokens;

    fn help(&self) -> &'static str {
        "The length that each state is padded to"
    }

    fn role(&self) -> Role {
        Role::Workload
    }

    fn needs(&self) -> Needs {
        Needs::Prompts
    }

    fn changes_inference(&self, _: &Cell) -> bool {
        true
    }

    fn default() -> StateTokens {
        StateTokens::Native
    }

    fn values(written: &StateTokens, _: Extent) -> Vec<StateTokens> {
        vec![*written]
    }

    fn phrase(&self, _: &str, value: Option<&str>) -> Option<String> {
        Some(match value? {
            "native" => "native length".to_owned(),
            count => format!("{count} tokens"),
        })
    }
}

/// Far over any context that a CPU can fill, and small enough that filler of this length is quick
/// to make.
const MAX_STATE_TOKENS: u64 = 1 << 20;

/// The length of a state.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Value", into = "serde_json::Value")]
pub enum StateTokens {
    /// As it is in the dataset.
    Native,
    /// Padded with neutral filler to this many tokens.
    Padded(usize),
}

impl TryFrom<serde_json::Value> for StateTokens {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        match value.as_u64() {
            Some(tokens @ 1..=MAX_STATE_TOKENS) => Ok(Self::Padded(tokens as usize)),
            _ if value == "native" => Ok(Self::Native),
            _ => Err(format!(
                "{value} is no length; give \"native\" or 1 to {MAX_STATE_TOKENS} tokens"
            )),
        }
    }
}

impl From<StateTokens> for serde_json::Value {
    fn from(length: StateTokens) -> Self {
        match length {
            StateTokens::Native => "native".into(),
            StateTokens::Padded(tokens) => tokens.into(),
        }
    }
}

impl fmt::Display for StateTokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Native => f.pad("native"),
            Self::Padded(tokens) => tokens.fmt(f),
        }
    }
}
