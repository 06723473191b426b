//! What the replies of an engine's server show about one decision, besides its probabilities.

use serde::{Deserialize, Serialize};

use super::Distribution;

/// How much of a decision the server kept to itself, and what its cache did.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Served {
    /// The most that any probability can be off, because the server left labels out of its list.
    pub unknown: f64,
    /// The prompt tokens that came from the server's cache. None if it did not say.
    pub cached_tokens: Option<usize>,
    /// Whether the cache gave tokens that it should not have had: any at all when it was to be off,
    /// or else more than this request had put there.
    pub was_warm: bool,
}

impl Served {
    /// Whether the labels that were left out could give `estimate` another answer.
    pub fn could_turn(self, estimate: &Distribution) -> bool {
        self.unknown > 0.0 && estimate.margin() <= 2.0 * self.unknown
    }

    /// Of a decision that rests on both.
    pub fn and(self, other: Self) -> Self {
        let cached_tokens = self.cached_tokens.into_iter().chain(other.cached_tokens);
        Self {
            unknown: self.unknown.max(other.unknown),
            cached_tokens: cached_tokens.reduce(usize::saturating_add),
            was_warm: self.was_warm || other.was_warm,
        }
    }

    /// Of the decision after a temperature, a fit or debiasing. Each can magnify a missing label,
    /// so the bound no longer holds.
    pub fn rescored(self) -> Self {
        Self {
            unknown: if self.unknown > 0.0 { 1.0 } else { 0.0 },
            ..self
        }
    }
}
