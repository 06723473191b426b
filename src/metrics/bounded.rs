//! Figures whose bounds hold for any kind of data, and however often they are looked at.

use super::{ALPHA, Estimate, Interval};

/// Where the truth is claimed to lie, as seen from a limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tail {
    Below,
    Above,
}

impl Tail {
    pub fn opposite(self) -> Self {
        if self == Self::Below {
            Self::Above
        } else {
            Self::Below
        }
    }

    /// Whether `found` is on this side of `limit`, or at it.
    pub fn holds(self, found: f64, limit: f64) -> bool {
        if self == Self::Below {
            found <= limit
        } else {
            found >= limit
        }
    }

    /// `bound`, or `figure` if that lies beyond it.
    pub(super) fn widen(self, bound: f64, figure: f64) -> f64 {
        if self.holds(figure, bound) {
            bound
        } else {
            figure
        }
    }
}

/// What a limit can be judged on. `alpha` is the chance that a claim is ever made wrongly, as
/// states are added.
pub trait Bounded {
    /// What was observed. The bounds always hold it.
    fn figure(&self) -> f64;

    fn states(&self) -> usize;

    /// Whether the truth is shown to be on `side` of `limit`.
    fn shows(&self, side: Tail, limit: f64, alpha: f64) -> bool;

    /// The nearest limit that [`Self::shows`] holds for, if any.
    fn bound(&self, side: Tail, alpha: f64) -> Option<f64>;

    /// About how many states like these would show it, if any number would.
    fn states_to_show(&self, side: Tail, limit: f64, alpha: f64) -> Option<usize>;

    /// The figure with its 90% interval.
    fn estimate(&self) -> Estimate {
        self.estimate_with(Tail::Below, ALPHA)
    }

    /// The same, but that the claim of `side` may err with `alpha` alone.
    fn estimate_with(&self, side: Tail, alpha: f64) -> Estimate {
        let bound = |claim| self.bound(claim, if claim == side { alpha } else { ALPHA });
        let interval = bound(Tail::Above)
            .zip(bound(Tail::Below))
            .map(|(low, high)| Interval { low, high });
        Estimate {
            value: self.figure(),
            interval,
            states: self.states(),
        }
    }
}
