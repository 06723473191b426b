//! How well each speedup is known, which is what `repeats: auto` goes by.

use std::collections::{BTreeSet, HashMap};

use super::{Against, Run};
use crate::metrics;
use crate::record::CellId;

/// A cell's standing under `repeats: auto`, from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Repeating {
    /// Its interval reaches no further than [`Repeating::REACH`].
    Known,
    /// Timing noise is a small part of that, so only more timed states can narrow it.
    NeedsStates,
    /// The seconds or the rounds are used up.
    Exhausted,
    /// It is to be repeated, for at most these seconds.
    Open(f64),
}

impl Repeating {
    pub const REACH: f64 = 0.05;
    pub const MAX_ROUNDS: usize = 200;
    const SMALL_NOISE: f64 = 0.02;
}

impl Run {
    /// The standing of each cell that has a speedup, under `repeats: auto`.
    pub fn repeating(&self) -> Vec<(CellId, Repeating)> {
        let Some(seconds) = self.manifest.repeat_seconds else {
            return Vec::new();
        };
        let stage = |id| (&self.cell(id).model, self.cell(id).precision);
        let mut spent = HashMap::<_, f64>::new();
        for id in self
            .cell_ids()
            .filter(|&id| self.rows(id).source == Some(id))
        {
            for (round, timing) in self
                .rows(id)
                .times
                .0
                .iter()
                .filter(|(round, _)| round.repeat > 0)
            {
                *spent.entry((stage(id), round.sitting)).or_default() +=
                    timing.cold.latency_ms() / 1000.0;
            }
        }
        // A cell that was added later is not charged for what was spent before.
        let left = |id| {
            let sittings =
                BTreeSet::from_iter(self.rows(id).times.0.keys().map(|round| round.sitting));
            seconds
                - sittings
                    .into_iter()
                    .filter_map(|sitting| spent.get(&(stage(id), sitting)))
                    .sum::<f64>()
        };
        let standing = |id| {
            let both = [Against::Reference, Against::Raw]
                .map(|against| self.standing(id, against, left(id)));
            Some((
                id,
                both.into_iter()
                    .flatten()
                    .reduce(|one, other| if one < other { other } else { one })?,
            ))
        };
        self.cell_ids().filter_map(standing).collect()
    }

    fn standing(&self, id: CellId, against: Against, seconds_left: f64) -> Option<Repeating> {
        // Cells of one inference have the same times.
        self.pairing(id, against)
            .filter(|pairing| self.rows(pairing.base).source != self.rows(id).source)?;
        let timings = self.timings(id, against);
        let speedup = metrics::speedup(&timings)?;
        let has_rounds_left = timings
            .iter()
            .all(|state| state.candidate.len() < Repeating::MAX_ROUNDS);
        Some(
            if speedup
                .interval
                .is_some_and(|bounds| bounds.high / speedup.value <= 1.0 + Repeating::REACH)
            {
                Repeating::Known
            } else if metrics::timing_error(&timings)
                .is_some_and(|error| error <= Repeating::SMALL_NOISE)
            {
                Repeating::NeedsStates
            } else if seconds_left > 0.0 && has_rounds_left {
                Repeating::Open(seconds_left)
            } else {
                Repeating::Exhausted
            },
        )
    }
}
