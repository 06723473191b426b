//! A budget, taken apart into limits on single metrics.

use crate::metrics::Tail;
use crate::spec::{Budget, Metric};

/// The worst value of a metric that is still acceptable.
#[derive(Debug, Clone, PartialEq)]
pub struct Limit {
    pub metric: Metric,
    pub value: f64,
    /// The id of the one question that it is for.
    pub question: Option<String>,
}

impl Limit {
    /// The limits that `budget` sets.
    pub fn all(budget: &Budget) -> impl Iterator<Item = Self> {
        budget.metrics().map(|(metric, value)| Self {
            metric,
            value,
            question: budget.question.clone(),
        })
    }

    /// Whether it is a least value. All others are a most.
    pub fn is_minimum(&self) -> bool {
        self.metric == Metric::Speedup || self.metric.is_quality()
    }

    /// Where the values that meet it lie.
    pub fn inside(&self) -> Tail {
        if self.is_minimum() {
            Tail::Above
        } else {
            Tail::Below
        }
    }

    pub fn admits(&self, found: f64) -> bool {
        self.inside().holds(found, self.value)
    }

    /// Such as `recall of joy`.
    pub fn subject(&self) -> String {
        self.question.as_ref().map_or_else(
            || self.metric.to_string(),
            |id| format!("{} of {id}", self.metric),
        )
    }
}
