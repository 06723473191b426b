//! Whether an engine's server used its cache as it was asked to, and had anything to share.

use super::Run;
use crate::record::CellId;
use crate::spec::Arm;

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

impl Run {
    /// None unless an engine's server answered the cell.
    pub fn cache_use(&self, id: CellId) -> Option<CacheUse> {
        let decisions = self
            .rows(id)
            .responses
            .values()
            .flat_map(|response| &response.decisions);
        let mut each = decisions.filter_map(|decided| decided.served);
        let all = each.clone().reduce(|all, one| all.and(one))?;
        Some(
            match (self.cell(id).delivery().shares_cache, all.cached_tokens) {
                (false, _) if all.was_warm => CacheUse::NotOff,
                (false, _) if each.all(|served| served.cached_tokens.is_some()) => CacheUse::Off,
                (false, _) | (true, None) => CacheUse::Unknown,
                (true, _) if all.was_warm => CacheUse::NotFresh,
                (true, Some(0)) if !self.shares_nothing(id) => CacheUse::NotOn,
                (true, _) => CacheUse::On,
            },
        )
    }

    /// Whether a `cached` or `concurrent` cell never had two questions to share between.
    pub fn shares_nothing(&self, id: CellId) -> bool {
        let (cell, responses) = (self.cell(id), self.rows(id).responses.values());
        let is_lone = responses
            .flat_map(|response| &response.decisions)
            .all(|decided| decided.place == 0);
        match cell.topology {
            Arm::Cached => is_lone,
            Arm::Concurrent => is_lone || cell.delivery().concurrency == 1,
            _ => false,
        }
    }

    /// A sentence for each of those two arms among `cells` that no cell has put to the test.
    pub fn untested(&self, cells: &[CellId]) -> Vec<String> {
        let untested = [Arm::Cached, Arm::Concurrent].into_iter().filter(|&arm| {
            let on_arm = Vec::from_iter(cells.iter().filter(|&&id| self.cell(id).topology == arm));
            !on_arm.is_empty() && on_arm.into_iter().all(|&id| self.shares_nothing(id))
        });
        let sentence = |arm| {
            format!(
                "Under {arm} every question went alone, so its effect was not measured; ask several \
                 questions about each state, or add companions."
            )
        };
        untested.map(sentence).collect()
    }
}

impl CacheUse {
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
