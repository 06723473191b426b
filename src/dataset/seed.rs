//! Seeded choices. Each is a hash of what it is about, so it survives new rows, other cells and
//! other releases.

use serde::Serialize;
use sha2::{Digest, Sha256};

/// The source of every random choice in a study.
#[derive(Debug, Clone, Copy)]
pub struct Seed(u64);

impl Seed {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// An unrelated seed for the thing called `name`.
    pub fn of(self, name: &str) -> Self {
        let digest = Sha256::new()
            .chain_update(self.0.to_le_bytes())
            .chain_update(name)
            .finalize();
        Self(u64::from_le_bytes(std::array::from_fn(|byte| digest[byte])))
    }

    /// A number below `count`.
    pub fn pick(self, count: usize) -> usize {
        (self.0 % count as u64) as usize
    }

    /// Shuffles `items`. Two of them keep their order whichever others are present.
    pub fn shuffle<T, N: AsRef<str>>(self, items: &mut [T], name: impl Fn(&T) -> N) {
        items.sort_by_cached_key(|item| self.rank(name(item).as_ref()));
    }

    /// What [`Self::shuffle`] sorts by.
    pub fn rank(self, name: &str) -> u64 {
        self.of(name).0
    }
}

/// The SHA-256 of `value`'s JSON, in hexadecimal.
pub fn sha256(value: &impl Serialize) -> serde_json::Result<String> {
    serde_json::to_vec(value).map(crate::hash::sha256)
}
