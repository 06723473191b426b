//! The two axes that together name one set of weights.

use std::fmt;

use super::Cell;
use super::axis::adapter::NO_ADAPTER;

/// A model with its adapter, as the user wrote them. Two names may stand for the same content.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct WeightsName {
    pub model: String,
    pub adapter: Option<String>,
}

impl Cell {
    pub fn weights(&self) -> WeightsName {
        let adapter = (self.adapter != NO_ADAPTER).then(|| self.adapter.clone());
        WeightsName {
            model: self.model.clone(),
            adapter,
        }
    }

    pub fn with_weights(&self, WeightsName { model, adapter }: WeightsName) -> Self {
        Self {
            model,
            adapter: adapter.unwrap_or_else(|| NO_ADAPTER.to_owned()),
            ..self.clone()
        }
    }
}

impl fmt::Display for WeightsName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.model)?;
        self.adapter
            .iter()
            .try_for_each(|adapter| write!(f, " with {adapter}"))
    }
}
