//! How a request is laid out: a topology, the baseline that generates, or a way to ask a server.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Axis, Cell, Declaration, Extent, Flag, Needs, Role};
use crate::decider::{Api, Settings};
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

    fn needs(&self) -> Needs {
        Needs::Request
    }

    fn configure(&self, cell: &Cell, settings: &mut Settings) {
        settings.topology = cell.layout();
    }

    fn flag(&self) -> Option<Flag> {
        Some(Flag::OneOf(
            Arm::all()
                .filter(|arm| arm.reads_labels())
                .map(Arm::name)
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
    /// An engine's server gets the questions in turn, with its prefix cache on.
    Cached,
    /// An engine's server gets the questions at once, with its prefix cache off.
    Concurrent,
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
        Topology::ALL.iter().copied().map(Self::Local).chain([
            Self::Generate,
            Self::Together,
            Self::Cached,
            Self::Concurrent,
        ])
    }

    /// The word that users write.
    pub fn name(self) -> &'static str {
        match self {
            Self::Local(topology) => topology.name(),
            Self::Generate => "generate",
            Self::Together => "together",
            Self::Cached => "cached",
            Self::Concurrent => "concurrent",
        }
    }

    /// Whether isolab reads its answers from the labels' scores.
    pub fn reads_labels(self) -> bool {
        ![Self::Generate, Self::Together].contains(&self)
    }

    /// Whether it can be asked of a server that speaks `api`, or else of a local model.
    pub fn suits(self, api: Option<Api>) -> bool {
        let is_engine = api.is_some_and(Api::is_engine);
        match self {
            Self::INDEPENDENT => true,
            Self::Together => api == Some(Api::SystemOne),
            Self::Cached | Self::Concurrent => is_engine,
            // These are only other prompts, which any engine can be sent.
            _ if !self.is_isolated() && self != Self::FROZEN => api.is_none() || is_engine,
            _ => api.is_none(),
        }
    }

    /// Refuses an arm that does not [suit](Self::suits).
    pub fn check_suits(self, api: Option<Api>) -> Result<(), String> {
        let names = Vec::from_iter(Self::all().filter(|arm| arm.suits(api)).map(Self::name));
        match api {
            _ if self.suits(api) => Ok(()),
            None => Err(format!("{self} is a way to ask a server; add an endpoint")),
            Some(Api::SystemOne) => Err(format!(
                "a client cannot choose {self}; a server is asked independent or together, unless \
                 api names its engine"
            )),
            Some(api) => Err(format!(
                "a client of {api} cannot choose {self}; use one of {}",
                names.join(", ")
            )),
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
        match self {
            Self::Local(topology) => topology.takes(parameter),
            Self::Concurrent => parameter == "concurrency",
            _ => false,
        }
    }

    /// Whether a spec may write it with parameters of its own.
    pub fn has_parameters(self) -> bool {
        Axis::ALL.iter().any(|axis| self.takes(axis.name()))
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
