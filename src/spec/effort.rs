//! How much a run asks: which states it leaves out, when its cells stop, and how often timed
//! requests are repeated.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::keyword::keyword;

pub const MAX_REPEATS: usize = 10_000;

keyword! {
    /// When a cell ends before its last state.
    #[derive(Default)]
    pub enum Stop as "stop" {
        /// Every cell is asked about every state.
        #[default]
        Never = "never",
        /// Once all its limits are decided.
        Settled = "settled",
    }
}

keyword! {
    /// What happens to a state when a prompt about it is over the model's context.
    #[derive(Default)]
    pub enum TooLong as "value of too_long" {
        /// The study is refused, with a list of all such states.
        #[default]
        Refuse = "refuse",
        /// The state is left out of every cell, and counted.
        Skip = "skip",
    }
}

/// How often each timed request is run.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub enum Repeats {
    Times(usize),
    /// Until speedups are known, or these seconds have been spent on one model's repeats.
    Auto(f64),
}

impl Repeats {
    const AUTO_SECONDS: f64 = 120.0;

    /// The runs of a request that are planned from the start.
    pub fn planned(self) -> usize {
        if let Self::Times(times) = self {
            times
        } else {
            1
        }
    }

    pub fn seconds(self) -> Option<f64> {
        if let Self::Auto(seconds) = self {
            Some(seconds)
        } else {
            None
        }
    }
}

impl Default for Repeats {
    fn default() -> Self {
        Self::Times(1)
    }
}

impl TryFrom<Value> for Repeats {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let times = value
            .as_u64()
            .map(|times| times as usize)
            .filter(|times| (1..=MAX_REPEATS).contains(times));
        let seconds = value
            .as_object()
            .filter(|keys| keys.len() == 1)
            .and_then(|keys| keys.get("auto")?.as_f64());
        let seconds = if value == "auto" {
            Some(Self::AUTO_SECONDS)
        } else {
            seconds.filter(|&seconds| seconds > 0.0)
        };
        let cure = || {
            format!(
                "found {value}; give 1 to {MAX_REPEATS}, auto, or its seconds as in {{auto: 600}}"
            )
        };
        times
            .map(Self::Times)
            .or(seconds.map(Self::Auto))
            .ok_or_else(cure)
    }
}

impl From<Repeats> for Value {
    fn from(repeats: Repeats) -> Self {
        match repeats {
            Repeats::Times(times) => times.into(),
            Repeats::Auto(seconds) => json!({"auto": seconds}),
        }
    }
}
