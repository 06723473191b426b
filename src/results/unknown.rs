//! What the labels that a server left out of its lists could change.

use super::{Decided, Pair, Run, units};
use crate::metrics::{Mean, Sample};
use crate::record::CellId;

/// The decisions of a cell in which some label was not listed.
#[derive(Debug, Clone, Copy)]
pub struct Unknown {
    pub decisions: usize,
    /// Those whose answer could be another.
    pub in_doubt: usize,
    /// The most that any probability can be off.
    pub largest: f64,
}

impl Run {
    /// None if every label of the cell was listed.
    pub fn unknown(&self, id: CellId) -> Option<Unknown> {
        let responses = self.rows(id).responses.values();
        Unknown::of(responses.flat_map(|response| &response.decisions))
    }
}

impl std::fmt::Display for Unknown {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            decisions,
            in_doubt,
            largest,
        } = self;
        write!(
            f,
            "the server left labels out of its list for {decisions} of the answers, so a probability \
             may be off by {largest:.2e}, and {in_doubt} of them could be another"
        )
    }
}

impl Unknown {
    /// None if every label was listed.
    fn of<'a>(decisions: impl Iterator<Item = &'a Decided>) -> Option<Self> {
        let partial = Vec::from_iter(decisions.filter(|decided| decided.unknown() > 0.0));
        Some(Self {
            decisions: partial.len(),
            in_doubt: partial
                .iter()
                .filter(|decided| decided.is_in_doubt())
                .count(),
            largest: partial
                .iter()
                .map(|decided| decided.unknown())
                .reduce(f64::max)?,
        })
    }
}

/// The least and the most that a drift's figures can be, whatever those labels held.
#[derive(Debug, Clone)]
pub struct Extremes {
    pub flips: [Sample; 2],
    pub max_drift: [f64; 2],
    /// Over both sides of the pairs.
    pub unknown: Unknown,
}

impl Extremes {
    /// None if every label was listed.
    pub(super) fn of(pairs: &[Pair]) -> Option<Self> {
        let unknown = Unknown::of(pairs.iter().flat_map(|pair| [pair.base, pair.decided]))?;
        let flips = |if_in_doubt: bool| {
            let is_flip = |pair: &Pair| match pair.base.is_in_doubt() || pair.decided.is_in_doubt()
            {
                true => if_in_doubt,
                false => pair.is_flip(),
            };
            let states = units::split(pairs, |pair| pair.state.unit);
            let shares = states.iter().filter_map(|state| {
                state
                    .iter()
                    .map(|pair| f64::from(is_flip(pair)))
                    .collect::<Mean>()
                    .value()
            });
            Sample::of_shares(&Vec::from_iter(shares))
        };
        let max_drift = |sign: f64| {
            let drift = |pair: &Pair| {
                pair.max_drift() + sign * (pair.base.unknown() + pair.decided.unknown())
            };
            pairs.iter().map(drift).fold(0.0, f64::max).min(1.0)
        };
        Some(Self {
            flips: [flips(false)?, flips(true)?],
            max_drift: [-1.0, 1.0].map(max_drift),
            unknown,
        })
    }
}
