//! A budget, taken apart into limits on single metrics.

use crate::keyword::keyword;
use crate::metrics::Tail;
use crate::spec::Budget;

keyword! {
    /// A key of a [`Budget`].
    pub enum Metric as "budget key" {
        FlipRate = "flip_rate",
        MaxDrift = "max_drift",
        JsBitsMean = "js_bits_mean",
        AccuracyLoss = "accuracy_loss",
        Ece = "ece",
        Speedup = "speedup",
    }
}

impl Metric {
    /// Whether it is 0 where no answer changes.
    pub fn is_drift(self) -> bool {
        ![Self::Ece, Self::Speedup].contains(&self)
    }

    /// This metric's place in `budget`.
    pub fn slot(self, budget: &mut Budget) -> &mut Option<f64> {
        match self {
            Self::FlipRate => &mut budget.flip_rate,
            Self::MaxDrift => &mut budget.max_drift,
            Self::JsBitsMean => &mut budget.js_bits_mean,
            Self::AccuracyLoss => &mut budget.accuracy_loss,
            Self::Ece => &mut budget.ece,
            Self::Speedup => &mut budget.speedup,
        }
    }
}

/// The worst value of a metric that is still acceptable.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Limit {
    pub metric: Metric,
    pub value: f64,
}

impl Limit {
    /// The limits that `budget` sets.
    pub fn all(budget: &Budget) -> impl Iterator<Item = Self> + use<> {
        let mut budget = *budget;
        Metric::ALL.iter().filter_map(move |&metric| Some(Self { metric, value: (*metric.slot(&mut budget))? }))
    }

    /// Whether it is a least value. All others are a most.
    pub fn is_minimum(self) -> bool {
        self.metric == Metric::Speedup
    }

    /// Where the values that meet it lie.
    pub fn inside(self) -> Tail {
        if self.is_minimum() { Tail::Above } else { Tail::Below }
    }

    pub fn admits(self, found: f64) -> bool {
        self.inside().holds(found, self.value)
    }
}
