//! A handle to the states that the mixers keep for a segment.

use std::fmt;
use std::sync::Arc;

use super::state_store::{Lease, StateKey};

/// What a segment and its ancestors left behind, which a later plan can continue.
#[derive(Clone)]
pub struct Retained {
    pub(super) segment: Arc<RetainedSegment>,
    /// The recurrent states at its last token, which only its children read. A descendant does not
    /// keep them alive.
    pub(super) end_leases: Option<Arc<Vec<Lease>>>,
}

pub(super) struct RetainedSegment {
    pub parent: Option<Arc<RetainedSegment>>,
    /// The engine that computed it.
    pub engine: u64,
    pub tokens: Vec<u32>,
    /// How many layers it went through.
    pub depth: usize,
    pub key: StateKey,
    pub leases: Vec<Lease>,
}

impl Retained {
    /// The memory that it holds, ancestors included.
    pub fn bytes(&self) -> usize {
        self.own_bytes() + self.parent().map_or(0, |parent| parent.bytes())
    }

    pub(super) fn own_bytes(&self) -> usize {
        let at_end = self.end_leases.iter().flat_map(|leases| leases.iter());
        self.segment
            .leases
            .iter()
            .chain(at_end)
            .map(|lease| lease.bytes)
            .sum()
    }

    pub(super) fn parent(&self) -> Option<Self> {
        Some(Self {
            segment: self.segment.parent.clone()?,
            end_leases: None,
        })
    }
}

impl fmt::Debug for Retained {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Retained")
            .field("key", &self.segment.key)
            .finish_non_exhaustive()
    }
}
