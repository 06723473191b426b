//! Whether a server's answers move further in company than they do when the same request is sent
//! twice.

use super::{Pair, units};
use crate::metrics::{self, Estimate, Mean};

/// The evidence that asking questions together changes a server's answers.
///
/// If it does not, the answer in company and the repeat are two draws of one thing, so each is as
/// likely as the other to be the further from the first answer. That holds whatever the noise is
/// like, and however a state's questions share it.
#[derive(Debug, Clone)]
pub struct Leak {
    /// The share of decisions that moved further in company, less the share that moved further when
    /// repeated.
    pub rate: Estimate,
    /// The decisions that moved further in company.
    pub beyond: usize,
    pub decisions: usize,
}

impl Leak {
    /// A lead that counts for neither side: two steps of a server that rounds to two decimals. An
    /// honest server's arithmetic can depend a little on the size of a batch, which no repeat of
    /// one request shows.
    pub const ROUNDING: f64 = 0.02;

    /// A drift of more than this many times the largest between repeats is no noise, however seldom
    /// it comes.
    pub const OUTLIER: f64 = 3.0;

    /// With fewer states, even a leak in every decision could be luck.
    pub const MIN_STATES: usize = 5;

    /// Tests the `pairs` whose base was asked twice. None if there are none.
    pub(super) fn of<'a>(pairs: impl Iterator<Item = Pair<'a>>) -> Option<Self> {
        let lead = |pair: Pair| {
            Some((
                pair.state.unit,
                pair.max_drift() - pair.repeat()?.max_drift(),
            ))
        };
        // The slack keeps 0.52 - 0.5 from being over 0.02.
        let side = |lead: f64| {
            if lead.abs() > Self::ROUNDING + 1e-9 {
                lead.signum()
            } else {
                0.0
            }
        };
        let sides: Vec<_> = pairs
            .filter_map(lead)
            .map(|(state, lead)| (state, side(lead)))
            .collect();
        let states = units::split(&sides, |side| side.0);
        let states = states
            .iter()
            .map(|state| state.iter().map(|side| side.1).collect());
        Some(Self {
            rate: metrics::rate_difference(&states.filter_map(Mean::value).collect::<Vec<_>>())?,
            beyond: sides.iter().filter(|side| side.1 > 0.0).count(),
            decisions: sides.len(),
        })
    }

    /// Whether the lower bound is above 0, which happens to an honest server in at most 5% of runs.
    pub fn is_shown(&self) -> bool {
        self.rate.interval.is_some_and(|bounds| bounds.low > 0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fewest_states_are_those_that_the_bound_needs() {
        let low = |states| {
            metrics::rate_difference(&vec![1.0; states])
                .unwrap()
                .interval
                .unwrap()
                .low
        };
        assert!(low(Leak::MIN_STATES) > 0.0 && low(Leak::MIN_STATES - 1) <= 0.0);
    }
}
