//! The pictures that a plan's placeholder tokens stand for.

use std::num::NonZeroU32;
use std::sync::Arc;

use super::Vision;
use crate::decision::Picture;

/// On any path, the first placeholder gets the first row of the first picture, and so on.
///
/// All pictures have the same token ids, so whatever shares work between paths compares these too.
#[derive(Debug, Clone, PartialEq)]
pub struct Pictures {
    list: Arc<[Picture]>,
    size: Option<NonZeroU32>,
    pub placeholder: u32,
    pub is_bidirectional: bool,
}

impl Pictures {
    pub fn new(
        vision: &Vision,
        list: &[Picture],
        size: Option<NonZeroU32>,
        placeholder: u32,
    ) -> Self {
        Self {
            list: list.into(),
            size,
            placeholder,
            is_bidirectional: vision.front.is_bidirectional(),
        }
    }

    pub fn list(&self) -> &[Picture] {
        &self.list
    }

    /// The longest side that each is given, if not the model's own.
    pub fn size(&self) -> Option<NonZeroU32> {
        self.size
    }

    /// The placeholders among `tokens`.
    pub fn count_in(&self, tokens: &[u32]) -> usize {
        tokens
            .iter()
            .filter(|&&token| token == self.placeholder)
            .count()
    }

    /// What tells the rows of `tokens` from those of the same tokens with other pictures.
    pub fn key_for(&self, tokens: &[u32]) -> String {
        if self.count_in(tokens) == 0 {
            return String::new();
        }
        let hashes = String::from_iter(self.list.iter().map(Picture::sha256));
        format!("{hashes} {:?}", self.size)
    }
}
