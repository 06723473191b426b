//! Keeps the computation of recent states, so that a later question about one starts from its end.

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use indexmap::IndexMap;

use crate::engine::Retained;

/// The engine that computed a state, and the layer at which it stopped.
type ComputedBy = (u64, Option<NonZeroUsize>);

/// Recent states' keys and values, bounded in bytes. On the CPU a hit gives the same bits as a
/// miss.
///
/// A clone is the same cache.
#[derive(Debug, Clone)]
pub struct StateCache {
    capacity: usize,
    held: Arc<Mutex<Held>>,
}

#[derive(Debug, Default)]
struct Held {
    /// By origin and token ids, least recently used first.
    states: IndexMap<(ComputedBy, Vec<u32>), Retained>,
    bytes: usize,
}

impl StateCache {
    /// A cache that holds at most `bytes`.
    pub fn new(bytes: usize) -> Self {
        Self {
            capacity: bytes,
            held: Arc::default(),
        }
    }

    /// The bytes that it holds now.
    pub fn bytes(&self) -> usize {
        self.held().bytes
    }

    pub(super) fn get(&self, origin: ComputedBy, ids: &[u32]) -> Option<Retained> {
        let states = &mut self.held().states;
        let (key, state) = states.shift_remove_entry(&(origin, ids.to_vec()))?;
        states.insert(key, state.clone());
        Some(state)
    }

    pub(super) fn put(&self, origin: ComputedBy, ids: &[u32], state: Retained) {
        if state.bytes() > self.capacity {
            return;
        }
        let Held { states, bytes } = &mut *self.held();
        *bytes += state.bytes();
        *bytes -= states
            .insert((origin, ids.to_vec()), state)
            .map_or(0, |replaced| replaced.bytes());
        while *bytes > self.capacity {
            *bytes -= states
                .shift_remove_index(0)
                .expect("the bytes are some state's")
                .1
                .bytes();
        }
    }

    fn held(&self) -> MutexGuard<'_, Held> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
