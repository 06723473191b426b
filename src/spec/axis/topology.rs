//! How a request is laid out: a topology, the baseline that generates, or a way to ask a server.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Cell, Declaration, Extent, Flag, Role};
use crate::decider::Settings;
use crate::error::unknown;
use crate::spec::layout::Layout;
use crate::spec::values::List;
use crate::topology::Topology;

pub struct TopologyAxis;

impl Declaration for TopologyAxis {
    type Value = Arm;
    type Written = Layout;

    fn help(&self) -> &'static str {
        "How a request is laid out for the model. Drift and speedup are measured against \
         `independent`"
    }

    fn role(&self) -> Role {
        Role::Layout
    }

    fn changes_inference(&self, _: &Cell) -> bool {
        true
    }

    fn default() -> Layout {
        Arm::TREE.into()
    }

    fn values(written: &Layout, _: Extent) -> Vec<Arm> {
        vec![written.arm]
    }

    fn unswept() -> List<Layout> {
        List::of(Arm::INDEPENDENT.into()).and(Arm::TREE.into())
    }

    fn needs_model(&self) -> bool {
        false
    }

    fn configure(&self, cell: &Cell, settings: &mut Settings) {
        settings.topology = cell.layout();
    }

    fn flag(&self) -> Option<Flag> {
        Some(Flag::OneOf(
            Topology::ALL
                .iter()
                .map(|topology| topology.name())
                .collect(),
        ))
    }

    fn phrase(&self, _: &str, value: Option<&str>) -> Option<String> {
        value.map(str::to_owned)
    }
}

/// A value of the `topology` axis: a topology, the baseline that generates its answers, or a way to
/// ask a server.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Arm {
    /// Label logits are read from this layout.
    Local(Topology),
    /// Answers are decoded greedily and parsed.
    Generate,
    /// A server gets all the questions in one request. Its reference, `independent`, gets a request
    /// for each.
    Together,
}

impl Arm {
    /// The reference.
    pub const INDEPENDENT: Self = Self::Local(Topology::Independent);
    /// The arm that may stand in for the reference.
    pub const TREE: Self = Self::Local(Topology::Tree);

    /// The arm that is prepared on states of its own.
    pub const FROZEN: Self = Self::Local(Topology::Frozen);

    /// Every arm, in the order of the manual.
    pub fn all() -> impl Iterator<Item = Self> {
        Topology::ALL
            .iter()
            .copied()
            .map(Self::Local)
            .chain([Self::Generate, Self::Together])
    }

    /// The word that users write.
    pub fn name(self) -> &'static str {
        match self {
            Self::Local(topology) => topology.name(),
            Self::Generate => "generate",
            Self::Together => "together",
        }
    }

    /// Whether one question's text can reach another's answer.
    pub fn mixes_questions(self) -> bool {
        matches!(self, Self::Local(topology) if topology.mixes_questions())
    }

    /// Whether it should give the answers of independent prompts.
    pub fn is_isolated(self) -> bool {
        !matches!(self, Self::Local(topology) if !topology.is_isolated())
    }

    /// Whether the axis of this name is one of its parameters.
    pub fn takes(self, parameter: &str) -> bool {
        matches!(self, Self::Local(topology) if topology.takes(parameter))
    }

    /// Whether a cache can keep its state.
    pub fn shares_state(self) -> bool {
        matches!(self, Self::Local(topology) if topology.shares_state())
    }

    /// Whether `size` and `pointer` apply.
    pub fn is_sheet(self) -> bool {
        matches!(self, Self::Local(topology) if topology.is_sheet())
    }
}

impl TryFrom<String> for Arm {
    type Error = String;

    fn try_from(word: String) -> Result<Self, String> {
        let found = Self::all().find(|arm| arm.name() == word);
        found.ok_or_else(|| unknown("topology", &word, Self::all().map(Self::name)))
    }
}

impl From<Arm> for String {
    fn from(arm: Arm) -> Self {
        arm.to_string()
    }
}

impl fmt::Display for Arm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
