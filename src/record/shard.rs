//! The parts of a study that is split by state.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Hardware, StateId};

/// Part I of N, from 1, which is parsed from text such as `1/3`.
///
/// The states are dealt out in turn, so each part has its share of the timed ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    pub(crate) index: usize,
    pub(crate) count: usize,
}

/// How a run was joined from shards.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Merged {
    /// Each shard's machine, in order.
    pub hardware: Vec<Hardware>,
    /// The shards, from 1, whose timings were left out because they ran on other hardware than the
    /// manifest's.
    pub untimed: Vec<usize>,
}

impl Shard {
    pub(crate) fn holds(self, state: StateId) -> bool {
        state.0 % self.count + 1 == self.index
    }

    /// How many of the first `states` belong to `shard`, where none stands for the whole study.
    pub(crate) fn share(shard: Option<Self>, states: usize) -> usize {
        shard.map_or(states, |shard| {
            states.saturating_sub(shard.index - 1).div_ceil(shard.count)
        })
    }

    /// The requests of one cell that belong to `shard`: one for each state, and the timed states'
    /// repeats.
    pub(crate) fn requests(
        shard: Option<Self>,
        states: usize,
        timed_states: usize,
        repeats: usize,
    ) -> usize {
        Self::share(shard, states) + Self::share(shard, timed_states) * repeats.saturating_sub(1)
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text
            .split_once('/')
            .and_then(|(i, n)| Some((i.trim().parse().ok()?, n.trim().parse().ok()?)));
        match numbers {
            Some((index, count)) if (1..=count).contains(&index) => Ok(Self { index, count }),
            _ => Err("write I/N with I from 1 to N, such as 1/3".to_owned()),
        }
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
