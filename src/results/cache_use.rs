//! Whether an engine's server used its cache as it was asked to.

use super::Decided;
use crate::spec::Cell;

/// What the replies showed of the cache, for one cell.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CacheUse {
    /// It was to be off, and gave nothing.
    Off,
    /// It gave only what the same request had put there.
    On,
    /// It was to be off, and gave tokens.
    NotOff,
    /// It was to be on, and gave nothing.
    NotOn,
    /// It was on, and gave tokens of earlier requests too.
    NotFresh,
    /// The replies do not say.
    Unknown,
}

impl CacheUse {
    /// None unless an engine's server gave the `decisions`.
    pub(super) fn of<'a>(
        cell: &Cell,
        decisions: impl Iterator<Item = &'a Decided>,
    ) -> Option<Self> {
        let served = decisions
            .filter_map(|decided| decided.served)
            .reduce(|all, one| all.and(one))?;
        Some(match (cell.delivery().shares_cache, served.cached_tokens) {
            (_, None) => Self::Unknown,
            (false, _) if served.was_warm => Self::NotOff,
            (false, _) => Self::Off,
            (true, _) if served.was_warm => Self::NotFresh,
            // One question has nothing to reuse.
            (true, Some(0)) if cell.questions != Some(1) => Self::NotOn,
            (true, _) => Self::On,
        })
    }

    /// As the tables write it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::On => "on",
            Self::NotOff => "on, though asked off",
            Self::NotOn => "unused, though asked on",
            Self::NotFresh => "on, with earlier requests",
            Self::Unknown => "unknown",
        }
    }
}
