//! Where a mixer keeps the state of segments that outlive their pass.
//!
//! Each mixer has a store of its own type. The rest of the engine sees only a key for each segment,
//! and the leases that keep its states alive.

use std::collections::HashMap;
use std::ops::Index;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Names one computed segment in every mixer's store.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct StateKey(u64);

impl StateKey {
    pub fn unique() -> Self {
        static ISSUED: AtomicU64 = AtomicU64::new(0);
        Self(ISSUED.fetch_add(1, Ordering::Relaxed))
    }
}

/// Keeps one state in its store, until it is dropped.
pub struct Lease {
    pub bytes: usize,
    release: Box<dyn Fn() + Send + Sync>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        (self.release)();
    }
}

pub struct StateStore<S>(Arc<Mutex<HashMap<StateKey, Arc<S>>>>);

impl<S> Default for StateStore<S> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<S: Send + Sync + 'static> StateStore<S> {
    /// Holds `state`, which takes `bytes`, for as long as the lease lasts.
    pub fn keep(&self, key: StateKey, state: S, bytes: usize) -> Lease {
        self.lock().insert(key, Arc::new(state));
        let store = Self(self.0.clone());
        Lease {
            bytes,
            release: Box::new(move || drop(store.lock().remove(&key))),
        }
    }

    /// The states under `keys`, in the same places.
    pub fn find(&self, keys: &[Option<StateKey>]) -> EarlierStates<S> {
        let states = self.lock();
        EarlierStates(
            keys.iter()
                .map(|key| states.get(key.as_ref()?).cloned())
                .collect(),
        )
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<StateKey, Arc<S>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What earlier passes left in one mixer, by the number of each segment in the plan.
pub struct EarlierStates<S>(Vec<Option<Arc<S>>>);

impl<S> Index<usize> for EarlierStates<S> {
    type Output = S;

    fn index(&self, segment: usize) -> &S {
        self.0[segment]
            .as_deref()
            .expect("a state is kept until its last use")
    }
}

#[test]
fn a_state_is_freed_with_its_lease() {
    let (store, key, state) = (StateStore::default(), StateKey::unique(), Arc::new(7));
    let lease = store.keep(key, state.clone(), 4);
    assert_eq!(*store.find(&[None, Some(key)])[1], 7);
    assert_eq!(Arc::strong_count(&state), 2);
    drop(lease);
    assert_eq!(Arc::strong_count(&state), 1);
}
