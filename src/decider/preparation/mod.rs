//! Work that is done once for a set of questions, before any state.

mod frozen;
mod openings;
mod pick;

use std::collections::HashMap;

use frozen::FrozenQuestion;
pub use frozen::{LiveByKind, QuestionMeans};

use crate::engine::Retained;

/// What [`Local::with_preparation`](super::Local::with_preparation) takes. It never changes, so no
/// answer depends on an earlier request.
#[derive(Default)]
pub struct Preparation {
    /// For `frozen`, by [`frozen::key`].
    frozen: HashMap<String, FrozenQuestion>,
    /// For the topologies that put the state last, by the ids before it.
    openings: HashMap<Vec<u32>, Retained>,
}

impl Preparation {
    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        let frozen = self.frozen.values().map(FrozenQuestion::bytes);
        frozen
            .chain(self.openings.values().map(Retained::bytes))
            .sum()
    }
}
