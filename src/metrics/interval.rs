//! A figure and how far the truth may be from it.

/// The chance that the truth lies beyond one given end of an [`Interval`].
pub const ALPHA: f64 = 0.05;

/// Two one-sided 95% bounds, which together make a 90% interval.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Interval {
    /// The lower bound.
    pub low: f64,
    /// The upper bound.
    pub high: f64,
}

/// A figure measured on a sample of states.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// What was observed.
    pub value: f64,
    /// Its bounds. Resampling has none for a single state.
    pub interval: Option<Interval>,
    /// The states behind it.
    pub states: usize,
}

impl Estimate {
    /// The same estimate on another scale. `increasing` must keep order.
    pub(crate) fn map(self, increasing: impl Fn(f64) -> f64) -> Self {
        let interval = self.interval.map(|ends| Interval {
            low: increasing(ends.low),
            high: increasing(ends.high),
        });
        Self {
            value: increasing(self.value),
            interval,
            ..self
        }
    }

    /// The estimate of the opposite, such as a gain for a loss.
    pub(crate) fn negated(self) -> Self {
        let interval = self.interval.map(|ends| Interval {
            low: -ends.high,
            high: -ends.low,
        });
        Self {
            value: -self.value,
            interval,
            ..self
        }
    }
}

/// The edge between `kept` and `rejected`, from the rejected side so that rounding never narrows a
/// bound.
pub(super) fn bisect(mut kept: f64, mut rejected: f64, rejects: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..52 {
        let middle = (kept + rejected) / 2.0;
        *(if rejects(middle) {
            &mut rejected
        } else {
            &mut kept
        }) = middle;
    }
    rejected
}
