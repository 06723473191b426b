//! Which budgets `isolab check` holds each cell of a run to.

use std::fmt;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use super::pattern::Pattern;
use super::values::List;
use super::{Arm, Budget, Cell, Source};
use crate::error::unknown;

/// One budget or several for each topology, or for `all`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Gate(IndexMap<Gated, List<Budget>>);

/// A key of a [`Gate`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Gated {
    All,
    Arm(Arm),
}

impl Budget {
    /// Whether it applies to `cell`, when it stands under `gated`.
    pub fn covers(&self, gated: Gated, cell: &Cell) -> bool {
        let has_topology = gated == Gated::All || gated == Gated::Arm(cell.topology);
        has_topology
            && self
                .pattern
                .as_ref()
                .is_none_or(|pattern| pattern.covers(cell))
    }
}

impl Gate {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn budgets(&self) -> impl Iterator<Item = (Gated, &Budget)> {
        self.0
            .iter()
            .flat_map(|(&gated, budgets)| budgets.iter().map(move |budget| (gated, budget)))
    }

    /// The budgets that cover `cell`. Under `all`, the reference is not held to a speedup over
    /// itself.
    pub fn of(&self, cell: &Cell, baseline: Option<&Cell>) -> Vec<Budget> {
        let is_reference = cell.reference(baseline) == *cell;
        let own = |(gated, budget): (Gated, &Budget)| match gated {
            Gated::All if is_reference => Budget {
                speedup: None,
                ..budget.clone()
            },
            _ => budget.clone(),
        };
        let covering = self
            .budgets()
            .filter(|(gated, budget)| budget.covers(*gated, cell))
            .map(own);
        covering
            .filter(|budget| budget.metrics().next().is_some())
            .collect()
    }

    pub(super) fn check(&self, source: &Source) -> anyhow::Result<()> {
        for (gated, budgets) in &self.0 {
            for (place, budget) in budgets.iter().enumerate() {
                let key = if budgets.len() > 1 {
                    format!("gate.{gated}[{place}]")
                } else {
                    format!("gate.{gated}")
                };
                if let Some((metric, why)) = budget.fault() {
                    return Err(source.error(&format!("{key}.{metric}"), why));
                }
                if budget.metrics().next().is_none() {
                    return Err(
                        source.error(&key, "it sets no limit; add one, such as flip_rate: 0.05")
                    );
                }
                let checked = budget.pattern.as_ref().map_or(Ok(()), Pattern::check_axes);
                checked.map_err(|why| source.error(&format!("{key}.where"), why))?;
            }
        }
        Ok(())
    }
}

impl FromIterator<(Gated, Budget)> for Gate {
    fn from_iter<I: IntoIterator<Item = (Gated, Budget)>>(budgets: I) -> Self {
        let mut lists = IndexMap::<Gated, Vec<Budget>>::new();
        budgets
            .into_iter()
            .for_each(|(gated, budget)| lists.entry(gated).or_default().push(budget));
        Self(
            lists
                .into_iter()
                .map(|(gated, budgets)| (gated, budgets.into()))
                .collect(),
        )
    }
}

/// A single budget is written without a list around it, as users write it.
impl Serialize for Gate {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(untagged)]
        enum OneOrSeveral<'a> {
            One(&'a Budget),
            Several(&'a [Budget]),
        }
        serializer.collect_map(self.0.iter().map(|(gated, budgets)| match &budgets[..] {
            [one] => (gated, OneOrSeveral::One(one)),
            several => (gated, OneOrSeveral::Several(several)),
        }))
    }
}

impl Gated {
    pub fn all() -> impl Iterator<Item = Self> {
        Arm::all().map(Self::Arm).chain([Self::All])
    }

    fn name(self) -> &'static str {
        match self {
            Self::All => "all",
            Self::Arm(arm) => arm.name(),
        }
    }
}

impl TryFrom<String> for Gated {
    type Error = String;

    fn try_from(word: String) -> Result<Self, String> {
        let found = Self::all().find(|gated| gated.name() == word);
        found.ok_or_else(|| unknown("topology", &word, Self::all().map(Self::name)))
    }
}

impl From<Gated> for String {
    fn from(gated: Gated) -> Self {
        gated.name().to_owned()
    }
}

impl fmt::Display for Gated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
