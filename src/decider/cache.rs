//! Keeps the computation of recent states, so that a later question about one starts from its end.

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use indexmap::IndexMap;

use crate::engine::{Pictures, Retained};

/// The engine that computed a state, and the layer at which it stopped.
type ComputedBy = (u64, Option<NonZeroUsize>);

/// The start of a prompt. All pictures have the same ids, so they are named too.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Prefix {
    ids: Vec<u32>,
    pictures: String,
}

impl Prefix {
    pub fn new(ids: &[u32], pictures: Option<&Pictures>) -> Self {
        Self {
            ids: ids.to_vec(),
            pictures: pictures
                .map(|pictures| pictures.key_for(ids))
                .unwrap_or_default(),
        }
    }
}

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
    /// Least recently used first.
    states: IndexMap<(ComputedBy, Prefix), Retained>,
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

    pub(super) fn get(&self, origin: ComputedBy, prefix: &Prefix) -> Option<Retained> {
        let states = &mut self.held().states;
        let (key, state) = states.shift_remove_entry(&(origin, prefix.clone()))?;
        states.insert(key, state.clone());
        Some(state)
    }

    pub(super) fn put(&self, origin: ComputedBy, prefix: &Prefix, state: Retained) {
        if state.bytes() > self.capacity {
            return;
        }
        let Held { states, bytes } = &mut *self.held();
        *bytes += state.bytes();
        *bytes -= states
            .insert((origin, prefix.clone()), state)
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
